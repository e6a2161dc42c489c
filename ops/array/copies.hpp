#pragma once

#include "opx/array.hpp"

namespace opx {

/// Assigns a number to every element, under the op name "full".
void fill_new(const Array& x, const Scalar& value, const Site& site);

/// Copies `x` into `target`, which has its shape and any dtype, and never panics.
void copy_converting(const Array& x, const Array& target, const Site& site);

}  // namespace opx
