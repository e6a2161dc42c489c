#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "backends/cuda/runtime/compile/kernel_cache.hpp"
#include "backends/cuda/runtime/libraries/driver.hpp"
#include "backends/cuda/runtime/pool.hpp"
#include "backends/cuda/runtime/streams.hpp"
#include "backends/cuda/runtime/tickets.hpp"
#include "opx/device.hpp"

namespace opx::cuda {

/// Makes a context the calling thread's for a block, and then leaves the host's as it was.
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
  /// Opens it at first use.
  static Gpu& of(Device device);
  static void for_each_opened(const std::function<void(Gpu&)>& visit);
  /// This process was forked from one that had started the driver, which doesn't survive that.
  static bool lost_to_fork();
  /// Starts the driver.
  static int count();

  /// From `kernels`, making room for it if need be. The caller doesn't hold `mutex`.
  CUfunction kernel(const KernelId& id);

  Device device;
  std::string name;
  /// As in 90.
  int architecture;
  /// The primary one, which the CUDA runtime uses too.
  CUcontext context;
  KernelCache kernels;

  /// Held while work is queued, and while the pool waits to give memory back; never for other waits. It
  /// guards all that follows.
  std::mutex mutex;
  Streams streams;
  Pool pool;
  TicketSupply tickets;
  /// Null until the first linalg call.
  LinalgHandles* linalg = nullptr;

 private:
  Gpu(Device which, CUdevice handle, CUcontext primary, const Compiler& compiler);
};

/// The device's context and lock.
class Exclusive {
 public:
  explicit Exclusive(Gpu& gpu) : context_(gpu.context), lock_(gpu.mutex) {}

 private:
  ContextScope context_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace opx::cuda
