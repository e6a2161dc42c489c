#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <string>

#include "opx/dtype.hpp"
#include "opx/scalar.hpp"

namespace opx {

struct detail::ScalarAccess {
  static const auto& value(const Scalar& scalar) { return scalar.value_; }
};

/// The bytes of one element, of a dtype that is kept elsewhere.
struct alignas(8) Constant {
  std::array<std::byte, 16> bytes;

  template <class T>
  static Constant of(T value) {
    Constant constant{};
    std::memcpy(constant.bytes.data(), &value, sizeof value);
    return constant;
  }

  template <class T>
  [[nodiscard]] T as() const {
    T value{};
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    return value;
  }
};

/// Converts a scalar to `dtype`, rounding if that is a float dtype. Returns nothing if a real dtype would
/// lose an imaginary part, or if an integer dtype or `bool` can't hold the value exactly.
std::optional<Constant> to_constant(const Scalar& scalar, DType dtype);

bool is_finite(const Scalar& scalar);

/// The shortest text that reads back as this element.
std::string to_string(Constant constant, DType dtype);

}  // namespace opx
