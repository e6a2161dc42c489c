#include "backends/cuda/linalg/matrix_work.hpp"

#include <algorithm>
#include <cmath>

#include "array/elements/convert.hpp"
#include "support/arithmetic.hpp"

namespace opx::cuda {
namespace {

static_assert(most_marks == Lineage::most_ancestors);

/// A block goes on to further patches, so a kernel that finds its gate shut costs little.
constexpr std::int64_t most_blocks = 2048;

MatrixElement element_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return MatrixElement::f16;
    case DType::bf16: return MatrixElement::bf16;
    case DType::f32: return MatrixElement::f32;
    case DType::f64: return MatrixElement::f64;
    case DType::c64: return MatrixElement::c64;
    default: return MatrixElement::c128;
  }
}

Flaws flaws_of(double value) {
  if (std::isnan(value)) return not_a_number;
  if (std::isfinite(value)) return 0;
  return value > 0 ? positive_infinity : negative_infinity;
}

MatrixArguments arguments_of(Submission& submission, const Region& region, std::int64_t items = 1,
                             const unsigned* gate = nullptr) {
  const Matrix& matrix = region.matrix;
  const MatrixPart triangle = region.triangle == Uplo::lower ? MatrixPart::lower : MatrixPart::upper;
  return {submission.use(matrix.view, Access::read),
          element_of(matrix.view.dtype),
          matrix.rows,
          matrix.columns,
          items,
          {matrix.row_stride, matrix.column_stride, matrix.item_stride},
          region.triangle ? triangle : MatrixPart::whole,
          region.without_diagonal,
          matrix.columns > 1 &&
              (matrix.rows == 1 || std::abs(matrix.column_stride) < std::abs(matrix.row_stride)),
          gate};
}

template <class Arguments>
void launch_on_matrix(Submission& submission, const Skeleton& skeleton, const Arguments& arguments) {
  const MatrixArguments& matrix = arguments.matrix;
  const std::int64_t patches = divide_up<std::int64_t>(matrix.rows, patch_side) *
                               divide_up<std::int64_t>(matrix.columns, patch_side) * matrix.items;
  if (patches > 0)
    submission.launch(submission.kernel({&skeleton}), std::min(patches, most_blocks), arguments);
}

PivotArguments pivot_arguments(Submission& submission, const Matrix& pivots) {
  PivotArguments arguments{};
  arguments.pivots = static_cast<std::int64_t*>(submission.use(pivots.view, Access::read));
  arguments.count = pivots.rows;
  arguments.stride = pivots.row_stride;
  return arguments;
}

}  // namespace

void edit(Submission& submission, const Region& region, Edit edit) {
  launch_on_matrix(submission, skeletons::edit_matrix,
                   EditArguments{arguments_of(submission, region), edit, 0, 0});
}

void scale(Submission& submission, const Region& region, std::complex<double> factor, std::int64_t items) {
  launch_on_matrix(
      submission, skeletons::edit_matrix,
      EditArguments{arguments_of(submission, region, items), Edit::scale, factor.real(), factor.imag()});
}

void make_diagonal_real(Submission& submission, const Matrix& matrix) {
  if (dtypes::complexes.has(matrix.view.dtype)) edit(submission, {matrix.diagonal()}, Edit::drop_imaginary);
}

void find(Submission& submission, const Region& region, Sought sought, unsigned long long* elements_left) {
  launch_on_matrix(submission, skeletons::find_in_matrix,
                   FindArguments{arguments_of(submission, region), sought, elements_left});
}

void count_from_zero(Submission& submission, const Matrix& pivots) {
  submission.launch(submission.kernel({&skeletons::count_pivots_from_zero}),
                    divide_up<std::int64_t>(pivots.rows, block_threads), pivot_arguments(submission, pivots));
}

void swap_rows(Submission& submission, const Matrix& matrix, const Matrix& pivots, bool backwards) {
  PivotArguments arguments = pivot_arguments(submission, pivots);
  const std::int64_t words = size_of(matrix.view.dtype) / size_of(DType::u32);
  arguments.words = static_cast<unsigned*>(submission.use(matrix.view, Access::read));
  arguments.element_words = words;
  arguments.columns = matrix.columns;
  arguments.strides = {matrix.row_stride * words, matrix.column_stride * words, 0};
  arguments.backwards = backwards;
  submission.launch(submission.kernel({&skeletons::swap_rows}),
                    divide_up<std::int64_t>(matrix.columns * words, block_threads), arguments);
}

BlasCheck::BlasCheck(Submission& submission, const Lineage& lineage, Watch watch)
    : submission_(submission), lineage_(lineage), watches_(watch.any()) {
  if (watches_) survey_ancestors(true, nullptr);
}

void BlasCheck::get_ready(Gpu& gpu, Watch watch) {
  if (!watch.any()) return;
  gpu.kernel({&skeletons::survey_matrix});
  gpu.kernel({&skeletons::judge_matrix});
}

// The operands are looked at only if the result has a flaw. The host can't know that, so the kernels ask.
void BlasCheck::judge() {
  if (!watches_) return;
  const unsigned* const any_flaw = survey({lineage_.result}, 0, nullptr).words;
  survey_ancestors(false, any_flaw);
  arguments_.matrix = arguments_of(submission_, lineage_.result, lineage_.batch.items, any_flaw);
  for (const std::complex<double> factor : lineage_.factors)
    arguments_.factor_flaws |= flaws_of(judged_value(factor));
  arguments_.first_index = lineage_.batch.first_index;
  arguments_.index_steps = {lineage_.result.matrix.columns, 1, lineage_.batch.index_stride};
  arguments_.lookout = submission_.lookout(Operands::flaws);
  launch_on_matrix(submission_, skeletons::judge_matrix, arguments_);
}

void BlasCheck::survey_ancestors(bool overwritten, const unsigned* gate) {
  for (std::size_t i = 0; i < lineage_.ancestors().size(); ++i) {
    const Ancestor& ancestor = lineage_.ancestors()[i];
    if (ancestor.overwritten == overwritten)
      arguments_.marks[i] = survey(ancestor, ancestor.mark_count(), gate);
  }
}

Marks BlasCheck::survey(const Ancestor& ancestor, std::int64_t item_step, const unsigned* gate) {
  const std::int64_t count = ancestor.mark_count() + (lineage_.batch.items - 1) * item_step;
  const std::size_t bytes =
      static_cast<std::size_t>(divide_up<std::int64_t>(count, marks_per_word)) * sizeof(unsigned);
  std::byte* const words = submission_.scratch(bytes);
  submission_.clear(words, bytes);
  const Marks marks{reinterpret_cast<unsigned*>(words),
                    {ancestor.row_step(), ancestor.column_step(), item_step},
                    static_cast<int>(ancestor.operand)};
  launch_on_matrix(
      submission_, skeletons::survey_matrix,
      SurveyArguments{arguments_of(submission_, ancestor.region, lineage_.batch.items, gate), marks});
  return marks;
}

}  // namespace opx::cuda
