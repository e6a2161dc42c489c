#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "array/buffer.hpp"
#include "backends/cuda/runtime/compile/compiler.hpp"
#include "backends/cuda/runtime/compile/kernel_files.hpp"
#include "backends/cuda/runtime/compile/kernel_id.hpp"

namespace opx::cuda {

/// Gets one device's kernels from memory, else from a file, else from the compiler. Their number is bounded,
/// so none is unloaded.
class KernelCache {
 public:
  KernelCache(CUcontext context, Compiler compiler) : context_(context), compiler_(std::move(compiler)) {}

  CUfunction get(const KernelId& id);

  [[nodiscard]] const Compiler& compiler() const { return compiler_; }
  /// Returns the statistics of the in-memory cache, then those of the files.
  [[nodiscard]] std::array<CacheStatistics, 2> statistics();
  void reset_statistics();

 private:
  struct Entry {
    /// This is held while the kernel loads, so that other threads wait rather than compile it too.
    std::mutex loading;
    std::atomic<CUfunction> function{nullptr};
  };

  CUfunction load(const KernelId& id);

  CUcontext context_;
  const Compiler compiler_;
  const KernelFiles files_{KernelFiles::usual_folder()};
  /// This isn't held during a compile.
  std::mutex mutex_;
  std::map<KernelId::Key, Entry> entries_;
  CacheStatistics in_memory_{.name = "cuda_kernels"};
  CacheStatistics in_files_{.name = "cuda_kernel_files"};
};

}  // namespace opx::cuda
