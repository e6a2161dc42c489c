#pragma once

// These functions run ops on synthetic arrays. Any of them may throw `Error`.

#include <functional>
#include <string>
#include <vector>

#include "executioner/pricing/replayable_call.hpp"

namespace opx {

using Samples = std::vector<profiler::OperandSample>;

/// Returns the size of the elements.
double bytes_of(const profiler::OperandSample& sample);
/// Returns the number of bytes that `synthetic_operand` allocates.
double bytes_spanned(const profiler::OperandSample& sample);
/// Returns an array of ones in that layout. A square matrix has twos on its diagonal, to be factorisable.
Array synthetic_operand(const profiler::OperandSample& sample, Device device);

/// Returns a function that runs the call on `arrays`: its inputs, and then its `out` if it has one. `options`
/// has the options that are arrays, and `renew` may replace inputs before each run.
std::function<void()> microbenchmark_of(const ReplayableCall& replayable, std::vector<Array> arrays,
                                        Attributes options, DType dtype, Device device,
                                        std::function<void(std::vector<Array>& inputs)> renew);

/// Returns a text that tells calls of other ops or layouts apart.
std::string signature_of(const std::string& op, const Samples& arrays);

}  // namespace opx
