#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backends/cpu/runtime/tiles.hpp"
#include "backends/findings.hpp"
#include "backends/plans/blas_dependencies.hpp"

namespace opx::cpu {

/// OpenBLAS wakes its threads even for calls that end sooner than that takes.
inline constexpr double least_multiplications_for_threads = 1 << 20;

/// Returns the first element, or null if the plan has no such matrix.
template <class T>
T* data_of(const Matrix& matrix) {
  return matrix.view.buffer != nullptr ? reinterpret_cast<T*>(address_of(matrix.view)) : nullptr;
}

inline std::byte* element_at(const Matrix& matrix, std::int64_t row, std::int64_t column) {
  return address_of(matrix.view) +
         (row * matrix.row_stride + column * matrix.column_stride) * size_of(matrix.view.dtype);
}

/// Whether the region holds no NaN and no Inf.
bool is_finite(const Region& region);

/// The panic check around a BLAS or LAPACK call on one item. Construct it before the call, which may
/// overwrite an operand.
class BlasCheck {
 public:
  BlasCheck(const BlasDependencies& dependencies, std::int64_t item, Watch watch);

  /// Classifies the NaNs and Infs that the call wrote.
  [[nodiscard]] Findings findings();

 private:
  [[nodiscard]] Region of_item(Region region) const;
  void survey(bool overwritten);

  const BlasDependencies& dependencies_;
  std::int64_t item_;
  Watch watch_;
  /// For each input region, the worst value under each mark, or 0. A region that is all finite has no marks.
  std::array<std::vector<float>, BlasDependencies::most_input_regions> marks_;
};

}  // namespace opx::cpu
