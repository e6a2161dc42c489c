#include "executioner/devices.hpp"

#include <new>

#include "array/refusal.hpp"
#include "array/state.hpp"
#include "backends/backend.hpp"

namespace opx {

std::optional<std::string> device_problem(Device device) {
  if (find_backend(device) != nullptr) return std::nullopt;
  return fmt::format(
      "{} can't be used: this version of opx has no CUDA back end. Use Device::cpu(), or OPX_DEVICE=cpu.",
      to_string(device));
}

Array allocate(DType dtype, const Dims& shape, Order order, Device device, std::string_view asked,
               const Site& site) {
  if (!dtypes::storable.has(dtype)) refuse<DTypeError>(asked, site, unstorable_problem(dtype));
  if (const auto problem = shape_problem(shape)) refuse<ShapeError>(asked, site, *problem);
  if (const auto problem = device_problem(device)) refuse<DeviceError>(asked, site, *problem);
  Layout layout = dense_layout(shape, order);
  const auto bytes = static_cast<std::size_t>(layout.size * size_of(dtype));
  try {
    return make_array(find_backend(device)->allocate(bytes, device), dtype, std::move(layout));
  } catch (const std::bad_alloc&) {
    refuse<DeviceError>(
        asked, site,
        fmt::format("{} is out of memory: {}{} needs {} bytes. Free other arrays, or work in pieces.",
                    to_string(device), to_string(dtype), to_string(shape), bytes));
  }
}

}  // namespace opx
