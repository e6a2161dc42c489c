#pragma once

// The kernels of scans, gathers, compaction and the gradient encodings, and their arguments.

#include <string>

#include "backends/cuda/runtime/kernels/arguments.hpp"
#include "backends/cuda/runtime/compile/kernel_id.hpp"
#include "backends/plans/scan.hpp"

namespace opx::cuda {

#include "backends/cuda/kernels/movement_arguments.inc"

inline std::string scan_formula(const KernelId& id) {
  const bool sums = static_cast<Scan>(id.variant) == Scan::sum;
  if (id.types[0] == DType::i64)
    return sums ? "formulas::SumScan<std::uint64_t>" : "formulas::IntegerProductScan";
  return std::string(sums ? "formulas::SumScan<" : "formulas::ProductScan<") +
         (id.types[0] == DType::f64 ? "double>" : "formulas::ScannedComplex>");
}

namespace skeletons {
inline constexpr Skeleton scan{"scan", "ScanArguments", scan_formula};
inline constexpr Skeleton move_by_index{"move_by_index", "GatherArguments", nullptr};
inline constexpr Skeleton accumulate_by_index{"accumulate_by_index", "GatherArguments", nullptr};
inline constexpr Skeleton check_indices{"check_indices", "GatherArguments", nullptr};
inline constexpr Skeleton compact{"compact", "CompactArguments", nullptr};
inline constexpr Skeleton code_gradient{"code_gradient", "EncodingArguments", nullptr};
}  // namespace skeletons

/// `compute` is a `ScanPlan`'s.
inline KernelId scan_kernel(Scan scan, DType compute) {
  return {&skeletons::scan, {compute}, static_cast<std::uint32_t>(scan)};
}

}  // namespace opx::cuda
