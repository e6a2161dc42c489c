#pragma once

#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include "sanitized.hpp"

namespace opx_test {

/// A sanitizer is many times slower, and needs few rounds to see a fault.
inline int rounds(int full) { return sanitized() ? full / 50 : full; }

/// Runs `work(0)` to `work(count - 1)` on threads that start together, and waits for them to end.
inline void run_hosts(int count, const std::function<void(int)>& work) {
  std::latch ready(count);
  std::vector<std::thread> hosts;
  hosts.reserve(count);
  for (int host = 0; host < count; ++host) {
    hosts.emplace_back([&, host] {
      ready.arrive_and_wait();
      work(host);
    });
  }
  for (std::thread& host : hosts) host.join();
}

}  // namespace opx_test
