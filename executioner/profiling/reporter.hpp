// The reports that the environment asks for are written at intervals, and however the program ends.

#pragma once

#include <atomic>

namespace opx {

struct Environment;

/// Turns on the tracing and the reporter that the environment asks for.
void begin_reporting(const Environment& environment);

/// The reporter is a thread that writes the periodic reports, and those of a program that is ending in a
/// state in which its own threads may not allocate or lock. The first op that is recorded or panics starts
/// it, in a forked child too.
inline constinit std::atomic<bool> reporter_is_due{false};
void start_reporter();

}  // namespace opx
