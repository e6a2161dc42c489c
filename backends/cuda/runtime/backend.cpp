#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include "backends/cuda/linalg/calls.hpp"
#include "backends/cuda/runtime/buffer.hpp"
#include "backends/device_backend.hpp"

namespace opx::cuda {
namespace {

/// Returns the device in whose primary context the program created this stream.
Gpu& owner_of(CUstream stream) {
  Gpu::count();
  CUcontext context = nullptr;
  driver().stream_context(stream, &context);
  const ContextScope scope(context);
  CUdevice handle = 0;
  driver().context_device(&handle);
  for (int index = 0; index < Gpu::count(); ++index) {
    CUdevice candidate = 0;
    driver().device_get(&candidate, index);
    if (candidate == handle && Gpu::of(Device::cuda(index)).context == context)
      return Gpu::of(Device::cuda(index));
  }
  throw DeviceFault(
      "the stream isn't of its device's primary context, which opx uses. Create it in that one.");
}

class CudaBackend final : public DeviceBackend {
 public:
  [[nodiscard]] std::string description(Device device) const override {
    const Gpu& gpu = Gpu::of(device);
    return fmt::format("{} (sm_{}), a driver for CUDA {}.{}, NVRTC {}", gpu.name, gpu.architecture,
                       driver_version() / 1000, driver_version() % 1000 / 10,
                       gpu.kernels.compiler().version());
  }

  int device_count() override { return Gpu::count(); }
  void open(Device device) override { Gpu::of(device); }
  void open_linalg() override { load_linalg_libraries(); }
  void close_linalg() noexcept override { close_linalg_libraries(); }
  [[nodiscard]] bool lost_to_fork() const noexcept override { return Gpu::lost_to_fork(); }

  std::shared_ptr<DeviceBuffer> make_buffer(std::size_t bytes, Device device) override {
    return std::make_shared<GpuBuffer>(Gpu::of(device), bytes);
  }

  std::shared_ptr<DeviceBuffer> make_piece(std::shared_ptr<Buffer> whole, std::size_t offset,
                                           std::size_t bytes) override {
    return std::make_shared<GpuBuffer>(std::static_pointer_cast<GpuBuffer>(std::move(whole)), offset, bytes);
  }

  std::shared_ptr<DeviceBuffer> borrow(void* address, std::shared_ptr<const void> owner) override {
    return std::make_shared<GpuBuffer>(owner_of_memory(address), address, std::move(owner));
  }

  MemoryUse memory_use(Device device) override {
    Gpu& gpu = Gpu::of(device);
    const Exclusive exclusive(gpu);
    return gpu.pool.use();
  }

  void release_idle_memory(Device device) override {
    Gpu& gpu = Gpu::of(device);
    const Exclusive exclusive(gpu);
    gpu.pool.release_idle();
  }

  Stream current_stream(Device device) override { return Gpu::of(device).streams.current()->stream; }

  Device enter_stream(Stream stream, Device device_of_null) override {
    // To another thread, which may have to wait for it, that handle would mean its own stream.
    if (stream == CU_STREAM_PER_THREAD)
      throw DeviceFault("cudaStreamPerThread can't be used. Pass a stream from cudaStreamCreate.");
    Gpu& gpu = stream == nullptr || stream == CU_STREAM_LEGACY ? Gpu::of(device_of_null) : owner_of(stream);
    const Exclusive exclusive(gpu);
    gpu.streams.enter(stream);
    return gpu.device;
  }

  void leave_stream(Device device) noexcept override {
    try {
      Gpu& gpu = Gpu::of(device);
      const Exclusive exclusive(gpu);
      gpu.streams.leave();
    } catch (const DeviceFault&) {
      // The device has failed, and the next op says so.
    }
  }

  void wait(Device device) override {
    const ContextScope context(Gpu::of(device).context);
    driver().synchronize_stream(current_stream(device));
  }

  void begin_range(const char* name) noexcept override {
    // NVTX's own lazy start races with other threads' calls.
    [[maybe_unused]] static const bool started = (nvtxInitialize(nullptr), true);
    nvtxRangePushA(name);
  }
  void end_range() noexcept override { nvtxRangePop(); }

  std::vector<CacheStatistics> caches() noexcept override {
    std::vector<CacheStatistics> totals;
    Gpu::for_each_opened([&](Gpu& gpu) {
      const auto [in_memory, in_files] = gpu.kernels.statistics();
      const std::lock_guard lock(gpu.mutex);
      if (totals.empty()) {
        totals = {in_memory, in_files, gpu.pool.statistics};
        return;
      }
      totals[0] += in_memory;
      totals[1] += {.hits = in_files.hits, .misses = in_files.misses};  // The devices share the folder.
      totals[2] += gpu.pool.statistics;
    });
    return totals;
  }

  void reset_caches() noexcept override {
    Gpu::for_each_opened([](Gpu& gpu) {
      gpu.kernels.reset_statistics();
      const std::lock_guard lock(gpu.mutex);
      gpu.pool.statistics.hits = gpu.pool.statistics.misses = 0;
    });
  }
};

constinit CudaBackend instance;

}  // namespace
}  // namespace opx::cuda

constinit opx::DeviceBackend* const opx::cuda_backend = &opx::cuda::instance;
