#include "backends/cuda/runtime/gpu.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "backends/device_backend.hpp"
#include "support/process/float_mode.hpp"

namespace opx::cuda {
namespace {

constexpr int least_driver = 12000;
/// `__grid_constant__` needs sm_70.
constexpr int least_architecture = 70;

std::array<std::atomic<Gpu*>, max_devices> opened{};
std::mutex opening;
bool forked = false;
std::atomic<bool> has_started_driver = false;
/// Starting the driver takes seconds, under locks that a child would inherit.
std::atomic<int> threads_starting_driver = 0;

[[maybe_unused]] const int driver_child_handler =
    pthread_atfork(nullptr, nullptr, [] { forked = threads_starting_driver > 0 || has_started_driver; });

struct StartingDriver {
  StartingDriver() { ++threads_starting_driver; }
  StartingDriver(const StartingDriver&) = delete;
  StartingDriver& operator=(const StartingDriver&) = delete;
  ~StartingDriver() { --threads_starting_driver; }
};

std::string name_of(CUdevice handle) {
  std::array<char, 256> name{};
  driver().device_name(name.data(), name.size() - 1, handle);
  return name.data();
}

CUdevice usable_handle(Device device) {
  if (const int count = Gpu::count(); device.index() < 0 || device.index() >= count) {
    throw DeviceFault(fmt::format(
        "there is no such device: the driver shows {}, numbered from 0. Check CUDA_VISIBLE_DEVICES.", count));
  }
  CUdevice handle = 0;
  driver().device_get(&handle, device.index());
  if (const int architecture = architecture_of(handle); architecture < least_architecture) {
    throw DeviceFault(fmt::format("the device, {}, is sm_{}, and opx needs sm_{} or later.", name_of(handle),
                                  architecture, least_architecture));
  }
  if (attribute_of(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, handle) == 0) {
    throw DeviceFault(fmt::format(
        "the device, {}, has no stream-ordered allocator. On a virtual GPU, enable unified memory.",
        name_of(handle)));
  }
  return handle;
}

}  // namespace

ContextScope::ContextScope(CUcontext context) {
  if (forked) Gpu::count();  // This throws before we touch a lock that the parent may have held.
  CUcontext current = nullptr;
  driver().current_context(&current);
  if (current == context) return;
  driver().push_context(context);
  pushed_ = true;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) driver().pop_context.unchecked(&popped);
}

int Gpu::count() {
  if (forked) {
    throw DeviceFault(
        "this process was forked from one that had used CUDA, and the NVIDIA driver doesn't survive a fork. "
        "Fork before the first use of a GPU, or exec.");
  }
  const StartingDriver starting;
  static const int devices = [] {
    const DefaultFloatMode float_mode;
    if (const int version = driver_version(); version < least_driver) {
      throw DeviceFault(fmt::format("the NVIDIA driver is for CUDA {}.{}. Install one for CUDA 12 or later.",
                                    version / 1000, version % 1000 / 10));
    }
    driver().init(0);
    int shown = 0;
    driver().device_count(&shown);
    has_started_driver = true;
    return std::min(shown, max_devices);
  }();
  return devices;
}

bool Gpu::lost_to_fork() { return forked; }

Gpu& Gpu::of(Device device) {
  const auto index = static_cast<std::size_t>(device.index());
  if (index < opened.size() && !forked) {
    if (Gpu* const gpu = opened[index].load(std::memory_order_acquire)) return *gpu;
  }
  const CUdevice handle = usable_handle(device);
  const std::lock_guard lock(opening);
  if (opened[index] == nullptr) {
    const DefaultFloatMode float_mode;
    // This may throw, so it comes before a context takes the card's memory.
    const Compiler compiler(architecture_of(handle));
    CUcontext primary = nullptr;
    driver().retain_primary_context(&primary, handle);
    const ContextScope context(primary);
    opened[index] = new Gpu(device, handle, primary, compiler);
  }
  return *opened[index];
}

void Gpu::for_each_opened(const std::function<void(Gpu&)>& visit) {
  for (Gpu* const gpu : opened) {
    if (gpu != nullptr && !forked) visit(*gpu);
  }
}

CUfunction Gpu::kernel(const KernelId& id) {
  try {
    return kernels.get(id);
  } catch (const OutOfDeviceMemory&) {
    const Exclusive exclusive(*this);
    pool.release_idle();
    return kernels.get(id);
  }
}

Gpu::Gpu(Device which, CUdevice handle, CUcontext primary, const Compiler& compiler)
    : device(which),
      name(name_of(handle)),
      architecture(architecture_of(handle)),
      context(primary),
      kernels(primary, compiler),
      pool(streams) {}

}  // namespace opx::cuda
