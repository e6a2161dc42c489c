#pragma once

// While a panic mode is on, opx follows NaNs and Infs from buffer to buffer.

#include <array>
#include <span>
#include <string>

#include "array/provenance.hpp"
#include "backends/findings.hpp"
#include "executioner/profiling/observer.hpp"

namespace opx {

/// The provenance of an op's inputs, and then of its result. An entry is null where there is no array.
using OpProvenances = std::array<BufferProvenance*, input_slots + 1>;

OpProvenances provenances_of(const Observation& observation);
/// Whether the op writes all of its result's buffer.
bool fills_buffer(const Observation& observation);

/// The origins that each of a `BadElement`'s operands had before the op.
using OperandOrigins = std::array<Origins, 4>;

/// Updates the result's provenance, and returns the operands' origins. `op` is the origin of this op's site.
OperandOrigins pass_on(const Observation& observation, const OpProvenances& provenances, bool fills,
                       NonFiniteSources sources_seen, const Origin* op);

/// Sets the origin of an array whose values come from outside, or are poison. `name` must be a literal.
void begin_provenance(const Array& array, Origin::Kind kind, const char* name, const Site& site);
/// Notes that the program may now write the array.
void note_loan(const Array& array, const char* name, const Site& site);
/// Returns the origins of an array that has the values of all these.
Origins origins_of(std::span<const Array> arrays);
/// Gives a copy that no op made the provenance of its original, and returns the copy.
Array with_provenance_of(const Array& original, Array copy);

/// Returns a text such as "was first made by log at app.cpp:4". `origin` may be null.
std::string provenance_text(const Origin* origin);

}  // namespace opx
