#pragma once

// opx's own kernels around a cuBLAS or cuSOLVER call.

#include <optional>

#include "backends/blas_plan.hpp"
#include "backends/cuda/matrix_kernels.hpp"
#include "backends/cuda/submission.hpp"

namespace opx::cuda {

/// The part of a matrix that is read or written.
struct Region {
  Matrix matrix;
  /// Nothing for all of it.
  std::optional<Uplo> triangle{};
  bool without_diagonal = false;
};

/// A region's arguments, to which the kernel's own are to be added. It orders a read; a result is ordered for
/// writing by whoever begins the routine.
MatrixArguments arguments_of(Submission& submission, const Region& region);

/// Queues one of the kernels of backends/cuda/kernels/matrix.inc, unless the region is empty.
void launch_on_matrix(Submission& submission, const Skeleton* skeleton, DType dtype,
                      MatrixArguments arguments);

/// The panic check of one routine. Make it before the routine is queued, since that may overwrite an operand.
class BlasCheck {
 public:
  BlasCheck(Submission& submission, const BlasPlan& plan, Watch watch);

  /// Call it after.
  void judge();

 private:
  void survey(const Region& region, const Marks& marks, const unsigned* gate);
  /// So many more, that are still clear.
  Marks new_marks(std::int64_t row_step, std::int64_t column_step, std::int64_t count);

  Submission& submission_;
  const BlasPlan& plan_;
  bool watches_;
  /// Those of the old result.
  Marks old_{};
};

}  // namespace opx::cuda
