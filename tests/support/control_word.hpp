#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace opx::test {

// These read and write the floating-point control word. `flush_to_zero` has its bits that flush subnormals.
#if defined(__x86_64__)
inline constexpr std::uint64_t flush_to_zero = 0x8040;
inline std::uint64_t control_word() { return _mm_getcsr(); }
inline void set_control_word(std::uint64_t word) { _mm_setcsr(static_cast<unsigned>(word)); }
#elif defined(__aarch64__)
inline constexpr std::uint64_t flush_to_zero = 1U << 24U;
inline std::uint64_t control_word() {
  std::uint64_t word = 0;
  asm volatile("mrs %0, fpcr" : "=r"(word));
  return word;
}
inline void set_control_word(std::uint64_t word) { asm volatile("msr fpcr, %0" : : "r"(word)); }
#else
inline constexpr std::uint64_t flush_to_zero = 0;
inline std::uint64_t control_word() { return 0; }
inline void set_control_word(std::uint64_t /*word*/) {}
#endif

}  // namespace opx::test
