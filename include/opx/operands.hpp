#pragma once

// The arrays of an elementwise op broadcast by NumPy's rule and must have one dtype, and any `Argument` may
// be a number, as long as one is an array. docs/op-reference.md gives each op's dtypes.

#include "opx/array.hpp"

namespace opx {

/// `out` must have the result's shape and dtype, and may overlap an input in any way. The op returns it.
struct ElementwiseOptions {
  Array out{};
  OPX_FIELDS(out)
};

/// A parameter that takes an array or a number. It borrows the array, so don't keep one.
class Argument {
 public:
  Argument(const Array& array) : array_(&array) {}
  template <Number T>
  Argument(const T& number) : scalar_(number) {}

  /// Returns null if the argument is a number.
  [[nodiscard]] const Array* array() const { return array_; }
  [[nodiscard]] const Scalar& scalar() const { return scalar_; }

 private:
  const Array* array_ = nullptr;
  Scalar scalar_ = 0;
};

/// An operator can't take a default argument, so its array operand notes the call site. Don't keep one.
struct Operand {
  Operand(const Array& operand, Site where = Site::here()) : array(operand), site(where) {}

  const Array& array;
  Site site;
};

}  // namespace opx
