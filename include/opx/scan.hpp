#pragma once

#include <cstdint>
#include <optional>

#include "opx/array.hpp"

namespace opx {

struct ScanOptions {
  /// By default, the scan is over all elements in row-major order, and gives a vector.
  std::optional<std::int64_t> axis{};
  /// Each element leaves itself out, so the first is 0 for a sum and 1 for a product.
  bool exclusive = false;
  /// Runs from the last element to the first.
  bool reverse = false;
  /// Asks for a result of another dtype, by the rule of `sum`.
  std::optional<DType> dtype{};
  Array out{};
  OPX_FIELDS(axis, exclusive, reverse, dtype, out)
};

// Unsigned integers give `u64`; signed ones and `bool` give `i64`. Floats are carried in `f64`, and each
// element is rounded once.

/// Running sums, whose error grows no faster than log n.
OPX_API Array cumsum(const Array& x, const ScanOptions& options = {}, Site site = Site::here());
/// Running products. One that overflows or underflows doesn't spoil the later ones that fit.
OPX_API Array cumprod(const Array& x, const ScanOptions& options = {}, Site site = Site::here());

}  // namespace opx
