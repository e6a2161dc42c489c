#include "support/common/clock.hpp"

#include <algorithm>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace opx {
namespace {

bool has_steady_cycles() {
#if defined(__x86_64__)
  constexpr unsigned power_management_leaf = 0x80000007;
  constexpr unsigned invariant_counter = 1U << 8U;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(power_management_leaf, &unused, &unused, &unused, &features) != 0 &&
         (features & invariant_counter) != 0;
#else
  return false;
#endif
}

constinit std::int64_t loaded_at_ns = 0;
constinit std::int64_t loaded_at_tick = 0;

[[maybe_unused]] const bool is_started = (Clock::start(), true);

}  // namespace

constinit bool Clock::uses_cycles = false;

void Clock::start() {
  [[maybe_unused]] static const bool once = [] {
    uses_cycles = has_steady_cycles();
    loaded_at_ns = nanoseconds();
    loaded_at_tick = ticks();
    return true;
  }();
}

double Clock::nanoseconds_per_tick() {
  if (!uses_cycles) return 1;
  const auto elapsed_ns = static_cast<double>(nanoseconds() - loaded_at_ns);
  return elapsed_ns / static_cast<double>(std::max<std::int64_t>(ticks() - loaded_at_tick, 1));
}

}  // namespace opx
