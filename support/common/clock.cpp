#include "support/common/clock.hpp"

#include <algorithm>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace opx {

const bool Clock::uses_cycles = [] {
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
}();

namespace {

const std::int64_t loaded_at_ns = Clock::nanoseconds();
const std::int64_t loaded_at_tick = Clock::ticks();

}  // namespace

double Clock::nanoseconds_per_tick() {
  if (!uses_cycles) return 1;
  const auto elapsed_ns = static_cast<double>(nanoseconds() - loaded_at_ns);
  return elapsed_ns / static_cast<double>(std::max<std::int64_t>(ticks() - loaded_at_tick, 1));
}

}  // namespace opx
