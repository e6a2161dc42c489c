#pragma once

#include <string>
#include <vector>

#include "backends/findings.hpp"
#include "executioner/ancestry.hpp"
#include "executioner/profiling/observer.hpp"
#include "executioner/panic/op_history.hpp"

namespace opx {

bool is_skipped(const Call& call, const std::vector<std::string>& skip);

/// For a random or a host's op: whether each element of `result` is judged against one of each operand.
bool is_made_by_element(const Call& call, const Array& result);

/// An op that isn't skipped has findings that are counted.
struct Incident {
  const Observation& observation;
  const Findings& findings;
  const Ancestry& ancestry;
  const Scene& scene;
  const PanicOptions& options;
};

/// Explains it, and throws, logs or aborts.
[[gnu::cold]] void raise_panic(const Incident& incident);

/// Saves the op in a new folder, and says what it did. Files are a higher layer's, which sets this.
inline std::string (*write_dump)(const Incident& incident, const std::string& message) = nullptr;

/// A line for each site whose panics were logged. Empty if there is none.
std::string summary_of_logged();

/// Call it before throwing for bad data. An uncaught exception runs no exit handler, and a guest may not
/// install one, so the reports are written now, the first time for each site.
[[gnu::cold]] void report_before_throwing(const Call& call);

}  // namespace opx
