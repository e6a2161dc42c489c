#include "array/views.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "array/refusal.hpp"
#include "array/shard.hpp"
#include "array/state.hpp"

namespace opx {
namespace {

[[noreturn]] void refuse_view(const char* view, const Array& array, const Site& site,
                              std::string_view problem) {
  refuse<ShapeError>(fmt::format("{}({})", view, describe(array)), site, problem);
}

/// A list of views takes about 200 bytes for each, however few elements the array has.
constexpr std::int64_t max_views = std::int64_t{1} << 22;

std::size_t axis_of(const char* view, const Array& x, std::int64_t axis, std::size_t rank, const Site& site) {
  const std::optional<std::size_t> found = wrap_index(axis, rank);
  if (!found) refuse_view(view, x, site, axes_problem({axis}, rank));
  return *found;
}

AxisMask axes_of(const char* view, const Array& x, const Axes& axes, const Site& site) {
  const std::optional<AxisMask> named = axis_mask(axes, x.shape().size());
  if (!named) refuse_view(view, x, site, axes_problem(*axes.listed(), x.shape().size()));
  return *named;
}

/// Returns the shape. The array may be sharded, but not a null handle.
const Dims& shape_for(const char* view, const Array& x, const Site& site) {
  return shard_of(x) != nullptr ? x.shape() : state_for(view, x, site).layout.shape;
}

/// Returns the view whose axes are x's `axes`, in that order. A sharded x must keep its sharded axis.
Array with_axes(const char* view, const Array& x, const std::vector<std::size_t>& axes, const Site& site) {
  if (const Shard* const shard = shard_of(x)) {
    if (const auto kept = std::ranges::find(axes, shard->axis); kept != axes.end()) {
      return make_sharded({with_axes(view, shard->part, axes, site),
                           static_cast<std::size_t>(kept - axes.begin()), shard->partition});
    }
  }
  const Layout& layout = state_for(view, x, site).layout;
  Dims shape;
  Dims strides;
  for (const std::size_t axis : axes) {
    shape.push_back(layout.shape[axis]);
    strides.push_back(layout.strides[axis]);
  }
  return make_view(x, {std::move(shape), std::move(strides)});
}

[[gnu::flatten]] Array transposed_matrix(const ArrayState& x) {
  auto* const view = new ArrayState(x.buffer, x.dtype, x.offset, x, Transposed(), x.layout);
  view->spare_class = x.spare_class;  // The view may outlive x.
  return detail::ArrayAccess::adopt(view);
}

/// Returns a view with the same layout, which is quicker to copy than to work out again.
[[gnu::flatten]] Array shifted_view(const ArrayState& x, std::int64_t shift) {
  const std::int64_t offset = x.offset + (x.layout.size > 0 ? shift : 0);
  return detail::ArrayAccess::adopt(new ArrayState(x.buffer, x.dtype, offset, x, x.layout));
}

std::vector<std::size_t> axes_in_order(std::size_t rank) {
  std::vector<std::size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

void check_view_count(const char* view, const Array& x, std::int64_t count, const Site& site) {
  if (count > max_views)
    refuse_view(view, x, site,
                fmt::format("that makes {} views, and the limit is 2^22. Make them one at a time.", count));
}

/// Checks the shape against x's size, and fills in an extent of -1.
Dims complete_shape(const Array& x, Dims shape, const Site& site) {
  const auto refuse_shape = [&](const std::string& problem) { refuse_view("reshape", x, site, problem); };
  const Dims asked = shape;
  std::int64_t* const open = std::find(shape.begin(), shape.end(), -1);
  if (std::count(open, shape.end(), -1) > 1)
    refuse_shape(fmt::format("the shape is {}. Only one extent may be -1.", to_string(asked)));
  if (open != shape.end()) *open = 1;
  if (const auto problem = shape_problem(shape)) refuse_shape(*problem);
  std::int64_t size = 1;
  for (const std::int64_t extent : shape) size *= extent;
  const bool fills = open == shape.end() ? size == x.size() : size > 0 && x.size() % size == 0;
  if (!fills) {
    refuse_shape(
        fmt::format("its {} elements don't fill {}. The extents must multiply to that; one may be -1.",
                    x.size(), to_string(asked)));
  }
  if (open != shape.end()) *open = x.size() / size;
  return shape;
}

}  // namespace

Array reshaped_view(const Array& x, const Dims& shape, const Site& site) {
  if (const Shard* const shard = shard_of(x); shard != nullptr && shard->axis == 0) {
    if (Dims own = complete_shape(x, shape, site); !own.empty() && own[0] == shard->partition->extent()) {
      own[0] = shard->part.shape()[0];
      return make_sharded({shard->part.reshape(own, site), 0, shard->partition});
    }
  }
  const Layout& layout = state_for("reshape", x, site).layout;
  Dims complete = complete_shape(x, shape, site);
  std::optional<Dims> strides = reshaped_strides(layout, complete);
  return strides ? make_view(x, {std::move(complete), std::move(*strides)}) : Array();
}

Array Array::transpose() const {
  if (const ArrayState& state = state_of(*this); !state.guarded && state.layout.rank() == 2)
    return transposed_matrix(state);
  if (const Shard* const shard = shard_of(*this))
    return make_sharded({shard->part.transpose(), shape().size() - 1 - shard->axis, shard->partition});
  Dims reversed_shape = shape();
  Dims reversed_strides = strides();
  std::reverse(reversed_shape.begin(), reversed_shape.end());
  std::reverse(reversed_strides.begin(), reversed_strides.end());
  return make_view(*this, {std::move(reversed_shape), std::move(reversed_strides)});
}

Array Array::permute(const Dims& axes, Site site) const {
  const std::size_t count = shape_for("permute", *this, site).size();
  if (std::popcount(axes_of("permute", *this, axes, site)) != rank() || axes.size() != count) {
    refuse_view("permute", *this, site,
                fmt::format("the axes are {}. Name each of the {} axes once.", to_string(axes), rank()));
  }
  std::vector<std::size_t> order;
  for (const std::int64_t axis : axes) order.push_back(*wrap_index(axis, count));
  return with_axes("permute", *this, order, site);
}

Array Array::swapaxes(std::int64_t first, std::int64_t second, Site site) const {
  const std::size_t count = shape_for("swapaxes", *this, site).size();
  const std::size_t one = axis_of("swapaxes", *this, first, count, site);
  const std::size_t other = axis_of("swapaxes", *this, second, count, site);
  if (!state_->is_sharded) {
    if (count == 2 && one != other) return transposed_matrix(*state_);
    Dims new_shape = shape();
    Dims new_strides = strides();
    std::swap(new_shape[one], new_shape[other]);
    std::swap(new_strides[one], new_strides[other]);
    return make_view(*this, {std::move(new_shape), std::move(new_strides)});
  }
  std::vector<std::size_t> order = axes_in_order(count);
  std::swap(order[one], order[other]);
  return with_axes("swapaxes", *this, order, site);
}

Array Array::moveaxis(std::int64_t source, std::int64_t destination, Site site) const {
  std::vector<std::size_t> order = axes_in_order(shape_for("moveaxis", *this, site).size());
  const std::size_t from = axis_of("moveaxis", *this, source, order.size(), site);
  const std::size_t to = axis_of("moveaxis", *this, destination, order.size(), site);
  std::erase(order, from);
  order.insert(order.begin() + static_cast<std::ptrdiff_t>(to), from);
  return with_axes("moveaxis", *this, order, site);
}

Array Array::squeeze(const Axes& axes, Site site) const {
  const Dims& extents = shape_for("squeeze", *this, site);
  const AxisMask named = axes_of("squeeze", *this, axes, site);
  std::vector<std::size_t> kept;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (has_axis(named, axis) && extents[axis] == 1) continue;
    if (has_axis(named, axis) && axes.listed()) {
      refuse_view(
          "squeeze", *this, site,
          fmt::format("axis {} has the extent {}. Name only axes of extent 1, or pick an index with select.",
                      axis, extents[axis]));
    }
    kept.push_back(axis);
  }
  return with_axes("squeeze", *this, kept, site);
}

Array Array::expand_dims(std::int64_t axis, Site site) const {
  const std::size_t count = shape_for("expand_dims", *this, site).size();
  const std::size_t added = axis_of("expand_dims", *this, axis, count + 1, site);
  if (const Shard* const shard = shard_of(*this)) {
    return make_sharded({shard->part.expand_dims(axis, site), shard->axis + (added <= shard->axis ? 1 : 0),
                         shard->partition});
  }
  Dims new_shape;
  Dims new_strides;
  for (std::size_t next = 0; next <= count; ++next) {
    const std::size_t source = next > added ? next - 1 : next;
    new_shape.push_back(next == added ? 1 : shape()[source]);
    new_strides.push_back(next == added ? 1 : strides()[source]);
  }
  if (const auto problem = shape_problem(new_shape)) refuse_view("expand_dims", *this, site, *problem);
  return make_view(*this, {std::move(new_shape), std::move(new_strides)});
}

Array Array::flip(const Axes& axes, Site site) const {
  const std::size_t count = shape_for("flip", *this, site).size();
  const AxisMask named = axes_of("flip", *this, axes, site);
  if (const Shard* const shard = shard_of(*this); shard != nullptr && !has_axis(named, shard->axis))
    return make_sharded({shard->part.flip(axes, site), shard->axis, shard->partition});
  const Layout& layout = state_for("flip", *this, site).layout;
  Dims new_strides = layout.strides;
  std::int64_t shift = 0;
  for (std::size_t axis = 0; axis < count; ++axis) {
    if (!has_axis(named, axis) || layout.shape[axis] < 2) continue;
    shift += (layout.shape[axis] - 1) * layout.strides[axis];
    new_strides[axis] = -layout.strides[axis];
  }
  return make_view(*this, {layout.shape, std::move(new_strides)}, shift);
}

Array Array::select(std::int64_t axis, std::int64_t index, Site site) const {
  const Dims& extents = shape_for("select", *this, site);
  const std::size_t fixed = axis_of("select", *this, axis, extents.size(), site);
  const std::optional<std::size_t> position = wrap_index(index, static_cast<std::size_t>(extents[fixed]));
  if (!position) {
    const std::int64_t extent = extents[fixed];
    refuse_view(
        "select", *this, site,
        fmt::format("axis {} has no index {}. {}", fixed, index,
                    extent == 0 ? "It is empty." : fmt::format("Use {} to {}.", -extent, extent - 1)));
  }
  if (const Shard* const shard = shard_of(*this); shard != nullptr && fixed != shard->axis) {
    return make_sharded({shard->part.select(axis, index, site), shard->axis - (fixed < shard->axis ? 1 : 0),
                         shard->partition});
  }
  const Layout& layout = state_for("select", *this, site).layout;
  return make_view(*this, tad_layout(layout, ~(AxisMask{1} << fixed)),
                   static_cast<std::int64_t>(*position) * layout.strides[fixed]);
}

Array Array::diagonal(std::int64_t offset, Site site) const {
  if (shape_for("diagonal", *this, site).size() < 2)
    refuse_view("diagonal", *this, site, "it needs two axes. To make a matrix from a vector, use diag.");
  if (const Shard* const shard = shard_of(*this); shard != nullptr && shard->axis + 2 < shape().size())
    return make_sharded({shard->part.diagonal(offset, site), shard->axis, shard->partition});
  const Layout& layout = state_for("diagonal", *this, site).layout;
  const std::int64_t above = std::clamp(offset, -layout.shape[-2], layout.shape[-1]);
  const std::int64_t row = std::max<std::int64_t>(-above, 0);
  const std::int64_t column = std::max<std::int64_t>(above, 0);
  const std::int64_t length = std::min(layout.shape[-2] - row, layout.shape[-1] - column);
  Dims new_shape;
  Dims new_strides;
  for (std::size_t axis = 0; axis + 2 < layout.rank(); ++axis) {
    new_shape.push_back(layout.shape[axis]);
    new_strides.push_back(layout.strides[axis]);
  }
  new_shape.push_back(length);
  new_strides.push_back(length > 1 ? layout.strides[-2] + layout.strides[-1] : 1);
  return make_view(*this, {std::move(new_shape), std::move(new_strides)},
                   length > 0 ? row * layout.strides[-2] + column * layout.strides[-1] : 0);
}

std::vector<Array> Array::split(std::int64_t axis, std::int64_t parts, Site site) const {
  const Dims& extents = shape_for("split", *this, site);
  const std::int64_t extent = extents[axis_of("split", *this, axis, extents.size(), site)];
  if (parts < 1 || extent % parts != 0) {
    refuse_view("split", *this, site,
                fmt::format("the {} indices of axis {} don't make {} equal parts. Pass the axis and then a "
                            "number that divides its extent, or a list of the indices to cut at.",
                            extent, axis, parts));
  }
  check_view_count("split", *this, parts, site);
  Dims indices;
  for (std::int64_t part = 1; part < parts; ++part) indices.push_back(part * (extent / parts));
  return split(axis, indices, site);
}

std::vector<Array> Array::split(std::int64_t axis, const Dims& indices, Site site) const {
  axis_of("split", *this, axis, shape_for("split", *this, site).size(), site);
  std::vector<Array> slices;
  std::int64_t start = 0;
  for (const std::int64_t stop : indices)
    slices.push_back(slice(axis, {std::exchange(start, stop), stop}, site));
  slices.push_back(slice(axis, {.start = start}, site));
  return slices;
}

std::vector<Array> Array::unstack(std::int64_t axis, Site site) const {
  const Dims& extents = shape_for("unstack", *this, site);
  const std::int64_t extent = extents[axis_of("unstack", *this, axis, extents.size(), site)];
  check_view_count("unstack", *this, extent, site);
  std::vector<Array> slices;
  slices.reserve(static_cast<std::size_t>(extent));
  const std::int64_t step = state_->is_sharded ? 0 : state_->layout.strides[axis];
  for (std::int64_t index = 0; index < extent; ++index) {
    slices.push_back(index == 0 || state_->is_sharded ? select(axis, index, site)
                                                      : shifted_view(state_of(slices[0]), index * step));
  }
  return slices;
}

Array Array::slice(std::int64_t axis, const Slice& range, Site site) const {
  if (const Shard* const shard = shard_of(*this);
      shard != nullptr && wrap_index(axis, shape().size()) != shard->axis)
    return make_sharded({shard->part.slice(axis, range, site), shard->axis, shard->partition});
  const Layout& layout = state_for("slice", *this, site).layout;
  const std::size_t cut = axis_of("slice", *this, axis, layout.rank(), site);
  if (range.step == 0) refuse_view("slice", *this, site, "the step is 0. Use a positive or a negative one.");

  const std::int64_t extent = layout.shape[cut];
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
  new_shape[cut] = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  if (new_shape[cut] > 1) new_strides[cut] *= step;
  return make_view(*this, {std::move(new_shape), std::move(new_strides)}, start * layout.strides[cut]);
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
  const AxisMask running = axes_of("tad", *this, axes, site);
  if (running == 0)
    refuse_view("tad", *this, site, "no axis runs. Name at least one, or read an element with at().");
  if (layout.size == 0) refuse_view("tad", *this, site, "an empty array has no TADs.");

  const Layout fixed = tad_layout(layout, ~running);
  if (index < 0 || index >= fixed.size) {
    refuse_view("tad", *this, site, fmt::format("there is no TAD {}. Use 0 to {}.", index, fixed.size - 1));
  }
  const Dims position = unravel(index, fixed.shape);
  std::int64_t shift = 0;
  for (std::size_t axis = 0; axis < fixed.rank(); ++axis) shift += position[axis] * fixed.strides[axis];
  return make_view(*this, tad_layout(layout, running), shift);
}

}  // namespace opx
