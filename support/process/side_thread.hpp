// These threads take none of the program's signals, and have at least 8 MiB of stack. Both functions throw
// `std::system_error` if there can be no new thread.

#pragma once

#include <atomic>
#include <ctime>
#include <functional>

namespace opx {

/// Starts a thread that nobody waits for.
void start_side_thread(void (*work)());

/// Waits for the work, and throws what it throws.
void run_on_side_thread(const std::function<void()>& work);

/// Keeps `clock` at the CPU clock of whichever thread does this thread's work: itself, or the side thread
/// that it waits for. Another thread can then tell slow work from a deadlock.
void publish_work_clock(std::atomic<clockid_t>& clock);

}  // namespace opx
