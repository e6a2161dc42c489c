#pragma once

// Steps that scans, rearranging ops and sparse vectors share. Their arrays are resident.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "backends/plans/gather.hpp"
#include "backends/plans/scan.hpp"
#include "executioner/execution.hpp"

namespace opx {

/// Refuses an axis that is out of range, and counts a negative one from the end.
std::size_t checked_axis(const Call& call, std::int64_t axis, std::size_t rank);

/// The view of `count` positions along an axis, from `first` on.
Array stretch_of(const Array& x, std::size_t axis, std::int64_t first, std::int64_t count);

/// A new array in C order, with x's elements in some dtype.
Array dense_copy(Execution& execution, const Array& x, DType dtype);
/// The elements as a vector, in row-major order: a view if there is one.
Array flattened(Execution& execution, const Array& x);
/// The elements in C order, in the host's memory. It waits.
Array host_copy(Execution& execution, const Array& x);
/// Refuses a value that z's dtype can't hold; messages know it as `name`.
void fill_aside(Execution& execution, const Array& z, const Scalar& value, std::string_view name = "");

/// Has `write(target)` fill z: by way of a new array, if z `clashes` with what that reads.
template <class Write>
void write_clear(Execution& execution, const Array& z, bool clashes, Write write) {
  if (z.size() == 0) return;
  const Array target = clashes ? execution.temporary(z.dtype(), z.shape(), z.order()) : z;
  write(target);
  execution.copy(target, z);
  if (clashes) execution.note_copy(target);
}

inline bool may_overlap(const Array& left, const Array& right) {
  return left.size() > 0 && right.size() > 0 && may_overlap(state_of(left), state_of(right));
}

/// Leaves out the last position of x and the first of z, if `exclusive`: something must remain.
ScanPlan plan_scan(Scan scan, const Array& x, const Array& z, std::size_t axis, bool exclusive = false,
                   bool reverse = false);

/// Integers of any dtype and layout, as the back ends take them: contiguous i64.
Array as_indices(Execution& execution, const Array& given);
/// The row-major position of the first of them that isn't from `lowest` to below `extent` or, if `rising`,
/// isn't above the one before. It waits.
std::optional<std::int64_t> first_bad_index(Execution& execution, const Array& indices, std::int64_t lowest,
                                            std::int64_t extent, bool rising = false);
/// z gets the slices of x at the indices, whose shape stands in its own for `axis`. It isn't empty.
GatherPlan plan_gather(const Array& x, std::size_t axis, const Array& indices, const Array& z);
/// All three are vectors: z gets x's elements at the indices. x isn't empty.
GatherPlan plan_scatter(const Array& x, const Array& indices, const Array& z);

/// The row-major positions at which a mask isn't 0.
class Selection {
 public:
  /// The mask has any dtype. It waits for the count.
  Selection(Execution& execution, const Array& mask);

  [[nodiscard]] std::int64_t count() const { return count_; }

  // z is a new vector of `count` elements.

  /// Their indices along one of the mask's axes.
  void write_coordinates(std::size_t axis, const Array& z) const;
  /// x has as many elements as the mask.
  void write_values(const Array& x, const Array& z) const;

 private:
  [[nodiscard]] CompactPlan plan_for(const Array& z) const;

  Execution& execution_;
  Array flags_;
  Array ends_;
  std::int64_t count_ = 0;
};

}  // namespace opx
