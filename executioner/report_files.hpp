#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "opx/export.hpp"

namespace opx {

/// Fills in `%p`, `%r` and `%%`.
OPX_API std::string expand_report_pattern(std::string_view pattern);

/// Writes the reports that the environment asks for, if any. A file that fails goes to stderr instead.
OPX_API void write_reports();

struct Environment;

/// Turns on the tracing and the periodic reports that the environment asks for.
void begin_reporting(const Environment& environment);

/// The thread of periodic reports is started by the first op that is recorded, in a forked child too.
inline constinit std::atomic<bool> reporter_is_due{false};
void start_reporter();

/// Takes what measurements the report at exit will need, while GPUs can still be used. None is used after it.
void measure_before_teardown();

}  // namespace opx
