#include "executioner/fusion/tracer.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "array/state.hpp"
#include "opx/workspace.hpp"

namespace opx {
namespace {

/// It bounds a GPU kernel's source, and ends a runaway loop.
constexpr std::size_t most_traced_values = 1024;

class TracerScope {
 public:
  explicit TracerScope(Tracer& tracer) { active_tracer = &tracer; }
  TracerScope(const TracerScope&) = delete;
  TracerScope& operator=(const TracerScope&) = delete;
  ~TracerScope() { active_tracer = nullptr; }
};

}  // namespace

FusionTrace Tracer::trace(const std::function<Array(std::span<const Array>)>& function,
                          std::span<const Array> arguments, const Site& site) {
  static constexpr Op fuse_op{.name = "fuse"};
  const Call call{&fuse_op, site, {}};
  Tracer tracer;
  std::vector<Array> stand_ins;
  for (const Array& argument : arguments) {
    TracedValue value{{.dtype = argument.dtype()}};
    value.argument = stand_ins.size();
    stand_ins.push_back(tracer.add(std::move(value)));
  }
  const NoWorkspaceScope outlives_any_cycle;
  const TracerScope scope(tracer);
  Array result;
  try {
    result = function(stand_ins);
  } catch (const ScopeError& error) {
    // `shape` and its kin don't know their caller.
    if (error.what() == fmt::format("Array: {}", traced_problem))
      refuse<ScopeError>("fused", site, traced_problem);
    throw;
  }
  if (!result.has_value()) call.refuse<ScopeError>("the function gave a handle to nothing.");
  const auto place = [&] {
    const bool is_reduced =
        tracer.reduced_ && &state_of(result) == &state_of(tracer.handles_[*tracer.reduced_]);
    return is_reduced ? *tracer.reduced_ : tracer.place_of(call, result);
  };
  if (const std::size_t given = place(); tracer.trace_.values[given].op == nullptr)
    result = result.astype(result.dtype(), site);
  const std::size_t last = place();
  if (last != tracer.reduced_) tracer.trace_.closing.reset();
  tracer.trace_.values.resize(last + 1);
  return std::move(tracer.trace_);
}

Array Tracer::stand_in(DType dtype) {
  return make_array(std::make_shared<Buffer>(nullptr, Device::cpu()), dtype, dense_layout({}, Order::c), 0,
                    {.roams = true, .guarded = true, .is_traced = true});
}

void Tracer::check(const Call& call) {
  if (call.op->can_be_fused) return;
  call.refuse<ConfigError>(
      "{} can't be fused. Arithmetic, math, comparisons such as greater, where, astype and one closing "
      "reduction can.\n"
      "Do it outside the function, and pass its result in.",
      call.op->name == std::string_view("full") ? "making an array" : call.op->name);
}

Array Tracer::note_map(const Observation& observation, const Mapping& mapping, std::span<const Input> slots,
                       DType dtype, DType result) {
  const Call& call = observation.call;
  TracedValue step = step_of(observation, result);
  step.kind = mapping.kind == MapKind::formula ? FusedValue::Kind::formula : FusedValue::Kind::cast;
  step.formula = mapping.formula;
  if (mapping.parameters != nullptr) step.parameters = *mapping.parameters;
  for (const Input& input : slots) {
    if (input.array != nullptr) {
      step.operands.push_back(place_of(call, *input.array));
      continue;
    }
    step.operands.push_back(trace_.values.size());
    add({{.kind = FusedValue::Kind::number,
          .dtype = dtype,
          .number = call.constant(*input.scalar, dtype, "a number")}});
  }
  // Such an op must see all of y before it writes anything.
  if (call.op->refuses != Refuses::nothing && dtypes::integers.has(dtype)) {
    const Scalar* const y = slots[1].scalar;
    const std::optional<Constant> whole = y != nullptr ? to_constant(*y, DType::u64) : std::nullopt;
    if (!whole || whole->as<std::uint64_t>() == 0) trace_.runs_stepwise = true;
  }
  return add(std::move(step));
}

Array Tracer::note_reduction(const Observation& observation, TracedReduction reduction, DType result) {
  if (reduced_)
    observation.call.refuse<ConfigError>("a fused function has one reduction at most. Fuse each apart.");
  TracedValue step = step_of(observation, result);
  step.operands = step.arrays;
  if (dtypes::complexes.has(trace_.values[step.operands[0]].dtype)) trace_.runs_stepwise = true;
  trace_.closing = std::move(reduction);
  reduced_ = trace_.values.size();
  return add(std::move(step));
}

Array Tracer::add(TracedValue value) {
  handles_.push_back(value.captured.has_value() ? value.captured : stand_in(value.dtype));
  trace_.values.push_back(std::move(value));
  return handles_.back();
}

std::size_t Tracer::place_of(const Call& call, const Array& array) {
  const auto is_it = [&](const Array& handle) { return &state_of(handle) == &state_of(array); };
  const auto place = static_cast<std::size_t>(std::ranges::find_if(handles_, is_it) - handles_.begin());
  if (place == reduced_) {
    call.refuse<ConfigError>(
        "it takes the result of a reduction, which must be a fused function's last op.\nReduce outside the "
        "function, and pass the result in.");
  }
  if (place < handles_.size()) return place;
  if (state_of(array).is_traced) call.refuse<ScopeError>("{}", traced_problem);
  TracedValue value{{.dtype = array.dtype()}};
  value.captured = array;
  add(std::move(value));
  return place;
}

TracedValue Tracer::step_of(const Observation& observation, DType result) {
  const Call& call = observation.call;
  if (observation.has_out) {
    call.refuse<ConfigError>(
        "an op in a fused function can't have an out, or work in place.\nWrite x = x + y for x += y, and "
        "give "
        "the out to the fused function.");
  }
  if (trace_.values.size() >= most_traced_values) {
    call.refuse<ConfigError>("a fused function has {} ops and operands at most. Split it.",
                             most_traced_values);
  }
  TracedValue step{{.dtype = result}};
  step.op = call.op;
  step.attributes = observation.attributes();
  step.site = call.site;
  for (const Input& input : call.inputs) {
    if (input.array != nullptr) step.arrays.push_back(place_of(call, *input.array));
  }
  return step;
}

}  // namespace opx
