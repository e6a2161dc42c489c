// A custom op's kernel gets its arrays in the promised layout, and opx then checks what it wrote.

#include <algorithm>
#include <bit>
#include <limits>

#include "executioner/device/residence.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/panic/panic.hpp"
#include "executioner/panic/provenance.hpp"
#include "ops/array/reads.hpp"
#include "ops/custom/custom_op.hpp"

namespace opx {
namespace {

using detail::CustomCallState;

/// The custom op is profiled and checked once, so the opx ops that its code calls are not.
template <class Function>
auto call_unobserved(const Function& function, const CustomCallState& state) {
  const ModeScope unobserved(Mode::disabled);
  return function(HostCall(state));
}

HostResult result_by_rule(const Execution& execution, CustomCallState& state, const CustomOpCode& code) {
  if (!code.shape_rule) return {execution.broadcast_shape(), execution.dtype()};
  std::copy(state.given.begin(), state.given.end(), state.operands.begin());
  HostResult result = call_unobserved(code.shape_rule, state);
  return {std::move(result.shape), result.dtype.value_or(execution.dtype())};
}

/// Counts a resident array's values, or complex parts, that are NaN or above `limit` in magnitude.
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

/// Checks each element of z as if it came from each operand's worst value: a NaN, or else an Inf.
void check_by_whole_operands(Execution& execution, const Array& z) {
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
    fill_unchecked(execution, worst[used], value);
    sources[used] = {worst[used], static_cast<std::uint8_t>(place)};
    ++used;
  }
  execution.inspect(z, sources);
}

void check_result(Execution& execution, const Array& z) {
  if (!execution.watches()) return;
  if (!is_made_by_element(execution.call(), z)) return check_by_whole_operands(execution, z);
  Sources sources;
  for (std::size_t place = 0; place < execution.call().op->operand_count(); ++place)
    sources[place] = execution.source(place);
  execution.inspect(z, sources);
}

/// Runs the kernel to write the execution's result z, and then checks z.
void run_kernel(Execution& execution, CustomCallState& state, const CustomOpCode& code, const Array& z) {
  const bool keeps_strides = state.row.definition.keeps_strides;
  bool clashes = false;
  for (std::size_t place = 0; place < state.given.size(); ++place) {
    Array operand = execution.resident(*execution.call().inputs[place].array);
    clashes = clashes || may_overlap(state_of(operand), state_of(z));
    if (!code.shape_rule && operand.shape() != z.shape())
      operand = operand.broadcast_to(z.shape(), state.call.site);
    if (!keeps_strides && !layout_of(operand).dense_c) {
      const Array packed = execution.temporary(operand.dtype(), operand.shape(), Order::c);
      execution.copy(operand, packed);
      execution.note_copy(packed);
      operand = packed;
    }
    const ArrayState& seen = state_of(operand);
    state.operands[place] =
        make_array(seen.buffer, seen.dtype, seen.layout, seen.offset,
                   {.device = execution.device(), .read_only = true, .guarded = seen.guarded});
  }
  const bool in_place = !clashes && (keeps_strides || layout_of(z).dense_c);
  const ArrayState& written =
      state_of(state.result = in_place ? z : execution.temporary(z.dtype(), z.shape(), Order::c));
  state.result = make_array(written.buffer, written.dtype, written.layout, written.offset,
                            {.device = execution.device(), .guarded = written.guarded});

  // The kernel's pointer ends with the call and its output is checked, so the result doesn't stay lent.
  BufferProvenance& provenance = state_of(state.result).buffer->provenance();
  const bool was_lent = provenance.is_lent();
  const bool had_intended_infs = provenance.infs_are_intended();
  call_unobserved(is_cpu(execution.device()) ? code.kernel : code.device_kernel, state);
  provenance.set_lent(was_lent);
  provenance.set_infs_intended(had_intended_infs);
  check_result(execution, state.result);
  if (in_place) return;
  execution.copy(state.result, z);
  execution.note_copy(z);
}

/// Returns the array that the op wrote.
const Array& compute(Execution& execution, CustomCallState& state, const CustomOpCode& code) {
  const HostResult form = result_by_rule(execution, state, code);
  const Array& z = execution.prepare(*form.dtype, form.shape);
  if (z.size() > 0) execution.run_foreign([&] { run_kernel(execution, state, code, z); });
  return z;
}

/// An op that has no kernel for its arrays' device runs on the CPU, between a download and an upload.
Array run_between_transfers(CustomCallState& state, const CustomOpCode& code, const Array& out,
                            Device device) {
  const char* const name = state.call.op->name;
  const Site& site = state.call.site;
  Array host_out;
  bool uploads = true;
  if (out.has_value()) {
    state_for(name, out, site);
    state.call.check_writable(out, "out");
    host_out = host_owned(out);
    uploads = !host_out.has_value();
    if (uploads) host_out = allocate(out.dtype(), out.shape(), out.order(), Device::cpu(), name, site);
  }
  std::array<Array, input_slots> operands;
  Call call = state.call;
  for (std::size_t place = 0; place < state.given.size(); ++place)
    call.inputs[place] = operands[place] =
        with_provenance_of(state.given[place], on_host(name, state.given[place], site));

  Array result = out;
  // The body does the upload, since an op that panics must still have written its result.
  const Array made = dispatch(call, host_out, OptionsRef(state), [&](Execution& execution) {
    const Array& z = compute(execution, state, code);
    if (!out.has_value()) result = settle(z, device, name, site);
    if (!out.has_value() || !uploads || z.size() == 0) return;
    on_behalf_of(name, site, [&] {
      bring_to_device(state_of(out), site);
      copy_unobserved(stage(z, device, site), out);
      refresh_loan(out, site);
    });
  });
  const bool only_has_intended_infs = infs_are_intended(made) && (!out.has_value() || infs_are_intended(out));
  if (uploads) state_of(result).buffer->provenance().set_infs_intended(only_has_intended_infs);
  return result;
}

}  // namespace

Array run_custom_op(CustomCallState& state, const CustomOpCode& code, const Array& out) {
  const Device device = state.call.checked_device(out);
  if (!is_cpu(device) && !code.device_kernel) return run_between_transfers(state, code, out, device);
  return dispatch(state.call, out, OptionsRef(state),
                  [&](Execution& execution) { compute(execution, state, code); });
}

}  // namespace opx
