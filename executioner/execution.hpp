#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "array/state.hpp"
#include "backends/backend.hpp"
#include "executioner/call.hpp"
#include "executioner/config/log.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/device_run.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/device/queue.hpp"
#include "executioner/panic/intended_infs.hpp"
#include "executioner/planner.hpp"
#include "executioner/profiling/listeners.hpp"
#include "executioner/profiling/observer.hpp"
#include "executioner/shadow/shadow.hpp"
#include "support/common/clock.hpp"
#include "support/process/float_mode.hpp"

namespace opx {

/// An input of a map: an array that is resident, a number, or nothing.
struct Source {
  Source() = default;
  /// `place` is the position of the call's operand that it was made from, for a panic's message.
  Source(const Array& resident, std::uint8_t place = 0) : array(&state_of(resident)), operand(place) {}
  /// The constant has the op's dtype.
  Source(const Constant& constant) : number(&constant) {}

  const ArrayState* array = nullptr;
  const Constant* number = nullptr;
  std::uint8_t operand = 0;
};

using Sources = std::array<Source, input_slots>;

/// One run of an op, which `dispatch` makes and hands to the op's body. It goes through these stages:
///   the constructor  validates what all ops have in common: handles, dtypes, devices and live workspaces
///   `prepare`        validates `out`, or allocates the result, and brings the operands to the device.
///                    Nothing is written before it returns
///   `map`, `reduce` or `run`  plans the work, keeps it clear of overlap, and gives it to the back end
///   `finish`         observes: tells the profiler, and panics
class Execution {
 public:
  [[nodiscard]] const Call& call() const { return observation_.call; }
  [[nodiscard]] const Observation& observation() const { return observation_; }
  /// Returns the dtype of the array operands or, if there is none, of `out`.
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return observation_.device; }
  /// Returns the most threads that the op may use.
  [[nodiscard]] int threads() const { return options_.threads; }
  /// Whether a NaN or Inf in the result may be a panic.
  [[nodiscard]] bool watches() const { return options_.watch.any(); }

  /// Validates an array that isn't among the call's inputs: it exists, has this dtype and can join the op's
  /// device. Messages call it `name`.
  void admit(const Array& array, DType dtype, std::string_view name) const;
  /// Does the same for an option that the op reads, unless it is a handle to nothing. Panics and the profile
  /// then treat it as the operand in `slot`, which follows the call's own. It must live until `finish`.
  void admit_option(std::size_t slot, const Array& array, DType dtype, const char* name);
  /// The shape that the call's arrays broadcast to.
  [[nodiscard]] Dims broadcast_shape() const;

  /// Returns the array that the op is to write, which is a staging buffer if `out` needs one. By default,
  /// `order` follows the operands.
  const Array& prepare(DType dtype, const Dims& shape, std::optional<Order> order = std::nullopt);
  /// Does the same for a further array that the op writes, which has passed the checks above. If the op reads
  /// it too, call `resident` first.
  Array prepare_also(const Array& out) {
    state_of(out).buffer->provenance().set_infs_intended(false);
    return device_run_ ? device_run_->result_for(out) : out;
  }

  /// Returns one of the call's inputs. Call it after `prepare`.
  [[nodiscard]] Source source(std::size_t place) const;

  // These do the op's own work, which writes the result and is checked for NaN and Inf.

  /// Maps the call's own inputs, of which there are at most `inputs`.
  template <std::size_t inputs = input_slots>
  void map(const Mapping& mapping) {
    map_to_result(mapping, {source(0), inputs > 1 ? source(1) : Source(), inputs > 2 ? source(2) : Source()},
                  observation_.has_out);
  }
  void map(const Mapping& mapping, const Sources& sources);
  /// x and y are resident, and y is a handle to nothing or has x's shape.
  void reduce(const Reducing& reducing, AxisMask axes, const Array& x, const Array& y = {});
  /// Checks `z`, which is resident and which other code has written, as if it were computed from the sources.
  /// Those broadcast to its shape, and have its dtype.
  void inspect(const Array& z, const Sources& sources = {});
  /// Checks a further result, which then stands for the op's own in a panic. So call it in place of any other
  /// check. It must live until `finish`, and `name` is a literal.
  void inspect_instead(const Array& further, const char* name) {
    observation_.result = &further;
    observation_.result_name = name;
    inspect(further);
  }
  /// Runs any other plan, whose overlap the caller has resolved. Returns the outcome's `info`.
  template <class Plan>
  std::int64_t run(const Plan& plan) {
    return run(plan, options_);
  }

  /// Runs work that only the CPU has. `work(options)` returns its findings, whose operands are the sources.
  template <class Work>
  void run_on_cpu(const Sources& sources, const Work& work) {
    blame(sources);
    findings_.merge(work(options_));
  }

  /// These add to the op's record in the profile. `routine` must live until `finish`.
  void note_tad(AxisMask axes) { observation_.tad_axes = axes; }
  void note_blas(const profiler::BlasCall& routine) { observation_.blas = &routine; }
  /// Says that the op touches at most this many elements of its first operand, and of its result.
  void note_reach(std::int64_t elements) { observation_.reach = elements; }
  /// Counts a copy that a layout or an overlap has forced.
  void note_copy(const Array& copy) { observation_.copied_bytes += copy.size() * size_of(copy.dtype()); }
  /// Counts a further result, or an array that an option holds.
  void note_bytes(const Array& array) { observation_.more_bytes += array.size() * size_of(array.dtype()); }
  /// Says that the op reads only this many elements of an input.
  void note_elements_read(const Array& input, std::int64_t read) {
    observation_.more_bytes -=
        std::max<std::int64_t>(stored_elements(layout_of(input)) - read, 0) * size_of(input.dtype());
  }
  /// Call it before `prepare`. The options must live until `finish`.
  void note_options(OptionsRef options) { observation_.options = options; }
  /// A variadic op calls these two if it has more arrays than its call holds.
  void note_origins(const Origins& of_all) { observation_.more_origins = &more_origins_.emplace(of_all); }
  /// Call it before `prepare`.
  void note_all_inputs(std::span<const Array> arrays) {
    if (has_intended_infs.load(std::memory_order_relaxed)) watch_intended_infs(arrays);
    if (has_any(observation_.mode, Mode::shadow)) shadow::note_all_inputs(arrays);
  }
  /// Tells the listeners and the mode `shadow`. An op that has no result calls it in place of `prepare`.
  void announce() {
    if (!has_any(observation_.mode, Mode::all | Mode::methods | Mode::shadow)) return;
    if (has_listeners.load(std::memory_order_relaxed) || has_any(observation_.mode, Mode::shadow))
      call_listeners();
  }

  /// Ends an op that has begun to write, so that it is observed first.
  [[noreturn]] void fail(const LinalgError& error);
  /// Runs code that queues kernels of its own, which the device's clock doesn't see.
  template <class Work>
  void run_foreign(const Work& work) {
    device_run_&& options_.timed ? device_run_->time_on_host(work) : work();
  }

  // These auxiliary steps count towards the op's time, and never panic.

  /// Returns one of the call's arrays, or a copy of it, in the memory of the op's device.
  [[nodiscard]] Array resident(const Array& operand) {
    return device_run_ ? device_run_->resident(operand) : operand;
  }
  /// Allocates an array on the op's device.
  [[nodiscard]] Array temporary(DType dtype, const Dims& shape, Order order) const;
  /// Copies between resident arrays, which may overlap. It broadcasts and converts.
  void copy(const Array& from, const Array& to);
  /// `z` and the arrays that these read are resident, and don't overlap.
  void map_unchecked(const Mapping& mapping, const Sources& sources, const Array& z);
  /// `z` keeps the reduced axes or not. x isn't empty.
  void reduce_unchecked(const Reducing& reducing, AxisMask axes, const Array& x, const Array& y,
                        const Array& z);
  template <class Plan>
  std::int64_t run_unchecked(const Plan& plan) {
    return run(plan, unchecked_options());
  }
  /// Returns an i64 on the op's device for a plan to write. `read` it before asking for another.
  [[nodiscard]] Array answer() const;
  /// Waits for the value of an i64 that `answer` or `temporary` gave.
  [[nodiscard]] std::int64_t read(const Array& number);
  /// Counts the elements of one of the call's arrays that meet a condition. It waits for the answer.
  [[nodiscard]] std::int64_t count(const Array& x, const Intervals& condition);

 private:
  friend class Dispatcher;

  Execution(const Call& call, const Array& out, OptionsRef options);
  Array finish();

  /// Returns the op's dtype, or throws. A call that is plainly valid skips it.
  [[nodiscard]] DType check_operands() const;
  void check_out(DType dtype, const Dims& shape) const;
  /// Refuses an array that has outlived its workspace. Decompresses a compressed one, and then returns true.
  [[nodiscard]] bool pass_guard(const ArrayState& array, std::string_view name) const;
  void pass_guards();
  void convert_numbers();
  void watch_intended_infs(std::span<const Array> more = {});
  void ignore_intended_infs();
  void pass_on_intended_infs() const;
  void watch_whole_numbers();
  void allocate_result(DType dtype, const Dims& shape, std::optional<Order> order);
  [[gnu::noinline]] void allocate_any_result(DType dtype, const Dims& shape, Order order);
  void map_to_result(const Mapping& mapping, const Sources& sources, bool may_clash = true);
  void map_into(const ArrayState& z, const Mapping& mapping, const Sources& sources,
                const RunOptions& options);
  /// The arguments are passed by value, so that the usual path needn't keep them in memory.
  void map_around_overlap(Mapping mapping, Source x, Source y, Source w);
  void blame(const Sources& sources);
  /// At least one input is in F order.
  [[nodiscard]] Order order_of_operands(const Dims& shape) const;
  void reduce_nothing();
  void enter_device();
  void bring_operands();
  void call_listeners();
  void observe();
  [[gnu::noinline]] void observe_in_full();
  /// Whether the op has checked all that it wrote and found it finite, in a buffer that has no `Origin`.
  [[nodiscard]] bool leaves_no_origin() const;
  void trace_non_finites();
  [[nodiscard]] RunOptions unchecked_options() const {
    return {.timed = options_.timed, .threads = options_.threads};
  }

  template <class Plan>
  [[gnu::always_inline]] std::int64_t run(const Plan& plan, const RunOptions& options) {
    if (device_run_) [[unlikely]]
      return device_run_->run(plan, options);
    Outcome outcome = cpu::run(plan, options);
    if (outcome.findings.any()) [[unlikely]]
      findings_.merge(outcome.findings);
    return outcome.info;
  }

  DefaultFloatMode float_mode_;
  Observation observation_;
  /// An entry is null for a number or no operand. After `prepare`, the arrays are resident.
  std::array<const ArrayState*, input_slots> inputs_{};
  /// An entry is set only for a number.
  std::array<Constant, input_slots> constants_;
  DType dtype_ = DType::f32;
  /// The constants are f32, since the op's 16-bit dtype can't hold them.
  bool has_wide_numbers_ = false;
  /// This is null on the CPU.
  std::unique_ptr<DeviceRun> device_run_;
  RunOptions options_;
  std::int64_t started_at_ = 0;
  /// Until `prepare`, this is `out`.
  Array result_;
  Findings findings_;
  std::optional<Origins> more_origins_;
  std::optional<ArrayOptions> array_options_;
};

// What a small elementwise op runs is inline, since calls would take most of its time.

/// A wide copy of what has only just been written would stall the CPU. The bindings fail to compile if one of
/// the structs gains a field.
[[gnu::always_inline]] inline Call copy_by_fields(const Call& call) {
  const auto copy_input = [](const Input& input) __attribute__((always_inline)) {
    const auto& [array, scalar] = input;
    Input copy;
    copy.array = array;
    copy.scalar = scalar;
    return copy;
  };
  const auto& [op, site, inputs, more_inputs] = call;
  const auto& [file, line, function] = site;
  const auto& [x, y, w] = inputs;
  return {op, {file, line, function}, {copy_input(x), copy_input(y), copy_input(w)}, more_inputs};
}

inline Execution::Execution(const Call& call, const Array& out, OptionsRef options)
    : observation_{.call = copy_by_fields(call), .options = options},
      result_(detail::ArrayAccess::copy(out)) {
  const Settings& current = settings();
  if (has_queued) [[unlikely]]
    observe_queued(Wait::no);
  if (current.trace) [[unlikely]]
    log_call(this->call());
  const Mode mode = observation_.mode = current_mode(current);
  observation_.has_out = result_.has_value();
  options_.timed = records(mode);
  if (options_.timed) started_at_ = profiler::start_timing();
  options_.threads = current.threads.load(std::memory_order_relaxed);
  if (has_any(mode, Mode::any_panic) && call.op->panics != Panics::never) {
    const bool always = call.op->panics == Panics::always;
    // A cast makes no NaN, so its NaN watch serves only to make it record the Infs that it sees.
    const bool watches_nan = has_any(mode, Mode::nan_panic) && (always || !has_any(mode, Mode::inf_panic));
    options_.watch = {watches_nan, has_any(mode, Mode::inf_panic),
                      !always || current_panic_on(current) == PanicOn::new_values};
  }

  const auto [x, y, w] = call.inputs;
  const auto state = [](const Array* array) {
    return array != nullptr ? detail::ArrayAccess::state(*array) : nullptr;
  };
  const ArrayState* const first = inputs_[0] = state(x.array);
  const ArrayState* const second = inputs_[1] = state(y.array);
  inputs_[2] = state(w.array);
  const ArrayState* const target = state(&result_);
  const bool plainly_valid = __builtin_expect(
      first != nullptr && w.array == nullptr && call.op->own_dtype_mask == 0 &&
          call.op->dtypes.has(first->dtype) &&
          (y.array == nullptr ||
           (second != nullptr && second->dtype == first->dtype && second->device == first->device)) &&
          (target == nullptr || target->device == first->device),
      true);
  dtype_ = plainly_valid ? first->dtype : check_operands();
  observation_.device = plainly_valid ? first->device : this->call().checked_device(result_);
  if (!plainly_valid || first->guarded || (second != nullptr && second->guarded) ||
      (target != nullptr && target->guarded)) [[unlikely]]
    pass_guards();
  if (x.scalar != nullptr || y.scalar != nullptr || w.scalar != nullptr) convert_numbers();
  if (!is_cpu(observation_.device)) [[unlikely]]
    enter_device();
  if (has_intended_infs.load(std::memory_order_relaxed)) [[unlikely]]
    watch_intended_infs();
}

inline const Array& Execution::prepare(DType dtype, const Dims& shape, std::optional<Order> order) {
  if (const ArrayState* const out = detail::ArrayAccess::state(result_); out == nullptr) {
    allocate_result(dtype, shape, order);
  } else if (out->dtype != dtype || out->layout.shape != shape || out->read_only || out->layout.ews < 1) {
    check_out(dtype, shape);
  }
  // Not `dtype`, which g++ spills as a byte and reloads as a word: that stalls the CPU.
  if (watches() && !dtypes::inexact.has(state_of(result_).dtype)) [[unlikely]]
    watch_whole_numbers();
  observation_.result = &result_;
  announce();
  if (device_run_) [[unlikely]]
    bring_operands();
  return result_;
}

inline Source Execution::source(std::size_t place) const {
  Source source;
  source.array = inputs_[place];
  source.number = &constants_[place];
  source.operand = static_cast<std::uint8_t>(place);
  return source;
}

inline void Execution::map_to_result(const Mapping& mapping, const Sources& sources, bool may_clash) {
  const ArrayState& z = state_of(result_);
  if (z.layout.size == 0) return;
  const auto clashes = [&z](const Source& source) {
    const ArrayState* const input = source.array;
    return input != nullptr && input != &z && may_overlap(*input, z) && !same_elements(*input, z);
  };
  if (may_clash && (clashes(sources[0]) || clashes(sources[1]) || clashes(sources[2])))
    return map_around_overlap(mapping, sources[0], sources[1], sources[2]);
  map_into(z, mapping, sources, options_);
}

inline void Execution::map_into(const ArrayState& z, const Mapping& mapping, const Sources& sources,
                                const RunOptions& options) {
  MapPlan plan;
  // The fields are copied one by one, since a wide copy of what has only just been written stalls the CPU.
  plan.kind = mapping.kind;
  plan.inputs = mapping.inputs;
  plan.formula = mapping.formula;
  plan.condition = mapping.condition;
  plan.parameters = mapping.parameters;
  plan.has_wide_numbers = has_wide_numbers_;
  for (std::size_t slot = 0; slot < input_slots; ++slot) {
    plan.views[slot].dtype = dtype_;
    plan.views[slot].constant = sources[slot].number;
  }
  plan_map(sources[0].array, sources[1].array, sources[2].array, z, plan);
  run(plan, options);
}

inline Array Execution::finish() {
  if (observation_.mode != Mode::disabled || device_run_ || observation_.intended.places != 0) observe();
  return std::move(result_);
}

}  // namespace opx
