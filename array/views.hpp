#pragma once

#include "opx/array.hpp"

namespace opx {

/// Returns a view of x in another shape, or a null handle if no view has it. One extent may be -1.
Array reshaped_view(const Array& x, const Dims& shape, const Site& site);

}  // namespace opx
