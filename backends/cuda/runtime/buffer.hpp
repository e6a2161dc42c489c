#pragma once

#include <memory>

#include "backends/cuda/runtime/gpu.hpp"
#include "backends/device_backend.hpp"
#include "backends/plans/plan.hpp"

namespace opx::cuda {

class GpuBuffer final : public DeviceBuffer {
 public:
  /// With the pool's memory, once it takes some.
  GpuBuffer(Gpu& owner, std::size_t bytes) : DeviceBuffer(nullptr, owner.device, bytes), gpu(owner) {}
  /// With the host's.
  GpuBuffer(Gpu& owner, void* address, std::shared_ptr<const void> keeper);
  /// With part of another's.
  GpuBuffer(std::shared_ptr<GpuBuffer> whole, std::size_t offset, std::size_t bytes);
  ~GpuBuffer() override;

  static GpuBuffer& of(const View& view) { return *static_cast<GpuBuffer*>(view.buffer); }

  void take_memory() override;
  void upload(std::int64_t offset, const std::byte* source, std::size_t bytes) override;
  void download(std::int64_t offset, std::byte* target, std::size_t bytes) override;
  void use_on_current_stream(Access access) override { static_cast<void>(ordered_stream(access)); }
  /// The same, for one who has `Exclusive` use of the device.
  void order(Access access);

  Gpu& gpu;

 private:
  /// The current one, ordered for that access.
  [[nodiscard]] CUstream ordered_stream(Access access);

  /// Guarded by the device's mutex.
  Block block_;
  std::shared_ptr<const void> keeper_;
  /// Null unless this is a piece of it. Then its block has the users.
  std::shared_ptr<GpuBuffer> whole_;
};

/// The device whose memory this is.
Gpu& owner_of_memory(const void* address);

}  // namespace opx::cuda
