#pragma once

#include <unistd.h>

#include <algorithm>
#include <map>
#include <string>

#include <opx/opx.hpp>

namespace opx_test {

using Steps = std::map<std::string, void (*)()>;

/// Returns a fixed site, so that the tests needn't know this program's line numbers.
constexpr opx::Site program_line(int line) { return {"src/app.cpp", line, "main"}; }

/// A hang ends as a failure, and leaves no process behind.
inline void set_watchdog() { alarm(240); }

/// Joins a message's lines, since the tests expect one line of output from each step.
inline std::string on_one_line(std::string message) {
  std::replace(message.begin(), message.end(), '\n', ' ');
  return message;
}

inline void make_two_nans() { opx::log(opx::array<float>({4, -1, 9, -2}), {}, program_line(10)); }

/// The steps that are of interest only where ops are queued on a GPU.
Steps gpu_steps();
/// The steps about how NVIDIA's libraries start and stop. `gpu_steps` includes them.
Steps gpu_library_steps();

}  // namespace opx_test
