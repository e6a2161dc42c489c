#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <system_error>

#include "array/state.hpp"
#include "io/codecs/codecs.hpp"
#include "io/csv/writer.hpp"
#include "io/formats.hpp"
#include "io/nd4j/nd4j.hpp"
#include "io/npy/npy.hpp"
#include "io/npy/zip.hpp"
#include "io/onnx/onnx.hpp"
#include "io/raw.hpp"
#include "io/safetensors/safetensors.hpp"
#include "ops/array/reads.hpp"
#include "opx/workspace.hpp"
#include "support/atomic_file.hpp"
#include "support/process/float_mode.hpp"

namespace opx {
namespace {

constexpr auto foreign_extensions = std::to_array<std::string_view>(
    {".arrow", ".bz2", ".feather", ".h5", ".hdf5", ".json", ".mat", ".onnx", ".parquet", ".pkl", ".pt",
     ".tar", ".txt", ".xls", ".xlsx", ".xz", ".zip"});

/// Names the unnamed arrays, and refuses names that a file of several arrays can't hold.
std::vector<NamedArray> with_distinct_names(std::vector<NamedArray> arrays, const io::FileCall& call) {
  std::set<std::string> taken;
  for (NamedArray& each : arrays) {
    if (each.name.empty()) each.name = fmt::format("arr_{}", taken.size());
    if (!is_utf8(each.name))
      call.refuse(fmt::format("{} is no name for an array, since it isn't UTF-8. Use a plain one.",
                              io::quoted_name(each.name)));
    if (!taken.insert(each.name).second)
      call.refuse(fmt::format("two arrays are named {}. Rename one.", io::quoted_name(each.name)));
  }
  return arrays;
}

io::Output write_npz(const std::vector<NamedArray>& arrays, std::string_view codec,
                     const io::FileCall& call) {
  if (!codec.empty() && io::codec_named<ConfigError>(codec, call).name != "GZIP")
    call.refuse<ConfigError>("the only codec of .npz is GZIP. Use that, or save a .bin file.");
  std::vector<std::pair<std::string, io::Output>> members;
  for (const auto& [name, array] : with_distinct_names(arrays, call)) {
    // A program that unpacks the archive mustn't be led out of its folder.
    const bool strays = name.starts_with('/') || ("/" + name).find("/.") != std::string::npos;
    // libzip refuses control characters, other than tabs and line ends.
    const auto is_unfit = [](unsigned char byte) {
      return byte == '\\' || (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r');
    };
    if (strays || std::ranges::any_of(name, is_unfit) || name.ends_with('/'))
      call.refuse(
          fmt::format("{} is no name for a member of an archive. Use a plain one.", io::quoted_name(name)));
    members.emplace_back(name + ".npy", io::write_npy(on_host("save", array, call.site), call));
  }
  return io::write_zip(members, !codec.empty(), call);
}

io::Output write_arrays(const std::vector<NamedArray>& arrays, FileFormat format, const SaveOptions& options,
                        const io::FileCall& call) {
  const NoWorkspaceScope unattached;
  const bool is_table = format == FileFormat::csv || format == FileFormat::tsv;
  if (!options.columns.empty() && !is_table)
    call.refuse<ConfigError>("only CSV and TSV name their columns. Leave out columns.");
  if (format == FileFormat::npz) return write_npz(arrays, options.codec, call);
  if (!options.codec.empty() && format != FileFormat::nd4j)
    call.refuse<ConfigError>("only .bin and .npz files take a codec. End the name in .gz or .zst instead.");
  if (format == FileFormat::safetensors)
    return io::write_safetensors(with_distinct_names(arrays, call), call);
  if (arrays.size() != 1)
    call.refuse(
        fmt::format("there are {} arrays, and this format holds one. Pick one by its name, or save a .npz or "
                    ".safetensors file.",
                    arrays.size()));
  const auto& [name, x] = arrays.front();
  state_for("save", x, call.site);
  if (format == FileFormat::nd4j) return io::write_nd4j(x, options.codec, call);

  const Array host = on_host("save", x, call.site);
  if (is_table) return io::write_csv(host, format == FileFormat::csv ? ',' : '\t', options.columns, call);
  if (format == FileFormat::onnx) return io::write_onnx(name, host, call);
  return format == FileFormat::raw ? io::write_raw(host, call) : io::write_npy(host, call);
}

void save_arrays(const std::filesystem::path& path, const std::vector<NamedArray>& arrays,
                 const SaveOptions& options, FileFormat otherwise, const io::FileCall& call) {
  const DefaultFloatMode float_mode;
  const io::FileName name(path);
  if (!options.format && std::ranges::find(foreign_extensions, name.extension) != foreign_extensions.end()) {
    call.refuse(
        fmt::format("the name promises a {} file, which opx doesn't write. End it in .npy, .npz, .bin, .pb, "
                    ".csv, .tsv, .raw or .safetensors, or give the option format.",
                    name.extension));
  }
  const io::Output output =
      write_arrays(arrays, options.format.value_or(name.format.value_or(otherwise)), options, call);
  const std::string packed = name.packer ? io::pack(*name.packer, output) : "";
  try {
    write_file_atomically(path, name.packer ? std::vector<std::string_view>{packed} : output.parts(),
                          Outlasts::machine);
  } catch (const std::system_error& error) {
    call.refuse(fmt::format("the file can't be written: {}. Check its folder, permissions and free space.",
                            error.code().message()));
  }
}

}  // namespace

void save(const std::filesystem::path& path, const Array& x, const SaveOptions& options, Site site) {
  save_arrays(path, {{"", x}}, options, FileFormat::npy,
              {fmt::format("save(\"{}\", {})", path.string(), describe(x)), site});
}

void save_all(const std::filesystem::path& path, const std::vector<NamedArray>& arrays,
              const SaveOptions& options, Site site) {
  save_arrays(path, arrays, options, FileFormat::npz, {fmt::format("save_all(\"{}\")", path.string()), site});
}

std::vector<std::byte> to_bytes(const Array& x, const SaveOptions& options, Site site) {
  const DefaultFloatMode float_mode;
  return write_arrays({{"", x}}, options.format.value_or(FileFormat::npy), options,
                      {fmt::format("to_bytes({})", describe(x)), site})
      .joined();
}

}  // namespace opx
