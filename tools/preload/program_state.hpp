#pragma once

// Manners towards the program.

#include <unistd.h>

#include <cerrno>
#include <cfenv>
#include <string_view>

namespace opx::preload {

/// For the slow paths: puts back `errno` and the floating-point flags, and holds off traps meanwhile.
class KeepHostState {
 public:
  KeepHostState() { std::feholdexcept(&floats_); }
  KeepHostState(const KeepHostState&) = delete;
  KeepHostState& operator=(const KeepHostState&) = delete;
  ~KeepHostState() {
    std::fesetenv(&floats_);
    errno = error_;
  }

 private:
  int error_ = errno;
  std::fenv_t floats_{};
};

/// In one write, and past the program's own buffers.
inline void print(std::string_view text) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace opx::preload
