#pragma once

/// @file
/// Lets the library {fmt} format arrays, shapes, dtypes and devices. Link it yourself.
///
/// With `{}`, an array looks as it does with `operator<<`. Any other specification, such as `{:.3f}`, applies
/// to each element, or to each part of a complex one, and the elements are then aligned to the right. A
/// format for floats takes integers too. A specification that the dtype refuses throws a `format_error`, and
/// so does a width or precision that is an argument, as in `{:.{}f}`.
///
/// A shape, a dtype and a device take the specifications of a string, such as `{:>8}`.

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "opx/adapters/formatter.hpp"

namespace opx::detail {

struct FmtLibrary {
  using Error = fmt::format_error;
  static constexpr const char* name = "fmt::format";

  template <class T>
  static std::string format(std::string_view pattern, const T& value) {
    return fmt::vformat(pattern, fmt::make_format_args(value));
  }
};

}  // namespace opx::detail

/// Formats an array, and applies the specification to each element.
template <>
struct fmt::formatter<opx::Array> : opx::detail::ArrayFormatter<opx::detail::FmtLibrary> {};

/// Formats a shape, strides or an index, as in `[2, 3]`.
template <>
struct fmt::formatter<opx::Dims> : opx::detail::ToStringFormatter<fmt::formatter<fmt::string_view>> {};

/// Formats a dtype, as in `f32`.
template <>
struct fmt::formatter<opx::DType> : opx::detail::ToStringFormatter<fmt::formatter<fmt::string_view>> {};

/// Formats a device, as in `cuda:0`.
template <>
struct fmt::formatter<opx::Device> : opx::detail::ToStringFormatter<fmt::formatter<fmt::string_view>> {};
