#include "io/raw.hpp"

#include <fmt/format.h>

#include <cstring>

#include "array/elements/dtypes.hpp"

namespace opx::io {
namespace {

Array read_raw_strings(std::string_view bytes, const FileCall& call) {
  // The last offset is the one that is the size of all that follows it.
  std::vector<std::uint64_t> offsets;
  while (offsets.empty() || offsets.back() != bytes.size()) {
    std::uint64_t offset = UINT64_MAX;
    if (bytes.size() >= sizeof offset) {
      std::memcpy(&offset, bytes.data(), sizeof offset);
      bytes.remove_prefix(sizeof offset);
    }
    if (offset > bytes.size() || (offsets.empty() ? offset != 0 : offset < offsets.back()))
      call.refuse("the offsets of its strings don't rise from 0 to the size of the text. Save it again.");
    offsets.push_back(offset);
  }
  TextBuilder builder;
  for (std::size_t i = 1; i < offsets.size(); ++i)
    add_string(builder, bytes.substr(offsets[i - 1], offsets[i] - offsets[i - 1]), call);
  return std::move(builder).finish({offsets.size() - 1});
}

}  // namespace

Array read_raw(InputFile& file, DType dtype, const FileCall& call) {
  if (dtype == DType::utf8) return read_raw_strings(file.peek_all(), call);
  const std::size_t bytes = file.available(std::string_view::npos);
  const auto width = static_cast<std::size_t>(size_of(dtype));
  if (bytes % width != 0) {
    call.refuse(fmt::format("its {} bytes are no whole number of {} elements. Check the dtype.", bytes,
                            to_string(dtype)));
  }
  return read_elements(file, dtype, {bytes / width}, std::endian::little, call);
}

Output write_raw(const Array& x, const FileCall& call) {
  if (x.dtype() != DType::utf8) return Output::of(row_major(x, call));
  std::vector<std::uint64_t> offsets{0};
  std::string text;
  for (const std::string_view element : strings_of(x)) offsets.push_back(text.append(element).size());
  return Output::of(std::string(as_text(std::as_bytes(std::span(offsets)))), std::move(text));
}

}  // namespace opx::io
