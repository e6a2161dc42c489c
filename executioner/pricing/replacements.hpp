#pragma once

// These functions find the stretches of a sequence that one op could replace.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "executioner/pricing/dataflow.hpp"

namespace opx::pricing {

struct Replacement {
  Stretch stretch;
  /// The name of the op, or "fuse".
  std::string op;
  /// How a program calls it.
  std::string code;
  /// Does the stretch's work on the values of its leaves. The second argument is as for `Dataflow::run`.
  std::function<void(const std::vector<Array>& values, const std::vector<Array>& outs)> run;
  /// The value that is the mask of `attention`.
  std::optional<std::size_t> mask{};
};

/// Returns the longest stretch from `first` that computes what a neural op does. It runs the steps on a few
/// values to see that, so any way of writing the formula is found. `is_wanted` spares it needless runs.
std::optional<Replacement> neural_op_from(const Dataflow& flow, std::size_t first,
                                          const std::function<bool(Stretch)>& is_wanted);

/// Returns the chain from `first` that `fuse` takes, which ends by `end`, within one function's one pass
/// through a loop. `functions` has each step's function.
std::optional<Replacement> fusion_from(const Dataflow& flow, std::size_t first, std::size_t end,
                                       const std::vector<std::string>& functions);

/// Returns an array of that layout. Floats are spread between the bounds, and anything else is 1.
Array varied_operand(const profiler::OperandSample& layout, double low, double high, std::size_t seed);

}  // namespace opx::pricing
