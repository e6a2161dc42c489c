#pragma once

// These functions scale the rows and columns of a finite matrix, in host memory, by powers of two.

#include <vector>

#include "backends/plans/matrix.hpp"

namespace opx::linalg {

/// The exponents by which each row and each column was multiplied.
struct Scaling {
  std::vector<int> rows;
  std::vector<int> columns;
};

/// Scales the greatest magnitude of each column to about 2^`target`, and returns the exponents.
std::vector<int> scale_columns(const Matrix& matrix, int target);

/// Scales a square matrix so that no element is much above 1, and elements near 1 can be permuted onto the
/// diagonal (Olschowka and Neumaier, 1996). Scaling by each row's and column's greatest element would leave
/// some sparse matrices badly scaled.
Scaling equilibrate(const Matrix& matrix);

}  // namespace opx::linalg
