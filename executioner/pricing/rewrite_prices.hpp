#pragma once

// A rewrite is advice to call other ops: one in place of several, or a batch in place of many tiny calls.

#include <vector>

#include "executioner/pricing/op_sequences.hpp"
#include "executioner/pricing/savings.hpp"

namespace opx::pricing {

/// Prices the stretches of the sequences that a neural op or `fuse` would serve.
std::vector<profiler::Rewrite> chain_rewrites(const profiler::Totals& totals,
                                              const std::vector<OpSequence>& sequences, const Budget& budget);

/// Whether some function has made enough tiny calls to be priced.
bool has_tiny_calls(const profiler::Totals& totals, const Budget& budget);
std::vector<profiler::Rewrite> batch_rewrites(const profiler::Totals& totals, const Budget& budget);

}  // namespace opx::pricing
