#pragma once

/// @file
/// The code that `opx/adapters/fmt.hpp` and `opx/adapters/format.hpp` share. Include one of those instead.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include "opx/array.hpp"

namespace opx::detail {

/// An element, or one part of a complex element.
using ShownValue = std::variant<bool, std::int64_t, std::uint64_t, float, double, std::string_view>;
using ValueFormat = std::function<std::string(const ShownValue&)>;

/// Lays the array out as `operator<<` does. Unless `format` is empty, it gives the text of each element.
OPX_API std::string format_array(const Array& array, const ValueFormat& format, Site site);

/// `Library` gives a formatting library's name, its `Error`, and `format(pattern, value)`.
template <class Library>
class ArrayFormatter {
 public:
  /// The dtype isn't known yet, so the specification is checked only when an element is formatted.
  template <class Context>
  constexpr auto parse(Context& context) {
    auto end = context.begin();
    for (; end != context.end() && *end != '}'; ++end) {
      if (*end == '{') throw typename Library::Error("an array's width and precision can't be arguments");
    }
    specification_ = std::string_view(context.begin(), end);
    return end;
  }

  template <class Context>
  auto format(const Array& array, Context& context) const {
    const std::string pattern = "{:" + std::string(specification_) + '}';
    // As in Python, a format for floats takes integers too.
    const bool wants_float =
        std::string_view("aAeEfFgG").find(pattern[pattern.size() - 2]) != std::string_view::npos;
    const auto format_value = [&]<class T>(const T& value) {
      if constexpr (std::is_integral_v<T>) {
        if (wants_float) return Library::format(pattern, static_cast<double>(value));
      }
      return Library::format(pattern, value);
    };
    ValueFormat format_element;
    if (!specification_.empty())
      format_element = [&](const ShownValue& value) { return std::visit(format_value, value); };
    auto out = context.out();
    for (const char letter : format_array(array, format_element, {Library::name, 0, ""})) *out++ = letter;
    return out;
  }

 private:
  std::string_view specification_;
};

/// Formats a value's `to_string` by `Base`, which is a library's formatter of strings.
template <class Base>
struct ToStringFormatter : Base {
  template <class T, class Context>
  auto format(const T& value, Context& context) const {
    return Base::format(opx::to_string(value), context);
  }
};

}  // namespace opx::detail
