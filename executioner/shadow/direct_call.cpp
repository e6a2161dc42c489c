#include "executioner/shadow/direct_call.hpp"

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "array/shard.hpp"
#include "executioner/fusion/tracer.hpp"
#include "executioner/profiling/reporter.hpp"
#include "executioner/shadow/comparison.hpp"
#include "executioner/shadow/site_cache.hpp"
#include "executioner/shadow/twin_line.hpp"
#include "executioner/shadow/unseen.hpp"
#include "executioner/shadow/wide_call.hpp"

namespace opx::shadow {
namespace {

/// Holds the twins of a call's arrays. Use it while the thread's ops are unobserved.
class DirectCall {
 public:
  /// `writer` is null, or that of an `out` which the op hasn't written yet.
  DirectCall(const Call& call, const Array& out, const TwinWriter* writer) : call_(call), writer_(writer) {
    for (const Input& input : call.inputs) {
      if (input.array == nullptr) continue;
      const bool is_out = writer != nullptr && &state_of(*input.array) == &state_of(out);
      if (is_out || !try_borrowing_twin(*input.array, operands_[count_], views_[count_])) {
        held_[count_] = std::make_unique<Shadowed>(is_out ? writer->as_operand() : with_twin(*input.array));
        operands_[count_] = held_[count_]->operand();
      }
      ++count_;
    }
  }
  DirectCall(const DirectCall&) = delete;
  DirectCall& operator=(const DirectCall&) = delete;

  void run(const Array& result, Repeat repeat) const {
    const std::span<const Operand> operands(operands_.data(), count_);
    const Array out = writer_ != nullptr ? writer_->wide() : Array();
    Array wide;
    std::optional<ResultTotals> totals;
    if (TwinLine line; repeat.options == nullptr && line.describe(call_, operands, result)) {
      wide = writer_ != nullptr ? out : new_wide_array(layout_of(result));
      line.run(wide, totals);
    } else {
      wide = run_in_f64(repeat, true, out);
    }
    const auto run_on_actual = [&] { return run_in_f64(repeat, false, {}); };
    compare_and_keep({.kind = kind_of(*call_.op),
                      .site = site_of(*call_.op, call_.site, state_of(result).dtype),
                      .operands = operands,
                      .result = result,
                      .writer = writer_,
                      .run_on_actual = std::cref(run_on_actual),
                      .totals = totals ? &*totals : nullptr},
                     std::move(wide));
  }

 private:
  [[nodiscard, gnu::always_inline]] Array run_in_f64(Repeat repeat, bool on_twins, const Array& out) const {
    Call wide_call = call_;
    std::array<Array, 2> made;
    std::size_t next = 0;
    for (Input& input : wide_call.inputs) {
      if (input.array == nullptr) continue;
      const Operand& operand = operands_[next];
      input.array =
          on_twins && operand.wide != nullptr ? operand.wide : &(made[next] = widened(*operand.actual));
      ++next;
    }
    return repeat.run(wide_call, out, repeat.options);
  }

  const Call& call_;
  const TwinWriter* writer_;
  std::size_t count_ = 0;
  std::array<Operand, 2> operands_;
  std::array<Array, 2> views_;
  /// These are on the heap, since g++ would clear an empty `optional` at every call.
  std::array<std::unique_ptr<Shadowed>, 2> held_;
};

Array run_with_no_mode(const Call& call, const Array& out, Repeat repeat) {
  const NoMode no_mode;
  return repeat.run(call, out, repeat.options);
}

[[gnu::noinline]] Array run_into(const Call& call, const Array& out, Repeat repeat) {
  std::optional<TwinWriter> writer;
  std::optional<DirectCall> twin_call;
  try_unseen([&] { twin_call.emplace(call, out, &writer.emplace(out)); });
  Array result = run_with_no_mode(call, out, repeat);
  if (!twin_call || !try_unseen([&] { twin_call->run(result, repeat); }))
    try_unseen([&] { forget_twin(result); });
  return result;
}

}  // namespace

[[gnu::flatten]] bool suits_direct_call(const Call& call, const Array& out) {
  const Op& op = *call.op;
  if (active_tracer != nullptr || has_queued || has_shards.load(std::memory_order_relaxed) ||
      op.gives == Gives::index || op.gives == Gives::mask || kind_of(op).treatment != Treatment::computes)
    return false;
  const ArrayState* const target = detail::ArrayAccess::state(out);
  if (target != nullptr && (target->plain_address == nullptr || target->device_agnostic ||
                            target->read_only || target->layout.ews < 1))
    return false;
  const ArrayState* last = nullptr;
  for (const Input& input : call.inputs) {
    if (input.array == nullptr) continue;
    const ArrayState* const state = detail::ArrayAccess::state(*input.array);
    if (state == nullptr || state->plain_address == nullptr || state->device_agnostic ||
        (last != nullptr && last->dtype != state->dtype))
      return false;
    if (op.op_class == OpClass::linalg && state->layout.size > most_widened_elements) return false;
    if (target != nullptr && target != state &&
        (target->dtype != state->dtype || may_overlap(*state, *target)))
      return false;
    last = state;
  }
  return last != nullptr && narrow_dtypes.has(last->dtype) && last->dtype != DType::c64;
}

[[gnu::flatten]] Array run_directly(const Call& call, const Array& out, Repeat repeat) {
  if (reporter_is_due) try_unseen(start_reporter);
  if (out.has_value()) return run_into(call, out, repeat);
  Array result = run_with_no_mode(call, out, repeat);
  if (layout_of(result).size > 0) try_unseen([&] { DirectCall(call, out, nullptr).run(result, repeat); });
  return result;
}

}  // namespace opx::shadow
