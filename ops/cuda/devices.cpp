#include "executioner/device/devices.hpp"
#include "opx/config.hpp"
#include "opx/cuda.hpp"

namespace opx::cuda {

Device default_gpu() { return is_cpu(default_device()) ? Device::cuda() : default_device(); }

int device_count() {
  try {
    return gpu_backend().device_count();
  } catch (const DeviceFault&) {
    return 0;
  }
}

std::optional<std::string> problem(Device device) { return device_problem(device, true); }

std::string description(Device device, Site site) {
  return on_behalf_of("cuda::description", site, [&] { return open_gpu(device).description(device); });
}

Stream stream(Device device, Site site) {
  return on_behalf_of("cuda::stream", site, [&] {
    Stream current = open_gpu(device).current_stream(device);
    note_queued(device);
    return current;
  });
}

StreamScope::StreamScope(Stream stream, Site site)
    : device_(on_behalf_of("cuda::StreamScope", site,
                           [&] { return gpu_backend().enter_stream(stream, default_gpu()); })) {
  note_queued(device_);
}

StreamScope::~StreamScope() { gpu_backend().leave_stream(device_); }

MemoryUse memory_use(Device device, Site site) {
  return on_behalf_of("cuda::memory_use", site, [&] { return open_gpu(device).memory_use(device); });
}

void release_idle_memory(Device device, Site site) {
  on_behalf_of("cuda::release_idle_memory", site, [&] { open_gpu(device).release_idle_memory(device); });
}

}  // namespace opx::cuda
