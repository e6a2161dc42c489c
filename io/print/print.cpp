// This file lays an array out as NumPy's `print` does. float_format.cpp formats the floats.

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>

#include "array/elements/convert.hpp"
#include "array/state.hpp"
#include "io/print/float_format.hpp"
#include "ops/array/reads.hpp"
#include "opx/adapters/formatter.hpp"
#include "support/process/float_mode.hpp"

namespace opx {
namespace {

constexpr std::int64_t most_shown_in_full = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_width = 75;

using ElementFormat = std::function<std::string(const std::byte*)>;

/// The elements that a printout shows. A large array shows only those at the ends of each axis.
class ShownElements {
 public:
  ShownElements(const char* asked, const Array& array, const Site& site)
      : array_(array), reader_(asked, array, site) {}

  [[nodiscard]] Constant at(std::int64_t offset) const { return reader_.at(offset); }
  [[nodiscard]] std::size_t rank() const { return state_.layout.rank(); }

  /// Calls `visit` with the offset of each shown slice along `axis`, and with nothing where some are left
  /// out.
  template <class Visitor>
  void for_each_along(std::size_t axis, std::int64_t start, const Visitor& visit) const {
    const std::int64_t extent = state_.layout.shape[axis];
    const bool summarised = state_.layout.size > most_shown_in_full && extent > 2 * edge_items;
    for (std::int64_t i = 0; i < extent; ++i) {
      if (summarised && i == edge_items) {
        visit(std::nullopt);
        i = extent - edge_items;
      }
      visit(start + i * state_.layout.strides[axis]);
    }
  }

  void for_each(const std::function<void(const std::byte*)>& visit) const { for_each_from(0, 0, visit); }

 private:
  void for_each_from(std::size_t axis, std::int64_t start,
                     const std::function<void(const std::byte*)>& visit) const {
    if (axis == rank()) return visit(at(start).bytes.data());
    for_each_along(axis, start, [&](std::optional<std::int64_t> slice) {
      if (slice) for_each_from(axis + 1, *slice, visit);
    });
  }

  Array array_;
  ElementReader reader_;
  const ArrayState& state_ = state_of(array_);
};

std::string integer_text(const std::byte* element, DType dtype) {
  if (dtype == DType::u64) {
    std::uint64_t value = 0;
    convert_element(element, dtype, &value, DType::u64);
    return std::to_string(value);
  }
  std::int64_t value = 0;
  convert_element(element, dtype, &value, DType::i64);
  return std::to_string(value);
}

std::complex<double> complex_value(const std::byte* element, DType dtype) {
  std::complex<double> value;
  convert_element(element, dtype, &value, DType::c128);
  return value;
}

std::string_view string_in(const std::byte* element) {
  std::string_view text;
  std::memcpy(&text, element, size_of(DType::utf8));
  return text;
}

/// Quotes like Python's `repr`, so that no element can pass for several or control a terminal.
std::string python_quoted(std::string_view text) {
  const auto has = [&](char mark) { return text.find(mark) != std::string_view::npos; };
  const char quote = has('\'') && !has('"') ? '"' : '\'';
  std::string shown(1, quote);
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = [&] { return static_cast<unsigned char>(text[i]); };
    // U+0080 to U+00A0 are controls and the no-break space.
    const bool is_c1 = byte() == 0xC2 && static_cast<unsigned char>(text[i + 1]) <= 0xA0;
    if (is_c1) ++i;
    if (const std::size_t named = std::string_view("\n\r\t").find(text[i]); named != std::string_view::npos) {
      shown += {'\\', "nrt"[named]};
    } else if (is_c1 || byte() < ' ' || byte() == 0x7F) {
      shown += fmt::format("\\x{:02x}", byte());
    } else {
      if (text[i] == quote || text[i] == '\\') shown += '\\';
      shown += text[i];
    }
  }
  return shown + quote;
}

std::string lone_element_text(const std::byte* element, DType dtype) {
  if (dtype == DType::utf8) return std::string(string_in(element));
  if (dtype == DType::boolean) return *element != std::byte{0} ? "True" : "False";
  if (dtypes::integers.has(dtype)) return integer_text(element, dtype);
  const DefaultFloatMode float_mode;
  if (dtypes::complexes.has(dtype))
    return io::format_lone_complex(complex_value(element, dtype), part_dtype(dtype));
  return io::format_lone_float(element_as_double(element, dtype), dtype);
}

/// Returns the format for floats, or for one part of complex numbers.
ElementFormat float_format(const ShownElements& shown, DType dtype, ComplexPart part = ComplexPart::real) {
  const DType stored = part_dtype(dtype);
  const bool imaginary = part == ComplexPart::imaginary;
  const auto value = [=](const std::byte* element) {
    return element_as_double(element + (imaginary ? size_of(stored) : 0), stored);
  };
  const DefaultFloatMode float_mode;
  const io::FloatFormat format(
      stored,
      [&](const io::FloatFormat::Visitor& visit) {
        shown.for_each([&](const std::byte* element) { visit(value(element)); });
      },
      imaginary);
  return [format, value](const std::byte* element) {
    const DefaultFloatMode element_float_mode;
    return format(value(element));
  };
}

ElementFormat complex_format(const ShownElements& shown, DType dtype) {
  return [real = float_format(shown, dtype),
          imaginary = float_format(shown, dtype, ComplexPart::imaginary)](const std::byte* element) {
    std::string text = real(element) + imaginary(element);
    return text.insert(text.find_last_not_of(' ') + 1, 1, 'j');
  };
}

/// Gives every shown number the same width.
ElementFormat aligned_format(const ShownElements& shown, DType dtype) {
  if (dtype == DType::utf8) return [](const std::byte* element) { return python_quoted(string_in(element)); };
  if (dtypes::floats.has(dtype)) return float_format(shown, dtype);
  if (dtypes::complexes.has(dtype)) return complex_format(shown, dtype);
  std::size_t width = dtype == DType::boolean ? std::string_view("False").size() : 0;
  shown.for_each(
      [&](const std::byte* element) { width = std::max(width, lone_element_text(element, dtype).size()); });
  return [width, dtype](const std::byte* element) {
    return fmt::format("{:>{}}", lone_element_text(element, dtype), width);
  };
}

/// Writes unformatted, so that the stream's locale and flags play no part.
void write(std::ostream& stream, std::string_view text) {
  stream.write(text.data(), static_cast<std::streamsize>(text.size()));
}

std::size_t characters_in(std::string_view text) {
  return static_cast<std::size_t>(utf8::unchecked::distance(text.begin(), text.end()));
}

/// The elements along the last axis, wrapped so that every bracket still fits on the line.
std::string row_text(const ShownElements& shown, std::int64_t start, const ElementFormat& format) {
  const std::size_t usable_width = line_width - 2 * shown.rank();
  std::string text;
  std::size_t line_start = 0;
  shown.for_each_along(shown.rank() - 1, start, [&](std::optional<std::int64_t> element) {
    const std::string word = element ? format(shown.at(*element).bytes.data()) : "...";
    if (!text.empty()) {
      text += ' ';
      if (characters_in(std::string_view(text).substr(line_start)) + characters_in(word) > usable_width) {
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n' + std::string(shown.rank(), ' ');
        line_start = text.size();
      }
    }
    text += word;
  });
  return text;
}

void write_block(std::ostream& stream, const ShownElements& shown, std::size_t axis, std::int64_t start,
                 const ElementFormat& format) {
  write(stream, "[");
  if (axis + 1 == shown.rank()) {
    write(stream, row_text(shown, start, format));
  } else {
    std::string separator;
    shown.for_each_along(axis, start, [&](std::optional<std::int64_t> slice) {
      write(stream, separator);
      separator = std::string(shown.rank() - axis - 1, '\n') + std::string(axis + 1, ' ');
      if (!slice) {
        write(stream, "...");
      } else {
        write_block(stream, shown, axis + 1, *slice, format);
      }
    });
  }
  write(stream, "]");
}

detail::ShownValue shown_value(const std::byte* element, DType dtype) {
  const auto as = [&]<class T>(T value) {
    convert_element(element, dtype, &value, dtype_of<T>);
    return detail::ShownValue(value);
  };
  const DefaultFloatMode float_mode;
  if (dtype == DType::utf8) return string_in(element);
  if (dtype == DType::boolean) return as(false);
  if (dtype == DType::u64) return as(std::uint64_t{});
  if (dtypes::integers.has(dtype)) return as(std::int64_t{});
  return dtype == DType::f64 ? as(0.0) : as(0.0F);
}

/// Formats one element as the program asks. A complex number's parts are formatted one by one.
std::string custom_text(const std::byte* element, DType dtype, const detail::ValueFormat& format) {
  if (!dtypes::complexes.has(dtype)) return format(shown_value(element, dtype));
  const DType part = part_dtype(dtype);
  std::string real = format(shown_value(element, part));
  std::string imaginary = format(shown_value(element + size_of(part), part));
  // Padding inside the number would make it look like several.
  real.erase(real.find_last_not_of(' ') + 1);
  std::erase(imaginary, ' ');
  if (!imaginary.starts_with('-') && !imaginary.starts_with('+')) imaginary.insert(0, 1, '+');
  return real + imaginary + 'j';
}

/// Gives every shown number the width of the widest, and quotes text.
ElementFormat aligned_custom_format(const ShownElements& shown, DType dtype,
                                    const detail::ValueFormat& format) {
  const auto text = [dtype, &format](const std::byte* element) {
    return custom_text(element, dtype, format);
  };
  if (dtype == DType::utf8) return [text](const std::byte* element) { return python_quoted(text(element)); };
  std::size_t width = 0;
  shown.for_each([&](const std::byte* element) { width = std::max(width, characters_in(text(element))); });
  return [text, width](const std::byte* element) { return fmt::format("{:>{}}", text(element), width); };
}

/// If `custom` is empty, the elements are formatted as NumPy does.
void write_array(std::ostream& stream, const Array& array, const detail::ValueFormat& custom,
                 const char* asked, const Site& site) {
  const ArrayState& state = elements_for(asked, array, site);
  const bool in_full = state.layout.size <= most_shown_in_full;
  const ShownElements shown(asked, in_full ? on_host(asked, array, site) : array, site);
  stream.width(0);  // Every inserter resets the width, or a setw would pad what follows the array.
  if (state.layout.size == 0) {
    write(stream, "[]");
  } else if (shown.rank() == 0) {
    const Constant element = shown.at(0);
    write(stream, custom ? custom_text(element.bytes.data(), state.dtype, custom)
                         : lone_element_text(element.bytes.data(), state.dtype));
  } else {
    write_block(
        stream, shown, 0, 0,
        custom ? aligned_custom_format(shown, state.dtype, custom) : aligned_format(shown, state.dtype));
  }
}

}  // namespace

std::ostream& operator<<(detail::StreamAt target, const Array& array) {
  write_array(target.stream, array, {}, "operator<<", target.site);
  return target.stream;
}

std::string detail::format_array(const Array& array, const ValueFormat& format, Site site) {
  std::ostringstream stream;
  write_array(stream, array, format, "format", site);
  return std::move(stream).str();
}

}  // namespace opx
