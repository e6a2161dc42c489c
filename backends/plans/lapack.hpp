#pragma once

#include <array>
#include <cstdint>

#include "backends/backend.hpp"
#include "backends/plans/matrix.hpp"

namespace opx {

/// The steps that LAPACK's ops are made of. The searches and the factorisations give an `info`, which is 0 if
/// all is well. Of several items, each is worked on, and `info` tells only whether all is well with all.
enum class LapackStep : std::uint8_t {
  // These take any strides.
  find_non_finite,  ///< Gives the row-major position, from 1, of the first NaN or Inf of `region`
  find_zero,        ///< The same for a zero
  clear,            ///< `region` becomes zeros
  swap_rows,        ///< For each i in turn, or `backwards`, row i of a with the row that `numbers[i]` names

  // From here on, every matrix is column-major and `numbers` is dense.
  potrf,  ///< a becomes its own factor, with zeros outside the region. Only this is watched, for one item
  // From here on, the region is also finite.
  getrf,  ///< a becomes L and U, and `numbers` the pivots, from 0
  geqrf,  ///< a becomes R and the reflectors, and `numbers` their scales
  orgqr,  ///< a, which is tall and starts with the reflectors of `numbers`, becomes Q
  gesvd,  ///< a, which is tall, is lost; `numbers` become its singular values, and u and vt their vectors
  syevd,  ///< `numbers` become the eigenvalues, and a their vectors
};

/// The region isn't empty.
struct LapackPlan {
  LapackStep step;
  /// The steps call this region's matrix "a".
  Region region;
  /// A column of pivots, scales, singular values or eigenvalues.
  Matrix numbers{};
  Matrix u{};
  Matrix vt{};
  /// If it is false, gesvd has no u and vt, and syevd destroys a.
  bool vectors = false;
  bool backwards = false;
  /// The CPU's gesvd may find its vectors by divide and conquer, which is faster but converges less surely.
  bool divides = false;
  /// Each matrix has this many items. Where `numbers` is written, its items follow each other with no gaps.
  std::int64_t items = 1;

  [[nodiscard]] LapackPlan item(std::int64_t index) const {
    LapackPlan one = *this;
    for (Matrix* const matrix : {&one.region.matrix, &one.numbers, &one.u, &one.vt})
      *matrix = matrix->item(index);
    one.items = 1;
    return one;
  }

  /// Transposes a row-major region, which only potrf accepts.
  [[nodiscard]] Region column_major_region() const {
    return region.matrix.column_major() ? region : region.transposed();
  }

  [[nodiscard]] DType dtype() const { return region.matrix.view.dtype; }
  [[nodiscard]] bool searches() const {
    return step == LapackStep::find_non_finite || step == LapackStep::find_zero;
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

OPX_DRIVERS(LapackPlan);

}  // namespace opx
