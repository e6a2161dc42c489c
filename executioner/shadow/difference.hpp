#pragma once

// These functions compare an array with its twin, which has the same shape. All the arrays are on the CPU.

#include <cmath>
#include <cstdint>

#include "array/state.hpp"
#include "backends/cpu/twins/twin_kernels.hpp"
#include "profiler/shadow_rows.hpp"

namespace opx::shadow {

/// The dtypes that get a twin.
inline constexpr DTypeSet narrow_dtypes = dtypes::halves | DTypeSet{DType::f32, DType::c64};

/// Returns the dtype of an array's twin, or its own if it gets none.
constexpr DType wide_dtype(DType dtype) {
  return dtype == DType::c64 ? DType::c128 : narrow_dtypes.has(dtype) ? DType::f64 : dtype;
}

inline constexpr double digits_per_bit = 0.30103;

/// Returns the correct digits that one rounding to a narrow dtype is sure to leave.
constexpr double digits_of(DType dtype) {
  return digits_per_bit * (dtype == DType::bf16 ? 8 : dtype == DType::f16 ? 11 : 24);
}

/// Returns x, or a copy if it has gaps or another order.
Array in_c_order(const Array& x);
/// The axes may be in any order.
inline bool has_no_gaps(const Layout& layout) {
  return layout.ews == 1 ||
         (layout.lowest == 0 && layout.highest + 1 == layout.size && !overlaps_itself(layout));
}
/// Whether both have no gaps, and their elements in the same order in memory.
bool lie_alike(const Array& left, const Array& right);
/// The two have one dtype.
bool have_same_bits(const Array& left, const Array& right);

/// The masks in use start at 1e4, which bf16 rounds down. Other data seldom reach the second size.
inline constexpr double least_mask = 9e3;
inline constexpr double least_sure_mask = 9e7;

struct Difference {
  /// The root mean square of the finite differences, and that of the twin.
  double error = 0;
  double norm = 0;
  /// This is -log10 of the relative error in the 2-norm, from 0 up. It is 0 if `overflows`.
  double digits = profiler::all_digits;
  /// Twins of this size and above are a mask, such as -1e9. `error` and `norm` are those of the other
  /// elements, and `digits` is theirs if that is lower.
  double mask_limit = HUGE_VAL;
  /// The array has a NaN or Inf where the twin has neither.
  bool overflows = false;
  /// `digits` is by the mean relative error of the elements instead, which gave fewer.
  bool is_by_element = false;
};

/// Returns the correct digits for the square of a relative error.
double digits_from(double squared_relative_error);
/// Returns the relative error by which small elements count as much as large ones.
inline double error_by_element(const cpu::ErrorSums& sums) {
  // Sums of random signs have a few elements near 0, which raise the mean by up to this factor.
  constexpr double allowance = 16;
  return sums.relative_errors / (allowance * sums.count);
}

/// What a comparison looks for, besides the error in the 2-norm.
struct Scrutiny {
  /// Small elements count as much as large ones, if they are far worse than rounding can explain.
  bool by_element = false;
  /// A mask of 1e8 or more is always looked for. One of 1e4 is, in an array whose root mean square is above
  /// this.
  double masked_above = HUGE_VAL;
};

/// Returns the scrutiny for an array that is made from one with this difference. `may_add_mask` says that the
/// op adds to that array, or replaces some of its elements.
Scrutiny scrutiny_after(const Difference& before, bool may_add_mask);

/// It leaves out the elements at which the twin has a NaN or Inf, since their true value is unknown. `sums`
/// is null, or those of the two arrays with no relative errors.
Difference difference_of(const Array& narrow, const Array& wide, const Scrutiny& scrutiny = {},
                         const cpu::ErrorSums* sums = nullptr);

/// Returns the element that is furthest from its twin, of those whose twins are smaller than `limit`.
profiler::Disagreement greatest_disagreement(const Array& narrow, const Array& wide, double limit);

/// Returns each element of `wide` at which `seen` has `narrow`'s bits, and `narrow`'s own value where both of
/// the others are 0. If any element is neither, it returns a handle to nothing.
Array complete_twin(const Array& narrow, const Array& seen, const Array& wide);

}  // namespace opx::shadow
