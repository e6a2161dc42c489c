#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/plans/scan.hpp"

namespace opx::cpu {

/// The length of a chain of dependent steps. The processor works on several such leaves at once.
inline constexpr std::int64_t scan_leaf = 16;

/// A factor is moderate if it is 0, or lies from this number's reciprocal to this number in magnitude. No
/// product of a leaf of such factors needs an exponent of its own.
inline constexpr float moderate_factor = 0x1p31F;

/// One block of some lines. Each line has one partial result in `carries` and in `totals`.
struct ScanTile {
  const std::byte* x;
  Strides x_strides;
  std::byte* z;
  Strides z_strides;
  std::int64_t rows;
  std::int64_t columns;
  const std::byte* carries;
  std::byte* totals;
  /// The largest finite value of the result's dtype.
  double limit;
};

/// Either each row is a line or, across, each column. Both kernels give the same totals.
struct ScanKernels {
  /// Writes only the totals, and touches neither z nor the carries.
  bool (*total)(const ScanTile& tile) = nullptr;
  /// Returns whether a result is NaN or exceeds the limit.
  bool (*write)(const ScanTile& tile) = nullptr;
};

struct Scanner {
  /// The dtype that the kernels read and write.
  DType dtype;
  ScanKernels kernels;
  void (*clear)(std::byte* partials, std::int64_t count);
  /// `joined` may be `earlier`.
  void (*join)(const std::byte* earlier, const std::byte* later, std::byte* joined, std::int64_t count);
  std::int64_t partial_bytes;
};

Scanner find_scanner(const ScanPlan& plan, bool across);
/// No sum of terms up to this size overflows.
extern const double greatest_plain_term;
/// Returns the scanner that redoes sums of f64 or c128 that overflowed.
Scanner scaled_scanner(const ScanPlan& plan, bool across);

}  // namespace opx::cpu
