#pragma once

// An op that `fuse` can take describes its work as one of these steps, which `dispatch` runs or traces.

#include <cstddef>

#include "backends/plans/plan.hpp"
#include "opx/dims.hpp"

namespace opx {

/// Each element of the result comes from the same element of the call's inputs, once they are broadcast. A
/// first operand that has a dtype of its own, as `where`'s mask does, is the formula's last.
template <std::size_t inputs>
struct MapStep {
  Mapping mapping;
  DType dtype;
};

/// A reduction of the call's one operand.
struct ReduceStep {
  /// Its `condition` is set when the step runs.
  Reducing reducing;
  Intervals condition;
  Axes axes;
  bool keep_dims;
  DType dtype;
};

}  // namespace opx
