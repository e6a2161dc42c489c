#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "array/state.hpp"
#include "backends/backend.hpp"
#include "executioner/call.hpp"
#include "executioner/device/device_run.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/profiling/listeners.hpp"
#include "executioner/config/log.hpp"
#include "executioner/planner.hpp"
#include "executioner/device/queue.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/fusion/tracer.hpp"
#include "profiler/clock.hpp"
#include "support/process/float_mode.hpp"

namespace opx {

/// An input of a map: an array that is resident, a number, or nothing.
struct Source {
  Source() = default;
  /// `place` is that of the call's operand that it was made of, for a panic's message.
  Source(const Array& resident, std::uint8_t place = 0) : array(&state_of(resident)), operand(place) {}
  /// Of the op's dtype.
  Source(const Constant& constant) : number(&constant) {}

  const ArrayState* array = nullptr;
  const Constant* number = nullptr;
  std::uint8_t operand = 0;
};

using Sources = std::array<Source, input_slots>;

template <class Options>
Array out_of(const Options& options) {
  if constexpr (requires { options.out; }) return options.out;
  return {};
}

/// The road that every op takes, one step to a call:
///   the constructor  validates what all ops have in common: handles, dtypes, devices and live workspaces
///   `prepare`        validates `out`, or allocates the result, and brings the operands to the device.
///                    Nothing is written before it returns
///   `map`, `reduce` or `run`  plans the work, keeps it clear of overlap, and gives it to the back end
///   `finish`         observes: tells the profiler, and panics
class Execution {
 public:
  /// `out` may be a handle to nothing.
  explicit Execution(const Call& call, Array out = {});
  /// Takes `out` from the options, if they have one, and notes the rest.
  template <class Options>
  requires(!std::is_same_v<Options, Array>) Execution(const Call& call, const Options& options)
      : Execution(call, out_of(options)) {
    note_options(OptionsRef(options));
  }

  [[nodiscard]] const Call& call() const { return observation_.call; }
  [[nodiscard]] const Observation& observation() const { return observation_; }
  /// That of the array operands or, if there is none, of `out`.
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return observation_.device; }
  /// Whether a NaN or Inf in the result may be a panic.
  [[nodiscard]] bool watches() const { return options_.watch.any(); }

  /// Validates an array that isn't among the call's inputs: it is there, has this dtype and can join the op's
  /// device. Messages know it as `name`.
  void admit(const Array& array, DType dtype, std::string_view name) const;
  /// Refuses an array that is read-only or overlaps itself.
  void check_writable(const Array& array, std::string_view name) const;
  /// The shape that the call's arrays broadcast to.
  [[nodiscard]] Dims broadcast_shape() const;

  /// Gives what the op is to write, which stands in for an `out` that is staged. Left out, `order` follows
  /// the operands.
  const Array& prepare(DType dtype, const Dims& shape, std::optional<Order> order = std::nullopt);
  /// The same for one more array that the op writes, which has passed the checks above. If the op reads it
  /// too, ask for it to be `resident` first.
  Array prepare_also(const Array& out) { return device_run_ ? device_run_->result_for(out) : out; }

  /// One of the call's inputs, after `prepare`.
  [[nodiscard]] Source source(std::size_t place) const;

  // The op's own work, which writes the result and is watched.

  /// Of the call's inputs, of which there are at most so many.
  template <std::size_t inputs = input_slots>
  void map(const Mapping& mapping) {
    map_to_result(mapping, {source(0), inputs > 1 ? source(1) : Source(), inputs > 2 ? source(2) : Source()});
  }
  void map(const Mapping& mapping, const Sources& sources);
  /// x and y are resident, and y is a handle to nothing or has x's shape.
  void reduce(const Reducing& reducing, AxisMask axes, const Array& x, const Array& y = {});
  /// Judges `z`, which is resident and which other code has written, as if it were made of the sources. Those
  /// broadcast to its shape, and have its dtype.
  void inspect(const Array& z, const Sources& sources = {});
  /// Any other plan, whose overlap the caller has resolved. Gives the outcome's `info`.
  template <class Plan>
  std::int64_t run(const Plan& plan) {
    return run(plan, options_);
  }

  /// These add to the op's record in the profile. `routine` must live until `finish`.
  void note_tad(AxisMask axes) { observation_.tad_axes = axes; }
  void note_blas(const profiler::BlasCall& routine) { observation_.blas = &routine; }
  /// For a copy that a layout or an overlap has forced.
  void note_copy(const Array& copy) { observation_.copied_bytes += copy.size() * size_of(copy.dtype()); }
  /// Before `prepare`. They must live until `finish`.
  void note_options(OptionsRef options) { observation_.options = options; }
  /// For a variadic op. They must live until `finish`.
  void note_origins(const Origins& of_all) { observation_.more_origins = &of_all; }
  /// For an op that has no result, in place of `prepare`.
  void announce() {
    if (options_.timed && has_listeners.load(std::memory_order_relaxed)) call_listeners();
  }

  /// Gives the result.
  Array finish();

  // Steps on the side, whose time is the op's, and which never panic.

  /// One of the call's arrays, or a copy of it, in the memory of the op's device.
  [[nodiscard]] Array resident(const Array& operand) {
    return device_run_ ? device_run_->resident(operand) : operand;
  }
  /// A new array on the op's device.
  [[nodiscard]] Array temporary(DType dtype, const Dims& shape, Order order) const;
  /// Between arrays that are resident. It broadcasts and converts, and the two may overlap.
  void copy(const Array& from, const Array& to);
  /// `z` and the arrays that these read are resident, and don't overlap.
  void map_aside(const Mapping& mapping, const Sources& sources, const Array& z);
  /// `z` keeps the reduced axes or not. x isn't empty.
  void reduce_aside(const Reducing& reducing, AxisMask axes, const Array& x, const Array& y, const Array& z);
  template <class Plan>
  std::int64_t run_aside(const Plan& plan) {
    return run(plan, side_options());
  }
  /// An i64 on the op's device, for a plan to answer in. `read` it before asking for another.
  [[nodiscard]] Array answer() const;
  /// Waits for the value of an i64 that `answer` or `temporary` gave.
  [[nodiscard]] std::int64_t read(const Array& number);
  /// How many elements of one of the call's arrays meet a condition. It waits for the answer.
  [[nodiscard]] std::int64_t count(const Array& x, const Intervals& condition);

 private:
  /// The full checks, which say what is wrong. A call that plainly passes them skips them.
  /// The first gives the op's dtype, and the second its device.
  [[nodiscard]] DType check_operands() const;
  [[nodiscard]] Device check_devices() const;
  void check_out(DType dtype, const Dims& shape) const;
  /// Refuses an array that has outlived its workspace, and decompresses one that is compressed: then true.
  [[nodiscard]] bool pass_guard(const ArrayState& array, std::string_view name) const;
  void pass_guards();
  void convert_numbers();
  void allocate_result(DType dtype, const Dims& shape, std::optional<Order> order);
  void map_to_result(const Mapping& mapping, const Sources& sources);
  void map_into(const ArrayState& z, const Mapping& mapping, const Sources& sources,
                const RunOptions& options);
  /// By value, so that the usual path needn't keep its arguments in memory.
  void map_around_overlap(Mapping mapping, Source x, Source y, Source w);
  void blame(const Sources& sources);
  [[nodiscard]] Order order_of_operands(const Dims& shape) const;
  void reduce_nothing();
  void enter_device();
  void bring_operands();
  void call_listeners();
  void observe();
  void trace_flaws();
  [[nodiscard]] RunOptions side_options() const {
    return {.timed = options_.timed, .threads = options_.threads};
  }

  template <class Plan>
  std::int64_t run(const Plan& plan, const RunOptions& options) {
    if (device_run_) return device_run_->run(plan, options);
    Outcome outcome = cpu_backend.run(plan, options);
    if (outcome.findings.any()) findings_.merge(outcome.findings);
    return outcome.info;
  }

  DefaultFloatMode float_mode_;
  Observation observation_;
  /// Null for a number or no operand. After `prepare`, they are resident.
  std::array<const ArrayState*, input_slots> inputs_{};
  /// Set only for numbers.
  std::array<Constant, input_slots> constants_;
  DType dtype_ = DType::f32;
  /// Null on the CPU.
  std::unique_ptr<DeviceRun> device_run_;
  RunOptions options_;
  std::int64_t started_at_ = 0;
  /// Until `prepare`, `out`.
  Array result_;
  Findings findings_;
};

// What a small elementwise op runs is inline, since calls would take most of its time.

inline Execution::Execution(const Call& call, Array out) : observation_{call}, result_(std::move(out)) {
  const Settings& current = settings();
  if (active_tracer != nullptr) Tracer::check(call);
  if (has_queued) observe_queued(Wait::no);
  if (current.trace) log_call(this->call());
  const Mode mode = observation_.mode = current_mode(current);
  observation_.has_out = result_.has_value();
  options_.timed = records(mode);
  if (options_.timed) started_at_ = profiler::Clock::ticks();
  options_.threads = current.threads.load(std::memory_order_relaxed);
  if (has_any(mode, Mode::any_panic) && call.op->panics != Panics::never) {
    const bool always = call.op->panics == Panics::always;
    // A cast makes no NaN, but to watch for one is to sight its Infs.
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
  const bool plainly_valid =
      first != nullptr && w.array == nullptr && call.op->apart == 0 && call.op->dtypes.has(first->dtype) &&
      (y.array == nullptr ||
       (second != nullptr && second->dtype == first->dtype && second->device == first->device)) &&
      (target == nullptr || target->device == first->device);
  dtype_ = plainly_valid ? first->dtype : check_operands();
  observation_.device = plainly_valid ? first->device : check_devices();
  if (!plainly_valid || first->guarded || (second != nullptr && second->guarded) ||
      (target != nullptr && target->guarded))
    pass_guards();
  if (x.scalar != nullptr || y.scalar != nullptr || w.scalar != nullptr) convert_numbers();
  if (!is_cpu(observation_.device)) enter_device();
}

inline const Array& Execution::prepare(DType dtype, const Dims& shape, std::optional<Order> order) {
  if (const ArrayState* const out = detail::ArrayAccess::state(result_); out == nullptr) {
    allocate_result(dtype, shape, order);
  } else if (out->dtype != dtype || out->layout.shape != shape || out->read_only || out->layout.ews < 1) {
    check_out(dtype, shape);
  }
  // Not `dtype`, which g++ spills as a byte and reloads as a word: that stalls the CPU.
  if (watches() && !dtypes::inexact.has(state_of(result_).dtype)) options_.watch = {};
  observation_.result = &result_;
  announce();
  if (device_run_) bring_operands();
  return result_;
}

inline Source Execution::source(std::size_t place) const {
  Source source;
  source.array = inputs_[place];
  source.number = &constants_[place];
  source.operand = static_cast<std::uint8_t>(place);
  return source;
}

inline void Execution::map_to_result(const Mapping& mapping, const Sources& sources) {
  const ArrayState& z = state_of(result_);
  if (z.layout.size == 0) return;
  const auto clashes = [&z](const Source& source) {
    const ArrayState* const input = source.array;
    return input != nullptr && input != &z && may_overlap(*input, z) && !same_elements(*input, z);
  };
  if (clashes(sources[0]) || clashes(sources[1]) || clashes(sources[2]))
    return map_around_overlap(mapping, sources[0], sources[1], sources[2]);
  map_into(z, mapping, sources, options_);
}

inline void Execution::map_into(const ArrayState& z, const Mapping& mapping, const Sources& sources,
                                const RunOptions& options) {
  MapPlan plan;
  // One by one: a wide copy of what has only just been written stalls the CPU.
  plan.kind = mapping.kind;
  plan.inputs = mapping.inputs;
  plan.formula = mapping.formula;
  plan.condition = mapping.condition;
  plan.parameters = mapping.parameters;
  for (std::size_t slot = 0; slot < input_slots; ++slot) {
    plan.views[slot].dtype = dtype_;
    plan.views[slot].constant = sources[slot].number;
  }
  plan_map(sources[0].array, sources[1].array, sources[2].array, z, plan);
  run(plan, options);
}

inline Array Execution::finish() {
  if (observation_.mode != Mode::disabled || device_run_) observe();
  return std::move(result_);
}

}  // namespace opx
