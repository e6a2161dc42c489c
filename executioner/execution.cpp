#include "executioner/execution.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "array/elements/convert.hpp"
#include "array/elements/strings.hpp"
#include "array/shard.hpp"
#include "array/small_buffer.hpp"
#include "array/spare_arrays.hpp"
#include "executioner/fusion/tracer.hpp"
#include "executioner/memory/workspaces.hpp"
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

bool is_in_f_order(const ArrayState* array) {
  return array != nullptr && array->layout.order == StrideOrder::f;
}

/// Returns the advice for an operand whose dtype the op doesn't take.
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
  const DTypeSet taken = op.holds_for_text != nullptr ? op.dtypes | DTypeSet{DType::utf8} : op.dtypes;
  std::optional<std::size_t> leader;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (call().inputs[i].array == nullptr) continue;
    if (inputs_[i] == nullptr) refuse_null(call(), op.operand_name(i));
    const DType dtype = inputs_[i]->dtype;
    if (dtype == DType::utf8 && !taken.has(dtype))
      call().refuse<DTypeError>("{} is utf8. {}", op.operand_name(i), text_abilities);
    if (op.has_own_dtype(i)) {
      if (op.own_dtypes.has(dtype)) continue;
      call().refuse<DTypeError>("{0} is {1}, but must be one of: {2}.\nConvert it, as with {0}.astype({3}).",
                                op.operands[i], to_string(dtype), to_string(op.own_dtypes),
                                enumerator_of(op.own_dtypes.members().back()));
    }
    if (!leader) leader = i;
    if (dtype != inputs_[*leader]->dtype) refuse_mixture(call(), {*leader, i});
  }
  // Numbers beside a mask take the default dtype.
  if (!leader && op.has_own_dtype(0) && !result_.has_value()) return default_dtype();
  // A comparison's `out` says nothing of its operands, so no pairwise op takes its dtype from `out`.
  if (!leader && (op.op_class == OpClass::pairwise || !result_.has_value()))
    call().refuse<DTypeError>("{} operands are numbers, so there is no dtype. Make one an array.",
                              op.operand_count() == 2 ? "both" : "all");
  const DType dtype = leader ? inputs_[*leader]->dtype : result_.dtype();
  if (taken.has(dtype)) return dtype;
  call().refuse<DTypeError>(
      "{} doesn't take {}, only {}.\n{}", op.name, to_string(dtype), to_string(op.dtypes),
      leader ? conversion_advice(op, op.operand_name(*leader), dtype) : "Ask for one of those.");
}

void Execution::admit(const Array& array, DType dtype, std::string_view name) const {
  if (!array.has_value()) refuse_null(call(), name);
  const ArrayState& state = state_of(array);
  if (state.dtype != dtype) {
    call().refuse<DTypeError>(
        "{} is {}, but must be {}, and opx doesn't promote.\nConvert it with astype({}).", name,
        to_string(state.dtype), to_string(dtype), enumerator_of(dtype));
  }
  call().check_device(state, device());
  if (state.guarded) static_cast<void>(pass_guard(state, name));
}

void Execution::admit_option(std::size_t slot, const Array& array, DType dtype, const char* name) {
  if (!array.has_value()) return;
  admit(array, dtype, name);
  if (!array_options_) observation_.array_options = &array_options_.emplace(ArrayOptions());
  (*array_options_)[slot] = {name, &array, &state_of(array).buffer->provenance(),
                             array.size() * size_of(dtype)};
  if (slot < input_slots && infs_are_intended(array)) observation_.intended.places |= 1U << slot;
  ignore_intended_infs();
}

bool Execution::pass_guard(const ArrayState& array, std::string_view name) const {
  if (array.is_traced && active_tracer == nullptr) call().refuse<ScopeError>("{}", traced_problem);
  if (array.is_sharded) call().refuse<ConfigError>("{}", sharded_problem);
  Buffer& buffer = *array.buffer;
  if (buffer.workspace_ref.has_ended()) call().refuse<ScopeError>("{}", buffer.workspace_ref.problem(name));
  return buffer.is_packed && buffer.unpack(call().site);
}

[[gnu::noinline]] void Execution::pass_guards() {
  bool was_packed = false;
  for (std::size_t i = 0; i <= input_slots; ++i) {
    const ArrayState* const array = i < input_slots ? inputs_[i] : detail::ArrayAccess::state(result_);
    if (array == nullptr || !array->guarded) continue;
    if (pass_guard(*array, i < input_slots ? call().op->operand_name(i) : "out")) was_packed = true;
  }
  // Decompression has its own row.
  if (was_packed && options_.timed) started_at_ = profiler::start_timing();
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
  // An op in the skip list isn't checked, since it may make many NaNs, and a GPU records those slowly.
  if (options_.watch.any() && is_skipped(call(), shared_panic_options()->skip)) options_.watch = {};
}

void Execution::bring_operands() {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] != nullptr) inputs_[i] = &state_of(device_run_->resident(*call().inputs[i].array));
  }
  result_ = device_run_->result_for(result_);
}

void Execution::call_listeners() {
  const std::int64_t paused_at = Clock::ticks();
  if (options_.timed && has_listeners.load(std::memory_order_relaxed)) tell_listeners(observation_);
  if (has_any(observation_.mode, Mode::shadow)) shadow::begin_op(observation_);
  if (options_.timed) started_at_ += profiler::start_timing() - paused_at;
}

void Execution::fail(const LinalgError& error) {
  shadow::abandon_op();
  finish();
  report_before_throwing(call());
  throw error;
}

[[gnu::always_inline]] inline bool Execution::leaves_no_origin() const {
  return watches() && !findings_.any() && !findings_.first && call().op->panics == Panics::always &&
         observation_.result != nullptr &&
         state_of(*observation_.result).buffer->provenance().has_no_origin();
}

[[gnu::flatten]] void Execution::observe() {
  // Under a panic mode alone, nearly every op has found its result finite, and has no origin to replace.
  if ((observation_.mode | Mode::any_panic) != Mode::any_panic || device_run_ ||
      observation_.intended.places != 0 || !leaves_no_origin()) [[unlikely]]
    return observe_in_full();
  add_to_op_history(call());
}

void Execution::observe_in_full() {
  observation_.watched = watches();
  if (observation_.intended.places != 0) pass_on_intended_infs();
  if (device_run_) {
    device_run_->finish(observation_, result_, std::move(findings_), started_at_);
  } else if (options_.timed) {
    record_now(observation_, started_at_);
  }
  if (has_any(observation_.mode, Mode::ranges)) watch_range(observation_);
  if (has_any(observation_.mode, Mode::shadow)) shadow::end_op(observation_);
  if (!device_run_ && has_any(observation_.mode, Mode::any_panic)) trace_non_finites();
}

[[gnu::noinline]] void Execution::trace_non_finites() {
  const HistoryEntry step = add_to_op_history(call());
  if (leaves_no_origin()) return;
  const OperandOrigins operand_origins = pass_on(observation_, provenances_of(observation_),
                                                 fills_buffer(observation_), findings_.sources_seen, step.op);
  if (!findings_.first) return;
  const std::shared_ptr<const PanicOptions> options = shared_panic_options();
  if (!is_skipped(call(), options->skip))
    raise_panic({observation_, findings_, operand_origins, context_of(step, take_call_stack()), *options});
}

void Execution::convert_numbers() {
  // A copy only stores its number, and a number that 16 bits hold exactly can take their faster kernels.
  const auto wide = [this](std::size_t place) {
    return call().operand(*call().inputs[place].scalar, dtype_, call().op->gives == Gives::mask,
                          call().op->operands[place]);
  };
  const auto needs_f32 = [&](std::size_t place) {
    if (call().inputs[place].scalar == nullptr) return false;
    const auto value = wide(place).as<float>();
    return rounded_to(value, dtype_) != value;
  };
  has_wide_numbers_ = dtypes::halves.has(dtype_) && call().op->panics != Panics::never &&
                      (needs_f32(0) || needs_f32(1) || needs_f32(2));
  const DType dtype = has_wide_numbers_ ? DType::f32 : dtype_;
  for (std::size_t i = 0; i < constants_.size(); ++i) {
    const Scalar* const number = call().inputs[i].scalar;
    if (number == nullptr) continue;
    constants_[i] = has_wide_numbers_ ? wide(i) : call().constant(*number, dtype, call().op->operands[i]);
    if (!is_finite(*number)) {
      has_intended_infs.store(true, std::memory_order_relaxed);
    } else if (watches()) {
      options_.watch.overflowed[i] = std::isinf(element_for_check(constants_[i].bytes.data(), dtype));
    }
  }
}

void Execution::watch_whole_numbers() {
  const bool checks_input = call().op->panics == Panics::as_cast && hides_non_finite(dtype_, result_.dtype());
  options_.watch = checks_input ? Watch{has_any(observation_.mode, Mode::nan_panic),
                                        has_any(observation_.mode, Mode::inf_panic)}
                                : Watch{};
}

[[gnu::noinline]] void Execution::watch_intended_infs(std::span<const Array> more) {
  if (active_tracer != nullptr) return;
  const bool reports_others = options_.watch.inf && call().op->panics == Panics::always &&
                              current_panic_on(settings()) == PanicOn::unintended;
  observation_.intended = survey_intended_infs(*this, result_, reports_others, more);
  ignore_intended_infs();
}

void Execution::ignore_intended_infs() {
  const IntendedInfs& intended = observation_.intended;
  if (!intended.others_are_reported) return;
  options_.watch.intended = 0;
  for (std::size_t slot = 0; slot < input_slots; ++slot) {
    const std::size_t place = observation_.operand_in_slot[slot];
    // BLAS has `out` in the slot after its operands.
    const bool is_read = place < call().op->operand_count() || observation_.option_in(slot) != nullptr;
    if (intended.has(is_read ? place : IntendedInfs::out_place)) options_.watch.intended |= 1U << slot;
  }
}

void Execution::pass_on_intended_infs() const {
  if (observation_.result == nullptr || !dtypes::inexact.has(result_.dtype())) return;
  const IntendedInfs& intended = observation_.intended;
  const NonFiniteSources seen = findings_.sources_seen;
  const bool wrote_others =
      findings_.inf_count > 0 || !(intended.others_are_reported || intended.others_are_absent);
  // A GPU hasn't yet said what it wrote.
  const bool wrote_none = intended.others_are_reported && !device_run_ &&
                          !seen.has(NonFiniteKind::positive_inf) && !seen.has(NonFiniteKind::negative_inf);
  BufferProvenance& provenance = state_of(result_).buffer->provenance();
  if (wrote_others || fills_buffer(observation_)) provenance.set_infs_intended(!wrote_others && !wrote_none);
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
  call().check_writable(result_, "out");
}

[[gnu::noinline]] Order Execution::order_of_operands(const Dims& shape) const {
  bool any_full_sized = false;
  bool all_are_f = true;
  for (const ArrayState* const input : inputs_) {
    if (input == nullptr) continue;
    const bool is_full_sized = input->layout.shape == shape;
    if (is_full_sized && !is_in_f_order(input)) return Order::c;
    any_full_sized = any_full_sized || is_full_sized;
    all_are_f = all_are_f && is_in_f_order(input);
  }
  return any_full_sized || all_are_f ? Order::f : Order::c;
}

// A small result in C order is made with its rank known, which takes a quarter of the instructions.
[[gnu::flatten, gnu::hot]] void Execution::allocate_result(DType dtype, const Dims& shape,
                                                           std::optional<Order> order) {
  if (!order) {
    const bool may_be_f = is_in_f_order(inputs_[0]) || is_in_f_order(inputs_[1]) || is_in_f_order(inputs_[2]);
    order = may_be_f ? order_of_operands(shape) : Order::c;
  }
  const std::size_t rank = shape.size();
  const std::int64_t rows = rank == 2 ? shape.begin()[0] : 1;
  const std::int64_t columns = rank > 0 ? shape.begin()[rank - 1] : 1;
  if (rank > 2 || order != Order::c || device_run_ || in_workspace() || !dtypes::storable.has(dtype) ||
      !SpareArrays::serves(dtype, rows) || !SpareArrays::serves(dtype, columns) ||
      !SpareArrays::serves(dtype, rows * columns)) [[unlikely]]
    return allocate_any_result(dtype, shape, *order);
  if (!options_.timed) {
    result_ = detail::ArrayAccess::adopt(SpareArrays::make(dtype, shape, rows * columns));
    if (result_.has_value()) return;
  }
  const std::int64_t bytes = rows * columns * size_of(dtype);
  if (!options_.timed || static_cast<std::size_t>(bytes) > most_small_buffer_bytes())
    return allocate_any_result(dtype, shape, *order);
  std::shared_ptr<Buffer> buffer = new_small_buffer(static_cast<std::size_t>(bytes));
  buffer->account(bytes, &profiler::memory_gauge(Device::cpu()));
  const ArrayState* const made =
      rank == 2   ? new ArrayState(std::move(buffer), dtype, 0, {}, RowMajor(), rows, columns)
      : rank == 1 ? new ArrayState(std::move(buffer), dtype, 0, {}, RowMajor(), columns)
                  : new ArrayState(std::move(buffer), dtype, 0, {}, RowMajor());
  result_ = detail::ArrayAccess::adopt(made);
}

void Execution::allocate_any_result(DType dtype, const Dims& shape, Order order) {
  result_ = temporary(dtype, shape, order);
}

void Execution::blame(const Sources& sources) {
  const Watch before = options_.watch;
  for (std::size_t slot = 0; slot < input_slots; ++slot) {
    observation_.operand_in_slot[slot] = sources[slot].operand;
    options_.watch.overflowed[slot] =
        sources[slot].array == nullptr && before.overflowed[sources[slot].operand];
  }
  ignore_intended_infs();
}

void Execution::map(const Mapping& mapping, const Sources& sources) {
  blame(sources);
  map_to_result(mapping, sources);
}

void Execution::map_around_overlap(Mapping mapping, Source x, Source y, Source w) {
  const Array scratch = temporary(result_.dtype(), result_.shape(), result_.order());
  map_into(state_of(scratch), mapping, {x, y, w}, options_);
  copy(scratch, result_);
  note_copy(scratch);
}

void Execution::map_unchecked(const Mapping& mapping, const Sources& sources, const Array& z) {
  if (z.size() > 0) map_into(state_of(z), mapping, sources, unchecked_options());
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
  ignore_intended_infs();
  const bool clashes = may_overlap(state_of(x), z) || (second != nullptr && may_overlap(*second, z));
  const Array scratch = clashes ? temporary(z.dtype, z.layout.shape, result_.order()) : Array();
  ReducePlan plan;
  static_cast<Reducing&>(plan) = reducing;
  plan_reduce(state_of(x), second, clashes ? state_of(scratch) : z, axes, plan);
  run(plan);
  if (!clashes) return;
  copy(scratch, result_);
  note_copy(scratch);
}

void Execution::reduce_unchecked(const Reducing& reducing, AxisMask axes, const Array& x, const Array& y,
                                 const Array& z) {
  ReducePlan plan;
  static_cast<Reducing&>(plan) = reducing;
  plan_reduce(state_of(x), detail::ArrayAccess::state(y), state_of(z), axes, plan);
  run_unchecked(plan);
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
  run_unchecked(fill);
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
    const Array scratch = temporary(source.dtype, source.layout.shape, from.order());
    copy(from, scratch);
    note_copy(scratch);
    return copy(scratch, to);
  }
  map_unchecked({}, {from}, to);
}

std::int64_t Execution::count(const Array& x, const Intervals& condition) {
  if (x.size() == 0) return 0;
  const Array total = answer();
  reduce_unchecked(
      {.reduction = Reduction::count, .compute = compute_dtype(x.dtype()), .condition = &condition},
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
