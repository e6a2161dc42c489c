#pragma once

// These do all the steps of a layer on a block while it is in the cache. Each returns false if it isn't made
// for the operands, or meets a NaN or Inf. z is then unspecified, and the layer's separate plans must run.

#include "backends/plans/layers.hpp"

namespace opx::cpu {

/// x and the weight aren't empty, and each lies in C or F order. The plan has no sums.
bool try_fused_linear(const LinearPlan& plan, int threads);

/// The block has all the queries of its items, and no scores or sums.
bool try_fused_attention(const AttentionBlock& block, int threads);

}  // namespace opx::cpu
