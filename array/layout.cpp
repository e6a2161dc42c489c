#include "array/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <utility>
#include <vector>

namespace opx {
namespace {

/// The limit lets an offset be multiplied by an element's size, and two such products be added.
constexpr std::int64_t max_elements = std::int64_t{1} << 58U;

struct Run {
  std::int64_t extent;
  std::int64_t stride;
};

/// The axes of a layout that have more than one element.
class MovingAxes {
 public:
  explicit MovingAxes(const Layout& layout) {
    const std::int64_t* stride = layout.strides.begin();
    for (const std::int64_t extent : layout.shape) {
      if (extent > 1) runs_[count_++] = {extent, *stride};
      ++stride;
    }
  }

  Run* begin() { return runs_.data(); }
  Run* end() { return runs_.data() + count_; }
  [[nodiscard]] bool empty() const { return count_ == 0; }

 private:
  std::array<Run, max_rank> runs_;
  std::size_t count_ = 0;
};

bool encloses(Run outer, Run inner) { return outer.stride == inner.extent * inner.stride; }

/// Derives the order from the nonzero strides. Axes of one element count only if fewer than two others do.
StrideOrder derive_order(const Layout& layout) {
  const std::span<const std::int64_t> shape(layout.shape);
  const std::span<const std::int64_t> strides(layout.strides);
  for (const bool with_units : {false, true}) {
    std::int64_t last = 0;
    int steps = 0;
    bool rises = false;
    bool falls = false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t step = std::abs(strides[axis]);
      if (step == 0 || (shape[axis] <= 1 && !with_units)) continue;
      rises = rises || (steps > 0 && step > last);
      falls = falls || step < last;
      last = step;
      ++steps;
    }
    if (steps >= 2) return falls ? StrideOrder::c : rises ? StrideOrder::f : StrideOrder::either;
  }
  return StrideOrder::either;
}

}  // namespace

Layout::Layout(Dims extents, Dims steps) : shape(std::move(extents)), strides(std::move(steps)) {
  for (const std::int64_t extent : shape) size *= extent;
  if (size <= 1) return;

  MovingAxes runs(*this);
  bool c_chain = true;
  bool f_chain = true;
  for (const Run* run = runs.begin(); run != runs.end(); ++run) {
    (run->stride < 0 ? lowest : highest) += (run->extent - 1) * run->stride;
    if (run == runs.begin()) continue;
    c_chain = c_chain && encloses(run[-1], *run);
    f_chain = f_chain && encloses(*run, run[-1]);
  }
  const std::int64_t chained = c_chain ? runs.end()[-1].stride : runs.begin()->stride;
  ews = c_chain || f_chain ? std::max<std::int64_t>(chained, 0) : 0;
  dense_c = c_chain && ews == 1;
  if (rank() > 1) order = derive_order(*this);
}

Layout::Layout(const Dims& extents, Order dense_order) : shape(extents), strides(extents) {
  const std::span<std::int64_t> steps(strides);
  std::int64_t step = 1;
  std::int64_t count = 1;
  std::size_t moving = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::int64_t extent =
        std::exchange(steps[dense_order == Order::f ? i : steps.size() - 1 - i], step);
    step *= std::max<std::int64_t>(extent, 1);
    count *= extent;
    moving += extent > 1 ? 1 : 0;
  }
  size = count;
  if (count <= 1) return;
  highest = count - 1;
  dense_c = dense_order == Order::c || moving == 1;
  if (steps.front() != steps.back()) order = dense_order == Order::c ? StrideOrder::c : StrideOrder::f;
}

Layout::Layout(Transposed /*tag*/, const Layout& matrix)
    : shape{matrix.shape.begin()[1], matrix.shape.begin()[0]},
      strides{matrix.strides.begin()[1], matrix.strides.begin()[0]},
      size(matrix.size),
      ews(matrix.ews),
      lowest(matrix.lowest),
      highest(matrix.highest),
      order(matrix.order == StrideOrder::c   ? StrideOrder::f
            : matrix.order == StrideOrder::f ? StrideOrder::c
                                             : StrideOrder::either),
      dense_c(ews == 1 &&
              (order == StrideOrder::c || matrix.shape.begin()[0] <= 1 || matrix.shape.begin()[1] <= 1)) {}

Layout compact_layout(const Layout& layout) {
  Dims axes;
  for (std::size_t axis = layout.rank(); axis-- > 0;) axes.push_back(static_cast<std::int64_t>(axis));
  std::stable_sort(axes.begin(), axes.end(), [&](std::int64_t left, std::int64_t right) {
    return std::abs(layout.strides[left]) < std::abs(layout.strides[right]);
  });
  Dims strides = layout.strides;
  std::int64_t step = 1;
  for (const std::int64_t axis : axes) {
    if (strides[axis] == 0) continue;
    strides[axis] = step;
    step *= layout.shape[axis];
  }
  return {layout.shape, std::move(strides)};
}

Layout dense_layout(const Dims& shape, Order order) { return {shape, order}; }

std::optional<std::string> shape_problem(const Dims& shape) {
  if (shape.size() > max_rank) {
    return fmt::format("the shape has {} axes. Use at most {}.", shape.size(), max_rank);
  }
  std::int64_t size = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0)
      return fmt::format("the shape {} has a negative extent. Extents start at 0.", to_string(shape));
    if (__builtin_mul_overflow(size, std::max<std::int64_t>(extent, 1), &size) || size > max_elements) {
      return fmt::format("the shape {} is too large. Its extents may multiply to 2^58.", to_string(shape));
    }
  }
  return std::nullopt;
}

std::optional<std::string> strides_problem(const Dims& shape, const Dims& strides) {
  if (strides.size() != shape.size()) {
    return fmt::format("the shape is {} and the strides are {}. Give one stride for each axis, or none.",
                       to_string(shape), to_string(strides));
  }
  std::int64_t storage = max_elements;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t steps = std::max<std::int64_t>(shape[axis] - 1, 1);
    if (strides[axis] > storage / steps || strides[axis] < -storage / steps) {
      return fmt::format("the strides {} reach past 2^58 elements. Give them in elements, not bytes.",
                         to_string(strides));
    }
    storage -= std::abs(strides[axis]) * steps;
  }
  return std::nullopt;
}

std::optional<std::size_t> wrap_index(std::int64_t index, std::size_t count) {
  const auto extent = static_cast<std::int64_t>(count);
  if (index < -extent || index >= extent) return std::nullopt;
  return static_cast<std::size_t>(index < 0 ? index + extent : index);
}

std::optional<AxisMask> axis_mask(const Axes& axes, std::size_t rank) {
  if (!axes.listed()) return static_cast<AxisMask>((std::uint64_t{1} << rank) - 1);
  AxisMask mask = 0;
  for (const std::int64_t axis : *axes.listed()) {
    const std::optional<std::size_t> wrapped = wrap_index(axis, rank);
    if (!wrapped) return std::nullopt;
    mask |= 1U << *wrapped;
  }
  return mask;
}

std::string axes_problem(const Dims& axes, std::size_t rank) {
  if (rank == 0) return "the array has rank 0, so it has no axes. Give it one with reshape.";
  return fmt::format("the axes {} are out of range for rank {}. Use -{} to {}.", to_string(axes), rank, rank,
                     rank - 1);
}

Layout tad_layout(const Layout& parent, AxisMask axes) {
  Dims shape;
  Dims strides;
  for (std::size_t axis = 0; axis < parent.rank(); ++axis) {
    if (!has_axis(axes, axis)) continue;
    shape.push_back(parent.shape[axis]);
    strides.push_back(parent.strides[axis]);
  }
  return {std::move(shape), std::move(strides)};
}

std::optional<Dims> broadcast_shapes(const Dims& left, const Dims& right) {
  const Dims& shorter = left.size() < right.size() ? left : right;
  Dims shape = left.size() < right.size() ? right : left;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = shape[axis + shape.size() - shorter.size()];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      return std::nullopt;
    }
  }
  return shape;
}

Dims reduced_shape(const Dims& shape, AxisMask axes, bool keep_dims) {
  Dims reduced;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(axes, axis)) {
      reduced.push_back(shape[axis]);
    } else if (keep_dims) {
      reduced.push_back(1);
    }
  }
  return reduced;
}

std::optional<Dims> reshaped_strides(const Layout& layout, const Dims& shape) {
  if (layout.dense_c) return dense_layout(shape, Order::c).strides;

  // From the last axis back, each new extent is cut from a run of evenly spaced elements.
  MovingAxes runs(layout);
  const Run* next = runs.end() - 1;
  Run rest = *next;
  Dims strides = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (rest.extent == 1 && next != runs.begin()) rest = *--next;
    while (rest.extent % shape[axis] != 0) {
      if (next == runs.begin() || !encloses(next[-1], rest)) return std::nullopt;
      rest.extent *= (--next)->extent;
    }
    strides[axis] = rest.stride;
    rest = {rest.extent / shape[axis], rest.stride * shape[axis]};
  }
  return strides;
}

bool overlaps_itself(const Layout& layout) {
  if (layout.ews > 0) return false;
  if (layout.size > layout.highest - layout.lowest + 1) return true;

  MovingAxes runs(layout);
  if (runs.empty()) return false;
  for (Run& run : runs) run.stride = std::abs(run.stride);
  std::sort(runs.begin(), runs.end(), [](Run left, Run right) { return left.stride < right.stride; });
  if (runs.begin()->stride == 0) return true;
  // An axis that steps past all that the smaller ones reach can't make a collision.
  const Run* last_tangled = runs.begin();
  std::int64_t reach = 0;
  for (const Run& run : runs) {
    if (run.stride <= reach) last_tangled = &run + 1;
    reach += (run.extent - 1) * run.stride;
  }

  // Interleaved axes, which only `wrap` can make, may still miss each other.
  std::vector<std::int64_t> offsets;
  if (last_tangled != runs.begin()) offsets.push_back(0);
  for (const Run* run = runs.begin(); run != last_tangled; ++run) {
    const std::size_t inner = offsets.size();
    for (std::int64_t step = 1; step < run->extent; ++step) {
      for (std::size_t i = 0; i < inner; ++i) offsets.push_back(offsets[i] + step * run->stride);
    }
  }
  std::sort(offsets.begin(), offsets.end());
  return std::adjacent_find(offsets.begin(), offsets.end()) != offsets.end();
}

Dims unravel(std::int64_t position, const Dims& shape) {
  Dims index = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

}  // namespace opx
