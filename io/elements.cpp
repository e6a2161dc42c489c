#include "io/elements.hpp"

#include <algorithm>

#include "array/state.hpp"
#include "executioner/device/devices.hpp"
#include "ops/array/reads.hpp"

namespace opx::io {
namespace {

[[noreturn]] void refuse_short_file(std::size_t needed, std::size_t found, DType dtype, const Dims& shape,
                                    const FileCall& call) {
  call.refuse(
      fmt::format("the header promises {}{}, which takes {} bytes, but only {} follow it. The file was cut "
                  "short: copy or save it again.",
                  to_string(dtype), to_string(shape), needed, found));
}

template <class Word>
void swap_words(const Array& dense, Word (*swapped)(Word)) {
  const std::span words(reinterpret_cast<Word*>(memory_of(dense)), bytes_of(dense).size() / sizeof(Word));
  std::ranges::transform(words, words.begin(), swapped);
}

}  // namespace

std::size_t count_of(const Dims& shape) {
  std::size_t count = 1;
  for (const std::int64_t extent : shape) count *= static_cast<std::size_t>(extent);
  return count;
}

std::size_t byte_count(DType dtype, const Dims& shape) {
  return count_of(shape) * static_cast<std::size_t>(size_of(dtype));
}

std::string_view bytes_of(const Array& dense) {
  return {reinterpret_cast<const char*>(state_of(dense).address()), byte_count(dense.dtype(), dense.shape())};
}

Array host_array(DType dtype, const Dims& shape, const FileCall& call, Order order) {
  return allocate(dtype, shape, order, Device::cpu(), call.asked, call.site);
}

Array row_major(const Array& x, const FileCall& call) {
  return layout_of(x).dense_c ? x : x.copy(Order::c, call.site);
}

Array dense_on_host(const Array& x, const FileCall& call) {
  const Array host = on_host(call.asked.c_str(), x, call.site);
  return layout_of(host.transpose()).dense_c ? host : row_major(host, call);
}

void require_bytes(InputFile& file, std::size_t bytes, DType dtype, const Dims& shape, const FileCall& call) {
  if (const std::size_t found = file.available(bytes); found < bytes)
    refuse_short_file(bytes, found, dtype, shape, call);
}

void read_into(InputFile& file, const Array& x, std::endian order, const FileCall& call) {
  const std::span<char> bytes(memory_of(x), bytes_of(x).size());
  if (const std::size_t found = file.read(bytes.data(), bytes.size()); found < bytes.size())
    refuse_short_file(bytes.size(), found, x.dtype(), x.shape(), call);
  if (order != std::endian::native) swap_byte_order(x);
  // Other libraries take any byte but 0 as true; a C++ `bool` must be 0 or 1.
  if (x.dtype() == DType::boolean)
    std::ranges::replace_if(
        bytes, [](char byte) { return byte != 0; }, 1);
}

Array read_elements(InputFile& file, DType dtype, const Dims& shape, std::endian order, const FileCall& call,
                    Order layout) {
  require_bytes(file, byte_count(dtype, shape), dtype, shape, call);
  Array x = host_array(dtype, shape, call, layout);
  read_into(file, x, order, call);
  return x;
}

void swap_byte_order(const Array& dense) {
  switch (size_of(part_dtype(dense.dtype()))) {
    case 2:
      return swap_words<std::uint16_t>(dense, [](std::uint16_t word) { return __builtin_bswap16(word); });
    case 4:
      return swap_words<std::uint32_t>(dense, [](std::uint32_t word) { return __builtin_bswap32(word); });
    case 8:
      return swap_words<std::uint64_t>(dense, [](std::uint64_t word) { return __builtin_bswap64(word); });
    default: return;
  }
}

void add_string(TextBuilder& builder, std::string_view bytes, const FileCall& call) {
  if (!is_utf8(bytes))
    call.refuse(
        fmt::format("string {}, {}, isn't UTF-8. Save the text as that.", builder.size(), excerpt(bytes)));
  builder.add(bytes);
}

}  // namespace opx::io
