#pragma once

/// @file
/// The parameter types of the elementwise ops, and the rules that those ops share. docs/guides/ops.md is an
/// introduction.
///
/// - The arrays must have one dtype, and their shapes broadcast by NumPy's rule. docs/reference/ops.md lists
///   each op's dtypes.
/// - Any `Argument` may be a number, as long as one operand is an array. `Scalar` says how the number is
///   converted. An option that is a number, such as `alpha`, is converted in the same way.
/// - A new result is in F order if all the operands that have its shape are in F order, and otherwise in C
///   order. If no operand has its shape, all of them count.

#include "opx/array.hpp"

namespace opx {

/// The options of most elementwise ops.
struct ElementwiseOptions {
  /// The array that the op writes and returns. By default the op makes a new one. It must have the result's
  /// shape and dtype. It may overlap an operand in any way, but may not overlap itself.
  Array out{};
  OPX_FIELDS(out)
};

/// A parameter that takes an array or a number. It borrows the array, so don't keep one.
class Argument {
 public:
  /// Borrows an array.
  Argument(const Array& array) : array_(&array) {}
  /// Holds a number.
  template <Number T>
  Argument(const T& number) : scalar_(number) {}

  /// Returns the array, or null if the argument is a number.
  [[nodiscard]] const Array* array() const { return array_; }
  /// Returns the number, or 0 if the argument is an array.
  [[nodiscard]] const Scalar& scalar() const { return scalar_; }

 private:
  const Array* array_ = nullptr;
  Scalar scalar_ = 0;
};

/// The array operand of an operator such as `+`. An operator can't take a default argument, so this type
/// notes the call site instead. It borrows the array, so don't keep one.
struct Operand {
  /// Borrows an array, and notes the site of the expression.
  Operand(const Array& operand, Site where = Site::here()) : array(operand), site(where) {}

  /// The borrowed array.
  const Array& array;
  /// The site of the expression.
  Site site;
};

}  // namespace opx
