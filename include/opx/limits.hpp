#pragma once

#include <cstdint>

#include "opx/dtype.hpp"
#include "opx/export.hpp"
#include "opx/site.hpp"

namespace opx {

struct FloatInfo {
  int bits;
  /// The distance from 1 to the next larger value.
  double eps;
  /// The greatest finite value, and its negative.
  double max;
  double min;
  double smallest_normal;
};

struct IntegerInfo {
  int bits;
  std::int64_t min;
  std::uint64_t max;
};

/// Returns the limits of a float dtype, or of a complex dtype's parts. Any other is a `DTypeError`.
OPX_API FloatInfo finfo(DType dtype, Site site = Site::here());
/// Returns the limits of an integer dtype. Any other, `bool` included, is a `DTypeError`.
OPX_API IntegerInfo iinfo(DType dtype, Site site = Site::here());

}  // namespace opx
