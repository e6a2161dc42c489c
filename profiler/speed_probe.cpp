#include "profiler/speed_probe.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "support/common/clock.hpp"

namespace opx::profiler {
namespace {

std::atomic<std::int64_t> probe_count{0};
std::atomic<std::int64_t> probe_ticks{0};
std::atomic<std::int64_t> least_probe_ticks{INT64_MAX / 4};

/// The sums are independent, so the loop needs all of the core's integer units. Its alignment keeps its speed
/// the same from build to build.
[[gnu::noinline, gnu::aligned(64)]] void run_probe(std::uint64_t steps) {
  std::uint64_t a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0;
#pragma GCC unroll 4
  for (std::uint64_t i = 0; i < steps; ++i) {
    a += i, b ^= i, c -= i, d |= i, e += i, f ^= i, g -= i, h |= i;
    asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h));
  }
}

}  // namespace

void probe_speed() {
  // The first run brings the code into the cache.
  run_probe(16);
  const std::int64_t started_at = Clock::ticks();
  run_probe(512);
  const std::int64_t ticks = Clock::ticks() - started_at;
  if (ticks <= 0) return;
  const std::int64_t least = std::min(ticks, least_probe_ticks.load(std::memory_order_relaxed));
  least_probe_ticks.store(least, std::memory_order_relaxed);
  // A longer one was interrupted.
  if (ticks > 3 * least) return;
  probe_ticks.fetch_add(ticks, std::memory_order_relaxed);
  probe_count.fetch_add(1, std::memory_order_relaxed);
}

double mean_probe_ticks() {
  constexpr std::int64_t fewest_probes = 8;
  const std::int64_t count = probe_count;
  return count < fewest_probes ? 0 : static_cast<double>(probe_ticks) / static_cast<double>(count);
}

void forget_probes() {
  probe_count = 0;
  probe_ticks = 0;
}

}  // namespace opx::profiler
