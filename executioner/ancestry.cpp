#include "executioner/ancestry.hpp"

#include <fmt/core.h>

#include "executioner/settings.hpp"
#include "executioner/trail.hpp"

namespace opx {
namespace {

Story& story_of(const Array& array) { return state_of(array).buffer->story(); }

/// It has put a NaN or Inf there, or is skipped because it does. The others only may have.
bool is_certain(const Origin* origin) {
  using enum Origin::Kind;
  return origin != nullptr && origin->kind != entry && origin->kind != loan && origin->kind != mixture;
}

/// The origin of a buffer that has values of both.
const Origin* blend(const Origin* old, const Origin* added, const Call& call) {
  if (old == nullptr || old == added || is_certain(added)) return added;
  if (added == nullptr || is_certain(old)) return old;
  return origin_at(Origin::Kind::mixture, call.op->name, call.site);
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
      ancestry[slot] = {number, number};
    } else if (const Story* const story = stories[is_operand ? place : input_slots]) {
      ancestry[slot] = story->get();
    }
  }
  return ancestry;
}

/// Of the NaNs, or the Infs, among what the op wrote.
const Origin* origin_of_written(const Observation& observation, const Stories& stories,
                                const Ancestry& ancestry, Sightings sightings, const Origin* op, bool nan) {
  const Call& call = observation.call;
  if (sightings.has(nan, Sightings::made)) return op;
  const Origin* origin = nullptr;
  if (observation.watched && call.op->panics == Panics::always) {
    for (std::size_t slot = 0; slot < ancestry.size(); ++slot) {
      if (sightings.has(nan, slot)) origin = blend(origin, ancestry[slot].of(nan), call);
    }
    return origin;
  }
  // It wasn't looked at, so it may hold whatever its inputs did.
  if (call.op->panics == Panics::always)
    origin = origin_at(Origin::Kind::unchecked, call.op->name, call.site);
  if (call.more_inputs > 0) origin = origin_at(Origin::Kind::mixture, call.op->name, call.site);
  for (std::size_t place = 0; place < input_slots; ++place) {
    const Input& input = call.inputs[place];
    if (input.scalar != nullptr && !is_finite(*input.scalar))
      origin = blend(origin, origin_at(Origin::Kind::number, call.op->name, call.site), call);
    if (input.array != nullptr && dtypes::inexact.has(input.array->dtype()))
      origin = blend(origin, stories[place]->get().of(nan), call);
  }
  return origin;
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
  const Origins kept = fills ? Origins() : story->get();
  const auto origin = [&](bool nan) {
    return blend(kept.of(nan), origin_of_written(observation, stories, ancestry, sightings, op, nan),
                 observation.call);
  };
  story->set({origin(true), origin(false)});
  return ancestry;
}

void begin_story(const Array& array, Origin::Kind kind, const char* name, const Site& site) {
  const Origin* const origin = origin_at(kind, name, site);
  story_of(array).set({origin, kind == Origin::Kind::poison ? nullptr : origin});
}

void note_loan(const Array& array, const char* name, const Site& site) {
  if (!has_any(mode(), Mode::any_panic)) return;
  const Origin* const loan = origin_at(Origin::Kind::loan, name, site);
  const Origins old = story_of(array).get();
  // A known origin stays, since most hosts that ask for a pointer only read.
  story_of(array).set({old.nan != nullptr ? old.nan : loan, old.inf != nullptr ? old.inf : loan});
}

Array with_story_of(const Array& original, Array copy) {
  story_of(copy).set(story_of(original).get());
  return copy;
}

std::string story_text(const Origin* origin) {
  if (origin == nullptr) return "was written by the host, or while no panic mode was on";
  const std::string place =
      origin->site.line == 0 ? origin->name : fmt::format("{} at {}", origin->name, to_string(origin->site));
  switch (origin->kind) {
    case Origin::Kind::op: return "was first made by " + place;
    case Origin::Kind::unchecked: return fmt::format("was made or handed on by {}, which is skipped", place);
    case Origin::Kind::entry: return "came in by " + place;
    case Origin::Kind::number: return "was a number passed to " + place;
    case Origin::Kind::loan: return "was written by the host, through " + place;
    case Origin::Kind::poison:
      return fmt::format("is poison: nothing has written that element since {}", place);
    default: return "came in by one of the arrays that met in " + place;
  }
}

}  // namespace opx
