// The linker's --wrap puts these guards of function-local statics in place of the C++ runtime's. With the
// runtime's, a child that is forked while another thread initialises a static waits for that thread for ever.
// These note the initialising process, so that a child starts again.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include "support/common/no_cancellation.hpp"

namespace opx {

/// The ABI gives a guard 64 bits, and has the compiler test only the first byte.
struct StaticGuard {
  std::atomic<std::uint8_t> is_done;
  /// The process that is initialising the static, or 0 if none is.
  std::atomic<pid_t> process;
};
static_assert(sizeof(StaticGuard) == 8);

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

/// Returns 1 if the caller is to initialise the static.
[[gnu::used]] int __wrap___cxa_guard_acquire(StaticGuard* guard) noexcept {
  const pid_t self = getpid();
  while (guard->is_done == 0) {
    if (guard->process.exchange(self) != self) return guard->is_done == 0 ? 1 : 0;
    // A cancellation in the sleep couldn't unwind past the caller, which expects no exception.
    const NoCancellation no_cancellation;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return 0;
}

[[gnu::used]] void __wrap___cxa_guard_release(StaticGuard* guard) noexcept { guard->is_done = 1; }

[[gnu::used]] void __wrap___cxa_guard_abort(StaticGuard* guard) noexcept { guard->process = 0; }
}
// NOLINTEND(readability-identifier-naming)

}  // namespace opx
