#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "backends/cuda/runtime/buffer.hpp"
#include "backends/cuda/runtime/gpu.hpp"

namespace opx::cuda {

/// One piece of work on its way to the calling thread's stream. It has the device to itself meanwhile, so get
/// the kernels first: that may take a compile.
class Submission {
 public:
  Submission(Gpu& gpu, const RunOptions& options);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  /// Orders the work after the buffer's earlier work, and gives its address.
  std::byte* use(GpuBuffer& buffer, Access access);
  /// The view's first element; null for a number.
  void* use(const View& view, Access access);
  /// Memory for this work alone.
  std::byte* scratch(std::size_t bytes);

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

  /// For the kernels that judge the result.
  [[nodiscard]] Lookout lookout(Operands operands);

  /// One that hasn't been used before is compiled under the lock, and on the op's clock.
  CUfunction kernel(const KernelId& id) { return gpu_.kernels.get(id); }

  /// Starts the op's clock, so ask for it only to queue work.
  CUstream stream();
  template <class Arguments>
  void launch(CUfunction kernel, std::int64_t blocks, const Arguments& arguments) {
    launch(kernel, blocks, static_cast<const void*>(&arguments));
  }
  /// The source may go at once.
  void write(std::byte* target, const std::byte* source, std::size_t bytes);
  void clear(std::byte* target, std::size_t bytes);

  /// Null unless the work is timed or watched.
  std::unique_ptr<GpuTicket> finish();

 private:
  void launch(CUfunction kernel, std::int64_t blocks, const void* arguments);

  Gpu& gpu_;
  Watch watch_;
  /// Before the lock, since it takes that itself when it goes.
  std::unique_ptr<GpuTicket> ticket_;
  Exclusive exclusive_;
  std::vector<Block> scratch_;
};

}  // namespace opx::cuda
