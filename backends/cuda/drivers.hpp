#pragma once

#include "backends/backend.hpp"

namespace opx::cuda {

Outcome run_map(const MapPlan& plan, const RunOptions& options);
Outcome run_reduce(const ReducePlan& plan, const RunOptions& options);
Outcome run_blas(const BlasPlan& plan, const RunOptions& options);
Outcome run_lapack(const LapackPlan& plan, const RunOptions& options);
Outcome run_scan(const ScanPlan& plan, const RunOptions& options);
Outcome run_gather(const GatherPlan& plan, const RunOptions& options);
Outcome run_compact(const CompactPlan& plan, const RunOptions& options);
Outcome run_random(const RandomPlan& plan, const RunOptions& options);
Outcome run_encoding(const EncodingPlan& plan, const RunOptions& options);
Outcome run_fused(const FusedPlan& plan, const RunOptions& options);

/// Throws `DeviceFault` if cuBLAS or cuSOLVER is missing.
void load_linalg_libraries();

}  // namespace opx::cuda
