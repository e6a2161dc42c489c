#pragma once

#include <cfenv>
#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace opx {

/// Runs a block in the default floating-point mode (round to nearest, subnormals kept, no traps), then puts
/// back the caller's mode and exception flags.
class DefaultLongDoubleMode {
 public:
  DefaultLongDoubleMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultLongDoubleMode(const DefaultLongDoubleMode&) = delete;
  DefaultLongDoubleMode& operator=(const DefaultLongDoubleMode&) = delete;
  ~DefaultLongDoubleMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

#if defined(__x86_64__)
/// Acts as the class above, but not for `long double`, whose x87 state costs more to save than a small op.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : saved_(_mm_getcsr()) {
    if ((saved_ & ~flag_bits) != default_mode) [[unlikely]]
      _mm_setcsr(default_mode);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { _mm_setcsr(saved_); }  // This is cheaper than checking for a change.

 private:
  static constexpr std::uint32_t flag_bits = 0x3F;
  static constexpr std::uint32_t default_mode = 0x1F80;
  std::uint32_t saved_;
};
#else
using DefaultFloatMode = DefaultLongDoubleMode;
#endif

}  // namespace opx
