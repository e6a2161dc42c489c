#pragma once

// Beside their arithmetic, cuBLAS and cuSOLVER load kernels late, take memory, and shut down at exit.

#include <functional>
#include <string>

#include "entry.hpp"
#include "queue.hpp"

namespace fake_cuda {

/// Aborts if the libraries have shut down, as the real ones may. The caller holds the driver's lock.
void begin_library_call(const char* entry_point, const std::string& details);

template <class Body, class... Details>
CUresult enter_library(const char* entry_point, const Body& body, const Details&... details) {
  const auto whole = [&] {
    begin_library_call(entry_point, text("", details...));
    body();
  };
  return enter(entry_point, whole, details...);
}

/// Queues the work of the call that has begun. A routine's first call loads its kernels, which takes 100 ms.
/// On a full device it fails only after it has overwritten its result, and a later call fails before that.
void enqueue_routine(Stream& stream, std::function<void(const Work&)> run);

/// Returns 0, 1 and 2 in turn, since a library has three statuses for a full device.
int next_shortage();

}  // namespace fake_cuda
