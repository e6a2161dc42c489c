#include "executioner/pricing/replayable_call.hpp"

namespace opx {

ReplayableCall::ReplayableCall(const Observation& observation)
    : options(observation.attributes()), has_out(options.erase("out") > 0), tad_axes(observation.tad_axes) {
  const Call& call = observation.call;
  const auto is_array = [](const auto& entry) { return entry.second.template get_if<Array>() != nullptr; };
  const bool has_more_arrays = std::erase_if(options, is_array) > 0 || call.more_inputs > 0;
  if (call.op->op_class == OpClass::custom) {
    obstacle = "opx runs none of the program's code unasked";
  } else if (call.op->op_class == OpClass::fused) {
    obstacle = "a sample doesn't keep the fused function";
  } else if (has_more_arrays) {
    obstacle = "it has more arrays than a sample keeps";
  } else {
    op = find_op(call.op->name);  // A queued op's row is only a copy.
    obstacle = "it can't be run by name";
  }

  std::size_t place = 0;
  for (const Input& input : call.inputs) {
    lacks_operand = lacks_operand || (input.scalar != nullptr && !call.op->takes_numbers);
    if (input.array == nullptr) continue;
    if (has_out && !in_place && &state_of(*input.array) == &state_of(*observation.result)) in_place = place;
    ++place;
  }
  reads_out_twice = in_place && observation.copied_bytes > 0;
}

}  // namespace opx
