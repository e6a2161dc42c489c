#pragma once

// The entry points of the driver, cuBLAS and cuSOLVER share the log, one lock, and a way to fail.

#include <cuda.h>

#include <mutex>
#include <string>

#include "settings.hpp"

namespace fake_cuda {

/// Thrown to end a call, or a piece of queued work, with an error.
struct Failure {
  CUresult status;
  /// The message for stderr. It is empty for what a correct program may meet, such as a full device.
  std::string reason = {};
};

inline void require(bool condition, CUresult status, const char* reason = "") {
  if (!condition) throw Failure{status, reason};
}

/// Guards all of the fake CUDA's state. Fails before cuInit, after the exit handler, and in a forked child.
std::unique_lock<std::mutex> lock_driver();

template <class Body, class... Details>
CUresult enter(const char* entry_point, const Body& body, const Details&... details) {
  log_call(entry_point, details...);
  try {
    const auto lock = lock_driver();
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    if (!failure.reason.empty()) complain(text(entry_point, ": ", failure.reason));
    return failure.status;
  }
}

}  // namespace fake_cuda

/// Fails with "invalid value", and quotes the rule that was broken.
#define REQUIRE_ARGUMENT(rule) \
  ::fake_cuda::require(rule, CUDA_ERROR_INVALID_VALUE, "it is required that " #rule)
