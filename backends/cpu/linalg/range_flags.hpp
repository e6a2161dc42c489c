#pragma once

// The processor records arithmetic that overflowed or underflowed, so finding out costs no pass over memory.

#include <cfenv>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace opx::cpu {

/// `FE_OVERFLOW` and `FE_UNDERFLOW`, as bits.
using RangeFlags = unsigned;
inline constexpr RangeFlags all_range_flags = FE_OVERFLOW | FE_UNDERFLOW;

/// Reads this thread's flags, and clears them. An op's `DefaultFloatMode` restores the caller's.
inline RangeFlags take_range_flags() {
#if defined(__x86_64__)
  // <cfenv> would clear the flags of `long double` too, which an op doesn't put back.
  const unsigned state = _mm_getcsr();
  if ((state & all_range_flags) != 0) _mm_setcsr(state & ~all_range_flags);
  return state & all_range_flags;
#else
  const int flags = std::fetestexcept(all_range_flags);
  if (flags != 0) std::feclearexcept(flags);
  return static_cast<RangeFlags>(flags);
#endif
}

}  // namespace opx::cpu
