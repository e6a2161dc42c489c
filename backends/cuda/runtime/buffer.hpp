#pragma once

#include <memory>

#include "backends/cuda/runtime/gpu.hpp"
#include "backends/device_backend.hpp"
#include "backends/plans/plan.hpp"

namespace opx::cuda {

class GpuBuffer final : public DeviceBuffer {
 public:
  /// Makes a buffer that gets its memory from the pool, at `take_memory`.
  GpuBuffer(Gpu& owner, std::size_t bytes) : DeviceBuffer(nullptr, owner.device, bytes), gpu(owner) {}
  /// Wraps device memory that the program owns.
  GpuBuffer(Gpu& owner, void* address, std::shared_ptr<const void> keeper);
  /// Makes a buffer over part of another's memory.
  GpuBuffer(std::shared_ptr<GpuBuffer> whole, std::size_t offset, std::size_t bytes);
  ~GpuBuffer() override;

  static GpuBuffer& of(const View& view) { return *static_cast<GpuBuffer*>(view.buffer); }

  void take_memory() override;
  void upload(std::int64_t offset, const std::byte* source, std::size_t bytes) override;
  void download(std::int64_t offset, std::byte* target, std::size_t bytes) override;
  void use_on_current_stream(Access access) override { static_cast<void>(ordered_stream(access)); }
  /// Orders the current stream for that access. The caller has `Exclusive` use of the device.
  void order(Access access);

  Gpu& gpu;

 private:
  /// Returns the current stream, after ordering it for that access.
  [[nodiscard]] CUstream ordered_stream(Access access);

  /// The device's mutex guards this.
  Block block_;
  std::shared_ptr<const void> keeper_;
  /// The buffer that this is a piece of, if any. That buffer's block then tracks the users.
  std::shared_ptr<GpuBuffer> whole_;
};

/// Returns the device whose memory holds this address.
Gpu& owner_of_memory(const void* address);

}  // namespace opx::cuda
