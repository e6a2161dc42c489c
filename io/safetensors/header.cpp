#include "io/safetensors/header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "io/safetensors/header_parser.hpp"

namespace opx::io {
namespace {

constexpr std::size_t safetensors_length_bytes = sizeof(std::uint64_t);

constexpr auto safetensors_types =
    std::to_array<std::pair<std::string_view, DType>>({{"BOOL", DType::boolean},
                                                       {"U8", DType::u8},
                                                       {"U16", DType::u16},
                                                       {"U32", DType::u32},
                                                       {"U64", DType::u64},
                                                       {"I8", DType::i8},
                                                       {"I16", DType::i16},
                                                       {"I32", DType::i32},
                                                       {"I64", DType::i64},
                                                       {"F16", DType::f16},
                                                       {"BF16", DType::bf16},
                                                       {"F32", DType::f32},
                                                       {"F64", DType::f64},
                                                       {"C64", DType::c64}});

std::uint64_t stated_header_length(std::string_view start) {
  std::uint64_t length = 0;
  start.copy(reinterpret_cast<char*>(&length), sizeof length);
  return length;
}

/// A download that went wrong often leaves text under the model's name.
[[noreturn]] void refuse_header_length(std::string_view start, const FileCall& call) {
  if (start.starts_with("version https://git-lfs"))
    call.refuse("the file is a Git LFS pointer, not the tensors that it stands for. Run git lfs pull.");
  const std::size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  const bool is_text = start.find('\0') == std::string_view::npos;
  if (is_text && first != std::string_view::npos && start[first] == '<')
    call.refuse("the file is a web page, not safetensors. Download the file that the page links to.");
  call.refuse(fmt::format(
      "its first bytes, {}, give a safetensors header of {} bytes, and the limit is {}. The file is damaged "
      "or of another kind: download or save it again.",
      excerpt(start), stated_header_length(start), most_safetensors_header_bytes));
}

}  // namespace

bool looks_like_safetensors(std::string_view start) {
  if (start.size() < safetensors_length_bytes + 2) return false;
  const std::string_view text = start.substr(safetensors_length_bytes);
  return stated_header_length(start) <= most_safetensors_header_bytes && text[0] == '{' &&
         std::string_view("\"} \t\r\n").find(text[1]) != std::string_view::npos;
}

SafetensorsHeader read_safetensors_header(InputFile& file, const FileCall& call) {
  const std::string_view start = file.peek(64);
  const std::uint64_t length = stated_header_length(start);
  if (length > most_safetensors_header_bytes) refuse_header_length(start, call);
  const std::size_t size = safetensors_length_bytes + length;
  if (file.available(size) < size || file.peek(size).size() < size)
    call.refuse("the file ends inside its safetensors header, so it was cut short. Copy or save it again.");
  SafetensorsHeader header = parse_safetensors_header(file.peek(size).substr(safetensors_length_bytes), call);
  file.skip(size);
  return header;
}

std::string safetensors_header_bytes(const std::vector<TensorEntry>& tensors, const FileCall& call) {
  // transformers 4 reads the format to learn whose conventions the weights follow.
  std::string text = fmt::format(R"({{"{}":{{"format":"pt"}})", safetensors_metadata_key);
  for (const TensorEntry& tensor : tensors) {
    text += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                        nlohmann::json(tensor.name).dump(), tensor.type, fmt::join(tensor.shape, ","),
                        tensor.begin, tensor.end);
  }
  text += '}';
  // The padding aligns the tensors for readers that map the file.
  text.append((8 - text.size() % 8) % 8, ' ');
  const std::uint64_t length = text.size();
  if (length > most_safetensors_header_bytes) {
    call.refuse(fmt::format("the header would take {} bytes, and the limit is {}. Save several files.",
                            length, most_safetensors_header_bytes));
  }
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
}

std::optional<DType> dtype_of_safetensors(std::string_view type) {
  for (const auto& [name, dtype] : safetensors_types) {
    if (name == type) return dtype;
  }
  return std::nullopt;
}

std::optional<std::string_view> safetensors_type_of(DType dtype) {
  for (const auto& [name, named] : safetensors_types) {
    if (named == dtype) return name;
  }
  return std::nullopt;
}

}  // namespace opx::io
