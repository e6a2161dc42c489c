#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "array/buffer.hpp"
#include "array/refusal.hpp"
#include "backends/device_backend.hpp"
#include "executioner/device/gpu_exit.hpp"
#include "opx/array.hpp"
#include "support/process/float_mode.hpp"

namespace opx {

constexpr bool is_cpu(Device device) { return device.kind() == Device::Kind::cpu; }

/// Throws `DeviceFault` in a build without the CUDA back end.
DeviceBackend& gpu_backend();

/// Readies a GPU. Throws `DeviceFault`, which names it.
DeviceBackend& open_gpu(Device device);
/// Readies linalg's libraries too.
void open_gpu_linalg(Device device);

/// Returns why a device can't be used, if it can't.
std::optional<std::string> device_problem(Device device, bool with_linalg = false);

/// Runs `action`, and turns a `DeviceFault` into a `DeviceError` that names the function `asked`.
template <class Action>
auto on_behalf_of(std::string_view asked, const Site& site, Action action) {
  const DefaultFloatMode float_mode;
  try {
    return action();
  } catch (const DeviceFault& fault) {
    wait_if_exiting();
    refuse<DeviceError>(asked, site, fault.what());
  }
}

/// When a GPU's array takes its memory.
enum class Take : std::uint8_t { now, at_first_use };

/// Allocates outside any workspace. Throws `std::bad_alloc` or `DeviceFault`.
std::shared_ptr<Buffer> new_buffer(std::size_t bytes, Device device, Take take = Take::now);

/// Returns an uninitialised array, in the current workspace if there is one. `asked` is the op or function
/// that its errors name.
Array allocate(DType dtype, const Dims& shape, Order order, Device device, std::string_view asked,
               const Site& site, Take take = Take::now);

/// Notes that this thread has queued work on the device.
void note_queued(Device device);
/// Waits for this thread's work on the device, and tells the profiler. Throws `DeviceFault`, and no `Panic`.
void wait_for(Device device, const Site& site);
/// Works like `synchronize`, but skips devices on which this thread has queued nothing since it last waited.
void wait_for_queued(std::string_view asked, const Site& site);

}  // namespace opx
