#pragma once

// The routines of linalg and the neural layers hand arrays to BLAS in the same way.

#include <cstdint>
#include <string_view>

#include "backends/plans/matrix.hpp"
#include "executioner/call.hpp"

namespace opx {

/// Returns the matrix of the last two axes, with the axis before them as its items. A vector becomes a
/// column.
Matrix matrix_of(const Array& array);

/// Returns 'C' or 'F', for the order of the array's matrices or of their transposes.
char order_letter(const Array& array, bool transposed = false);

/// Refuses an extent that BLAS can't count. Messages say that `owner` has it.
void require_blas_extent(const Call& call, std::int64_t extent, std::string_view owner);

}  // namespace opx
