#pragma once

// These functions time ops on synthetic arrays. Any of them may throw `Error`.

#include <functional>
#include <span>
#include <vector>

#include "executioner/pricing/replayable_call.hpp"

namespace opx {

using Samples = std::vector<profiler::OperandSample>;

/// Returns the number of bytes that `synthetic_operand` allocates.
double bytes_spanned(const profiler::OperandSample& sample);
/// Returns an array of ones in that layout. A square matrix has twos on its diagonal, to be factorisable.
Array synthetic_operand(const profiler::OperandSample& sample, Device device);

/// Returns a function that runs the call on `arrays`: its inputs, and then its `out` if it has one.
std::function<void()> microbenchmark_of(const ReplayableCall& replayable, std::vector<Array> arrays,
                                        DType dtype, Device device);

/// Returns the nanoseconds that a call of each takes: the best of a few rounds, in which they take turns.
std::vector<double> time_in_turns(std::span<const std::function<void()>> microbenchmarks);

}  // namespace opx
