#pragma once

/// @file
/// Lets `std::format` and `std::print` format arrays, shapes, dtypes and devices, by the same rules as
/// `opx/adapters/fmt.hpp`. It needs a standard library that has `<format>`, such as that of g++ 13 or later.

#include <format>

#include <string>
#include <string_view>

#include "opx/adapters/formatter.hpp"

namespace opx::detail {

struct StdFormatLibrary {
  using Error = std::format_error;
  static constexpr const char* name = "std::format";

  template <class T>
  static std::string format(std::string_view pattern, const T& value) {
    return std::vformat(pattern, std::make_format_args(value));
  }
};

}  // namespace opx::detail

/// Formats an array, and applies the specification to each element.
template <>
struct std::formatter<opx::Array> : opx::detail::ArrayFormatter<opx::detail::StdFormatLibrary> {};

/// Formats a shape, strides or an index, as in `[2, 3]`.
template <>
struct std::formatter<opx::Dims> : opx::detail::ToStringFormatter<std::formatter<std::string_view>> {};

/// Formats a dtype, as in `f32`.
template <>
struct std::formatter<opx::DType> : opx::detail::ToStringFormatter<std::formatter<std::string_view>> {};

/// Formats a device, as in `cuda:0`.
template <>
struct std::formatter<opx::Device> : opx::detail::ToStringFormatter<std::formatter<std::string_view>> {};
