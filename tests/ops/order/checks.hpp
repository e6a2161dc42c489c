#pragma once

#include <cstdint>

#include "support/sweep/movement_support.hpp"

namespace opx::test::sorting {

/// Overwrites about one element in `odds` with a value at an edge of the dtype, such as -0 or a NaN.
Tensor with_edge_values(Trial& trial, Tensor x, std::int64_t odds);

/// Runs the trial's op, which is `sort`, `argsort` or `top_k`, and compares it with `std::stable_sort`. Only
/// `top_k` reads k.
void check_sort(Trial& trial, const Tensor& x, std::int64_t axis, bool descending, std::int64_t k);

}  // namespace opx::test::sorting
