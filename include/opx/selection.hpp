#pragma once

/// @file
/// Elementwise ops that choose between values, by a range, a mask or a condition. `operands.hpp` gives the
/// rules that all elementwise ops share.

#include <optional>

#include "opx/condition.hpp"
#include "opx/operands.hpp"

namespace opx {

/// The options of `nan_to_num`.
struct NanToNumOptions {
  /// The number that replaces NaN.
  Scalar nan = 0;
  /// The number that replaces Inf. By default it is the dtype's greatest finite value.
  std::optional<Scalar> posinf{};
  /// The number that replaces -Inf. By default it is the dtype's least finite value.
  std::optional<Scalar> neginf{};
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(nan, posinf, neginf, out)
};

/// Returns x limited to a range: `minimum(maximum(x, low), high)`.
OPX_API Array clip(const Argument& x, const Argument& low, const Argument& high,
                   const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns x, or y where x is NaN.
OPX_API Array replace_nans(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                           Site site = Site::here());
/// Returns x with numbers in place of NaN and the infinities.
OPX_API Array nan_to_num(const Array& x, const NanToNumOptions& options = {}, Site site = Site::here());

/// Returns a `bool` array of x's shape, which is true where the condition holds.
OPX_API Array match(const Array& x, const Condition& condition, const ElementwiseOptions& options = {},
                    Site site = Site::here());

/// Returns x where the mask is true, and y elsewhere. The mask is always an array of `bool`. If x and y are
/// both numbers, the result has the dtype of `out`, or else the default dtype.
OPX_API Array where(const Array& mask, const Argument& x, const Argument& y,
                    const ElementwiseOptions& options = {}, Site site = Site::here());

/// Puts y in place of the elements of x that meet the condition. As in ND4J, it writes and returns x itself,
/// unless it is given an `out`.
OPX_API Array replace_where(const Array& x, const Condition& condition, const Argument& y,
                            const ElementwiseOptions& options = {}, Site site = Site::here());
/// Copies into x the elements of y that meet the condition. As in ND4J, it writes and returns x itself,
/// unless it is given an `out`.
OPX_API Array assign_if(const Array& x, const Array& y, const Condition& condition,
                        const ElementwiseOptions& options = {}, Site site = Site::here());

}  // namespace opx
