// Running a host's op: its arrays are put as its kernel was promised them, and what it wrote is judged.

#include <algorithm>
#include <bit>
#include <limits>

#include "executioner/execution.hpp"
#include "executioner/movement.hpp"
#include "executioner/panic/panic.hpp"
#include "executioner/device/residence.hpp"
#include "ops/custom/custom_op.hpp"
#include "ops/array/reads.hpp"

namespace opx {
namespace {

using detail::HostCallState;

/// The op is counted and judged once, and not for the ops of opx's that its code calls.
template <class Function>
auto call_unobserved(const Function& function, const HostCallState& state) {
  const ModeScope unobserved(Mode::disabled);
  return function(HostCall(state));
}

HostResult result_by_rule(const Execution& execution, HostCallState& state, const HostCode& code) {
  if (!code.shape_rule) return {execution.broadcast_shape(), execution.dtype()};
  std::copy(state.given.begin(), state.given.end(), state.operands.begin());
  HostResult result = call_unobserved(code.shape_rule, state);
  return {std::move(result.shape), result.dtype.value_or(execution.dtype())};
}

/// How many of a resident array's values, or parts of values, are beyond `limit` in magnitude, or NaN.
std::int64_t count_beyond(Execution& execution, const Array& x, double limit) {
  if (dtypes::complexes.has(x.dtype())) {
    return count_beyond(execution, part_of(x, ComplexPart::real), limit) +
           count_beyond(execution, part_of(x, ComplexPart::imaginary), limit);
  }
  if (!dtypes::floats.has(x.dtype())) return 0;
  const auto bits = [&](double end) -> std::int64_t {
    if (x.dtype() == DType::f64) return std::bit_cast<std::int64_t>(end);
    constexpr double largest = std::numeric_limits<float>::max();
    return std::bit_cast<std::uint32_t>(
        static_cast<float>(std::isinf(end) ? end : std::clamp(end, -largest, largest)));
  };
  return execution.count(x, {.ends = {bits(-limit), bits(limit)}, .inverted = true});
}

/// Each element of z is judged as if it had been made of the worst value of each operand.
void judge_by_whole_operands(Execution& execution, const Array& z) {
  constexpr double largest = std::numeric_limits<double>::max();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (count_beyond(execution, z, largest) == 0) return;
  std::array<Array, input_slots> worst;
  Sources sources;
  std::size_t used = 0;
  for (std::size_t place = 0; place < execution.call().op->operand_count(); ++place) {
    const Array operand = execution.resident(*execution.call().inputs[place].array);
    if (count_beyond(execution, operand, largest) == 0) continue;
    const double value =
        count_beyond(execution, operand, infinity) > 0 ? std::numeric_limits<double>::quiet_NaN() : infinity;
    worst[used] = execution.temporary(z.dtype(), {}, Order::c);
    fill_aside(execution, worst[used], value);
    sources[used] = {worst[used], static_cast<std::uint8_t>(place)};
    ++used;
  }
  execution.inspect(z, sources);
}

void judge(Execution& execution, const Array& z) {
  if (!execution.watches()) return;
  if (!is_made_by_element(execution.call(), z)) return judge_by_whole_operands(execution, z);
  Sources sources;
  for (std::size_t place = 0; place < execution.call().op->operand_count(); ++place)
    sources[place] = execution.source(place);
  execution.inspect(z, sources);
}

/// Has the kernel write the execution's result, which it gives, and judges that.
const Array& run_kernel(Execution& execution, HostCallState& state, const HostCode& code,
                        const HostResult& form) {
  execution.note_options(OptionsRef(state));
  const Array& z = execution.prepare(*form.dtype, form.shape);
  if (z.size() == 0) return z;
  const bool keeps_strides = state.row().definition.keeps_strides;
  bool clashes = false;
  for (std::size_t place = 0; place < state.given.size(); ++place) {
    Array operand = execution.resident(*execution.call().inputs[place].array);
    clashes = clashes || may_overlap(state_of(operand), state_of(z));
    if (!code.shape_rule && operand.shape() != form.shape)
      operand = operand.broadcast_to(form.shape, state.call.site);
    if (!keeps_strides && !layout_of(operand).dense_c) {
      const Array packed = execution.temporary(operand.dtype(), operand.shape(), Order::c);
      execution.copy(operand, packed);
      execution.note_copy(packed);
      operand = packed;
    }
    const ArrayState& seen = state_of(operand);
    state.operands[place] = make_array(seen.buffer, seen.dtype, seen.layout, seen.offset,
                                       {.device = execution.device(), .read_only = true});
  }
  const bool in_place = !clashes && (keeps_strides || layout_of(z).dense_c);
  const ArrayState& written =
      state_of(state.result = in_place ? z : execution.temporary(z.dtype(), z.shape(), Order::c));
  state.result =
      make_array(written.buffer, written.dtype, written.layout, written.offset, {execution.device()});

  call_unobserved(is_cpu(execution.device()) ? code.kernel : code.device_kernel, state);
  judge(execution, state.result);
  if (in_place) return z;
  execution.copy(state.result, z);
  execution.note_copy(z);
  return z;
}

/// The op runs as one of the CPU's, between transfers. `checked` is the call as it was made.
Array run_through_host(const Execution& checked, HostCallState& state, const HostCode& code,
                       const HostResult& form, const Array& out) {
  const char* const name = state.call.op->name;
  const Site& site = state.call.site;
  Array host_out;
  bool uploads = true;
  if (out.has_value()) {
    checked.check_writable(out, "out");
    host_out = host_owned(out);
    uploads = !host_out.has_value();
    if (uploads) host_out = allocate(out.dtype(), out.shape(), out.order(), Device::cpu(), name, site);
  }
  std::array<Array, input_slots> operands;
  Call call = state.call;
  for (std::size_t place = 0; place < state.given.size(); ++place)
    call.inputs[place] = operands[place] = on_host(name, state.given[place], site);

  Execution execution(call, host_out);
  const Array& z = run_kernel(execution, state, code, form);
  // Before `finish`, since an op that panics has run to its end.
  Array result = out.has_value() ? out : settle(z, checked.device(), name, site);
  if (out.has_value() && uploads && z.size() > 0) {
    on_behalf_of(name, site, [&] {
      bring_to_device(state_of(out), site);
      copy_apart(stage(z, checked.device(), site), out);
      refresh_loan(out, site);
    });
  }
  execution.finish();
  return result;
}

/// The device's clock doesn't see the host's launches, so the host's times them, between two waits.
Array run_timed_on_device(HostCallState& state, const HostCode& code, const HostResult& form,
                          const Array& out, Device device) {
  const Mode observed = mode();
  const auto wait = [&] {
    on_behalf_of(state.call.op->name, state.call.site, [&] { wait_for(device, state.call.site); });
  };
  std::optional<ModeScope> unrecorded(observed & Mode::any_panic);
  Execution execution(state.call, out);
  unrecorded.reset();
  if (has_listeners) tell_listeners({.call = state.call, .device = device, .options = OptionsRef(state)});
  wait();
  const std::int64_t started_at = profiler::Clock::ticks();
  const Array& z = run_kernel(execution, state, code, form);
  wait();
  Observation observation{.call = state.call, .result = &z, .mode = observed, .device = device};
  record_now(observation, started_at);
  return execution.finish();
}

}  // namespace

Array run_host_op(HostCallState& state, const HostCode& code, const Array& out) {
  Execution execution(state.call, out);
  const HostResult form = result_by_rule(execution, state, code);
  if (!is_cpu(execution.device())) {
    if (!code.device_kernel) return run_through_host(execution, state, code, form, out);
    if (records(mode())) return run_timed_on_device(state, code, form, out, execution.device());
  }
  run_kernel(execution, state, code, form);
  return execution.finish();
}

}  // namespace opx
