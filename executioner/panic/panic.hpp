#pragma once

#include <string>
#include <vector>

#include "backends/findings.hpp"
#include "executioner/panic/op_history.hpp"
#include "executioner/panic/provenance.hpp"
#include "executioner/profiling/observer.hpp"

namespace opx {

bool is_skipped(const Call& call, const std::vector<std::string>& skip);

/// Whether each element of a random or custom op's `result` is checked against one element of each operand.
bool is_made_by_element(const Call& call, const Array& result);

/// An op that isn't skipped has written a NaN or Inf that the mode watches for.
struct PanicEvent {
  const Observation& observation;
  const Findings& findings;
  const OperandOrigins& operand_origins;
  const PanicContext& context;
  const PanicOptions& options;
};

/// Explains the panic, and throws, logs or aborts.
[[gnu::cold]] void raise_panic(const PanicEvent& event);

/// Saves the op in a new folder, and says what it did. io/ sets this, since files belong to that layer.
inline std::string (*write_dump)(const PanicEvent& event, const std::string& message) = nullptr;

/// Returns a line for each site whose panics were logged, or an empty string.
std::string summary_of_logged();

/// Call it before throwing for bad data. Whoever catches the error may end the process in a way that runs no
/// handler, as `MPI_Abort` does, so the report's files are written now, the first time for each site.
[[gnu::cold]] void report_before_throwing(const Call& call);

}  // namespace opx
