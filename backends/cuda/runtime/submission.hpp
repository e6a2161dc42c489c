#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "backends/cuda/runtime/buffer.hpp"
#include "backends/cuda/runtime/gpu.hpp"

namespace opx::cuda {

/// Queues one piece of work on the calling thread's stream. It holds the device's lock meanwhile, so get the
/// kernels first, since that may take a compile.
class Submission {
 public:
  Submission(Gpu& gpu, const RunOptions& options);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  /// Orders the work after the buffer's earlier work, and gives its address.
  std::byte* use(GpuBuffer& buffer, Access access);
  /// Does the same for a view, and returns its first element, or null for a number.
  void* use(const View& view, Access access);
  /// Returns device memory that only this work uses.
  std::byte* scratch(std::size_t bytes);
  template <class T>
  T* scratch_for(std::int64_t count) {
    return reinterpret_cast<T*>(scratch(static_cast<std::size_t>(count) * sizeof(T)));
  }

  template <class T, int inline_capacity>
  void fill(Table<T, inline_capacity>& table, std::span<const T> entries) {
    const std::size_t in_head = std::min<std::size_t>(entries.size(), inline_capacity);
    std::copy_n(entries.begin(), in_head, table.head);
    table.size = static_cast<int>(entries.size());
    const std::span<const std::byte> rest = std::as_bytes(entries.subspan(in_head));
    if (rest.empty()) return;
    std::byte* const tail = scratch(rest.size());
    write(tail, rest.data(), rest.size());
    table.tail = reinterpret_cast<const T*>(tail);
  }

  /// Returns the argument for the kernels that check the result for NaNs and Infs.
  [[nodiscard]] Checker checker(Operands operands);

  /// A kernel that hasn't been used before is compiled under the lock, which counts towards the op's time.
  CUfunction kernel(const KernelId& id);

  /// Starts the op's clock, so ask for the stream only to queue work.
  CUstream stream();
  template <class Arguments>
  void launch(CUfunction kernel, std::int64_t blocks, const Arguments& arguments) {
    launch(kernel, blocks, static_cast<const void*>(&arguments));
  }
  /// Queues a copy to the device. `source` may be freed as soon as this returns.
  void write(std::byte* target, const std::byte* source, std::size_t bytes);
  void clear(std::byte* target, std::size_t bytes);

  /// Returns the work's ticket, or null if the work is neither timed nor watched.
  std::unique_ptr<GpuTicket> finish();

 private:
  void launch(CUfunction kernel, std::int64_t blocks, const void* arguments);

  Gpu& gpu_;
  Watch watch_;
  std::vector<std::unique_ptr<Ticket>>* trace_;
  /// These two are declared before the lock, since their destructors take it themselves.
  std::unique_ptr<GpuTicket> ticket_;
  std::unique_ptr<SpanTicket> span_;
  Exclusive exclusive_;
  std::vector<Block> scratch_;
};

}  // namespace opx::cuda
