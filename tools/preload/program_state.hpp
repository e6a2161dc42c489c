#pragma once

// These helpers keep the preload from disturbing the program.

#include <unistd.h>

#include <cerrno>
#include <cfenv>
#include <string_view>

namespace opx::preload {

/// Restores `errno` and the floating-point flags after a slow path, and masks traps meanwhile.
class KeepProgramState {
 public:
  KeepProgramState() { std::feholdexcept(&floats_); }
  KeepProgramState(const KeepProgramState&) = delete;
  KeepProgramState& operator=(const KeepProgramState&) = delete;
  ~KeepProgramState() {
    std::fesetenv(&floats_);
    errno = error_;
  }

 private:
  int error_ = errno;
  std::fenv_t floats_{};
};

/// Prints in one write, bypassing the program's own buffers.
inline void print(std::string_view text, int file = STDERR_FILENO) {
  [[maybe_unused]] const auto written = write(file, text.data(), text.size());
}

}  // namespace opx::preload
