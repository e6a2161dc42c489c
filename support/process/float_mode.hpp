#pragma once

#include <cfenv>
#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace opx {

/// Runs a block in the default floating-point mode (round to nearest, subnormals kept, no traps), then puts
/// back the host's mode and exception flags.
class DefaultLongDoubleMode {
 public:
  DefaultLongDoubleMode() {
    std::fegetenv(&host_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultLongDoubleMode(const DefaultLongDoubleMode&) = delete;
  DefaultLongDoubleMode& operator=(const DefaultLongDoubleMode&) = delete;
  ~DefaultLongDoubleMode() { std::fesetenv(&host_); }

 private:
  std::fenv_t host_{};
};

#if defined(__x86_64__)
/// The same, but not for `long double`: that has a unit of its own, and saving it costs more than a small op.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : host_(_mm_getcsr()) {
    if ((host_ & ~flag_bits) != default_mode) _mm_setcsr(default_mode);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { _mm_setcsr(host_); }  // Cheaper than reading it to see whether it changed.

 private:
  static constexpr std::uint32_t flag_bits = 0x3F;
  static constexpr std::uint32_t default_mode = 0x1F80;
  std::uint32_t host_;
};
#else
using DefaultFloatMode = DefaultLongDoubleMode;
#endif

}  // namespace opx
