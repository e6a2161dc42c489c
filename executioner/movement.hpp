#pragma once

// Scans, rearranging ops and sparse vectors share these steps. Their arrays must be resident.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "backends/plans/compact.hpp"
#include "backends/plans/gather.hpp"
#include "executioner/execution.hpp"

namespace opx {

/// Refuses an axis that is out of range, and counts a negative one from the end.
std::size_t checked_axis(const Call& call, std::int64_t axis, std::size_t rank);

/// Returns a view of `count` positions along an axis, from `first` on.
Array stretch_of(const Array& x, std::size_t axis, std::int64_t first, std::int64_t count);

/// Returns a new array in C order, with x's elements converted to `dtype`.
Array dense_copy(Execution& execution, const Array& x, DType dtype);
/// Returns the elements in row-major order, in another shape. It is a view if the layout allows, and else a
/// copy that the profile counts.
Array reshaped_or_copied(Execution& execution, const Array& x, const Dims& shape);
/// Does the same for a vector.
Array flattened(Execution& execution, const Array& x);
/// Replaces each element of a contiguous i64 vector by the sum up to it.
void accumulate_in_place(Execution& execution, const Array& counts);
/// Returns the elements in C order, in host memory. It waits for the device.
Array host_copy(Execution& execution, const Array& x);
/// Refuses a value that z's dtype can't hold. Messages call it `name`.
void fill_unchecked(Execution& execution, const Array& z, const Scalar& value, std::string_view name = "");

/// Has `write(target)` fill z. If z `clashes` with what that reads, it goes through a temporary.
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

/// Converts integers of any dtype and layout to contiguous i64, as the back ends take them.
Array as_indices(Execution& execution, const Array& given);
/// Returns the row-major position of the first index that is outside [lowest, extent) or, if `rising`, isn't
/// above the one before. It waits for the device.
std::optional<std::int64_t> first_bad_index(Execution& execution, const Array& indices, std::int64_t lowest,
                                            std::int64_t extent, bool rising = false);
/// z, which isn't empty, gets x's slices at the indices. In its shape, that of the indices replaces `axis`.
GatherPlan plan_gather(const Array& x, std::size_t axis, const Array& indices, const Array& z);
/// All three are vectors: z gets x's elements at the indices. x isn't empty.
GatherPlan plan_scatter(const Array& x, const Array& indices, const Array& z);

/// The row-major positions at which a mask isn't 0.
class Selection {
 public:
  /// The mask may have any dtype. The constructor waits for the count.
  Selection(Execution& execution, const Array& mask);

  [[nodiscard]] std::int64_t count() const { return count_; }

  // For both of these, z is a new vector of `count` elements.

  /// Writes the selected positions' indices along one of the mask's axes.
  void write_coordinates(std::size_t axis, const Array& z) const;
  /// Writes the selected elements of x, which has as many elements as the mask.
  void write_values(const Array& x, const Array& z) const;

 private:
  [[nodiscard]] CompactPlan plan_for(const Array& z) const;

  Execution& execution_;
  Array flags_;
  Array ends_;
  std::int64_t count_ = 0;
};

}  // namespace opx
