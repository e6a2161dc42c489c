#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace opx {

/// Runs a block in the default floating-point mode (round to nearest, subnormals kept, no traps), then puts
/// back the host's mode and exception flags.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

#if defined(__x86_64__)
  // <cfenv> would also save the x87 unit, which costs more than a small op.
  DefaultFloatMode() : host_(_mm_getcsr()) {
    if ((host_ & ~flag_bits) != default_mode) _mm_setcsr(default_mode);
  }
  ~DefaultFloatMode() { _mm_setcsr(host_); }  // Cheaper than reading it to see whether it changed.

 private:
  static constexpr std::uint32_t flag_bits = 0x3F;
  static constexpr std::uint32_t default_mode = 0x1F80;
  std::uint32_t host_;
#else
  DefaultFloatMode() {
    std::fegetenv(&host_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&host_); }

 private:
  std::fenv_t host_{};
#endif
};

}  // namespace opx
