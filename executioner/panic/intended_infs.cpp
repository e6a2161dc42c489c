#include "executioner/panic/intended_infs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "array/elements/convert.hpp"
#include "executioner/execution.hpp"

namespace opx {
namespace {

bool is_inf_in(const Scalar& number, DType dtype) {
  const std::optional<Constant> held = to_constant(number, dtype);
  return held && std::isinf(element_for_check(held->bytes.data(), dtype, true));
}

template <class Float, class Bits>
Intervals infinities() {
  const auto high = static_cast<std::int64_t>(std::bit_cast<Bits>(std::numeric_limits<Float>::infinity()));
  const auto low = static_cast<std::int64_t>(std::bit_cast<Bits>(-std::numeric_limits<Float>::infinity()));
  return {{low, low, high, high}};
}

/// With no panic mode on, it reads only an array that came in from outside, and only on the CPU: the rest
/// would slow a program that never asks for checks.
bool may_hold_other_infs(Execution& execution, const Array& array) {
  if (!dtypes::inexact.has(array.dtype()) || infs_are_intended(array)) return false;
  const bool looks = has_any(execution.observation().mode, Mode::any_panic);
  const BufferProvenance& provenance = state_of(array).buffer->provenance();
  if (!looks || provenance.is_unwritten()) {
    if (looks && has_queued) observe_queued(Wait::yes);
    const Origins origins = provenance.get();
    const bool has_source =
        origins[NonFiniteKind::positive_inf] != nullptr || origins[NonFiniteKind::negative_inf] != nullptr;
    if (!has_source || !(looks || is_cpu(execution.device()))) return has_source;
  }
  if (dtypes::complexes.has(array.dtype())) return true;
  return execution.count(array, array.dtype() == DType::f64 ? infinities<double, std::uint64_t>()
                                                            : infinities<float, std::uint32_t>()) > 0;
}

/// A mask may go into a part of a buffer whose other elements have no Inf.
void admit_into_part(Execution& execution, const Array& out) {
  const ArrayState& state = state_of(out);
  const std::int64_t size = state.buffer->bytes() / size_of(state.dtype);
  const bool leaves_some = size > state.layout.size || execution.call().op->writes_in_part;
  if (!leaves_some || state.buffer->provenance().is_lent()) return;
  if (!may_hold_other_infs(execution,
                           make_array(state.buffer, state.dtype, dense_layout({size}, Order::c), 0, state)))
    declare_infs_intended(out);
}

}  // namespace

bool infs_are_intended(const Array& array) {
  return array.has_value() && state_of(array).buffer->provenance().infs_are_intended();
}

void declare_infs_intended(const Array& array) {
  has_intended_infs.store(true, std::memory_order_relaxed);
  state_of(array).buffer->provenance().set_infs_intended(true);
}

IntendedInfs survey_intended_infs(Execution& execution, const Array& out, bool reports_others,
                                  std::span<const Array> more) {
  const Call& call = execution.call();
  IntendedInfs found{.others_are_reported = reports_others};
  for (std::size_t place = 0; place < input_slots; ++place) {
    const Input& input = call.inputs[place];
    const bool is_intended = input.scalar != nullptr
                                 ? !is_finite(*input.scalar) && is_inf_in(*input.scalar, DType::c128)
                                 : input.array != nullptr && infs_are_intended(*input.array);
    if (is_intended) found.places |= 1U << place;
  }
  if (std::ranges::any_of(more, infs_are_intended)) found.places |= 1U;
  if (found.places != 0 && out.has_value()) admit_into_part(execution, out);
  if (infs_are_intended(out)) found.places |= 1U << IntendedInfs::out_place;
  if (found.places == 0 || reports_others || (call.more_inputs > 0 && more.empty())) return found;

  // Other arithmetic could overflow unseen, unless an infinite number leaves it no finite result.
  const auto is_infinite_number = [](const Input& input) {
    return input.scalar != nullptr && !is_finite(*input.scalar);
  };
  if (call.op->panics == Panics::always && !call.op->keeps_masks &&
      !(call.op->op_class == OpClass::pairwise && call.op->operand_count() == 2 &&
        std::ranges::any_of(call.inputs, is_infinite_number)))
    return found;
  const auto may_bring_others = [&](const Array& array) { return may_hold_other_infs(execution, array); };
  const auto input_may = [&](const Input& input) {
    if (input.scalar != nullptr)
      return is_finite(*input.scalar) && is_inf_in(*input.scalar, execution.dtype());
    return input.array != nullptr && may_bring_others(*input.array);
  };
  found.others_are_absent = more.empty() ? std::ranges::none_of(call.inputs, input_may)
                                         : std::ranges::none_of(more, may_bring_others);
  return found;
}

}  // namespace opx
