#include "io/npy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "array/refusal.hpp"
#include "array/state.hpp"
#include "io/npy_header.hpp"
#include "ops/reads.hpp"
#include "opx/creation.hpp"
#include "support/atomic_file.hpp"

namespace opx::io {
namespace {

std::size_t byte_count(DType dtype, const Dims& shape) {
  auto count = static_cast<std::size_t>(size_of(dtype));
  for (const std::int64_t extent : shape) count *= static_cast<std::size_t>(extent);
  return count;
}

void swap_byte_order(std::span<std::byte> bytes, DType dtype) {
  visit_dtype(part_dtype(dtype), [&]<class T>(T /*type*/) {
    for (std::size_t start = 0; start < bytes.size(); start += sizeof(T)) {
      std::reverse(bytes.data() + start, bytes.data() + start + sizeof(T));
    }
  });
}

/// NumPy takes any byte but 0 as true; a C++ `bool` must be 0 or 1.
void normalise_bools(std::span<std::byte> bytes) {
  for (std::byte& byte : bytes) byte = byte == std::byte{0} ? std::byte{0} : std::byte{1};
}

}  // namespace

Array read_npy(InputFile& file, const FileCall& call) {
  const NpyHeader header = read_npy_header(file, call);
  const std::size_t needed = byte_count(header.dtype, header.shape);
  const auto require_all = [&](std::size_t found) {
    if (found == needed) return;
    call.refuse(
        fmt::format("the header promises {}{}, which takes {} bytes, but only {} follow it. The file was cut "
                    "short: copy or save it again.",
                    to_string(header.dtype), to_string(header.shape), needed, found));
  };
  require_all(file.available(needed));

  Array x =
      empty(header.shape, {.dtype = header.dtype, .order = header.order, .device = Device::cpu()}, call.site);
  const std::span<std::byte> bytes(state_of(x).address(), needed);
  require_all(file.read(bytes.data(), bytes.size()));  // The file may have shrunk since.
  if (header.byte_swapped) swap_byte_order(bytes, header.dtype);
  if (header.dtype == DType::boolean) normalise_bools(bytes);
  return x;
}

void write_npy(const std::filesystem::path& path, const Array& x, const FileCall& call) {
  if (x.dtype() == DType::bf16) {
    refuse<DTypeError>(call.asked, call.site,
                       ".npy has no type for bf16. Save x.astype(DType::f32), which loses nothing.");
  }
  const Array host = on_host("save", x, call.site);
  const bool dense_c = layout_of(host).dense_c;
  const bool dense_f = !dense_c && layout_of(host.transpose()).dense_c;
  const Array dense = dense_c || dense_f ? host : host.copy(Order::c, call.site);
  const std::string_view elements(reinterpret_cast<const char*>(state_of(dense).address()),
                                  byte_count(x.dtype(), x.shape()));
  write_file_atomically(path,
                        {npy_header_bytes(x.dtype(), dense_f ? Order::f : Order::c, x.shape()), elements});
}

}  // namespace opx::io
