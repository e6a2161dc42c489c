#include "executioner/ancestry.hpp"

#include <fmt/core.h>

#include "array/elements/convert.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/panic/op_history.hpp"

namespace opx {
namespace {

Story& story_of(const Array& array) { return state_of(array).buffer->story(); }

bool is_either(const Origin* origin) { return origin->kind == Origin::Kind::either; }

/// It has put a NaN or Inf there, or is skipped because it does. The others only may have.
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

/// The origin of a buffer that has values of both.
const Origin* blend(const Origin* old, const Origin* added) {
  if (is_certain(old) != is_certain(added)) return is_certain(old) ? old : added;
  return one_of(old, added);
}

Ancestry ancestry_of(const Observation& observation, const Stories& stories) {
  const Op& op = *observation.call.op;
  Ancestry ancestry{};
  for (std::size_t slot = 0; slot < ancestry.size(); ++slot) {
    const std::size_t place = slot < input_slots ? observation.operand_in_slot[slot] : slot;
    const bool is_operand = place < input_slots && (op.variadic || place < op.operand_count());
    const bool is_number =
        is_operand ? observation.call.inputs[place].scalar != nullptr : place == input_slots;
    if (is_number) {
      const Origin* const number = origin_at(Origin::Kind::number, op.name, observation.call.site);
      ancestry[slot] = {{number, number, number}};
    } else if (const Story* const story = stories[is_operand ? place : input_slots]) {
      ancestry[slot] = story->get();
    }
  }
  return ancestry;
}

/// Of one flaw among what an op wrote and looked at.
const Origin* origin_of_sighted(Flaw flaw, Sightings sightings, const Ancestry& ancestry, const Origin* op) {
  if (!sightings.has(flaw)) return nullptr;
  const Origin* origin = nullptr;
  for (std::size_t slot = 0; slot < ancestry.size(); ++slot) {
    if (sightings.has(flaw, Sightings::source_of(slot, false)))
      origin = one_of(origin, ancestry[slot][flaw == Flaw::nan ? flaw : Flaw::positive_inf]);
    if (sightings.has(flaw, Sightings::source_of(slot, true)))
      origin = one_of(origin, ancestry[slot][Flaw::negative_inf]);
  }
  return sightings.has(flaw, Sightings::made) ? one_of(origin, op) : origin;
}

/// The same where it didn't look, and so may have written whatever its inputs held.
const Origin* origin_of_unseen(Flaw flaw, const Observation& observation, const Stories& stories) {
  const Call& call = observation.call;
  const Origin* origin = observation.more_origins != nullptr ? (*observation.more_origins)[flaw] : nullptr;
  for (std::size_t place = 0; place < input_slots; ++place) {
    const Input& input = call.inputs[place];
    if (input.scalar != nullptr && !is_finite(*input.scalar)) {
      const double value = judged_element(to_constant(*input.scalar, DType::c128)->bytes.data(), DType::c128);
      if (flaw_of(value) == flaw)
        origin = blend(origin, origin_at(Origin::Kind::number, call.op->name, call.site));
    }
    if (input.array != nullptr && dtypes::inexact.has(input.array->dtype()))
      origin = blend(origin, stories[place]->get()[flaw]);
  }
  const bool is_skipped = call.op->panics == Panics::always;
  return is_skipped ? blend(origin, origin_at(Origin::Kind::unchecked, call.op->name, call.site)) : origin;
}

}  // namespace

Stories stories_of(const Observation& observation) {
  const auto story = [](const Array* array) { return array != nullptr ? &story_of(*array) : nullptr; };
  const auto& [x, y, w] = observation.call.inputs;
  return {story(x.array), story(y.array), story(w.array), story(observation.result)};
}

bool fills_buffer(const Observation& observation) {
  if (observation.result == nullptr) return false;
  const ArrayState& result = state_of(*observation.result);
  // BLAS may leave a triangle of its `out` alone.
  const bool may_leave_some = observation.blas != nullptr && observation.has_out;
  return !may_leave_some && result.layout.size * size_of(result.dtype) == result.buffer->bytes();
}

Ancestry pass_on(const Observation& observation, const Stories& stories, bool fills, Sightings sightings,
                 const Origin* op) {
  Story* const story = stories.back();
  if (story == nullptr) return {stories[0]->get()};  // `check` judges its operand.
  const Ancestry ancestry = sightings.bits != 0 ? ancestry_of(observation, stories) : Ancestry();
  if (!dtypes::inexact.has(state_of(*observation.result).dtype)) return ancestry;
  Origins origins = fills ? Origins() : story->get();
  const bool saw_all = observation.watched && observation.call.op->panics == Panics::always;
  for (const Flaw flaw : all_flaws) {
    const Origin* written = nullptr;
    if (saw_all) {
      written = origin_of_sighted(flaw, sightings, ancestry, op);
    } else {
      written = blend(origin_of_unseen(flaw, observation, stories),
                      sightings.has(flaw, Sightings::made) ? op : nullptr);
    }
    if (written != nullptr) origins[flaw] = blend(origins[flaw], written);
  }
  story->set(origins);
  return ancestry;
}

void begin_story(const Array& array, Origin::Kind kind, const char* name, const Site& site) {
  const Origin* const origin = origin_at(kind, name, site);
  const Origin* const of_infs = kind == Origin::Kind::poison ? nullptr : origin;
  story_of(array).set({{origin, of_infs, of_infs}});
}

void note_loan(const Array& array, const char* name, const Site& site) {
  if (!has_any(mode(), Mode::any_panic)) return;
  const Origin* const loan = origin_at(Origin::Kind::loan, name, site);
  Origins origins = story_of(array).get();
  for (const Origin*& origin : origins.each) origin = one_of(origin, loan);
  story_of(array).set(origins);
}

Origins origins_of(std::span<const Array> arrays) {
  Origins all;
  for (const Array& array : arrays) {
    for (const Flaw flaw : all_flaws) all[flaw] = blend(all[flaw], story_of(array).get()[flaw]);
  }
  return all;
}

Array with_story_of(const Array& original, Array copy) {
  story_of(copy).set(story_of(original).get());
  return copy;
}

std::string story_text(const Origin* origin) {
  if (origin == nullptr) return "was written by the host, or while no panic mode was on";
  if (is_either(origin)) {
    const auto [latest, other] = origin->candidates;
    return fmt::format("{}, or else {}", story_text(latest),
                       other != nullptr ? story_text(other) : "came from one of several places before that");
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
