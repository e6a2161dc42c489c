#pragma once

// These functions convert between the elements of a small array and the words that ranks merge.

#include "distributed/ops/merge.hpp"
#include "opx/array.hpp"

namespace opx::mpi {

/// Integers keep their bits, floats become f64, and a complex number is two of those.
PackedPartials words_of(const Array& x);
/// The result is on the CPU.
Array array_of(const PackedPartials& words, DType dtype, const Dims& shape);

/// Returns unsigned keys that sort as the elements do, or in reverse. A NaN has the greatest either way.
PackedPartials keys_of(const Array& x, bool reversed);
Array array_of_keys(PackedPartials keys, bool reversed, DType dtype, const Dims& shape);

}  // namespace opx::mpi
