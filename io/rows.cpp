#include <fmt/format.h>

#include <fstream>
#include <optional>
#include <system_error>

#include "executioner/device/residence.hpp"
#include "executioner/panic/provenance.hpp"
#include "io/elements.hpp"
#include "io/npy/header.hpp"
#include "opx/config.hpp"
#include "opx/io.hpp"
#include "opx/workspace.hpp"
#include "support/process/float_mode.hpp"
#include "support/shares.hpp"

namespace opx::io {
namespace {

Slice share_of(const Dims& shape, std::int64_t share, std::int64_t shares, const FileCall& call) {
  if (shape.empty()) call.refuse<ShapeError>("it holds one number, and no rows to share out. Use opx::load.");
  return {first_row_of(share, shares, shape[0]), first_row_of(share + 1, shares, shape[0])};
}

/// Returns nothing unless the file is a regular .npy file that holds exactly one array of numbers.
std::optional<LoadedRows> read_npy_rows(const std::filesystem::path& path, std::int64_t share,
                                        std::int64_t shares, const FileCall& call) try {
  if (!std::filesystem::is_regular_file(path)) return std::nullopt;
  InputFile file(path);
  if (file.peek(npy_magic.size()) != npy_magic) return std::nullopt;
  const NpyHeader header = read_npy_header(file, call);
  if (header.dtype == DType::utf8) return std::nullopt;
  require_bytes(file, byte_count(header.dtype, header.shape), header.dtype, header.shape, call);
  if (file.available(SIZE_MAX) != byte_count(header.dtype, header.shape)) return std::nullopt;
  const auto start = static_cast<std::int64_t>(std::filesystem::file_size(path) - file.available(SIZE_MAX));

  const Slice range = share_of(header.shape, share, shares, call);
  Dims shape = header.shape;
  shape[0] = *range.stop - *range.start;
  const Array rows = host_array(header.dtype, shape, call, header.order);
  if (rows.size() == 0) return LoadedRows{rows, header.shape[0]};
  // In F order, the share has one contiguous run in each column.
  const std::int64_t runs = header.order == Order::f ? rows.size() / shape[0] : 1;
  const Array lines = (header.order == Order::f ? rows.transpose() : rows).reshape({runs, -1});
  const std::int64_t row_bytes = lines.shape()[1] / shape[0] * size_of(header.dtype);
  std::ifstream stream(path, std::ios::binary);
  for (std::int64_t run = 0; run < runs; ++run) {
    stream.seekg(start + (run * header.shape[0] + *range.start) * row_bytes);
    InputFile piece(
        [&](char* destination, std::size_t count) {
          return static_cast<std::size_t>(
              stream.read(destination, static_cast<std::streamsize>(count)).gcount());
        },
        std::nullopt);
    read_into(piece, lines.tad(run, {1}), header.byte_order, call);
  }
  return LoadedRows{rows, header.shape[0]};
} catch (const std::system_error&) {
  return std::nullopt;
}

}  // namespace
}  // namespace opx::io

namespace opx {

LoadedRows load_rows(const std::filesystem::path& path, std::int64_t share, std::int64_t shares, Site site) {
  const io::FileCall call{fmt::format("load_rows(\"{}\")", path.string()), site};
  if (share < 0 || share >= shares)
    call.refuse<ConfigError>(fmt::format("there is no share {} of {}. They count from 0.", share, shares));
  const NoWorkspaceScope unattached;
  const DefaultFloatMode float_mode;
  if (std::optional<LoadedRows> loaded = io::read_npy_rows(path, share, shares, call)) {
    begin_provenance(loaded->rows, Origin::Kind::entry, "load", site);
    return {settle(std::move(loaded->rows), default_device(), call.asked, site), loaded->total};
  }
  const Array whole = load(path, {}, site);
  if (whole.dtype() == DType::utf8)
    call.refuse<DTypeError>("it holds text, which isn't sharded. Use opx::load.");
  const Slice range = io::share_of(whole.shape(), share, shares, call);
  return {whole.slice(0, range).copy(whole.order(), site), whole.shape()[0]};
}

}  // namespace opx
