#pragma once

// A rank's partial result may overflow or underflow though the merged one fits. Each function here takes an
// op's result for this rank's `part`, and returns it with an extended exponent, reducing the part again if it
// must.

#include <string_view>
#include <vector>

#include "distributed/ops/merge.hpp"
#include "opx/array.hpp"

namespace opx::mpi {

using Reals = std::vector<extended::Real>;

/// `op` is `sum` or `nansum`. A complex sum takes two numbers.
Reals extended_sums(const Array& sums, std::string_view op, const Array& part, const Dims& axes);

/// The products must be f64, and the axes in ascending order.
Reals extended_products(const Array& products, const Array& part, const Dims& axes);

/// `spreads` come from `var` or, if they `are_roots`, from `stddev`, with a `ddof` of 0.
Reals extended_variances(const Array& spreads, bool are_roots, const Array& part, const Dims& axes);

std::vector<MomentsRecord> moments_of(const Reals& variances, const Array& part, const Dims& axes);

}  // namespace opx::mpi
