#pragma once

// A routine is written for a run: consecutive items of a batch that are evenly spaced in every array, so that
// one plan covers them. Only the usual path has to take several items. Before it scales a matrix or explains
// a failure, a routine calls `BlasJob::isolate`, and is then called again on shorter runs, down to single
// items.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "linalg/blas_job.hpp"

namespace opx::linalg {

/// The leading axes of a call's operands, broadcast against each other.
class BatchAxes {
 public:
  /// An item is the last two axes of an operand, or the last one of operand `vectors` and of a lone vector.
  explicit BatchAxes(BlasJob& job, std::optional<std::size_t> vectors = std::nullopt) : job_(job) {
    for (std::size_t place = 0; place < input_slots && job.call().inputs[place].array != nullptr; ++place) {
      const std::size_t rank = layout_of(job.operand(place)).rank();
      item_ranks_[place] = std::min<std::size_t>(rank, place == vectors ? 1 : 2);
      if (rank > item_ranks_[place]) join_axes_of(place);
    }
  }

  [[nodiscard]] bool empty() const { return shape_.empty(); }
  [[nodiscard]] std::size_t item_rank(std::size_t place) const { return item_ranks_[place]; }
  /// Prepares a result whose items have the shape of an operand's.
  void prepare_like(std::size_t place, Written written = {}) const;
  /// Returns the shape of a result that has such an item for each item of the batch.
  [[nodiscard]] Dims shape_with(const Dims& item) const;

  /// Calls `body(run)` with a job for each run, in row-major order, once the result is prepared. Without
  /// batch axes, it passes the call's own job. A body that isolates its items must not run a watched plan.
  template <class Body>
  void for_each_run(const Body& body) const {
    if (empty()) return body(job_);
    run_all(std::cref(body));
  }

  /// Allocates a result besides the job's own, in C order.
  [[nodiscard]] Array further_result(DType dtype, const Dims& item) const;
  /// Returns a run's part of such a result, in which a vector is a column and a number is a matrix too.
  [[nodiscard]] Array part_for(const BlasJob& run, const Array& whole) const;

 private:
  using RunBody = std::function<void(BlasJob&)>;

  void join_axes_of(std::size_t place);
  void run_all(const RunBody& body) const;
  void run_items(const RunBody& body, std::int64_t first, std::int64_t items) const;
  /// The step that an array takes along a batch axis. It is 0 where the array is broadcast.
  [[nodiscard]] std::int64_t step_of(const Array& array, std::size_t item_rank, std::size_t axis) const;
  [[nodiscard]] Array view_of(const Array& array, std::size_t item_rank, std::int64_t first,
                              std::int64_t items) const;

  BlasJob& job_;
  std::array<std::size_t, input_slots> item_ranks_{};
  Dims shape_;
};

/// Returns the number of matrices in an array of a run, which has a leading axis only if there are several.
inline std::int64_t items_in(const Array& array) {
  const Dims& shape = layout_of(array).shape;
  return shape.size() > 2 ? shape[0] : 1;
}
/// Returns the shape of such matrices, one for each of `model`'s.
inline Dims shape_like(const Array& model, std::int64_t rows, std::int64_t columns) {
  const Dims& shape = layout_of(model).shape;
  return shape.size() > 2 ? Dims{shape[0], rows, columns} : Dims{rows, columns};
}
/// Returns a view in which a vector is a column, and a number is a matrix too.
Array as_matrices(const Array& array);
Array transposed_items(const Array& array);

}  // namespace opx::linalg
