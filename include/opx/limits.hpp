#pragma once

/// @file
/// The range and precision of each dtype, as NumPy's `finfo` and `iinfo` give them. The values are exact, and
/// ops take them as numbers: `maximum(x, finfo(x.dtype()).smallest_normal)`.

#include <cstdint>

#include "opx/dtype.hpp"
#include "opx/export.hpp"
#include "opx/site.hpp"

namespace opx {

/// The limits of a float dtype.
struct FloatInfo {
  /// The width of one value.
  int bits;
  /// The distance from 1 to the next larger value.
  double eps;
  /// The greatest finite value.
  double max;
  /// The least finite value, which is `-max`.
  double min;
  /// The least positive value that isn't subnormal.
  double smallest_normal;
};

/// The limits of an integer dtype.
struct IntegerInfo {
  /// The width of one value.
  int bits;
  /// The least value.
  std::int64_t min;
  /// The greatest value.
  std::uint64_t max;
};

/// Returns the limits of a float dtype, or of a complex dtype's parts. Any other is a `DTypeError`.
OPX_API FloatInfo finfo(DType dtype, Site site = Site::here());
/// Returns the limits of an integer dtype. Any other, `bool` included, is a `DTypeError`.
OPX_API IntegerInfo iinfo(DType dtype, Site site = Site::here());

}  // namespace opx
