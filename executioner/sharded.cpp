#include "executioner/sharded.hpp"

#include "executioner/profiling/observer.hpp"
#include "executioner/fusion/tracer.hpp"

namespace opx {

const Shard* shard_in(const Call& call, const Array& out) {
  for (const Input& input : call.inputs) {
    if (const Shard* const shard = input.array != nullptr ? shard_of(*input.array) : nullptr) return shard;
  }
  return shard_of(out);
}

Array run_sharded(const Call& call, const Array& out, OptionsRef options) {
  if (active_tracer != nullptr)
    call.refuse<ConfigError>("a fused function can't capture a sharded array. Pass it as an argument.");
  Observation observation{call};
  observation.options = options;
  ShardedCall sharded{
      call.op->name, name_of(call.op->op_class), {}, observation.attributes(), out, call.site, {}};
  for (const Input& input : call.inputs) {
    if (input.array == nullptr) continue;
    if (!input.array->has_value()) state_for(call.op->name, *input.array, call.site);
    sharded.operands.push_back(*input.array);
  }
  sharded.on_parts = [&sharded](const std::vector<Array>& parts, const Array& target) {
    Attributes attributes = sharded.attributes;
    if (target.has_value()) attributes["out"] = target;
    return execute(sharded.op, parts, attributes, sharded.site)[0];
  };
  return shard_in(call, out)->partition->run(sharded);
}

}  // namespace opx
