#pragma once

// opx's own kernels around a cuBLAS or cuSOLVER call. They order a read of their region; a result is ordered
// for writing by whoever begins the routine.

#include <array>
#include <complex>

#include "backends/cuda/linalg/matrix_kernels.hpp"
#include "backends/cuda/runtime/submission.hpp"
#include "backends/plans/blas_dependencies.hpp"

namespace opx::cuda {

void edit(Submission& submission, const Region& region, Edit edit);
void scale(Submission& submission, const Region& region, std::complex<double> factor, std::int64_t items = 1);
/// For a Hermitian matrix, whose diagonal's imaginary parts aren't to be read. A real one is left alone.
void make_diagonal_real(Submission& submission, const Matrix& matrix);

/// `elements_left` is as in `FindArguments`.
void find(Submission& submission, const Region& region, Sought sought, unsigned long long* elements_left);

void count_from_zero(Submission& submission, const Matrix& pivots);
void swap_rows(Submission& submission, const Matrix& matrix, const Matrix& pivots, bool backwards);

/// The panic check of one routine. Make it before the routine is queued, since that may overwrite an operand.
class BlasCheck {
 public:
  BlasCheck(Submission& submission, const Lineage& lineage, Watch watch);

  /// Gets its kernels, before the submission begins.
  static void get_ready(Gpu& gpu, Watch watch);

  /// Call it after.
  void judge();

 private:
  /// Gives new marks for it.
  Marks survey(const Ancestor& ancestor, std::int64_t item_step, const unsigned* gate);
  void survey_ancestors(bool overwritten, const unsigned* gate);

  Submission& submission_;
  const Lineage& lineage_;
  bool watches_;
  JudgeArguments arguments_{};
};

}  // namespace opx::cuda
