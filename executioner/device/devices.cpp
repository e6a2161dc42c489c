#include "executioner/device/devices.hpp"

#include <pthread.h>

#include <bit>
#include <mutex>
#include <new>

#include "array/state.hpp"
#include "executioner/config/environment.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/queue.hpp"
#include "executioner/memory/workspaces.hpp"

namespace opx {
namespace {

/// These masks have a bit for each GPU that this thread has ever used, and for each it has yet to wait for.
constinit thread_local std::uint64_t used_gpus = 0;
constinit thread_local std::uint64_t busy_gpus = 0;

[[maybe_unused]] const int child_handler =
    pthread_atfork(nullptr, nullptr, [] { used_gpus = busy_gpus = 0; });

std::uint64_t bit_of(Device device) { return std::uint64_t{1} << static_cast<unsigned>(device.index()); }

void wait_for_each(std::uint64_t gpus, std::string_view asked, const Site& site) {
  for (; gpus != 0; gpus &= gpus - 1)
    on_behalf_of(asked, site, [&] { wait_for(Device::cuda(std::countr_zero(gpus)), site); });
  if (has_queued) observe_queued(Wait::yes);
}

template <class Action>
void naming(Device device, const char* use, Action open) {
  try {
    open();
  } catch (const DeviceFault& fault) {
    const bool named_by_variable = environment().device == device;
    throw DeviceFault(
        fmt::format("{} can't be used{}: {}{}", to_string(device), use, fault.what(),
                    named_by_variable ? "\nOPX_DEVICE=auto takes the CPU in such a case." : ""));
  }
}

[[gnu::noinline]] std::shared_ptr<Buffer> new_gpu_buffer(std::size_t bytes, Device device, Take take) {
  const DefaultFloatMode float_mode;
  std::shared_ptr<DeviceBuffer> made = open_gpu(device).make_buffer(bytes, device);
  if (take == Take::now) made->take_memory();
  return made;
}

}  // namespace

DeviceBackend& gpu_backend() {
  if (cuda_backend == nullptr)
    throw DeviceFault(
        "this opx was built without its CUDA back end. Build it where the toolkit's headers are.");
  return *cuda_backend;
}

DeviceBackend& open_gpu(Device device) {
  if (is_cpu(device)) throw DeviceFault("the device is the CPU. Name a GPU, as with Device::cuda().");
  naming(device, "", [&] { gpu_backend().open(device); });
  static std::once_flag once;
  std::call_once(once, [] {
    observe_before_teardown();
    watch_for_exit();
  });
  return gpu_backend();
}

void open_gpu_linalg(Device device) {
  naming(device, " for linalg", [] { gpu_backend().open_linalg(); });
}

std::optional<std::string> device_problem(Device device, bool with_linalg) {
  if (is_cpu(device)) return std::nullopt;
  const DefaultFloatMode float_mode;
  try {
    open_gpu(device);
    if (with_linalg) open_gpu_linalg(device);
    return std::nullopt;
  } catch (const DeviceFault& fault) {
    return fault.what();
  }
}

std::shared_ptr<Buffer> new_buffer(std::size_t bytes, Device device, Take take) {
  std::shared_ptr<Buffer> buffer =
      is_cpu(device) ? allocate_host_buffer(bytes) : new_gpu_buffer(bytes, device, take);
  buffer->account(static_cast<std::int64_t>(bytes),
                  records(current_mode(settings())) ? &profiler::memory_gauge(device) : nullptr);
  return buffer;
}

Array allocate(DType dtype, const Dims& shape, Order order, Device device, std::string_view asked,
               const Site& site, Take take) {
  if (!dtypes::storable.has(dtype)) refuse<DTypeError>(asked, site, unstorable_problem(dtype));
  if (const auto problem = shape_problem(shape)) refuse<ShapeError>(asked, site, *problem);
  auto bytes = static_cast<std::size_t>(size_of(dtype));
  for (const std::int64_t extent : shape) bytes *= static_cast<std::size_t>(extent);
  const auto refuse_size = [&](std::string_view rest) {
    refuse<DeviceError>(asked, site,
                        fmt::format("{} is out of memory: {}{} needs {} bytes. {}", to_string(device),
                                    to_string(dtype), to_string(shape), bytes, rest));
  };
  std::shared_ptr<Buffer> buffer;
  try {
    buffer = in_workspace() ? workspace_buffer(bytes, device, site, take) : new_buffer(bytes, device, take);
  } catch (const std::bad_alloc&) {
    refuse_size("Free other arrays, or work in pieces.");
  } catch (const OutOfDeviceMemory& fault) {
    refuse_size(fault.state());
  } catch (const DeviceFault& fault) {
    wait_if_exiting();
    refuse<DeviceError>(asked, site, fault.what());
  }
  return make_dense_array(std::move(buffer), dtype, shape, order);
}

void note_queued(Device device) {
  used_gpus |= bit_of(device);
  busy_gpus |= bit_of(device);
}

void wait_for(Device device, const Site& site) {
  if ((busy_gpus & bit_of(device)) == 0) return;
  const HostTimer timer;
  busy_gpus &= ~bit_of(device);
  gpu_backend().wait(device);
  timer.record(Transfer::wait, site, 0);
}

void wait_for_queued(std::string_view asked, const Site& site) { wait_for_each(busy_gpus, asked, site); }

void synchronize(Site site) {
  busy_gpus = used_gpus;  // The program may have queued kernels of its own.
  wait_for_each(used_gpus, "synchronize", site);
}

}  // namespace opx
