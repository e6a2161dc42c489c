#pragma once

// The drivers cut a plan into tiles and threads, and hand the tiles to the kernels.

#include <functional>
#include <memory>
#include <string>

#include "backends/backend.hpp"

namespace opx::cpu {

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
Outcome run_softmax(const SoftmaxPlan& plan, const RunOptions& options);

class TileSource;
/// A reduction whose x is no array. Each thread asks for a source of its tiles.
void reduce_tiles(const ReducePlan& plan, int threads,
                  const std::function<std::unique_ptr<TileSource>()>& source);

/// The BLAS library, and the kernels that it chose.
std::string blas_description();

}  // namespace opx::cpu
