#pragma once

// A core slows down when its other hardware thread is busy, or its clock drops, and no system call tells of
// that. So a fixed loop is timed now and then, and `diff` compares its times in two runs.

namespace opx::profiler {

/// Times the loop once, which takes under a microsecond.
void probe_speed();

/// Returns the loop's mean time in all threads, in ticks, or 0 if it has run too seldom to tell.
double mean_probe_ticks();
void forget_probes();

}  // namespace opx::profiler
