#pragma once

#include <unistd.h>

#include <algorithm>
#include <map>
#include <string>

#include <opx/opx.hpp>

namespace opx_test {

using Steps = std::map<std::string, void (*)()>;

/// Fixed sites, so that the tests needn't know the host's lines.
constexpr opx::Site host_line(int line) { return {"src/app.cpp", line, "main"}; }

/// A hang ends as a failure, and leaves no process behind.
inline void set_watchdog() { alarm(240); }

/// So that the tests can tell the steps apart by their lines.
inline std::string on_one_line(std::string message) {
  std::replace(message.begin(), message.end(), '\n', ' ');
  return message;
}

inline void make_two_nans() { opx::log(opx::array<float>({4, -1, 9, -2}), {}, host_line(10)); }

/// The steps that are of interest only where ops are queued on a GPU.
Steps gpu_steps();

}  // namespace opx_test
