#include "linalg/batch_axes.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/arithmetic.hpp"

namespace opx::linalg {
namespace {

/// A run that must be split falls into this many. With more than two, an item is tried fewer times.
constexpr std::int64_t pieces_of_a_run = 16;

Dims extents_between(const Dims& shape, std::size_t begin, std::size_t end) {
  Dims extents;
  for (std::size_t axis = begin; axis < end; ++axis) extents.push_back(shape[axis]);
  return extents;
}

}  // namespace

void BatchAxes::join_axes_of(std::size_t place) {
  const Dims& shape = job_.operand(place).shape();
  const Dims leading = extents_between(shape, 0, shape.size() - item_ranks_[place]);
  std::optional<Dims> both = broadcast_shapes(shape_, leading);
  if (!both) {
    job_.call().refuse<ShapeError>(
        "the leading axes {} and {} don't broadcast. Counted from the last, extents must be equal or 1.",
        to_string(shape_), to_string(leading));
  }
  shape_ = *std::move(both);
}

void BatchAxes::prepare_like(std::size_t place, Written written) const {
  const Dims& shape = layout_of(job_.operand(place)).shape;
  if (empty()) {
    job_.prepare(shape, written);
  } else {
    job_.prepare(shape_with(extents_between(shape, shape.size() - item_ranks_[place], shape.size())),
                 written);
  }
}

Dims BatchAxes::shape_with(const Dims& item) const {
  if (empty()) return item;
  Dims shape = shape_;
  for (const std::int64_t extent : item) shape.push_back(extent);
  if (const auto problem = shape_problem(shape)) job_.call().refuse<ShapeError>("{}", *problem);
  return shape;
}

Array BatchAxes::further_result(DType dtype, const Dims& item) const {
  return job_.execution.temporary(dtype, shape_with(item), Order::c);
}

Array BatchAxes::part_for(const BlasJob& run, const Array& whole) const {
  if (empty()) return as_matrices(whole);
  return view_of(whole, whole.shape().size() - shape_.size(), run.first_item(), run.items());
}

std::int64_t BatchAxes::step_of(const Array& array, std::size_t item_rank, std::size_t axis) const {
  return array.size() == 0 ? 0 : broadcast_stride(layout_of(array), axis, shape_.size() + item_rank);
}

Array BatchAxes::view_of(const Array& array, std::size_t item_rank, std::int64_t first,
                         std::int64_t items) const {
  std::int64_t offset = 0;
  std::optional<std::int64_t> step;
  for (std::size_t axis = shape_.size(); axis-- > 0; first /= shape_[axis]) {
    offset += first % shape_[axis] * step_of(array, item_rank, axis);
    if (!step && shape_[axis] > 1) step = step_of(array, item_rank, axis);
  }
  Dims shape = items > 1 ? Dims{items} : Dims();
  Dims strides = items > 1 ? Dims{*step} : Dims();
  const std::size_t rank = array.shape().size();
  for (std::size_t axis = rank - item_rank; axis < rank - item_rank + 2; ++axis) {
    shape.push_back(axis < rank ? array.shape()[axis] : 1);
    strides.push_back(axis < rank ? array.strides()[axis] : 1);
  }
  return make_view(array, {std::move(shape), std::move(strides)}, offset);
}

void BatchAxes::run_all(const RunBody& body) const {
  const std::int64_t count =
      std::accumulate(shape_.begin(), shape_.end(), std::int64_t{1}, std::multiplies());
  job_.begin_batch(count);
  if (count == 0) return;
  const Array& result = job_.output_array();
  using Steps = std::array<std::int64_t, slot_count>;
  Steps continued{};  // An axis lengthens the run if it has these steps.
  std::int64_t length = 1;
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    if (shape_[axis] == 1) continue;
    Steps steps{};
    for (std::size_t place = 0; place < job_.call().op->operand_count(); ++place)
      steps[place] = step_of(job_.resident(place), item_ranks_[place], axis);
    steps[z_slot] = step_of(result, result.shape().size() - shape_.size(), axis);
    const bool is_too_long = length * shape_[axis] > max_blas_extent && steps != Steps{};
    if (length > 1 && (steps != continued || is_too_long)) break;
    length *= shape_[axis];
    std::ranges::transform(steps, continued.begin(), [&](std::int64_t step) { return step * shape_[axis]; });
  }
  for (std::int64_t first = 0; first < count; first += length) run_items(body, first, length);
}

void BatchAxes::run_items(const RunBody& body, std::int64_t first, std::int64_t items) const {
  const std::size_t operands = job_.call().op->operand_count();
  Run run{job_, shape_, first, items};
  for (std::size_t place = 0; place < operands; ++place) {
    Array& operand = run.operands[place] = view_of(job_.resident(place), item_ranks_[place], first, items);
    // A matrix that the items share is then checked, packed and factorised only once.
    if (operands > 1 && items > 1 && operand.strides()[0] == 0)
      operand = view_of(job_.resident(place), item_ranks_[place], first, 1);
  }
  try {
    const Array& result = job_.output_array();
    BlasJob part(run, view_of(result, result.shape().size() - shape_.size(), first, items));
    body(part);
    return part.write_back();
  } catch (const RunNeedsSplitting&) {
  }
  const std::int64_t piece = divide_up(items, pieces_of_a_run);
  for (std::int64_t done = 0; done < items; done += piece)
    run_items(body, first + done, std::min(piece, items - done));
}

Array as_matrices(const Array& array) {
  if (array.shape().size() >= 2) return array;
  const Matrix column = matrix_of(array);
  return make_view(array, {{column.rows, 1}, {column.row_stride, 1}});
}

Array transposed_items(const Array& array) {
  Dims shape = array.shape();
  Dims strides = array.strides();
  std::swap(shape[-2], shape[-1]);
  std::swap(strides[-2], strides[-1]);
  return make_view(array, {std::move(shape), std::move(strides)});
}

}  // namespace opx::linalg
