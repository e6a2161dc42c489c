#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "opx/array.hpp"

namespace opx {

/// Why a device can't be used, if it can't.
std::optional<std::string> device_problem(Device device);

/// A new array whose elements aren't set. `asked` is the op or function that its errors name.
Array allocate(DType dtype, const Dims& shape, Order order, Device device, std::string_view asked,
               const Site& site);

}  // namespace opx
