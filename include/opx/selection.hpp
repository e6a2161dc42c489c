#pragma once

#include <optional>

#include "opx/condition.hpp"
#include "opx/operands.hpp"

namespace opx {

/// By default, `posinf` and `neginf` are the dtype's greatest and least finite values.
struct NanToNumOptions {
  Scalar nan = 0;
  std::optional<Scalar> posinf{};
  std::optional<Scalar> neginf{};
  Array out{};
  OPX_FIELDS(nan, posinf, neginf, out)
};

/// minimum(maximum(x, low), high).
OPX_API Array clip(const Argument& x, const Argument& low, const Argument& high,
                   const ElementwiseOptions& options = {}, Site site = Site::here());
/// x, or y where x is NaN.
OPX_API Array replace_nans(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                           Site site = Site::here());
/// x, with numbers in place of NaN and the infinities.
OPX_API Array nan_to_num(const Array& x, const NanToNumOptions& options = {}, Site site = Site::here());

/// A `bool` array of x's shape: where the condition holds.
OPX_API Array match(const Array& x, const Condition& condition, const ElementwiseOptions& options = {},
                    Site site = Site::here());

/// x where the `bool` mask is true, else y. If both are numbers, the result has the dtype of `out`, or else
/// the default dtype.
OPX_API Array where(const Array& mask, const Argument& x, const Argument& y,
                    const ElementwiseOptions& options = {}, Site site = Site::here());

/// Puts y in place of the elements of x that meet the condition. It writes x itself, unless given an `out`.
OPX_API Array replace_where(const Array& x, const Condition& condition, const Argument& y,
                            const ElementwiseOptions& options = {}, Site site = Site::here());
/// Acts as `replace_where`, but tests the elements of y.
OPX_API Array assign_if(const Array& x, const Array& y, const Condition& condition,
                        const ElementwiseOptions& options = {}, Site site = Site::here());

}  // namespace opx
