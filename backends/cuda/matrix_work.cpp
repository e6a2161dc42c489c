#include "backends/cuda/matrix_work.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/arithmetic.hpp"

namespace opx::cuda {
namespace {

/// A block goes on to further patches, so a kernel that finds its gate shut costs little.
constexpr std::int64_t most_blocks = 2048;

/// Neighbouring threads take neighbouring rows, so those should be neighbours in memory.
void follow_memory(MatrixArguments& matrix) {
  if (matrix.columns == 1 || (matrix.rows > 1 && matrix.row_stride <= matrix.column_stride)) return;
  std::swap(matrix.rows, matrix.columns);
  std::swap(matrix.row_stride, matrix.column_stride);
  std::swap(matrix.index_row_step, matrix.index_column_step);
  for (Marks& marks : matrix.marks) std::swap(marks.row_step, marks.column_step);
  if (matrix.part != Part::whole) matrix.part = matrix.part == Part::lower ? Part::upper : Part::lower;
}

Flaws flaws_of(double value) {
  if (std::isnan(value)) return not_a_number;
  if (std::isfinite(value)) return 0;
  return value > 0 ? positive_infinity : negative_infinity;
}

Marks turned(Marks marks) {
  std::swap(marks.row_step, marks.column_step);
  return marks;
}

}  // namespace

MatrixArguments arguments_of(Submission& submission, const Region& region) {
  MatrixArguments arguments{};
  arguments.data = submission.use(region.matrix.view, Access::read);
  arguments.rows = region.matrix.rows;
  arguments.columns = region.matrix.columns;
  arguments.row_stride = region.matrix.row_stride;
  arguments.column_stride = region.matrix.column_stride;
  if (region.triangle) arguments.part = region.triangle == Uplo::lower ? Part::lower : Part::upper;
  arguments.without_diagonal = region.without_diagonal;
  return arguments;
}

void launch_on_matrix(Submission& submission, const Skeleton* skeleton, DType dtype,
                      MatrixArguments arguments) {
  follow_memory(arguments);
  const std::int64_t patches = divide_up<std::int64_t>(arguments.rows, patch_side) *
                               divide_up<std::int64_t>(arguments.columns, patch_side);
  if (patches > 0)
    submission.launch(submission.kernel(matrix_kernel(skeleton, dtype)), std::min(patches, most_blocks),
                      arguments);
}

BlasCheck::BlasCheck(Submission& submission, const BlasPlan& plan, Watch watch)
    : submission_(submission), plan_(plan), watches_(watch.any()) {
  if (!watches_ || !plan.reads_c()) return;
  const Matrix& c = plan.c;
  if (plan.routine == Routine::potrf) {
    old_ = new_marks(0, 0, 1);
  } else if (plan.routine == Routine::trsm) {
    old_ = plan.side == Side::left ? new_marks(0, 1, c.columns) : new_marks(1, 0, c.rows);
  } else {
    old_ = new_marks(c.columns, 1, c.rows * c.columns);
  }
  survey({c, plan.triangle_of_c()}, old_, nullptr);
}

// The operands are looked at only if the result has a flaw. The host can't know that, so the kernels ask.
void BlasCheck::judge() {
  if (!watches_) return;
  const Region written{plan_.c, plan_.triangle_of_c()};
  const Marks any = new_marks(0, 0, 1);
  survey(written, any, nullptr);

  MatrixArguments arguments = arguments_of(submission_, written);
  auto& [first, first_again, second, out] = arguments.marks;
  if (plan_.routine == Routine::potrf) {
    first = old_;
  } else if (plan_.routine == Routine::trsm) {
    survey({plan_.a, plan_.uplo, plan_.unit_diagonal}, first = new_marks(0, 0, 1), any.words);
    second = old_;
  } else {
    survey({plan_.a}, first = new_marks(1, 0, plan_.c.rows), any.words);
    if (plan_.routine == Routine::gemm) {
      survey({plan_.b}, second = new_marks(0, 1, plan_.c.columns), any.words);
    } else {
      first_again = turned(first);
    }
    out = old_;
  }
  arguments.gate = any.words;
  arguments.factor_flaws = flaws_of(plan_.alpha) | flaws_of(plan_.beta);
  arguments.index_row_step = plan_.c.columns;
  arguments.index_column_step = 1;
  arguments.lookout = submission_.lookout(Operands::flaws);
  launch_on_matrix(submission_, &skeletons::judge_matrix, plan_.c.view.dtype, arguments);
}

void BlasCheck::survey(const Region& region, const Marks& marks, const unsigned* gate) {
  MatrixArguments arguments = arguments_of(submission_, region);
  arguments.marks[0] = marks;
  arguments.gate = gate;
  launch_on_matrix(submission_, &skeletons::survey, plan_.c.view.dtype, arguments);
}

Marks BlasCheck::new_marks(std::int64_t row_step, std::int64_t column_step, std::int64_t count) {
  const std::size_t bytes =
      static_cast<std::size_t>(divide_up<std::int64_t>(count, marks_per_word)) * sizeof(unsigned);
  std::byte* const words = submission_.scratch(bytes);
  submission_.clear(words, bytes);
  return {reinterpret_cast<unsigned*>(words), row_step, column_step};
}

}  // namespace opx::cuda
