#pragma once

#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include "support/sanitized.hpp"

namespace opx_test {

/// A sanitizer is many times slower, and needs few rounds to see a fault.
inline int rounds(int full) { return sanitized() ? full / 50 : full; }

/// Runs `work(0)` to `work(count - 1)` on threads that start together, and waits for them to end.
inline void run_threads(int count, const std::function<void(int)>& work) {
  std::latch ready(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int caller = 0; caller < count; ++caller) {
    threads.emplace_back([&, caller] {
      ready.arrive_and_wait();
      work(caller);
    });
  }
  for (std::thread& caller : threads) caller.join();
}

}  // namespace opx_test
