#pragma once

// Timing ops on made-up arrays. All of it may throw `Error`.

#include <functional>
#include <span>
#include <vector>

#include "executioner/pricing/replayable_call.hpp"

namespace opx {

using Samples = std::vector<profiler::OperandSample>;

/// What `stand_in` takes.
double bytes_spanned(const profiler::OperandSample& sample);
/// An array of that layout, full of ones. A square matrix has twos on its diagonal, so that it can be
/// factorised.
Array stand_in(const profiler::OperandSample& sample, Device device);

/// The recipe's op on some arrays: its inputs, and then its `out` if it has one.
std::function<void()> trial_of(const Recipe& recipe, std::vector<Array> arrays, DType dtype, Device device);

/// The nanoseconds that a call of each takes: the best of a few turns, which they take one after the other.
std::vector<double> time_in_turns(std::span<const std::function<void()>> trials);

}  // namespace opx
