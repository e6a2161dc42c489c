#pragma once

// These functions compare an array with its twin, which has the same shape. All the arrays are on the CPU.

#include <cstdint>

#include "array/state.hpp"
#include "profiler/shadow_rows.hpp"

namespace opx::shadow {

/// The dtypes that get a twin.
inline constexpr DTypeSet narrow_dtypes = dtypes::halves | DTypeSet{DType::f32, DType::c64};

/// Returns the dtype of an array's twin, or its own if it gets none.
constexpr DType wide_dtype(DType dtype) {
  return dtype == DType::c64 ? DType::c128 : narrow_dtypes.has(dtype) ? DType::f64 : dtype;
}

/// Returns the correct digits that one rounding to a narrow dtype is sure to leave.
constexpr double digits_of(DType dtype) {
  constexpr double digits_per_bit = 0.30103;
  return digits_per_bit * (dtype == DType::bf16 ? 8 : dtype == DType::f16 ? 11 : 24);
}

/// Returns x, or a copy if it has gaps or another order.
Array in_c_order(const Array& x);
/// Whether both have no gaps, and their elements in the same order in memory.
bool lie_alike(const Array& left, const Array& right);
/// The two have one dtype.
bool have_same_bits(const Array& left, const Array& right);

struct Difference {
  /// The root mean square of the finite differences, and that of the twin.
  double error = 0;
  double norm = 0;
  /// This is -log10 of the relative error in the 2-norm, from 0 up. It is 0 if `overflows`.
  double digits = profiler::all_digits;
  /// The array has a NaN or Inf where the twin has neither.
  bool overflows = false;
  /// `digits` is that of `digits_by_element` instead, which was lower.
  bool is_by_element = false;
};

/// It leaves out the elements at which the twin has a NaN or Inf, since their true value is unknown.
Difference difference_of(const Array& narrow, const Array& wide);

/// Returns correct digits by a measure in which small elements count as much as large ones. It is above that
/// of `difference_of` unless some elements are far worse than rounding can explain.
double digits_by_element(const Array& narrow, const Array& wide);

/// Returns the element that is furthest from its twin.
profiler::Disagreement greatest_disagreement(const Array& narrow, const Array& wide);

/// Returns each element of `wide` at which `seen` has `narrow`'s bits, and `narrow`'s own value where both of
/// the others are 0. If any element is neither, it returns a handle to nothing.
Array complete_twin(const Array& narrow, const Array& seen, const Array& wide);

}  // namespace opx::shadow
