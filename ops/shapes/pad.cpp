// `pad` and `tile` copy x into the result, and then extend it along one axis after another.

#include <algorithm>

#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/indexing/steps.hpp"
#include "opx/shapes.hpp"

namespace opx {
namespace {

Array pad_by_name(const Array& x, const Dims& widths, const PadOptions& options, Site site) {
  return pad(x, widths, options, site);
}

constexpr std::array pad_rows{
    // The value is an option, but travels as an input too, so that an infinite one counts as a mask.
    moving({.name = "pad",
            .operands = {"x", nullptr, "value"},
            .only_copies = true,
            .argument = "widths",
            .by_name = calling<pad_by_name>,
            .nd4j = "Pad, MirrorPad",
            .summary = "x, with elements added before and after it along each axis",
            .sharding = Sharding::pad}),
    moving({.name = "tile",
            .only_copies = true,
            .argument = "reps",
            .by_name = calling<tile>,
            .nd4j = "Tile",
            .summary = "The whole of x, repeated along each axis",
            .sharding = Sharding::tile}),
};

const OpFamily pad_family(pad_rows);

/// Fills z along an axis, after the `length` slices that it starts with.
void extend_along(Execution& execution, const Array& z, std::size_t axis, std::int64_t length,
                  const PadOptions& options) {
  const std::int64_t end = z.shape()[axis];
  if (length == end) return;
  const PadMode mode = options.mode;
  const auto slices = [&](std::int64_t first, std::int64_t count) {
    return stretch_of(z, axis, first, count);
  };
  if (mode == PadMode::constant)
    return fill_unchecked(execution, slices(length, end - length), options.value, "value");
  if (mode == PadMode::edge || length == 1)
    return execution.map_unchecked({}, {slices(length - 1, 1)}, slices(length, end - length));

  std::int64_t filled = length;
  std::int64_t period = length;
  if (mode != PadMode::wrap) {
    const std::int64_t mirrored = mode == PadMode::reflect ? length - 1 : length;
    const std::int64_t count = std::min(mirrored, end - length);
    execution.map_unchecked({}, {slices(mirrored - count, count).flip({axis})}, slices(length, count));
    filled += count;
    period = 2 * mirrored;
  }
  while (filled < end) {
    const std::int64_t whole_periods = filled / period * period;
    const std::int64_t count = std::min(whole_periods, end - filled);
    execution.map_unchecked({}, {slices(filled - whole_periods, count)}, slices(filled, count));
    filled += count;
  }
}

/// Writes x, which is resident and has z's rank, into z at the index `corner`, and fills the rest.
void write_padded(Execution& execution, const Array& x, const Array& z, const Dims& corner,
                  const PadOptions& options) {
  write_clear(execution, z, may_overlap(x, z), [&](const Array& target) {
    Dims shape = x.shape();
    std::int64_t shift = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) shift += corner[axis] * target.strides()[axis];
    execution.map_unchecked({}, {x}, make_view(target, {shape, target.strides()}, shift));
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const std::int64_t length = std::exchange(shape[axis], target.shape()[axis]);
      if (length == shape[axis]) continue;
      const std::int64_t before = corner[axis];
      shift -= before * target.strides()[axis];
      const Array grown = make_view(target, {shape, target.strides()}, shift);
      extend_along(execution, stretch_of(grown, axis, before, shape[axis] - before), axis, length, options);
      extend_along(execution, stretch_of(grown, axis, 0, before + length).flip({axis}), axis, length,
                   options);
    }
  });
}

}  // namespace

Array pad(const Array& x, const PadWidths& widths, const PadOptions& options, Site site) {
  const bool is_constant = options.mode == PadMode::constant;
  const Call call{&row(pad_rows, "pad"), site, {x, Input(), is_constant ? Input(options.value) : Input()}};
  const Dims& listed = widths.listed();
  return dispatch(call, options.out, {options, listed}, [&](Execution& execution) {
    Dims shape = x.shape();
    if (listed.size() != 1 && listed.size() != 2 && listed.size() != 2 * shape.size()) {
      call.refuse<ShapeError>(
          "the widths are {}, and x has {} axes. Give one width, one pair, or a pair for each axis.",
          to_string(listed), shape.size());
    }
    Dims corner;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      corner.push_back(listed[2 * axis % listed.size()]);
      for (const std::int64_t width : {corner[axis], listed[(2 * axis + 1) % listed.size()]}) {
        if (width < 0)
          call.refuse<ShapeError>("the widths are {}. Use 0 or more, or slice to crop.", to_string(listed));
        if (width > 0 && !is_constant && x.shape()[axis] == 0) {
          call.refuse<ShapeError>("axis {} is empty, so it has nothing to copy. Use the mode constant.",
                                  axis);
        }
        if (__builtin_add_overflow(shape[axis], width, &shape[axis]))
          call.refuse<ShapeError>("the widths {} are too large. Use smaller ones.", to_string(listed));
      }
    }
    const Array& z = execution.prepare(x.dtype(), shape);
    write_padded(execution, execution.resident(x), z, corner, options);
  });
}

Array tile(const Array& x, const Dims& reps, const TileOptions& options, Site site) {
  const Call call{&row(pad_rows, "tile"), site, {x}};
  return dispatch(call, options.out, {options, reps}, [&](Execution& execution) {
    const auto with_leading_ones = [rank = std::max(x.shape().size(), reps.size())](const Dims& given) {
      return spliced(given, 0, 0, std::vector<std::int64_t>(rank - given.size(), 1));
    };
    const Dims each = with_leading_ones(x.shape());
    Dims shape = with_leading_ones(reps);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] < 0) call.refuse<ShapeError>("reps is {}. Use counts of 0 or more.", to_string(reps));
      if (__builtin_mul_overflow(shape[axis], each[axis], &shape[axis]))
        call.refuse<ShapeError>("reps is {}, which is too large. Use smaller counts.", to_string(reps));
    }
    const Array& z = execution.prepare(x.dtype(), shape, Order::c);
    write_padded(execution, execution.resident(x).broadcast_to(each, site), z,
                 std::vector<std::int64_t>(shape.size(), 0), {.mode = PadMode::wrap});
  });
}

}  // namespace opx
