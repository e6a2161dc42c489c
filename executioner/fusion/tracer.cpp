#include "executioner/fusion/tracer.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "array/state.hpp"
#include "executioner/config/settings.hpp"
#include "support/process/lifetime.hpp"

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

Array placeholder(DType dtype) {
  struct NoElements {
    std::shared_ptr<Buffer> buffer = std::make_shared<Buffer>(nullptr, Device::cpu());
  };
  return make_array(PerThread<NoElements>::get().buffer, dtype, dense_layout({}, Order::c), 0,
                    {.device_agnostic = true, .guarded = true, .is_traced = true});
}

}  // namespace

FusionTrace Tracer::trace(const std::function<Array(std::span<const Array>)>& function,
                          std::span<const Array> arguments, const Site& site) {
  static constexpr Op fuse_op{.name = "fuse"};
  const Call call{&fuse_op, site, {}};
  Tracer tracer;
  tracer.mode_ = mode();
  constexpr std::size_t usual_values = 16;
  tracer.trace_.values.reserve(usual_values);
  tracer.handles_.reserve(usual_values);
  std::vector<Array> placeholders;
  for (const Array& argument : arguments) {
    TracedValue value{{.dtype = argument.dtype()}};
    value.argument = placeholders.size();
    placeholders.push_back(tracer.add(std::move(value)));
  }
  const TracerScope scope(tracer);
  Array result;
  try {
    result = function(placeholders);
  } catch (const ScopeError& error) {
    // `shape` and similar methods don't know their call site.
    if (error.what() == fmt::format("Array: {}", traced_problem))
      opx::refuse<ScopeError>("fused", site, traced_problem);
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
  tracer.trace_.result = place();
  if (tracer.trace_.result != tracer.reduced_) tracer.trace_.closing.reset();
  return std::move(tracer.trace_);
}

void Tracer::refuse(const Call& call) {
  call.refuse<ConfigError>(
      "{} can't be fused. Arithmetic, math, comparisons such as greater, where, astype and one closing "
      "reduction can.\n"
      "Do it outside the function, and pass its result in.",
      call.op->by_name.run != nullptr ? call.op->name : "making an array");
}

Array Tracer::note_map(const Observation& observation, const Mapping& mapping, DType dtype, DType result) {
  const Call& call = observation.call;
  if (!dtypes::storable.has(result)) call.refuse<DTypeError>("numbers can't become {}.", to_string(result));
  std::array<Input, input_slots> slots = call.inputs;
  if (call.op->has_own_dtype(0)) std::rotate(slots.begin(), slots.begin() + 1, slots.end());
  TracedValue step = step_of(observation, result);
  step.kind = mapping.kind == MapKind::formula ? FusedValue::Kind::formula : FusedValue::Kind::cast;
  step.formula = mapping.formula;
  if (mapping.parameters != nullptr) step.parameters = *mapping.parameters;
  for (const Input& input : std::span(slots).first(mapping.inputs)) {
    if (input.array != nullptr) {
      step.operands.push_back(place_of(call, *input.array));
      continue;
    }
    step.operands.push_back(trace_.values.size());
    add({{.kind = FusedValue::Kind::number,
          .dtype = number_dtype(dtype),
          .number = call.operand(*input.scalar, dtype, call.op->gives == Gives::mask, "a number")}});
  }
  // Such an op must see all of y before it writes anything.
  if (call.op->refuses != Refuses::nothing && dtypes::integers.has(dtype)) {
    const Scalar* const y = slots[1].scalar;
    const std::optional<Constant> whole = y != nullptr ? to_constant(*y, DType::u64) : std::nullopt;
    if (!whole || whole->as<std::uint64_t>() == 0) trace_.runs_stepwise = true;
  }
  return add(std::move(step));
}

Array Tracer::note_reduction(const Observation& observation, const ReduceStep& reduction) {
  if (reduced_)
    observation.call.refuse<ConfigError>("a fused function has one reduction at most. Fuse each apart.");
  TracedValue step = step_of(observation, reduction.dtype);
  step.operands = step.arrays;
  if (dtypes::complexes.has(trace_.values[step.operands[0]].dtype)) trace_.runs_stepwise = true;
  trace_.closing = reduction;
  reduced_ = trace_.values.size();
  return add(std::move(step));
}

Array Tracer::add(TracedValue value) {
  handles_.push_back(value.captured.has_value() ? value.captured : placeholder(value.dtype));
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
  if (observation.mode != mode_) {
    step.mode = observation.mode;
    trace_.runs_stepwise = true;  // A pass has only one mode.
  }
  for (const Input& input : call.inputs) {
    if (input.array != nullptr) step.arrays.push_back(place_of(call, *input.array));
  }
  return step;
}

}  // namespace opx
