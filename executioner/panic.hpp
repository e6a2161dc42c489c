#pragma once

#include <string>
#include <vector>

#include "backends/findings.hpp"
#include "executioner/observer.hpp"

namespace opx {

bool is_skipped(const Call& call, const std::vector<std::string>& skip);

/// For a random or a host's op: whether each element of `result` is judged against one of each operand.
bool is_made_by_element(const Call& call, const Array& result);

/// Explains what an op found, and throws, logs or aborts, unless the op or its site is skipped.
[[gnu::cold]] void raise_panic(const Observation& observation, const Findings& findings,
                               const PanicOptions& options);

/// Call it before throwing for bad data. An uncaught exception runs no exit handler, and a guest may not
/// install one, so the reports are written now, the first time for each site.
[[gnu::cold]] void report_before_throwing(const Call& call);

}  // namespace opx
