#include "executioner/pricing/replayable_call.hpp"

namespace opx {
namespace {

bool fills_its_memory(const ArrayState& array) {
  const Layout& layout = array.layout;
  // A queued op's arrays have no buffers.
  if (array.buffer == nullptr) return array.offset == 0 && layout.highest + 1 == layout.size;
  return array.buffer->bytes() == layout.size * static_cast<std::int64_t>(size_of(array.dtype));
}

}  // namespace

ReplayableCall::ReplayableCall(const Observation& observation)
    : options(observation.attributes()), has_out(options.erase("out") > 0), tad_axes(observation.tad_axes) {
  const Call& call = observation.call;
  std::erase_if(options, [this](const auto& entry) {
    const Array* const array = entry.second.template get_if<Array>();
    if (array != nullptr)
      array_options.push_back({entry.first, {"", array->dtype(), array->shape(), array->strides()}});
    return array != nullptr;
  });
  if (call.op->op_class == OpClass::custom) {
    obstacle = "opx runs none of the program's code unasked";
  } else if (call.op->op_class == OpClass::fused) {
    obstacle = "opx can't price a fused op's layout, but operands of one order are usually faster";
  } else if (call.more_inputs > 0) {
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
    const ArrayState& state = state_of(*input.array);
    if (state.buffer.use_count() == 1 && fills_its_memory(state)) unshared_inputs |= 1U << place;
    ++place;
  }
  out_is_fixed = has_out && !fills_its_memory(state_of(*observation.result));
  reads_out_twice = in_place && observation.copied_bytes > 0;
}

}  // namespace opx
