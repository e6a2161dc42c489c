#include "executioner/panic/provenance.hpp"

#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "array/elements/convert.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/panic/op_history.hpp"

namespace opx {
namespace {

BufferProvenance& provenance_of(const Array& array) { return state_of(array).buffer->provenance(); }

bool is_either(const Origin* origin) { return origin->kind == Origin::Kind::either; }

/// Whether the origin has put a NaN or Inf there, or is skipped because it does. The others only may have.
bool is_certain(const Origin* origin) {
  if (origin == nullptr) return false;
  if (is_either(origin)) return is_certain(origin->candidates[0]) || is_certain(origin->candidates[1]);
  return origin->kind != Origin::Kind::entry && origin->kind != Origin::Kind::loan;
}

bool covers(const Origin* whole, const Origin* part) {
  return whole == part || part == nullptr ||
         (whole != nullptr && (whole->candidates[0] == part || whole->candidates[1] == part));
}

const Origin* one_of(const Origin* old, const Origin* added) {
  if (covers(old, added)) return old;
  if (covers(added, old)) return added;
  if (is_either(added)) return either_origin(added->candidates[0], nullptr);
  return either_origin(added, is_either(old) ? nullptr : old);
}

/// Returns the origin of a buffer that has values from both.
const Origin* blend(const Origin* old, const Origin* added) {
  if (is_certain(old) != is_certain(added)) return is_certain(old) ? old : added;
  return one_of(old, added);
}

OperandOrigins operand_origins_of(const Observation& observation, const OpProvenances& provenances) {
  const Op& op = *observation.call.op;
  OperandOrigins operand_origins{};
  for (std::size_t slot = 0; slot < operand_origins.size(); ++slot) {
    const std::size_t place = slot < input_slots ? observation.operand_in_slot[slot] : slot;
    const bool is_operand = place < input_slots && (op.variadic || place < op.operand_count());
    const bool is_number =
        is_operand ? observation.call.inputs[place].scalar != nullptr : place == input_slots;
    if (const ArrayOption* const option = observation.option_in(slot)) {
      operand_origins[slot] = option->provenance->get();
    } else if (is_number) {
      const Origin* const number = origin_at(Origin::Kind::number, op.name, observation.call.site);
      operand_origins[slot] = {{number, number, number}};
    } else if (const BufferProvenance* const provenance = provenances[is_operand ? place : input_slots]) {
      operand_origins[slot] = provenance->get();
    }
  }
  return operand_origins;
}

/// Whether an op that only stores a finite number makes that kind of Inf of it.
bool overflows_to(NonFiniteKind non_finite, const Scalar& number, const Observation& observation) {
  if (observation.call.op->panics != Panics::never || !is_finite(number)) return false;
  const DType dtype = state_of(*observation.result).dtype;
  const std::optional<Constant> held = to_constant(number, dtype);
  const double value = held ? element_for_check(held->bytes.data(), dtype) : 0;
  return std::isinf(value) && non_finite_kind_of(value) == non_finite;
}

/// Returns the origin of one kind of non-finite value in the result of an op that checked all it wrote.
const Origin* origin_of_seen(NonFiniteKind non_finite, NonFiniteSources sources_seen,
                             const OperandOrigins& operand_origins, const Origin* op) {
  if (!sources_seen.has(non_finite)) return nullptr;
  const Origin* origin = nullptr;
  for (std::size_t slot = 0; slot < operand_origins.size(); ++slot) {
    if (sources_seen.has(non_finite, NonFiniteSources::source_of(slot, false)))
      origin = one_of(
          origin,
          operand_origins[slot][non_finite == NonFiniteKind::nan ? non_finite : NonFiniteKind::positive_inf]);
    if (sources_seen.has(non_finite, NonFiniteSources::source_of(slot, true)))
      origin = one_of(origin, operand_origins[slot][NonFiniteKind::negative_inf]);
  }
  return sources_seen.has(non_finite, NonFiniteSources::made) ? one_of(origin, op) : origin;
}

/// Does the same for an op that didn't check, and so may have written whatever its inputs held.
const Origin* origin_of_unseen(NonFiniteKind non_finite, const Observation& observation,
                               const OpProvenances& provenances) {
  const Call& call = observation.call;
  const Origin* origin =
      observation.more_origins != nullptr ? (*observation.more_origins)[non_finite] : nullptr;
  for (std::size_t place = 0; place < input_slots; ++place) {
    const Input& input = call.inputs[place];
    if (input.scalar != nullptr && !is_finite(*input.scalar)) {
      const double value =
          element_for_check(to_constant(*input.scalar, DType::c128)->bytes.data(), DType::c128);
      if (non_finite_kind_of(value) == non_finite)
        origin = blend(origin, origin_at(Origin::Kind::number, call.op->name, call.site));
    }
    if (input.scalar != nullptr && overflows_to(non_finite, *input.scalar, observation))
      origin = blend(origin, origin_at(Origin::Kind::op, call.op->name, call.site));
    if (input.array != nullptr && dtypes::inexact.has(input.array->dtype()))
      origin = blend(origin, provenances[place]->get()[non_finite]);
  }
  for (std::size_t slot = 0; slot <= input_slots; ++slot) {
    if (const ArrayOption* const option = observation.option_in(slot))
      origin = blend(origin, option->provenance->get()[non_finite]);
  }
  const bool is_skipped = call.op->panics == Panics::always;
  return is_skipped ? blend(origin, origin_at(Origin::Kind::unchecked, call.op->name, call.site)) : origin;
}

}  // namespace

OpProvenances provenances_of(const Observation& observation) {
  const auto provenance = [](const Array* array) {
    return array != nullptr ? &provenance_of(*array) : nullptr;
  };
  const auto& [x, y, w] = observation.call.inputs;
  return {provenance(x.array), provenance(y.array), provenance(w.array), provenance(observation.result)};
}

bool fills_buffer(const Observation& observation) {
  if (observation.result == nullptr) return false;
  const ArrayState& result = state_of(*observation.result);
  // BLAS may leave a triangle of its `out` alone.
  const bool may_leave_some =
      (observation.blas != nullptr && observation.has_out) || observation.call.op->writes_in_part;
  return !may_leave_some && result.layout.size * size_of(result.dtype) == result.buffer->bytes();
}

OperandOrigins pass_on(const Observation& observation, const OpProvenances& provenances, bool fills,
                       NonFiniteSources sources_seen, const Origin* op) {
  BufferProvenance* const provenance = provenances.back();
  if (provenance == nullptr) return {provenances[0]->get()};  // `check` has an operand and no result.
  const OperandOrigins operand_origins =
      sources_seen.bits != 0 ? operand_origins_of(observation, provenances) : OperandOrigins();
  if (!dtypes::inexact.has(state_of(*observation.result).dtype)) return operand_origins;
  Origins origins = fills ? Origins() : provenance->get();
  const bool saw_all = observation.watched && observation.call.op->panics == Panics::always;
  for (const NonFiniteKind non_finite : non_finite_kinds) {
    const Origin* written = nullptr;
    if (saw_all) {
      written = origin_of_seen(non_finite, sources_seen, operand_origins, op);
    } else {
      written = blend(origin_of_unseen(non_finite, observation, provenances),
                      sources_seen.has(non_finite, NonFiniteSources::made) ? op : nullptr);
    }
    if (written != nullptr) origins[non_finite] = blend(origins[non_finite], written);
  }
  provenance->set(origins);
  return operand_origins;
}

void begin_provenance(const Array& array, Origin::Kind kind, const char* name, const Site& site) {
  const Origin* const origin = origin_at(kind, name, site);
  const Origin* const of_infs = kind == Origin::Kind::poison ? nullptr : origin;
  provenance_of(array).set({{origin, of_infs, of_infs}});
}

void note_loan(const Array& array, const char* name, const Site& site) {
  if (!provenance_of(array).is_lent()) provenance_of(array).set_lent(true);
  if (!has_any(mode(), Mode::any_panic)) return;
  const Origin* const loan = origin_at(Origin::Kind::loan, name, site);
  Origins origins = provenance_of(array).get();
  for (const Origin*& origin : origins.each) origin = one_of(origin, loan);
  provenance_of(array).set(origins);
}

Origins origins_of(std::span<const Array> arrays) {
  Origins all;
  for (const Array& array : arrays) {
    for (const NonFiniteKind non_finite : non_finite_kinds)
      all[non_finite] = blend(all[non_finite], provenance_of(array).get()[non_finite]);
  }
  return all;
}

Array with_provenance_of(const Array& original, Array copy) {
  provenance_of(copy).set(provenance_of(original).get());
  provenance_of(copy).set_infs_intended(provenance_of(original).infs_are_intended());
  return copy;
}

std::string provenance_text(const Origin* origin) {
  if (origin == nullptr) return "was written by the host, or while no panic mode was on";
  if (is_either(origin)) {
    const auto [latest, other] = origin->candidates;
    return fmt::format(
        "{}, or else {}", provenance_text(latest),
        other != nullptr ? provenance_text(other) : "came from one of several places before that");
  }
  const std::string place =
      origin->site.line == 0 ? origin->name : fmt::format("{} at {}", origin->name, to_string(origin->site));
  switch (origin->kind) {
    case Origin::Kind::op: return "was first made by " + place;
    case Origin::Kind::unchecked: return fmt::format("was made or handed on by {}, which is skipped", place);
    case Origin::Kind::entry: return "came in by " + place;
    case Origin::Kind::number: return "was a number passed to " + place;
    case Origin::Kind::loan: return "was written by the host, through " + place;
    default: return fmt::format("is poison: nothing has written that element since {}", place);
  }
}

}  // namespace opx
