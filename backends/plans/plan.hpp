#pragma once

// Plans are all that a back end is told: validated, free of harmful overlap, and with no Array in them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>

#include "array/buffer.hpp"
#include "array/elements/constant.hpp"
#include "array/elements/dtypes.hpp"
#include "array/layout.hpp"

namespace opx {

/// Where an operand's elements start or, if `buffer` is null, the one number that it is.
struct View {
  // It isn't an aggregate, since g++ clears arrays of those with a string instruction that is slow to start.
  View() : View(nullptr, 0, DType::f32) {}
  View(Buffer* memory, std::int64_t first, DType type) : buffer(memory), offset(first), dtype(type) {}

  Buffer* buffer;
  std::int64_t offset;
  DType dtype;
  const Constant* constant = nullptr;
};

/// The places of the inputs and the result in `Axis::strides`.
enum Slot : std::uint8_t { x_slot, y_slot, w_slot, z_slot };
inline constexpr std::size_t input_slots = 3;
inline constexpr std::size_t slot_count = 4;

struct Axis {
  std::int64_t extent;
  std::array<std::int64_t, slot_count> strides;
  /// The step of the row-major index, which sorting and merging would otherwise lose.
  std::int64_t index_stride;
};

/// Nested loops, the innermost first. `add` leaves out axes of one element.
struct Loop {
  Loop() = default;
  // Copying the unused axes too would take longer than a small op.
  Loop(const Loop& other) { *this = other; }
  Loop& operator=(const Loop& other) {
    if (this == &other) return *this;
    rank = other.rank;
    size = other.size;
    first_index = other.first_index;
    for (std::size_t axis = 0; axis < rank; ++axis) axes[axis] = other.axes[axis];
    return *this;
  }
  ~Loop() = default;

  std::size_t rank = 0;
  std::int64_t size = 1;
  std::int64_t first_index = 0;
  std::array<Axis, max_rank> axes;

  Axis* begin() { return axes.data(); }
  Axis* end() { return axes.data() + rank; }
  [[nodiscard]] const Axis* begin() const { return axes.data(); }
  [[nodiscard]] const Axis* end() const { return axes.data() + rank; }

  void add(const Axis& axis) {
    size *= axis.extent;
    if (axis.extent > 1) axes[rank++] = axis;
  }
};

/// Returns the axis along which an input has a smaller stride than along the innermost one, or 0 if none.
inline std::size_t transposed_axis(const Loop& loop) {
  for (const Slot slot : {x_slot, y_slot}) {
    std::size_t closest = 0;
    for (std::size_t axis = 1; axis < loop.rank; ++axis) {
      const std::int64_t step = std::abs(loop.axes[axis].strides[slot]);
      if (step != 0 && step < std::abs(loop.axes[closest].strides[slot])) closest = axis;
    }
    if (closest != 0) return closest;
  }
  return 0;
}

/// A condition, however it was joined: it holds inside one of some closed intervals or, if `inverted`,
/// everywhere else, NaN included.
struct Intervals {
  /// The bits of each interval's low and high end, in the compute dtype. There is at least one.
  Dims ends;
  bool inverted = false;
};

/// Returns the dtype in which arithmetic on `dtype` is done.
constexpr DType compute_dtype(DType dtype) {
  if (dtype == DType::boolean) return DType::u8;
  return dtypes::halves.has(dtype) ? DType::f32 : dtype;
}

/// Whether a cast turns NaN and Inf into ordinary integers, so that the panic check must examine its input.
constexpr bool hides_non_finite(DType from, DType to) {
  return dtypes::inexact.has(from) && dtypes::integers.has(to);
}

/// Returns the dtype that a number takes beside an array, for arithmetic and comparisons.
constexpr DType number_dtype(DType array) { return dtypes::halves.has(array) ? DType::f32 : array; }

/// A formula's place in its list in backends/formulas/. Each back end keeps its kernels in that order.
using FormulaId = std::uint16_t;

/// The numbers that a formula takes after its operands, in the compute dtype.
using Parameters = std::array<Constant, 3>;

enum class MapKind : std::uint8_t {
  formula,
  convert,  ///< A copy or a cast.
  match,    ///< A mask of where a condition holds.
  inspect,  ///< Writes nothing, but checks z as if it had been made of the inputs, which have its dtype.
};

/// What a map computes.
struct Mapping {
  MapKind kind = MapKind::convert;
  std::uint8_t inputs = 1;
  FormulaId formula = 0;
  const Intervals* condition = nullptr;
  const Parameters* parameters = nullptr;
};

/// Computes each element of z from the same element of the inputs. z isn't empty, and its strides are
/// positive and ascending. x and y have one dtype; w may have another, which is converted as it is read.
struct MapPlan : Mapping {
  /// The loop is just its first axis, even for one element, and each stride is 1 or, for an input, 0.
  bool one_line = false;
  /// A formula's numbers are f32, though their views say that they are 16-bit floats like its arrays.
  bool has_wide_numbers = false;
  std::array<View, slot_count> views;
  Loop loop;

  [[nodiscard]] std::array<const View*, 1> written() const {
    return {kind == MapKind::inspect ? nullptr : &views[z_slot]};
  }
};

enum class Reduction : std::uint8_t {
  sum,
  prod,
  mean,
  max,
  min,
  norm1,
  norm2,
  norm_max,
  var,
  stddev,
  argmax,
  argmin,
  argamax,
  argamin,
  norm_min,
  count,
  any,
  all,
  first_index,
  last_index,
  summation,  ///< One of backends/formulas/reduce/summations.inc.
};

constexpr bool finds_extreme(Reduction reduction) {
  return reduction == Reduction::argmax || reduction == Reduction::argmin ||
         reduction == Reduction::argamax || reduction == Reduction::argamin;
}

constexpr bool finds_match(Reduction reduction) {
  return reduction == Reduction::first_index || reduction == Reduction::last_index;
}

constexpr bool counts_matches(Reduction reduction) {
  return reduction == Reduction::count || reduction == Reduction::any || reduction == Reduction::all;
}

constexpr bool gives_index(Reduction reduction) { return finds_extreme(reduction) || finds_match(reduction); }

/// What a reduction computes.
struct Reducing {
  Reduction reduction = Reduction::sum;
  /// The dtype that the inputs are converted to as they are read.
  DType compute = DType::f32;
  std::int64_t ddof = 0;
  const Intervals* condition = nullptr;
  FormulaId summation = 0;
  double parameter = 0;
  /// The reduction skips NaNs in x, so a NaN in z never counts as inherited from one.
  bool skips_nan = false;

  /// Returns the divisor for a variance of `count` values, or NaN if they are too few.
  [[nodiscard]] double degrees_of_freedom(std::int64_t count) const {
    return count > ddof ? static_cast<double>(count - ddof) : std::numeric_limits<double>::quiet_NaN();
  }
};

/// Computes each element of z from one TAD of x. Neither is empty. Both loops are in the order of x's memory.
struct ReducePlan : Reducing {
  View x;
  /// Only a summation may have a y, which has x's dtype.
  View y;
  View z;
  /// The loop over the results. Its index is the element's index in z.
  Loop kept;
  /// The loop over one TAD. Its index is the position in the TAD, which rises along every axis if the
  /// reduction `gives_index`.
  Loop reduced;

  [[nodiscard]] bool has_y() const { return y.buffer != nullptr; }
  [[nodiscard]] std::array<const View*, 1> written() const { return {&z}; }
};

}  // namespace opx
