#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "array/refusal.hpp"
#include "array/shard.hpp"
#include "array/state.hpp"

namespace opx {
namespace {

[[noreturn]] void refuse_view(const char* view, const Array& array, const Site& site,
                              std::string_view problem) {
  refuse<ShapeError>(fmt::format("{}({})", view, describe(array)), site, problem);
}

}  // namespace

Array Array::transpose() const {
  if (const Shard* const shard = shard_of(*this))
    return make_sharded({shard->part.transpose(), shape().size() - 1 - shard->axis, shard->partition});
  Dims reversed_shape = shape();
  Dims reversed_strides = strides();
  std::reverse(reversed_shape.begin(), reversed_shape.end());
  std::reverse(reversed_strides.begin(), reversed_strides.end());
  return make_view(*this, {std::move(reversed_shape), std::move(reversed_strides)});
}

Array Array::permute(const Dims& axes, Site site) const {
  const Layout& layout = state_for("permute", *this, site).layout;
  const std::optional<AxisMask> named = axis_mask(axes, layout.rank());
  if (!named) refuse_view("permute", *this, site, axes_problem(axes, layout.rank()));
  if (axes.size() != layout.rank() || std::popcount(*named) != rank()) {
    refuse_view("permute", *this, site,
                fmt::format("the axes are {}. Name each of the {} axes once.", to_string(axes), rank()));
  }
  Dims new_shape;
  Dims new_strides;
  for (const std::int64_t axis : axes) {
    const std::size_t source = *wrap_index(axis, layout.rank());
    new_shape.push_back(layout.shape[source]);
    new_strides.push_back(layout.strides[source]);
  }
  return make_view(*this, {std::move(new_shape), std::move(new_strides)});
}

Array Array::slice(std::int64_t axis, const Slice& range, Site site) const {
  if (const Shard* const shard = shard_of(*this);
      shard != nullptr && wrap_index(axis, shape().size()) != shard->axis)
    return make_sharded({shard->part.slice(axis, range, site), shard->axis, shard->partition});
  const Layout& layout = state_for("slice", *this, site).layout;
  const std::optional<std::size_t> cut = wrap_index(axis, layout.rank());
  if (!cut) refuse_view("slice", *this, site, axes_problem({axis}, layout.rank()));
  if (range.step == 0) refuse_view("slice", *this, site, "the step is 0. Use a positive or a negative one.");

  const std::int64_t extent = layout.shape[*cut];
  const bool forward = range.step > 0;
  const std::int64_t low = forward ? 0 : -1;
  const std::int64_t high = low + extent;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : otherwise;
  };
  const std::int64_t start = bound(range.start, forward ? low : high);
  const std::int64_t stop = bound(range.stop, forward ? high : low);
  // A longer step picks the same single element, and could overflow the stride.
  const std::int64_t step = std::clamp(range.step, -extent - 1, extent + 1);
  const std::int64_t distance = forward ? stop - start : start - stop;

  Dims new_shape = layout.shape;
  Dims new_strides = layout.strides;
  new_shape[*cut] = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  if (new_shape[*cut] > 1) new_strides[*cut] *= step;
  return make_view(*this, {std::move(new_shape), std::move(new_strides)}, start * layout.strides[*cut]);
}

Array Array::broadcast_to(const Dims& shape, Site site) const {
  const Layout& layout = state_for("broadcast_to", *this, site).layout;
  if (const auto problem = shape_problem(shape)) refuse_view("broadcast_to", *this, site, *problem);
  if (broadcast_shapes(layout.shape, shape) != shape) {
    refuse_view(
        "broadcast_to", *this, site,
        fmt::format(
            "it doesn't broadcast to {}. Counted from the last axis, each extent must be the same or 1.",
            to_string(shape)));
  }
  Dims new_strides;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    new_strides.push_back(broadcast_stride(layout, axis, shape.size()));
  return make_view(*this, {shape, std::move(new_strides)});
}

Array Array::tad(std::int64_t index, const Axes& axes, Site site) const {
  const Layout& layout = state_for("tad", *this, site).layout;
  const std::optional<AxisMask> running = axis_mask(axes, layout.rank());
  if (!running) refuse_view("tad", *this, site, axes_problem(*axes.listed(), layout.rank()));
  if (*running == 0)
    refuse_view("tad", *this, site, "no axis runs. Name at least one, or read an element with at().");
  if (layout.size == 0) refuse_view("tad", *this, site, "an empty array has no TADs.");

  const Layout fixed = tad_layout(layout, ~*running);
  if (index < 0 || index >= fixed.size) {
    refuse_view("tad", *this, site, fmt::format("there is no TAD {}. Use 0 to {}.", index, fixed.size - 1));
  }
  const Dims position = unravel(index, fixed.shape);
  std::int64_t shift = 0;
  for (std::size_t axis = 0; axis < fixed.rank(); ++axis) shift += position[axis] * fixed.strides[axis];
  return make_view(*this, tad_layout(layout, *running), shift);
}

}  // namespace opx
