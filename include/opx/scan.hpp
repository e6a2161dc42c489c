#pragma once

/// @file
/// Scans: running sums and products along an axis.
///
/// NumPy keeps one running total in the result's dtype. opx carries floats in `f64` and complex numbers in
/// `c128`, combines them in a fixed tree, and rounds each element once, as it stores it. So the bits don't
/// depend on the thread count, and an element that overflows or underflows doesn't spoil later ones that fit.
///
/// For a panic, the operands of an element are all the elements that the scan has taken in up to it. So with
/// `OPX_PANIC_ON=new`, the NaNs that follow a NaN of x pass, and those that follow `inf - inf` don't.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"

namespace opx {

/// The options of `cumsum` and `cumprod`.
struct ScanOptions {
  /// The axis to scan. By default the scan is over all elements in row-major order, and gives a vector.
  std::optional<std::int64_t> axis{};
  /// Whether each element leaves itself out, so that the first is 0 for a sum and 1 for a product.
  bool exclusive = false;
  /// Whether the scan runs from the last element to the first.
  bool reverse = false;
  /// A wider dtype for the result, as for `sum`. By default unsigned integers give `u64`, signed ones and
  /// `bool` give `i64`, and the rest keep their dtype. Integers wrap.
  std::optional<DType> dtype{};
  /// An array of the result's shape and dtype to write into. It may overlap x.
  Array out{};
  OPX_FIELDS(axis, exclusive, reverse, dtype, out)
};

/// Returns the running sums. Their error grows no faster than log n, along any axis. For
/// `[1e308, 1e308, -1e308]` the last sum is `1e308`, though the one before it is Inf.
///
/// Neighbouring sums may be added up in different orders. So even if no element is negative, a sum can be
/// less than the one before it by a rounding error of `f64`.
OPX_API Array cumsum(const Array& x, const ScanOptions& options = {}, Site site = Site::here());
/// Returns the running products. For `[1e200, 1e200, 1e-200]` they are `[1e200, inf, 1e200]`, where NumPy's
/// end in Inf.
OPX_API Array cumprod(const Array& x, const ScanOptions& options = {}, Site site = Site::here());

}  // namespace opx
