#include "executioner/execution.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "array/elements/convert.hpp"
#include "array/shard.hpp"
#include "array/elements/strings.hpp"
#include "executioner/panic/panic.hpp"
#include "executioner/profiling/range_watch.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

[[noreturn]] void refuse_null(const Call& call, std::string_view name) {
  call.refuse<ScopeError>(
      "{} is a handle to nothing: it was default-constructed or moved from. Assign an array to it first.",
      name);
}

[[noreturn]] void refuse_devices(const Call& call, Device one, Device other) {
  call.refuse<DeviceError>("its arrays are on {} and {}. Move one with to(device).", to_string(one),
                           to_string(other));
}

/// Advises only what the op takes, and never to drop an imaginary part.
[[noreturn]] void refuse_mixture(const Call& call, std::array<std::size_t, 2> places) {
  std::array<std::string, 2> names;
  std::array<DType, 2> types{};
  for (std::size_t i = 0; i < 2; ++i) {
    const char* const name = call.op->operand_name(places[i]);
    names[i] = call.op->variadic ? fmt::format("{}[{}]", name, places[i]) : name;
    types[i] = call.inputs[places[i]].array->dtype();
  }
  std::string advice;
  for (std::size_t i = 0; i < 2; ++i) {
    const DType other = types[1 - i];
    if (!call.op->dtypes.has(other) || (dtypes::complexes.has(types[i]) && !dtypes::complexes.has(other)))
      continue;
    advice += fmt::format("{}{}.astype({})", advice.empty() ? "Convert one of them: " : " or ", names[i],
                          enumerator_of(other));
  }
  call.refuse<DTypeError>("{} is {} and {} is {}, and opx doesn't promote.\n{}.", names[0],
                          to_string(types[0]), names[1], to_string(types[1]),
                          advice.empty() ? "Give both one of: " + to_string(call.op->dtypes) : advice);
}

/// For an operand whose dtype the op doesn't take.
std::string conversion_advice(const Op& op, const char* name, DType dtype) {
  if (dtypes::complexes.has(dtype))
    return fmt::format(
        "Take abs({0}), real({0}) or imag({0}), or look in linalg for a routine that takes complex numbers.",
        name);
  const DType advised = op.dtypes.has(DType::f64) ? DType::f64 : op.dtypes.members().back();
  return fmt::format("Convert first, as with {}.astype({}).", name, enumerator_of(advised));
}

}  // namespace

DType Execution::check_operands() const {
  const Op& op = *call().op;
  std::optional<std::size_t> leader;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (call().inputs[i].array == nullptr) continue;
    if (inputs_[i] == nullptr) refuse_null(call(), op.operand_name(i));
    const DType dtype = inputs_[i]->dtype;
    if (dtype == DType::utf8 && !op.dtypes.has(dtype))
      call().refuse<DTypeError>("{} is utf8. {}", op.operand_name(i), text_abilities);
    if (op.stands_apart(i)) {
      if (op.apart_dtypes.has(dtype)) continue;
      call().refuse<DTypeError>("{0} is {1}, but must be one of: {2}.\nConvert it, as with {0}.astype({3}).",
                                op.operands[i], to_string(dtype), to_string(op.apart_dtypes),
                                enumerator_of(op.apart_dtypes.members().back()));
    }
    if (!leader) leader = i;
    if (dtype != inputs_[*leader]->dtype) refuse_mixture(call(), {*leader, i});
  }
  // A comparison's `out` would say nothing of its operands, so no pairwise op goes by it.
  if (!leader && (op.op_class == OpClass::pairwise || !result_.has_value()))
    call().refuse<DTypeError>("{} operands are numbers, so there is no dtype. Make one an array.",
                              op.operand_count() == 2 ? "both" : "all");
  const DType dtype = leader ? inputs_[*leader]->dtype : result_.dtype();
  if (op.dtypes.has(dtype)) return dtype;
  call().refuse<DTypeError>(
      "{} doesn't take {}, only {}.\n{}", op.name, to_string(dtype), to_string(op.dtypes),
      leader ? conversion_advice(op, op.operand_name(*leader), dtype) : "Ask for one of those.");
}

Device Execution::check_devices() const {
  const ArrayState* leader = nullptr;
  for (const ArrayState* const array :
       {inputs_[0], inputs_[1], inputs_[2], detail::ArrayAccess::state(result_)}) {
    if (array == nullptr) continue;
    if (leader == nullptr || (leader->roams && !array->roams)) leader = array;
    if (!array->roams && array->device != leader->device)
      refuse_devices(call(), leader->device, array->device);
  }
  return leader->device;
}

void Execution::admit(const Array& array, DType dtype, std::string_view name) const {
  if (!array.has_value()) refuse_null(call(), name);
  const ArrayState& state = state_of(array);
  if (state.dtype != dtype) {
    call().refuse<DTypeError>(
        "{} is {}, but must be {}, and opx doesn't promote.\nConvert it with astype({}).", name,
        to_string(state.dtype), to_string(dtype), enumerator_of(dtype));
  }
  if (!state.roams && state.device != device()) refuse_devices(call(), device(), state.device);
  if (state.guarded) static_cast<void>(pass_guard(state, name));
}

bool Execution::pass_guard(const ArrayState& array, std::string_view name) const {
  if (array.is_traced && active_tracer == nullptr) call().refuse<ScopeError>("{}", traced_problem);
  if (array.is_sharded) call().refuse<ConfigError>("{}", sharded_problem);
  Buffer& buffer = *array.buffer;
  if (buffer.tenancy.has_ended()) call().refuse<ScopeError>("{}", buffer.tenancy.problem(name));
  return buffer.is_packed && buffer.unpack(call().site);
}

[[gnu::noinline]] void Execution::pass_guards() {
  bool was_packed = false;
  for (std::size_t i = 0; i <= input_slots; ++i) {
    const ArrayState* const array = i < input_slots ? inputs_[i] : detail::ArrayAccess::state(result_);
    if (array == nullptr || !array->guarded) continue;
    if (pass_guard(*array, i < input_slots ? call().op->operand_name(i) : "out")) was_packed = true;
  }
  if (was_packed && options_.timed) started_at_ = profiler::Clock::ticks();  // That has a row of its own.
}

Dims Execution::broadcast_shape() const {
  Dims shape;
  for (const ArrayState* const input : inputs_) {
    if (input == nullptr) continue;
    std::optional<Dims> both = broadcast_shapes(shape, input->layout.shape);
    if (!both) {
      call().refuse<ShapeError>(
          "{} and {} don't broadcast. Counted from the last axis, extents must be equal or 1; reshape or "
          "keep_dims can add axes.",
          to_string(shape), to_string(input->layout.shape));
    }
    shape = std::move(*both);
  }
  if (const auto problem = shape_problem(shape)) call().refuse<ShapeError>("{}", *problem);
  return shape;
}

void Execution::enter_device() {
  device_run_ = std::make_unique<DeviceRun>(call(), observation_.device);
  // Reporting is slow there, and an op is skipped because it has much to report.
  if (options_.watch.any() && is_skipped(call(), shared_panic_options()->skip)) options_.watch = {};
}

void Execution::bring_operands() {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] != nullptr) inputs_[i] = &state_of(device_run_->resident(*call().inputs[i].array));
  }
  result_ = device_run_->result_for(result_);
}

void Execution::call_listeners() {
  const std::int64_t paused_at = profiler::Clock::ticks();
  tell_listeners(observation_);
  started_at_ += profiler::Clock::ticks() - paused_at;
}

void Execution::observe() {
  observation_.watched = watches();
  if (device_run_) {
    device_run_->finish(observation_, result_, std::move(findings_), started_at_);
  } else if (options_.timed) {
    record_now(observation_, started_at_);
  }
  if (has_any(observation_.mode, Mode::ranges)) watch_range(observation_);
  if (!device_run_ && has_any(observation_.mode, Mode::any_panic)) trace_flaws();
}

[[gnu::noinline]] void Execution::trace_flaws() {
  const Step step = take_step(call());
  const Ancestry ancestry = pass_on(observation_, stories_of(observation_), fills_buffer(observation_),
                                    findings_.sightings, step.op);
  if (!findings_.first) return;
  const std::shared_ptr<const PanicOptions> options = shared_panic_options();
  if (!is_skipped(call(), options->skip))
    raise_panic({observation_, findings_, ancestry, scene_of(step, take_call_stack()), *options});
}

void Execution::convert_numbers() {
  for (std::size_t i = 0; i < constants_.size(); ++i) {
    const Scalar* const number = call().inputs[i].scalar;
    if (number == nullptr) continue;
    constants_[i] = call().constant(*number, dtype_, call().op->operands[i]);
    options_.watch.overflowed[i] = options_.watch.any() &&
                                   std::isinf(judged_element(constants_[i].bytes.data(), dtype_)) &&
                                   is_finite(*number);
  }
}

void Execution::check_out(DType dtype, const Dims& shape) const {
  const ArrayState& out = state_of(result_);
  if (out.dtype != dtype) {
    call().refuse<DTypeError>(
        "out is {}, but the result is {}, and opx doesn't convert it.\nPass an out of that dtype, or convert "
        "the result with astype.",
        to_string(out.dtype), to_string(dtype));
  }
  if (out.layout.shape != shape) {
    call().refuse<ShapeError>("out is {}, but the result is {}. Pass an out of that shape.",
                              to_string(out.layout.shape), to_string(shape));
  }
  check_writable(result_, "out");
}

void Execution::check_writable(const Array& array, std::string_view name) const {
  const ArrayState& state = state_of(array);
  if (state.read_only)
    call().refuse<ShapeError>("{} is read-only, since it wraps a const pointer. Write to a copy() of it.",
                              name);
  if (state.layout.ews < 1 && overlaps_itself(state.layout)) {
    call().refuse<ShapeError>(
        "{} overlaps itself: its shape is {} and its strides are {}. Write to a copy() of it.", name,
        to_string(state.layout.shape), to_string(state.layout.strides));
  }
}

Order Execution::order_of_operands(const Dims& shape) const {
  const auto full_sized = [&](const ArrayState* input) {
    return input != nullptr && input->layout.shape == shape;
  };
  const bool any_full_sized = std::any_of(inputs_.begin(), inputs_.end(), full_sized);
  for (const ArrayState* const input : inputs_) {
    const bool counts = any_full_sized ? full_sized(input) : input != nullptr;
    if (counts && input->layout.order != StrideOrder::f) return Order::c;
  }
  return inputs_ == decltype(inputs_){} ? Order::c : Order::f;
}

void Execution::allocate_result(DType dtype, const Dims& shape, std::optional<Order> order) {
  result_ = temporary(dtype, shape, order ? *order : order_of_operands(shape));
}

void Execution::blame(const Sources& sources) {
  const Watch before = options_.watch;
  for (std::size_t slot = 0; slot < input_slots; ++slot) {
    observation_.operand_in_slot[slot] = sources[slot].operand;
    options_.watch.overflowed[slot] =
        sources[slot].array == nullptr && before.overflowed[sources[slot].operand];
  }
}

void Execution::map(const Mapping& mapping, const Sources& sources) {
  blame(sources);
  map_to_result(mapping, sources);
}

void Execution::map_around_overlap(Mapping mapping, Source x, Source y, Source w) {
  const Array aside = temporary(result_.dtype(), result_.shape(), result_.order());
  map_into(state_of(aside), mapping, {x, y, w}, options_);
  copy(aside, result_);
  note_copy(aside);
}

void Execution::map_aside(const Mapping& mapping, const Sources& sources, const Array& z) {
  if (z.size() > 0) map_into(state_of(z), mapping, sources, side_options());
}

void Execution::inspect(const Array& z, const Sources& sources) {
  if (!watches() || z.size() == 0 || !dtypes::inexact.has(z.dtype())) return;
  blame(sources);
  MapPlan plan;
  plan.kind = MapKind::inspect;
  plan.inputs = 0;
  for (std::size_t slot = 0; slot < input_slots; ++slot) {
    plan.views[slot].dtype = z.dtype();
    if (sources[slot].array != nullptr) plan.inputs = static_cast<std::uint8_t>(slot + 1);
  }
  plan_map(sources[0].array, sources[1].array, sources[2].array, state_of(z), plan);
  run(plan);
}

void Execution::reduce(const Reducing& reducing, AxisMask axes, const Array& x, const Array& y) {
  const ArrayState& z = state_of(result_);
  if (z.layout.size == 0) return;
  if (x.size() == 0) return reduce_nothing();
  const ArrayState* const second = detail::ArrayAccess::state(y);
  if (call().op->operand_count() == 1) observation_.operand_in_slot[y_slot] = 0;
  const bool clashes = may_overlap(state_of(x), z) || (second != nullptr && may_overlap(*second, z));
  const Array aside = clashes ? temporary(z.dtype, z.layout.shape, result_.order()) : Array();
  ReducePlan plan;
  static_cast<Reducing&>(plan) = reducing;
  plan_reduce(state_of(x), second, clashes ? state_of(aside) : z, axes, plan);
  run(plan);
  if (!clashes) return;
  copy(aside, result_);
  note_copy(aside);
}

void Execution::reduce_aside(const Reducing& reducing, AxisMask axes, const Array& x, const Array& y,
                             const Array& z) {
  ReducePlan plan;
  static_cast<Reducing&>(plan) = reducing;
  plan_reduce(state_of(x), detail::ArrayAccess::state(y), state_of(z), axes, plan);
  run_aside(plan);
}

void Execution::reduce_nothing() {
  const double value = call().op->of_nothing;
  Constant number{};
  const std::complex<double> whole(value, std::isnan(value) ? value : 0);
  convert_element(&whole, DType::c128, number.bytes.data(), result_.dtype());
  MapPlan fill;
  fill.views[x_slot].dtype = result_.dtype();
  fill.views[x_slot].constant = &number;
  plan_map(nullptr, nullptr, nullptr, state_of(result_), fill);
  run_aside(fill);
  if (!watches()) return;
  findings_.add({0, value}, options_.watch);
  for (std::int64_t* const count :
       {&findings_.nan_count, &findings_.inf_count, &findings_.negative_inf_count})
    *count *= result_.size();
}

Array Execution::temporary(DType dtype, const Dims& shape, Order order) const {
  return allocate(dtype, shape, order, observation_.device, call().op->name, call().site);
}

void Execution::copy(const Array& from, const Array& to) {
  const ArrayState& source = state_of(from);
  const ArrayState& target = state_of(to);
  if (target.layout.size == 0 || (source.dtype == target.dtype && same_elements(source, target))) return;
  if (may_overlap(source, target)) {
    const Array aside = temporary(source.dtype, source.layout.shape, from.order());
    copy(from, aside);
    note_copy(aside);
    return copy(aside, to);
  }
  map_aside({}, {from}, to);
}

std::int64_t Execution::count(const Array& x, const Intervals& condition) {
  if (x.size() == 0) return 0;
  const Array total = answer();
  reduce_aside({.reduction = Reduction::count, .compute = compute_dtype(x.dtype()), .condition = &condition},
               ~AxisMask{0}, resident(x), {}, total);
  return read(total);
}

Array Execution::answer() const {
  // Allocating one would take as long as a small op.
  struct Kept {
    Array number =
        make_array(allocate_host_buffer(sizeof(std::int64_t)), DType::i64, dense_layout({}, Order::c));
  };
  return device_run_ ? temporary(DType::i64, {}, Order::c) : PerThread<Kept>::get().number;
}

std::int64_t Execution::read(const Array& number) {
  if (device_run_) return device_run_->read_count(number);
  return *reinterpret_cast<const std::int64_t*>(state_of(number).address());
}

}  // namespace opx
