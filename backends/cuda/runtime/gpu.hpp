#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/cuda/runtime/compile/kernel_cache.hpp"
#include "backends/cuda/runtime/libraries/driver.hpp"
#include "backends/cuda/runtime/pool.hpp"
#include "backends/cuda/runtime/span_ticket.hpp"
#include "backends/cuda/runtime/streams.hpp"
#include "backends/cuda/runtime/tickets.hpp"
#include "opx/device.hpp"

namespace opx::cuda {

/// Makes a context current for a scope, and then restores the calling thread's previous one.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool pushed_ = false;
};

struct LinalgHandles;

/// One opened device. It lasts as long as the process, and the driver frees what it holds.
struct Gpu {
  /// Opens the device at its first use.
  static Gpu& of(Device device);
  static void for_each_opened(const std::function<void(Gpu&)>& visit);
  /// Returns whether this process was forked after the driver began to start. The driver can't survive that.
  static bool lost_to_fork();
  /// Starts the driver, and returns the number of devices.
  static int count();

  /// Gets a kernel from `kernels`, freeing idle memory if need be. The caller must not hold `mutex`.
  CUfunction kernel(const KernelId& id);

  Device device;
  std::string name;
  /// The compute capability, such as 90 for sm_90.
  int architecture;
  /// The primary context, which the CUDA runtime uses too.
  CUcontext context;
  KernelCache kernels;

  /// This guards all the fields below. It is held while work is queued and while the pool waits to give
  /// memory back, but never for other waits.
  std::mutex mutex;
  Streams streams;
  Pool pool;
  TicketSupply tickets;
  /// The newest anchor is last.
  std::vector<std::shared_ptr<ClockAnchor>> anchors;
  /// This is null until the first linalg call.
  LinalgHandles* linalg = nullptr;

 private:
  Gpu(Device which, CUdevice handle, CUcontext primary, const Compiler& compiler);
};

/// Makes the device's context current and holds its lock, for a scope.
class Exclusive {
 public:
  explicit Exclusive(Gpu& gpu) : context_(gpu.context), lock_(gpu.mutex) {}

 private:
  ContextScope context_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace opx::cuda
