#include "backends/cuda/runtime/buffer.hpp"

#include <utility>

#include "backends/cuda/runtime/submission.hpp"

namespace opx::cuda {

GpuBuffer::GpuBuffer(Gpu& owner, void* address, std::shared_ptr<const void> keeper)
    : DeviceBuffer(static_cast<std::byte*>(address), owner.device, std::nullopt),
      gpu(owner),
      block_{reinterpret_cast<CUdeviceptr>(address)},
      keeper_(std::move(keeper)) {}

GpuBuffer::GpuBuffer(std::shared_ptr<GpuBuffer> whole, std::size_t offset, std::size_t bytes)
    : DeviceBuffer(whole->address() + offset, whole->device(), bytes),
      gpu(whole->gpu),
      block_{whole->block_.address + offset},
      whole_(std::move(whole)) {}

GpuBuffer::~GpuBuffer() {
  if (whole_) return;
  try {
    if (own_bytes && block_.address != 0) {
      const Exclusive exclusive(gpu);
      gpu.pool.give_back(std::move(block_));
    } else if (keeper_ && block_.users.any()) {
      const ContextScope context(gpu.context);
      driver().synchronize_stream(ordered_stream(Access::write));
    }
  } catch (const DeviceFault&) {
    // The device has failed, or the driver is gone, so no work is left that could use the memory.
  }
}

void GpuBuffer::take_memory() {
  if (address() != nullptr) return;
  const Exclusive exclusive(gpu);
  if (!own_bytes || block_.address != 0) return;
  block_ = gpu.pool.take(*own_bytes);
  set_address(reinterpret_cast<std::byte*>(block_.address));
}

void GpuBuffer::upload(std::int64_t offset, const std::byte* source, std::size_t bytes) {
  if (bytes <= most_queued_upload_bytes) {
    Submission submission(gpu, {});
    return submission.write(submission.use(*this, Access::write) + offset, source, bytes);
  }
  const ContextScope context(gpu.context);
  CUstream stream = ordered_stream(Access::write);
  driver().copy_to_device(block_.address + offset, source, bytes, stream);
  driver().synchronize_stream(stream);  // If the source is pinned, it hasn't been read yet.
}

void GpuBuffer::download(std::int64_t offset, std::byte* target, std::size_t bytes) {
  const ContextScope context(gpu.context);
  CUstream stream = ordered_stream(Access::read);
  driver().copy_to_host(target, block_.address + offset, bytes, stream);
  driver().synchronize_stream(stream);
}

void GpuBuffer::order(Access access) {
  Users& users = (whole_ ? whole_->block_ : block_).users;
  if (access == Access::read) {
    gpu.streams.read(users);
  } else {
    gpu.streams.write(users);
  }
}

CUstream GpuBuffer::ordered_stream(Access access) {
  const Exclusive exclusive(gpu);
  order(access);
  return gpu.streams.current()->stream;
}

Gpu& owner_of_memory(const void* address) {
  Gpu::count();
  const auto pointer = reinterpret_cast<CUdeviceptr>(address);
  int ordinal = 0;
  const CUresult status =
      driver().pointer_attribute.unchecked(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer);
  unsigned type = CU_MEMORYTYPE_HOST;
  unsigned is_managed = 0;
  if (status != CUDA_ERROR_INVALID_VALUE) {
    driver().pointer_attribute.check(status);
    const ContextScope context(Gpu::of(Device::cuda(ordinal)).context);
    driver().pointer_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer);
    driver().pointer_attribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, pointer);
  }
  if (type != CU_MEMORYTYPE_DEVICE && is_managed == 0)
    throw DeviceFault("the pointer isn't to a device's memory. For host memory, use opx::wrap.");
  return Gpu::of(Device::cuda(ordinal));
}

}  // namespace opx::cuda
