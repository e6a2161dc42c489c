#pragma once

#include "executioner/shadow/blame.hpp"
#include "executioner/shadow/op_kinds.hpp"

namespace opx::shadow {

/// What is known of a call that has lost digits.
struct Evidence {
  Arithmetic arithmetic;
  DType dtype;
  /// The result against its twin.
  Difference total;
  /// The result against the op in f64 on the program's own operands. That is the error that the op made.
  Difference own;
  /// The digits that this call lost, and those that earlier calls of its row lost on the way here.
  double lost;
  double lost_earlier;
  /// The share of the elements that an addition should have changed, and didn't.
  double absorbed;
  /// The result is clearly smaller than the operand whose error matters most.
  bool shrinks;
  /// An earlier op has lost a notable part of the operands' digits.
  bool has_culprit;
};

profiler::LossCause cause_of_loss(const Evidence& evidence);

}  // namespace opx::shadow
