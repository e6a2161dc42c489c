#pragma once

#include <functional>

#include "opx/creation.hpp"

namespace opx {

/// Creates an array that `fill` writes on the host, and then moves it to its device.
Array create_on_host(const char* asked, const Dims& shape, const CreationOptions& options, const Site& site,
                     const std::function<void(const Array&)>& fill);

}  // namespace opx
