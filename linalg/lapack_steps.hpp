#pragma once

// The LAPACK ops share these steps. Their arrays are resident unless a comment says otherwise, and may have
// the items of a run as a leading axis.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "backends/plans/lapack.hpp"
#include "backends/wide_matrix.hpp"
#include "linalg/batch_axes.hpp"

namespace opx::linalg {

/// Runs a step on each item without the panic check, and returns its `info`. An empty matrix is skipped.
std::int64_t take_step(BlasJob& job, LapackPlan plan);

/// LAPACK counts a workspace of up to 2 k^2 + 6 k + 1, or 5 k + max(m, n), in 32 bits.
void require_countable_workspace(const BlasJob& job);
void require_converged(BlasJob& job, std::int64_t info);

/// LAPACK may hang or print on a NaN or Inf. As in LAPACKE, `info` is minus the operand's position, from 1.
void require_finite(BlasJob& job, std::size_t place, std::optional<Uplo> triangle = {});
void require_regular(BlasJob& job, std::int64_t zero_pivot);
/// Fails if a finite matrix's factor isn't finite. Results from it would be wrong, and might still be finite.
void require_no_overflow(BlasJob& job, const Matrix& factor);

/// Returns a real view with a further last axis, which has the one or two parts of each element.
Array parts_of_elements(const Array& matrix);

enum class Over : std::uint8_t { each_column, whole_matrix };

/// Reduces the real and imaginary parts of a matrix that isn't empty. Each item's results make a column.
Array reduce_parts(BlasJob& job, Reduction reduction, const Array& matrix, Over over);
/// Returns the moduli of a complex matrix, or a real one itself.
Array moduli_if_complex(BlasJob& job, const Array& matrix);

/// The sums of magnitudes in a matrix's columns. A complex magnitude is |re| + |im|.
struct ColumnSums {
  /// Returns an item's greatest sum, which is its 1-norm, or NaN if any sum is.
  [[nodiscard]] double norm(std::int64_t item) const;

  /// The sums in host memory, or a handle to nothing if the matrix is empty.
  Array host;
  /// The least sum that isn't 0 and the greatest, of all items.
  double least = HUGE_VAL;
  double greatest = 0;
  /// Whether each sum is 0 or far from both ends of the dtype's range.
  bool are_safe = true;
};

ColumnSums column_sums(BlasJob& job, const Array& matrix);
/// Returns an operand's column sums, and fails on a NaN or Inf. Safe sums spare `require_finite`'s pass.
ColumnSums finite_column_sums(BlasJob& job, std::size_t place);
/// Returns whether each element of the diagonal is nonzero and far from both ends of the dtype's range.
bool has_safe_diagonal(BlasJob& job, const Array& matrix);

/// The diagonals of some matrices, where the host can read them. On the CPU they are read in place.
struct HostDiagonals {
  HostDiagonals(BlasJob& job, const Array& matrix);

  Array copy;
  /// Each item is a column.
  Matrix all;
};

Array corner(const Array& matrix, std::int64_t rows, std::int64_t columns);
/// Returns a view of the diagonal, as a column.
Array diagonal_of(const Array& matrix);
void make_identity(BlasJob& job, const Array& matrix);

/// Allocates matrices for LAPACK to work in, by default of the op's dtype.
Array column_major(const BlasJob& job, const Dims& shape, std::optional<DType> of_dtype = std::nullopt);
/// Allocates such a matrix with a's dtype and that many columns, and copies `a` into the first ones.
Array working_copy(BlasJob& job, const Array& a, std::int64_t columns);

/// Computes c = alpha * a * b + beta * c for each item, without the panic check. A conjugated operand must
/// lie in the other order than c.
void multiply_items(BlasJob& job, BlasPlan plan);

/// Returns the array in host memory, for reading only, since on the CPU it isn't a copy.
Array seen_from_host(BlasJob& job, const Array& array);
/// Allocates an array in host memory, by default of the op's dtype.
Array host_array(const BlasJob& job, const Dims& shape, std::optional<DType> dtype = std::nullopt);
/// Returns a host array itself on the CPU, or else a copy of it on the op's device.
Array to_device(const BlasJob& job, const Array& host);

/// Writes `number(item)`, which the host computes, to each item of z. Those have one element each.
void write_numbers(BlasJob& job, const Array& z, const std::function<Wide(std::int64_t item)>& number);

/// Checks the whole result for NaN and Inf. The operands were finite, so any that it finds are new.
void inspect_result(BlasJob& job);

}  // namespace opx::linalg
