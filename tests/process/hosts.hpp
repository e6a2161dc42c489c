#pragma once

#include <functional>
#include <latch>
#include <thread>
#include <vector>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define OPX_TEST_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define OPX_TEST_SANITIZED
#endif
#endif

namespace opx_test {

#ifdef OPX_TEST_SANITIZED
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

/// A sanitizer is many times slower, and needs few rounds to see a fault.
constexpr int rounds(int full) { return sanitized ? full / 50 : full; }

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
