#pragma once

// Following NaNs and Infs from buffer to buffer, while a panic mode is on.

#include <array>
#include <span>
#include <string>

#include "array/provenance.hpp"
#include "backends/findings.hpp"
#include "executioner/profiling/observer.hpp"

namespace opx {

/// Those of an op's inputs, and then of its result. Null where there is no array.
using Stories = std::array<Story*, input_slots + 1>;

Stories stories_of(const Observation& observation);
/// Whether the op writes all of its result's buffer.
bool fills_buffer(const Observation& observation);

/// What each of a `BadElement`'s operands knew before the op.
using Ancestry = std::array<Origins, 4>;

/// Brings the result's story up to date. `op` stands for this op's site.
Ancestry pass_on(const Observation& observation, const Stories& stories, bool fills, Sightings sightings,
                 const Origin* op);

/// For an array whose values come from outside, or are poison. `name` is a literal.
void begin_story(const Array& array, Origin::Kind kind, const char* name, const Site& site);
/// The host may now write the array.
void note_loan(const Array& array, const char* name, const Site& site);
/// Of an array that has the values of all these.
Origins origins_of(std::span<const Array> arrays);
/// For a copy that is no op. Gives it back.
Array with_story_of(const Array& original, Array copy);

/// As in "was first made by log at app.cpp:4". `origin` may be null.
std::string story_text(const Origin* origin);

}  // namespace opx
