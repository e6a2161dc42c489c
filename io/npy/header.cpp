#include "io/npy/header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <system_error>

#include "array/elements/dtypes.hpp"
#include "array/layout.hpp"

namespace opx::io {
namespace {

constexpr std::size_t max_header_bytes = 65535;

/// NumPy's letter for the kind, then the size in bytes, as in "f8".
std::string type_code(DType dtype) {
  // opx's names begin with the same letters: bool, u8, i8, f16.
  return fmt::format("{}{}", to_string(dtype).front(), size_of(dtype));
}

std::optional<DType> dtype_with_code(std::string_view code) {
  for (const DType dtype : dtypes::storable.members()) {
    if (dtype != DType::bf16 && type_code(dtype) == code) return dtype;
  }
  return std::nullopt;
}

std::string_view unsupported_kind(std::string_view code) {
  switch (code.empty() ? '\0' : code.front()) {
    case 'O': return "pickled Python objects";
    case 'c': return "complex numbers of extended precision";
    case 'V': return "raw or structured records";
    case 'M':
    case 'm': return "dates or durations";
    default: return "elements of a type that opx doesn't have";
  }
}

/// Reads the Python literal in a header: a dictionary of three keys.
class DictionaryParser {
 public:
  DictionaryParser(std::string_view text, const FileCall& call) : rest_(text), call_(call) {}

  NpyHeader parse() {
    expect("{");
    while (!accept("}")) {
      parse_entry();
      if (!accept(",") && !next_is("}")) refuse_syntax("',' or '}'");
    }
    skip_spaces();
    if (!rest_.empty()) refuse_syntax("the end of the header");
    if (!dtype_ || !order_ || !shape_) {
      call_.refuse(
          "the .npy header lacks one of 'descr', 'fortran_order' and 'shape'. Save the array again.");
    }
    header_.dtype = *dtype_;
    header_.order = *order_;
    header_.shape = *shape_;
    return header_;
  }

 private:
  void parse_entry() {
    const std::string_view key = parse_string();
    expect(":");
    if (key == "descr" && !dtype_) {
      parse_descr();
    } else if (key == "fortran_order" && !order_) {
      order_ = parse_bool() ? Order::f : Order::c;
    } else if (key == "shape" && !shape_) {
      shape_ = parse_shape();
    } else {
      call_.refuse(fmt::format("the .npy header has the unknown or repeated key {}. Save the array again.",
                               excerpt(key)));
    }
  }

  void parse_descr() {
    if (next_is("[") || next_is("(")) {
      call_.refuse("the file holds structured records. In NumPy, save each field as an array of its own.");
    }
    const std::string_view descr = parse_string();
    const std::string_view code = descr.substr(descr.find_first_of("<>=|") == 0 ? 1 : 0);
    if (descr.starts_with('>')) header_.byte_order = std::endian::big;
    dtype_ = parse_string_code(code) ? DType::utf8 : dtype_with_code(code);
    if (!dtype_) {
      call_.refuse(
          fmt::format("the file holds {} (dtype {}). In NumPy, convert them to bool, integers, floats, "
                      "complex numbers or str.",
                      unsupported_kind(code), excerpt(descr)));
    }
  }

  /// Parses a string type such as "U5" or "S5", and returns false for any other code.
  bool parse_string_code(std::string_view code) {
    if (!code.starts_with('U') && !code.starts_with('S')) return false;
    std::uint32_t length = 0;
    const char* const end = code.data() + code.size();
    if (std::from_chars(code.data() + 1, end, length).ptr != end) return false;
    header_.has_code_points = code.front() == 'U';
    header_.string_bytes = length * (header_.has_code_points ? sizeof(char32_t) : 1);
    return length > 0;
  }

  bool parse_bool() {
    if (accept("True")) return true;
    if (!accept("False")) refuse_syntax("True or False");
    return false;
  }

  Dims parse_shape() {
    Dims shape;
    expect("(");
    while (!accept(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc{}) refuse_syntax("an extent that fits in 64 bits");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      shape.push_back(extent);
      accept("L");  // Python 2 marks a long integer with L.
      if (!accept(",") && !next_is(")")) refuse_syntax("',' or ')'");
    }
    if (const auto problem = shape_problem(shape)) call_.refuse("in the .npy header, " + *problem);
    return shape;
  }

  std::string_view parse_string() {
    accept("u");  // Python 2 marks a Unicode string with u.
    const std::size_t close =
        next_is("'") || next_is("\"") ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (close == std::string_view::npos) refuse_syntax("a string in quotes");
    const std::string_view content = rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    return content;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool next_is(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    const bool found = next_is(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_syntax(fmt::format("'{}'", token));
  }

  [[noreturn]] void refuse_syntax(std::string_view expected) const {
    call_.refuse(fmt::format("the .npy header is damaged: expected {}, but found {}. Save the array again.",
                             expected, rest_.empty() ? "its end" : excerpt(rest_)));
  }

  std::string_view rest_;
  const FileCall& call_;
  std::optional<DType> dtype_;
  NpyHeader header_;
  std::optional<Order> order_;
  std::optional<Dims> shape_;
};

std::string read_header_part(InputFile& file, std::size_t size, const FileCall& call) {
  std::string part(size, '\0');
  if (file.read(part.data(), size) != size) {
    call.refuse("the file ends inside its .npy header, so it was cut short. Copy or save it again.");
  }
  return part;
}

std::string python_tuple(const Dims& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::size_t little_endian(std::string_view bytes) {
  std::size_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) value = value << 8U | static_cast<unsigned char>(bytes[i]);
  return value;
}

}  // namespace

NpyHeader read_npy_header(InputFile& file, const FileCall& call) {
  read_header_part(file, npy_magic.size(), call);
  const std::size_t major = little_endian(read_header_part(file, 1, call));
  const std::size_t minor = little_endian(read_header_part(file, 1, call));
  if (major < 1 || major > 3 || minor != 0) {
    call.refuse(
        fmt::format("the .npy version is {}.{}. Save the array as version 1.0, 2.0 or 3.0.", major, minor));
  }
  const std::size_t length = little_endian(read_header_part(file, major == 1 ? 2 : 4, call));
  if (length > max_header_bytes) {
    call.refuse(fmt::format("the .npy header claims {} bytes, and the limit is {}. Save a plain array again.",
                            length, max_header_bytes));
  }
  const std::string dictionary = read_header_part(file, length, call);
  return DictionaryParser(dictionary, call).parse();
}

std::string npy_descr(DType dtype) { return (size_of(dtype) == 1 ? '|' : '<') + type_code(dtype); }

std::string npy_header_bytes(std::string_view descr, Order order, const Dims& shape) {
  std::string dictionary = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}", descr,
                                       order == Order::f ? "True" : "False", python_tuple(shape));
  // The format asks for the elements to start at a multiple of 64 bytes, so that they can be mapped.
  constexpr std::size_t alignment = 64;
  constexpr std::size_t prefix_size = npy_magic.size() + 4;
  dictionary.append(alignment - 1 - (prefix_size + dictionary.size()) % alignment, ' ');
  dictionary += '\n';
  // Version 1.0 has two bytes for the length, which is ample for 32 axes.
  const std::string version_and_length{1, 0, static_cast<char>(dictionary.size() & 0xFFU),
                                       static_cast<char>(dictionary.size() >> 8U)};
  return std::string(npy_magic) + version_and_length + dictionary;
}

}  // namespace opx::io
