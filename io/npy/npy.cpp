#include "io/npy/npy.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "array/state.hpp"
#include "io/npy/header.hpp"

namespace opx::io {
namespace {

std::string from_code_points(std::string_view bytes, std::endian order, const FileCall& call) {
  std::u32string points(bytes.size() / sizeof(char32_t), 0);
  std::memcpy(points.data(), bytes.data(), bytes.size());
  if (order != std::endian::native)
    std::ranges::transform(points, points.begin(), [](char32_t point) { return __builtin_bswap32(point); });
  std::string text;
  try {
    utf8::utf32to8(points.begin(), points.end(), std::back_inserter(text));
  } catch (const utf8::invalid_code_point& error) {
    call.refuse(fmt::format("a string holds U+{:X}, which is no character. Remove it.",
                            std::uint32_t{error.code_point()}));
  }
  return text;
}

/// NumPy pads each string with zeros to the same width.
Array read_npy_strings(InputFile& file, const NpyHeader& header, const FileCall& call) {
  const std::size_t count = count_of(header.shape);
  const std::size_t width = header.string_bytes;
  require_bytes(file, count <= SIZE_MAX / width ? count * width : SIZE_MAX, DType::utf8, header.shape, call);
  TextBuilder builder;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string_view padded = file.peek(width);
    require_bytes(file, width, DType::utf8, header.shape, call);
    std::string text =
        header.has_code_points ? from_code_points(padded, header.byte_order, call) : std::string(padded);
    text.erase(text.find_last_not_of('\0') + 1);
    add_string(builder, text, call);
    file.skip(width);
  }
  return std::move(builder).finish(header.shape, header.order);
}

Output write_npy_strings(const Array& x, const FileCall& call) {
  const std::vector<std::string_view> strings = strings_of(x);
  std::size_t width = 1;
  for (const std::string_view text : strings) {
    if (text.ends_with('\0'))
      call.refuse(
          fmt::format("{} ends in a zero byte, which .npy would lose. Save a .pb file.", excerpt(text)));
    width = std::max(width, static_cast<std::size_t>(utf8::unchecked::distance(text.begin(), text.end())));
  }
  const Array points = host_array(DType::u32, {strings.size(), width}, call);
  auto* next = reinterpret_cast<std::uint32_t*>(memory_of(points));
  for (const std::string_view text : strings) {
    std::fill(utf8::unchecked::utf8to32(text.begin(), text.end(), next), next + width, 0);
    next += width;
  }
  return Output::of(npy_header_bytes(fmt::format("<U{}", width), Order::c, x.shape()), points);
}

Array read_npy_elements(InputFile& file, const NpyHeader& header, const FileCall& call) {
  if (header.dtype == DType::utf8) return read_npy_strings(file, header, call);
  return read_elements(file, header.dtype, header.shape, header.byte_order, call, header.order);
}

}  // namespace

Array read_npy(InputFile& file, const FileCall& call) {
  return read_npy_elements(file, read_npy_header(file, call), call);
}

void read_npy_stream(InputFile& file, Reading& reading) {
  // Each call of numpy.save on an open file appends a whole array.
  do {
    const NpyHeader header = read_npy_header(file, reading.call);
    if (reading.depth > 0) reading.limit.check_claim(byte_count(header.dtype, header.shape), reading.call);
    reading.offer("", read_npy_elements(file, header, reading.call));
    if (reading.is_done()) return;
  } while (file.peek(npy_magic.size()) == npy_magic);
  if (const std::string_view rest = file.peek(16); !rest.empty()) {
    reading.call.refuse(fmt::format(
        "after the elements that its header counts, it has more bytes, which start with {}. If rows were "
        "appended, correct the header's shape; else save the array again.",
        excerpt(rest)));
  }
}

Output write_npy(const Array& x, const FileCall& call) {
  if (x.dtype() == DType::utf8) return write_npy_strings(x, call);
  if (x.dtype() == DType::bf16) {
    call.refuse<DTypeError>(".npy has no type for bf16. Save x.astype(DType::f32), which loses nothing.");
  }
  const Array dense = dense_on_host(x, call);
  const Order order = layout_of(dense).dense_c ? Order::c : Order::f;
  return Output::of(npy_header_bytes(npy_descr(x.dtype()), order, x.shape()), dense);
}

}  // namespace opx::io
