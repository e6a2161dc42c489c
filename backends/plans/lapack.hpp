#pragma once

#include <array>
#include <cstdint>

#include "backends/plans/matrix.hpp"

namespace opx {

/// The steps that LAPACK's ops are made of. The searches and the factorisations give an `info`, which is 0 if
/// all is well.
enum class LapackStep : std::uint8_t {
  // These take any strides.
  find_flaw,  ///< Gives the row-major position, from 1, of the first NaN or Inf of `region`
  find_zero,  ///< The same for a zero
  clear,      ///< `region` becomes zeros
  swap_rows,  ///< For each i in turn, or `backwards`, row i of a with the row that `numbers[i]` names

  // From here on, every matrix is column-major and `numbers` is dense.
  potrf,  ///< a becomes its own factor, with zeros outside the region. Only this step is watched
  // And from here on, the region is finite.
  getrf,  ///< a becomes L and U, and `numbers` the pivots, from 0
  geqrf,  ///< a becomes R and the reflectors, and `numbers` their scales
  orgqr,  ///< a, which is tall and starts with the reflectors of `numbers`, becomes Q
  gesvd,  ///< a, which is tall, is lost; `numbers` become its singular values, and u and vt their vectors
  syevd,  ///< `numbers` become the eigenvalues, and a their vectors
};

/// The region isn't empty.
struct LapackPlan {
  LapackStep step;
  /// Its matrix is "a".
  Region region;
  /// A column.
  Matrix numbers{};
  Matrix u{};
  Matrix vt{};
  /// If not, gesvd has no u and vt, and syevd loses a.
  bool vectors = false;
  bool backwards = false;
  /// The CPU's gesvd may find its vectors by divide and conquer, which is faster but converges less surely.
  bool divides = false;

  /// potrf also takes a row-major a.
  [[nodiscard]] Region column_major_region() const {
    return region.matrix.column_major() ? region : region.transposed();
  }

  [[nodiscard]] DType dtype() const { return region.matrix.view.dtype; }
  [[nodiscard]] bool searches() const {
    return step == LapackStep::find_flaw || step == LapackStep::find_zero;
  }

  [[nodiscard]] std::array<const View*, 4> written() const {
    const bool reads_numbers = step == LapackStep::swap_rows || step == LapackStep::orgqr;
    return {searches() ? nullptr : &region.matrix.view, reads_numbers ? nullptr : &numbers.view, &u.view,
            &vt.view};
  }

  /// LAPACK's `jobu` and `jobvt`.
  [[nodiscard]] char left_job() const { return !vectors ? 'N' : u.columns > vt.rows ? 'A' : 'S'; }
  [[nodiscard]] char right_job() const { return vectors ? 'S' : 'N'; }
};

}  // namespace opx
