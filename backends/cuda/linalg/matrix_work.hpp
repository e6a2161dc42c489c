#pragma once

// These functions queue opx's own kernels around a cuBLAS or cuSOLVER call. They order their region only for
// reading; the code that begins the routine must order the result for writing.

#include <complex>

#include "backends/cuda/linalg/matrix_kernels.hpp"
#include "backends/cuda/runtime/submission.hpp"
#include "backends/plans/blas_dependencies.hpp"

namespace opx::cuda {

void edit(Submission& submission, const Region& region, Edit edit, std::int64_t items = 1);
void scale(Submission& submission, const Region& region, std::complex<double> factor, std::int64_t items = 1);
/// Zeroes the imaginary parts of a Hermitian diagonal, which must not be read. Real dtypes need nothing.
void make_diagonal_real(Submission& submission, const Matrix& matrix, std::int64_t items = 1);

/// `elements_left` is as in `FindArguments`.
void find(Submission& submission, const Region& region, Sought sought, unsigned long long* elements_left,
          std::int64_t items);

/// Returns the addresses of the items, in device memory.
void** list_items(Submission& submission, const Matrix& matrix, std::int64_t items);

/// The pivots of all items are dense. `narrow_pivots` is as in `PivotArguments`.
void count_from_zero(Submission& submission, const Matrix& pivots, std::int64_t items,
                     const int* narrow_pivots);
void swap_rows(Submission& submission, const Matrix& matrix, const Matrix& pivots, bool backwards,
               std::int64_t items);

/// The panic check of one routine. Make it before the routine is queued, since that may overwrite an operand.
class BlasCheck {
 public:
  BlasCheck(Submission& submission, const BlasDependencies& dependencies, Watch watch);

  /// Loads the check's kernels. Call this before the submission begins.
  static void get_ready(Gpu& gpu, Watch watch);

  /// Call this after the routine is queued.
  void classify_non_finite();

 private:
  /// Scans the region, and returns the marks of its NaNs and Infs.
  Marks survey(const InputRegion& input_region, std::int64_t item_step, const unsigned* gate);
  void survey_inputs(bool overwritten, const unsigned* gate);

  Submission& submission_;
  const BlasDependencies& dependencies_;
  bool watches_;
  ClassifyArguments arguments_{};
};

}  // namespace opx::cuda
