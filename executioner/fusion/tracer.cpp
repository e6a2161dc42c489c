#include "executioner/fusion/tracer.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "array/state.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/fusion/trace.hpp"
#include "opx/fuse.hpp"
#include "support/process/float_mode.hpp"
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

[[gnu::noinline]] Array new_placeholder(DType dtype) {
  struct NoElements {
    std::shared_ptr<Buffer> buffer = std::make_shared<Buffer>(nullptr, Device::cpu());
  };
  return make_array(PerThread<NoElements>::get().buffer, dtype, dense_layout({}, Order::c), 0,
                    {.device_agnostic = true, .guarded = true, .is_traced = true});
}

/// The earlier trace's placeholder serves again unless the program has kept it, in which case its use must
/// stay an error.
Array placeholder_for(TracedValue& value) {
  const ArrayState* const earlier = detail::ArrayAccess::state(value.handle);
  if (earlier == nullptr || earlier->handles.load(std::memory_order_acquire) > 1)
    value.handle = new_placeholder(value.dtype);
  return detail::ArrayAccess::copy(value.handle);
}

bool is_same_reduction(const ReduceStep& left, const ReduceStep& right) {
  // The op and the dtypes settle the other fields.
  return left.reducing.ddof == right.reducing.ddof && left.reducing.parameter == right.reducing.parameter &&
         left.keep_dims == right.keep_dims && left.axes.listed() == right.axes.listed() &&
         left.condition.inverted == right.condition.inverted && left.condition.ends == right.condition.ends;
}

}  // namespace

/// Returns the earlier trace's next value if that `matches`, or else replaces it and all after it.
template <class Matches, class Make>
TracedValue& Tracer::next(const Matches& matches, const Make& make) {
  std::vector<TracedValue>& values = trace_.values;
  if (size_ == values.size() || !matches(values[size_])) [[unlikely]] {
    has_changed_ = true;
    values.resize(size_);
    make(values.emplace_back());
  }
  return values[size_++];
}

bool Tracer::trace(const Function& function, std::span<const Array> arguments, std::span<Array> results,
                   const Site& site, FusionTrace& trace) {
  static constexpr Op fuse_op{.name = "fuse"};
  Tracer tracer(trace, current_mode(settings()));
  trace.runs_stepwise = false;
  std::array<Array, detail::most_fused_arguments> placeholders;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const DType dtype = state_of(arguments[i]).dtype;
    placeholders.at(i) = placeholder_for(tracer.next(
        [&](const TracedValue& value) {
          return value.kind == FusedValue::Kind::array && !value.is_captured && value.dtype == dtype;
        },
        [&](TracedValue& value) { value.dtype = dtype; }));
  }
  const TracerScope scope(tracer);
  try {
    function(std::span(placeholders).first(arguments.size()), results);
  } catch (const ScopeError& error) {
    // `shape` and similar methods don't know their call site.
    if (error.what() == fmt::format("Array: {}", traced_problem))
      opx::refuse<ScopeError>("fused", site, traced_problem);
    throw;
  }
  tracer.note_results({&fuse_op, site, {}}, results);
  return tracer.has_changed_;
}

void Tracer::note_results(const Call& call, std::span<Array> results) {
  if (trace_.results.size() != results.size()) has_changed_ = true;
  trace_.results.resize(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Array result = std::move(results[i]);
    if (!result.has_value()) call.refuse<ScopeError>("the function gave a handle to nothing.");
    std::size_t place = place_of(call, result);
    const std::span<const std::size_t> earlier = std::span(trace_.results).first(i);
    if (!trace_.values[place].is_step() || std::ranges::count(earlier, place) > 0)
      place = place_of(call, result.astype(result.dtype(), call.site));
    if (std::exchange(trace_.results[i], place) != place) has_changed_ = true;
  }
  if (size_ == trace_.values.size()) return;
  has_changed_ = true;
  trace_.values.resize(size_);
}

void Tracer::refuse(const Call& call) {
  call.refuse<ConfigError>(
      "{} can't be fused. Arithmetic, math, comparisons such as greater, where, astype and reductions can.\n"
      "Do it outside the function, and pass its result in.",
      call.op->by_name.run != nullptr ? call.op->name : "making an array");
}

Array Tracer::note_map(const Observation& observation, const Mapping& mapping, DType dtype, DType result) {
  const Call& call = observation.call;
  const Op& op = *call.op;
  if (!dtypes::storable.has(result)) call.refuse<DTypeError>("numbers can't become {}.", to_string(result));
  check_step(observation);
  std::array<std::size_t, input_slots> places{};
  for (std::size_t i = 0; i < mapping.inputs; ++i) {
    const Input& input = call.inputs[i];
    if (input.array != nullptr) {
      places[i] = place_of(call, *input.array);
      continue;
    }
    places[i] = size_;
    const auto matches = [&](const TracedValue& value) {
      return value.kind == FusedValue::Kind::number && value.dtype == number_dtype(dtype);
    };
    const auto make = [&](TracedValue& value) {
      value.kind = FusedValue::Kind::number;
      value.dtype = number_dtype(dtype);
    };
    next(matches, make).number = call.operand(*input.scalar, dtype, op.gives == Gives::mask, "a number");
  }
  std::array<std::size_t, input_slots> slots = places;
  if (op.has_own_dtype(0)) slots = {places[1], places[2], places[0]};
  const std::span<const std::size_t> operands = std::span(slots).first(mapping.inputs);

  TracedValue& step = next(
      [&](const TracedValue& value) {
        return value.op == &op && value.dtype == result && value.formula == mapping.formula &&
               std::ranges::equal(value.operands, operands);
      },
      [&](TracedValue& value) {
        value.kind = mapping.kind == MapKind::formula ? FusedValue::Kind::formula : FusedValue::Kind::cast;
        value.dtype = result;
        value.formula = mapping.formula;
        value.is_plain_formula = mapping.kind == MapKind::formula && mapping.parameters == nullptr;
        value.operands.assign(operands.begin(), operands.end());
        value.op = &op;
        value.attributes = observation.attributes();
        for (std::size_t i = 0; i < mapping.inputs; ++i) {
          if (call.inputs[i].array != nullptr) value.arrays.push_back(places[i]);
        }
      });
  const auto same_bytes = [](const Constant& left, const Constant& right) {
    return left.bytes == right.bytes;
  };
  if (mapping.parameters != nullptr &&
      !std::ranges::equal(*mapping.parameters, step.parameters, same_bytes)) {
    step.parameters = *mapping.parameters;
    step.attributes = observation.attributes();
  }
  for (std::size_t i = 0; i < mapping.inputs; ++i) {
    if (call.inputs[i].scalar != nullptr) step.scalars[i] = *call.inputs[i].scalar;
  }

  // Such an op must see all of y before it writes anything.
  if (op.refuses != Refuses::nothing && dtypes::integers.has(dtype)) {
    const Scalar* const y = call.inputs[1].scalar;
    const std::optional<Constant> whole = y != nullptr ? to_constant(*y, DType::u64) : std::nullopt;
    if (!whole || whole->as<std::uint64_t>() == 0) trace_.runs_stepwise = true;
  }
  // Such a test of integers is a fill, and has no kernel.
  if (op.of_integers && !dtypes::inexact.has(dtype)) trace_.runs_stepwise = true;
  return finish_step(observation, step);
}

Array Tracer::try_repeating(const Call& call, const Array& out) {
  std::vector<TracedValue>& values = trace_.values;
  const bool has_number = call.inputs[0].scalar != nullptr || call.inputs[1].scalar != nullptr;
  const std::size_t place = size_ + (has_number ? 1 : 0);
  const Settings& current = settings();
  if (place >= values.size() || out.has_value() || current.trace || current_mode(current) != mode_) return {};
  TracedValue& step = values[place];
  if (step.op != call.op || !step.is_plain_formula) return {};

  // The values before this step are as they were, so the same operands are still valid.
  const Scalar* number = nullptr;
  std::size_t number_slot = 0;
  DType dtype = DType::boolean;
  for (std::size_t slot = 0; slot < step.operands.size(); ++slot) {
    const Input& input = call.inputs[slot];
    const std::size_t operand = step.operands[slot];
    if (input.array == nullptr) {
      if (number != nullptr || operand != size_ || values[operand].kind != FusedValue::Kind::number)
        return {};
      number = input.scalar;
      number_slot = slot;
      continue;
    }
    const ArrayState* const state = detail::ArrayAccess::state(*input.array);
    if (operand >= size_ || state == nullptr || !state->is_traced ||
        state != detail::ArrayAccess::state(values[operand].handle))
      return {};
    dtype = state->dtype;
  }
  if (dtype != DType::f32 && dtype != DType::f64) return {};
  if (number != nullptr) {
    const DefaultFloatMode float_mode;
    const std::optional<Constant> converted = to_constant(*number, dtype);
    if (!converted || !is_finite(*number)) return {};
    values[size_].number = *converted;
    step.scalars[number_slot] = *number;
  }
  size_ = place + 1;
  step.site = call.site;
  step.mode.reset();
  return placeholder_for(step);
}

Array Tracer::note_reduction(const Observation& observation, const ReduceStep& reduction) {
  const Call& call = observation.call;
  check_step(observation);
  const std::size_t operand = place_of(call, *call.inputs[0].array);
  if (dtypes::complexes.has(trace_.values[operand].dtype)) trace_.runs_stepwise = true;
  TracedValue& step = next(
      [&](const TracedValue& value) {
        return value.op == call.op && value.dtype == reduction.dtype && value.reduce_step &&
               value.operands[0] == operand && is_same_reduction(*value.reduce_step, reduction);
      },
      [&](TracedValue& value) {
        value.kind = FusedValue::Kind::reduction;
        value.dtype = reduction.dtype;
        value.operands = value.arrays = {operand};
        value.reduce_step = reduction;
        value.op = call.op;
        value.attributes = observation.attributes();
      });
  return finish_step(observation, step);
}

std::size_t Tracer::place_of(const Call& call, const Array& array) {
  const ArrayState& state = state_of(array);
  for (std::size_t place = size_; place-- > 0;) {
    if (detail::ArrayAccess::state(trace_.values[place].handle) == &state) return place;
  }
  if (state.is_traced) call.refuse<ScopeError>("{}", traced_problem);
  const auto matches = [&](const TracedValue& value) {
    return value.is_captured && value.dtype == state.dtype;
  };
  const auto make = [&](TracedValue& value) {
    value.dtype = state.dtype;
    value.is_captured = true;
  };
  next(matches, make).handle = array;
  return size_ - 1;
}

void Tracer::check_step(const Observation& observation) const {
  if (observation.has_out) {
    observation.call.refuse<ConfigError>(
        "an op in a fused function can't have an out, or work in place.\n"
        "Write x = x + y for x += y, and give the out to the fused function.");
  }
  if (size_ >= most_traced_values) {
    observation.call.refuse<ConfigError>("a fused function has {} ops and operands at most. Split it.",
                                         most_traced_values);
  }
}

Array Tracer::finish_step(const Observation& observation, TracedValue& step) {
  step.site = observation.call.site;
  step.mode.reset();
  if (observation.mode != mode_) {
    step.mode = observation.mode;
    trace_.runs_stepwise = true;  // A pass has only one mode.
  }
  return placeholder_for(step);
}

}  // namespace opx
