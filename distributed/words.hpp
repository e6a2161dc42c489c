#pragma once

// Between the elements of a small array and the words that ranks merge.

#include "distributed/ops/merge.hpp"
#include "opx/array.hpp"

namespace opx::mpi {

/// Integers keep their bits, floats become f64, and a complex number is two of those.
Words words_of(const Array& x);
/// On the CPU.
Array array_of(const Words& words, DType dtype, const Dims& shape);

/// Keys that order as the elements do, or the other way round. A NaN has the greatest in either case.
Words keys_of(const Array& x, bool reversed);
Array array_of_keys(Words keys, bool reversed, DType dtype, const Dims& shape);

}  // namespace opx::mpi
