#include "backends/cuda/linalg/matrix_work.hpp"

#include <algorithm>
#include <cmath>

#include "array/elements/convert.hpp"
#include "support/arithmetic.hpp"

namespace opx::cuda {
namespace {

static_assert(most_marks == BlasDependencies::most_input_regions);

/// A block loops over further patches. The cap keeps a launch cheap when its `gate` is 0.
constexpr std::int64_t most_blocks = 2048;

NonFiniteBits non_finites_of(double value) {
  if (std::isnan(value)) return not_a_number;
  if (std::isfinite(value)) return 0;
  return value > 0 ? positive_infinity : negative_infinity;
}

MatrixArguments arguments_of(Submission& submission, const Region& region, std::int64_t items = 1,
                             const unsigned* gate = nullptr) {
  const Matrix& matrix = region.matrix;
  const MatrixPart triangle = region.triangle == Uplo::lower ? MatrixPart::lower : MatrixPart::upper;
  return {submission.use(matrix.view, Access::read),
          static_cast<int>(index_of(matrix.view.dtype)),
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
void launch_on_patches(Submission& submission, const Skeleton& skeleton, const MatrixArguments& matrix,
                       const Arguments& arguments) {
  const std::int64_t patches = divide_up<std::int64_t>(matrix.rows, patch_side) *
                               divide_up<std::int64_t>(matrix.columns, patch_side) * matrix.items;
  if (patches > 0)
    submission.launch(submission.kernel({&skeleton}), std::min(patches, most_blocks), arguments);
}

template <class Arguments>
void launch_on_matrix(Submission& submission, const Skeleton& skeleton, const Arguments& arguments) {
  launch_on_patches(submission, skeleton, arguments.matrix, arguments);
}

template <class Arguments>
void launch_threads(Submission& submission, const Skeleton& skeleton, std::int64_t threads,
                    const Arguments& arguments) {
  submission.launch(submission.kernel({&skeleton}), divide_up<std::int64_t>(threads, block_threads),
                    arguments);
}

}  // namespace

void edit(Submission& submission, const Region& region, Edit edit, std::int64_t items) {
  launch_on_matrix(submission, skeletons::edit_matrix,
                   EditArguments{arguments_of(submission, region, items), edit, 0, 0});
}

void scale(Submission& submission, const Region& region, std::complex<double> factor, std::int64_t items) {
  launch_on_matrix(
      submission, skeletons::edit_matrix,
      EditArguments{arguments_of(submission, region, items), Edit::scale, factor.real(), factor.imag()});
}

void make_diagonal_real(Submission& submission, const Matrix& matrix, std::int64_t items) {
  if (dtypes::complexes.has(matrix.view.dtype))
    edit(submission, {matrix.diagonal()}, Edit::drop_imaginary, items);
}

void find(Submission& submission, const Region& region, Sought sought, unsigned long long* elements_left,
          std::int64_t items) {
  launch_on_matrix(submission, skeletons::find_in_matrix,
                   FindArguments{arguments_of(submission, region, items), sought, elements_left});
}

void** list_items(Submission& submission, const Matrix& matrix, std::int64_t items) {
  const ItemListArguments arguments{static_cast<char*>(submission.use(matrix.view, Access::read)),
                                    matrix.item_stride * size_of(matrix.view.dtype), items,
                                    submission.scratch_for<void*>(items)};
  launch_threads(submission, skeletons::list_items, items, arguments);
  return arguments.addresses;
}

void count_from_zero(Submission& submission, const Matrix& pivots, std::int64_t items,
                     const int* narrow_pivots) {
  const PivotArguments arguments{static_cast<std::int64_t*>(submission.use(pivots.view, Access::read)),
                                 pivots.rows * items, narrow_pivots};
  launch_threads(submission, skeletons::count_pivots_from_zero, arguments.count, arguments);
}

void swap_rows(Submission& submission, const Matrix& matrix, const Matrix& pivots, bool backwards,
               std::int64_t items) {
  const std::int64_t pivot_items = pivots.item_stride != 0 ? items : 1;
  const TraceArguments trace{static_cast<const std::int64_t*>(submission.use(pivots.view, Access::read)),
                             {pivots.row_stride, 0, pivots.item_stride},
                             to_blas(matrix.rows),
                             pivot_items,
                             backwards,
                             submission.scratch_for<int>(pivot_items * matrix.rows)};
  // The rows come back from a dense copy, since one may be overwritten before another has read it.
  const MatrixArguments own = arguments_of(submission, {matrix}, items);
  const std::int64_t size = matrix.rows * matrix.columns;
  MatrixArguments copy = own;
  copy.data = submission.scratch_for<std::byte>(items * size * size_of(matrix.view.dtype));
  copy.strides = own.across ? MatrixSteps{matrix.columns, 1, size} : MatrixSteps{1, matrix.rows, size};
  launch_threads(submission, skeletons::trace_swaps, pivot_items * matrix.rows, trace);
  launch_on_patches(submission, skeletons::copy_rows, own, CopyRowsArguments{own, copy, nullptr, 0});
  launch_on_patches(submission, skeletons::copy_rows, own,
                    CopyRowsArguments{copy, own, trace.sources, pivot_items > 1 ? matrix.rows : 0});
}

BlasCheck::BlasCheck(Submission& submission, const BlasDependencies& dependencies, Watch watch)
    : submission_(submission), dependencies_(dependencies), watches_(watch.any()) {
  if (watches_) survey_inputs(true, nullptr);
}

void BlasCheck::get_ready(Gpu& gpu, Watch watch) {
  if (!watch.any()) return;
  gpu.kernel({&skeletons::survey_matrix});
  gpu.kernel({&skeletons::classify_matrix});
}

// The operands are scanned only if the result has a NaN or Inf. The host can't know that without a wait, so
// the kernels test a flag on the device.
void BlasCheck::classify_non_finite() {
  if (!watches_) return;
  const unsigned* const any_non_finite = survey({dependencies_.result}, 0, nullptr).words;
  survey_inputs(false, any_non_finite);
  arguments_.matrix =
      arguments_of(submission_, dependencies_.result, dependencies_.batch.items, any_non_finite);
  for (const std::complex<double> factor : dependencies_.factors)
    arguments_.factor_non_finites |= non_finites_of(value_for_check(factor));
  arguments_.first_index = dependencies_.batch.first_index;
  arguments_.index_steps = {dependencies_.result.matrix.columns, 1, dependencies_.batch.index_stride};
  arguments_.checker = submission_.checker(Operands::non_finites);
  launch_on_matrix(submission_, skeletons::classify_matrix, arguments_);
}

void BlasCheck::survey_inputs(bool overwritten, const unsigned* gate) {
  for (std::size_t i = 0; i < dependencies_.input_regions().size(); ++i) {
    const InputRegion& input_region = dependencies_.input_regions()[i];
    if (input_region.overwritten == overwritten)
      arguments_.marks[i] = survey(input_region, input_region.mark_count(), gate);
  }
}

Marks BlasCheck::survey(const InputRegion& input_region, std::int64_t item_step, const unsigned* gate) {
  const std::int64_t count = input_region.mark_count() + (dependencies_.batch.items - 1) * item_step;
  const std::size_t bytes =
      static_cast<std::size_t>(divide_up<std::int64_t>(count, marks_per_word)) * sizeof(unsigned);
  std::byte* const words = submission_.scratch(bytes);
  submission_.clear(words, bytes);
  const Marks marks{reinterpret_cast<unsigned*>(words),
                    {input_region.row_step(), input_region.column_step(), item_step},
                    static_cast<int>(input_region.operand)};
  launch_on_matrix(
      submission_, skeletons::survey_matrix,
      SurveyArguments{arguments_of(submission_, input_region.region, dependencies_.batch.items, gate),
                      marks});
  return marks;
}

}  // namespace opx::cuda
