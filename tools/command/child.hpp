#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>

#include "commands.hpp"
#include "variables.hpp"

namespace opx::command {

struct Ending {
  /// The status as a shell gives it: 128 plus the signal, if one ended the program.
  int status = 0;
  int signal = 0;
};

/// From now on SIGTERM and SIGHUP go to the child, and Ctrl-C, which reaches it by itself, doesn't end opx.
pid_t start_child(Words program, const Variables& variables);

/// Calls `tick` after each `period`, if there is one.
Ending wait_for_child(pid_t child, std::optional<std::chrono::duration<double>> period,
                      const std::function<void()>& tick);

}  // namespace opx::command
