#pragma once

// A schedule cuts a trace into passes, for inputs of certain layouts. A reduction ends a pass, and so does a
// step that is broadcast. On the CPU, all the steps that stay within the same rows share one pass instead.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "array/layout.hpp"
#include "backends/plans/fused.hpp"
#include "executioner/fusion/trace.hpp"

namespace opx::fusion {

/// What the unfused op would give for one of the trace's values.
struct Extents {
  Dims shape;
  std::int64_t size = 1;
  Order order = Order::c;
  /// The axes of its operand that a reduction runs over.
  AxisMask axes = 0;
};

/// An array that a pass reads or writes. A *place* is an index in the trace's values.
struct PassArray {
  std::size_t place;
  /// The array is broadcast to the shape of the value at this place.
  std::size_t shaped_as;
};

struct Pass {
  /// It has no values if the pass only reduces an array, which is the one input.
  FusedPlan plan;
  /// The place of each of the plan's values.
  std::vector<std::size_t> places;
  /// These are in the order of the plan's arrays.
  std::vector<PassArray> inputs;
  /// The plan's z or its closing reduction comes first, and then its `more_results`.
  std::vector<PassArray> outputs;
  /// The order in which the pass counts its elements.
  Order order = Order::c;
  /// If the pass ends in a reduction, this has the layout of what it reduces, and no elements.
  Array reduced;
  /// The places of the arrays that no later pass reads.
  std::vector<std::size_t> last_read;
};

struct Schedule {
  /// There is an entry for each of the trace's values.
  std::vector<Extents> extents;
  /// This is empty if the steps are to run one by one.
  std::vector<Pass> passes;
  /// For each result, whether a pass reads it back.
  std::vector<bool> is_read_back;
};

/// Returns which values the results depend on.
std::vector<bool> needed_values(const FusionTrace& trace);

/// `inputs` has an entry for each value, which is set for the arrays that the results depend on.
Schedule make_schedule(const FusionTrace& trace, std::span<const Array* const> inputs,
                       std::span<const Array> outs, bool on_cpu);

/// Sets the loop that visits an array's elements, broadcast to `shape`, in this order.
void plan_visit(const Layout& layout, const Dims& shape, Order order, Loop& loop);

}  // namespace opx::fusion
