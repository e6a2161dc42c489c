#include "opx/rearrange.hpp"

#include <algorithm>
#include <utility>

#include "array/elements/strings.hpp"
#include "backends/cpu/indexing/join_rows.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "executioner/panic/provenance.hpp"
#include "ops/array/text.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/indexing/steps.hpp"

namespace opx {
namespace {

/// `tear` gives at most this many arrays. Each handle takes about 300 bytes, even if x is only a broadcast.
constexpr std::int64_t most_torn = std::int64_t{1} << 22U;

constexpr std::array rearrange_rows{
    moving({.name = "concatenate",
            .operands = {"arrays"},
            .variadic = true,
            .by_name = calling<concatenate>,
            .nd4j = "concat",
            .summary = "Joins arrays along an axis"}),
    moving({.name = "stack",
            .operands = {"arrays"},
            .variadic = true,
            .by_name = calling<stack>,
            .nd4j = "stack",
            .summary = "Joins arrays along a new axis"}),
    moving({.name = "take",
            .operands = {"x", "indices"},
            .own_dtype_mask = 0b10,
            .own_dtypes = dtypes::integers,
            .by_name = calling<take>,
            .nd4j = "Gather, pullRows",
            .summary = "The slices at some indices",
            .sharding = Sharding::take}),
    moving({.name = "tear",
            .argument = "axes",
            .by_name = calling<tear>,
            .nd4j = "tear",
            .summary = "A copy of each subarray that runs along the axes"}),
    moving({.name = "nonzero",
            .by_name = calling<nonzero>,
            .summary = "For each axis, the indices of the elements that aren't 0"}),
    moving({.name = "extract",
            .operands = {"mask", "x"},
            .own_dtype_mask = 0b01,
            .own_dtypes = dtypes::storable,
            .by_name = calling<extract>,
            .summary = "The elements where a mask isn't 0"}),
    moving({.name = "choose",
            .argument = "condition",
            .by_name = calling<choose>,
            .nd4j = "Choose, chooseFrom",
            .summary = "The elements that meet the condition"},
           dtypes::reals),
};

const OpFamily rearrange_family(rearrange_rows);

constexpr std::array text_moving_rows{for_text(row(rearrange_rows, "concatenate")),
                                      for_text(row(rearrange_rows, "stack")),
                                      for_text(row(rearrange_rows, "take"))};

/// Runs an op that only moves elements. Of text, `body` moves the references, and the strings are copied
/// last.
template <class Options, class Body>
Array dispatch_move(Call call, std::span<const Array> moved, const Options& options, const Body& body) {
  const auto holds_text = [](const Array& array) { return is_text(&array); };
  if (std::ranges::none_of(moved, holds_text)) return dispatch(call, options, body);
  if (!std::ranges::all_of(moved, holds_text))
    call.refuse<DTypeError>(
        "only some of the arrays are utf8. Join text with text, or numbers with numbers.");
  if (options.out.has_value())
    call.refuse<DTypeError>("the result is utf8, which is read-only, so there can be no out. Leave it out.");
  call.op = std::ranges::find(text_moving_rows, std::string_view(call.op->name), &Op::name);
  return text_from_references(dispatch(call, options, body));
}

Call call_of(const Op& op, const std::vector<Array>& arrays, const Site& site) {
  Call call{&op, site, {}, arrays.size() - std::min(arrays.size(), input_slots)};
  if (arrays.empty())
    call.refuse<ShapeError>("there are no arrays, and so no shape or dtype. Pass at least one.");
  std::copy(arrays.begin(), arrays.end() - static_cast<std::ptrdiff_t>(call.more_inputs),
            call.inputs.begin());
  // The first array that isn't wrapped decides the op's device, so it must be among the call's inputs.
  const auto settled = std::find_if(arrays.begin(), arrays.end(), [](const Array& array) {
    return array.has_value() && !state_of(array).device_agnostic;
  });
  if (settled != arrays.end() && settled - arrays.begin() >= std::ssize(call.inputs))
    call.inputs.back() = *settled;
  return call;
}

/// Refuses arrays whose shapes differ, except along `free_axis`.
void check_alike(const Execution& execution, const std::vector<Array>& arrays,
                 std::optional<std::size_t> free_axis) {
  const Dims& leading = arrays[0].shape();
  for (std::size_t i = 1; i < arrays.size(); ++i) {
    // `Execution` has already checked the arrays if they all fit among the call's inputs.
    if (execution.call().more_inputs > 0)
      execution.admit(arrays[i], execution.dtype(), fmt::format("arrays[{}]", i));
    Dims shape = arrays[i].shape();
    if (free_axis && shape.size() == leading.size()) shape[*free_axis] = leading[*free_axis];
    if (shape == leading) continue;
    execution.call().refuse<ShapeError>(
        "arrays[0] is {} and arrays[{}] is {}. {}", to_string(leading), i, to_string(arrays[i].shape()),
        free_axis ? fmt::format("Their shapes may differ only in the extent of axis {}.", *free_axis)
                  : "They must have one shape; concatenate joins arrays of different lengths.");
  }
}

/// Fills z, which isn't empty, in one pass. Returns false if the device or the layouts don't suit that.
bool join_by_rows(const Execution& execution, const std::vector<Array>& sources, std::size_t axis,
                  const Array& z) {
  const auto is_row_major = [](const Array& array) { return array.size() == 0 || layout_of(array).dense_c; };
  std::int64_t rows = 1;
  for (std::size_t i = 0; i < axis; ++i) rows *= z.shape()[i];
  if (!is_cpu(execution.device()) || !cpu::joins_by_rows(rows, z.size() / rows * size_of(z.dtype())) ||
      !is_row_major(z) || !std::ranges::all_of(sources, is_row_major))
    return false;
  std::vector<cpu::JoinedPart> parts;
  parts.reserve(sources.size());
  for (const Array& source : sources) {
    if (source.size() == 0) continue;
    point_at(parts.emplace_back(cpu::JoinedPart{{}, source.size() / rows}).view, state_of(source));
  }
  View target;
  point_at(target, state_of(z));
  cpu::join_rows(parts, target, rows, execution.threads());
  return true;
}

/// `part(target, i)` is the view of the result that `arrays[i]` fills, along `axis`.
template <class Part>
void join(Execution& execution, const std::vector<Array>& arrays, const Dims& shape, std::size_t axis,
          Part part) {
  const bool all_f = std::all_of(arrays.begin(), arrays.end(),
                                 [](const Array& array) { return layout_of(array).order == StrideOrder::f; });
  if (arrays.size() > input_slots) execution.note_all_inputs(arrays);
  const Array& z = execution.prepare(as_movable(arrays[0]).dtype(), shape, all_f ? Order::f : Order::c);
  std::vector<Array> sources;
  sources.reserve(arrays.size());
  bool clashes = false;
  for (const Array& array : arrays)
    clashes |= may_overlap(sources.emplace_back(as_movable(execution.resident(array))), z);
  write_clear(execution, z, clashes, [&](const Array& target) {
    if (join_by_rows(execution, sources, axis, target)) return;
    for (std::size_t i = 0; i < sources.size(); ++i)
      execution.map_unchecked({}, {sources[i]}, part(target, i));
  });
  if (arrays.size() > input_slots) {
    for (const Array& array : std::span(arrays).subspan(input_slots)) execution.note_bytes(array);
  }
  if (arrays.size() > input_slots && has_any(mode(), Mode::any_panic))
    execution.note_origins(origins_of(arrays));
}

void write_selected(Execution& execution, const Array& mask, const Array& x) {
  const Selection selection(execution, mask);
  selection.write_values(execution.resident(x), execution.prepare(x.dtype(), {selection.count()}));
}

}  // namespace

Array concatenate(const std::vector<Array>& arrays, const JoinOptions& options, Site site) {
  return dispatch_move(
      call_of(row(rearrange_rows, "concatenate"), arrays, site), arrays, options, [&](Execution& execution) {
        const Call& call = execution.call();
        Dims shape = arrays[0].shape();
        if (shape.empty())
          call.refuse<ShapeError>("arrays[0] has no axis to join along. Use stack, which makes one.");
        const std::size_t axis = checked_axis(call, options.axis, shape.size());
        check_alike(execution, arrays, axis);
        for (std::size_t i = 1; i < arrays.size(); ++i) {
          shape[axis] += arrays[i].shape()[axis];
          if (const auto problem = shape_problem(shape)) call.refuse<ShapeError>("{}", *problem);
        }
        std::int64_t filled = 0;
        join(execution, arrays, shape, axis, [&](const Array& target, std::size_t i) {
          const std::int64_t extent = arrays[i].shape()[axis];
          return stretch_of(target, axis, std::exchange(filled, filled + extent), extent);
        });
      });
}

Array stack(const std::vector<Array>& arrays, const JoinOptions& options, Site site) {
  return dispatch_move(
      call_of(row(rearrange_rows, "stack"), arrays, site), arrays, options, [&](Execution& execution) {
        const Dims& each = arrays[0].shape();
        const std::size_t axis = checked_axis(execution.call(), options.axis, each.size() + 1);
        check_alike(execution, arrays, std::nullopt);
        join(execution, arrays, spliced(each, axis, 0, {arrays.size()}), axis,
             [&](const Array& target, std::size_t i) {
               return make_view(target, {each, spliced(target.strides(), axis, 1, {})},
                                static_cast<std::int64_t>(i) * target.strides()[axis]);
             });
      });
}

Array take(const Array& x, const Array& indices, const TakeOptions& options, Site site) {
  // Text is always on the CPU, but its indices are usually on the default device.
  if (is_text(&x) && indices.has_value() && !is_cpu(indices.device()) && !state_of(indices).device_agnostic)
    return take(x, indices.to(Device::cpu(), site), options, site);
  const Call call{&row(rearrange_rows, "take"), site, {x, indices}};
  return dispatch_move(call, {&x, 1}, options, [&](Execution& execution) {
    const std::size_t axis =
        options.axis ? checked_axis(execution.call(), *options.axis, x.shape().size()) : 0;
    const Dims shape = options.axis ? x.shape() : Dims{x.size()};
    const Array& z =
        execution.prepare(as_movable(x).dtype(), spliced(shape, axis, 1, indices.shape()), Order::c);
    execution.note_reach(z.size());
    const Array checked = checked_indices(execution, execution.resident(indices), shape[axis],
                                          options.axis ? std::optional(axis) : std::nullopt);
    if (z.size() == 0) return;
    Array source = as_movable(execution.resident(x));
    if (!options.axis) source = flattened(execution, source);
    write_clear(execution, z, may_overlap(source, z) || may_overlap(checked, z),
                [&](const Array& target) { execution.run(plan_gather(source, axis, checked, target)); });
  });
}

std::vector<Array> tear(const Array& x, const Axes& axes, Site site) {
  const Call call{&row(rearrange_rows, "tear"), site, {x}};
  Layout piece(Dims{}, Dims{});
  std::int64_t count = 0;
  const Array all = dispatch(call, {}, {no_options, axes}, [&](Execution& execution) {
    const Layout& layout = layout_of(x);
    const AxisMask running = call.checked_axes(axes, layout.rank());
    if (running == 0)
      call.refuse<ShapeError>("no axis runs. Name at least one, or read the elements with to_vector.");
    const Layout fixed = tad_layout(layout, ~running);
    if (fixed.size > most_torn) {
      call.refuse<ShapeError>(
          "it would give {} arrays, and may give {}. Let more axes run, or view each with tad().", fixed.size,
          most_torn);
    }

    // All the pieces are views of one copy, which has the TAD's axes last.
    count = fixed.size;
    piece = dense_layout(tad_layout(layout, running).shape, Order::c);
    const Array& z = execution.prepare(x.dtype(), spliced(piece.shape, 0, 0, fixed.shape), Order::c);
    const Array source = execution.resident(x);
    const Dims strides = spliced(tad_layout(layout_of(source), running).strides, 0, 0,
                                 tad_layout(layout_of(source), ~running).strides);
    execution.map_unchecked({}, {make_view(source, {z.shape(), strides})}, z);
    if (axes.listed()) execution.note_tad(running);
  });
  std::vector<Array> pieces;
  pieces.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) pieces.push_back(make_view(all, piece, i * piece.size));
  return pieces;
}

std::vector<Array> nonzero(const Array& x, Site site) {
  std::vector<Array> indices;
  Array first = dispatch({&row(rearrange_rows, "nonzero"), site, {x}}, [&](Execution& execution) {
    if (x.rank() == 0)
      execution.call().refuse<ShapeError>("x has no axis to give indices along. Reshape it to {{1}}.");
    const Selection selection(execution, execution.resident(x));
    const Dims shape{selection.count()};
    indices.push_back(execution.prepare(DType::i64, shape));
    while (std::ssize(indices) < x.rank())
      execution.note_bytes(indices.emplace_back(execution.temporary(DType::i64, shape, Order::c)));
    for (std::size_t axis = 0; axis < indices.size(); ++axis)
      selection.write_coordinates(axis, indices[axis]);
  });
  indices[0] = std::move(first);
  return indices;
}

Array extract(const Array& mask, const Array& x, Site site) {
  return dispatch({&row(rearrange_rows, "extract"), site, {mask, x}}, [&](Execution& execution) {
    if (mask.size() != x.size()) {
      execution.call().refuse<ShapeError>(
          "mask has {} element(s), and x has {}. They must have as many; broadcast_to can widen a mask.",
          mask.size(), x.size());
    }
    write_selected(execution, execution.resident(mask), x);
  });
}

Array choose(const Array& x, const Condition& condition, Site site) {
  return dispatch({&row(rearrange_rows, "choose"), site, {x}}, {}, {no_options, condition},
                  [&](Execution& execution) {
                    const Intervals intervals = compile(condition, x.dtype(), execution.call());
                    const Array mask = execution.temporary(DType::boolean, x.shape(), Order::c);
                    execution.map_unchecked({.kind = MapKind::match, .condition = &intervals},
                                            {execution.resident(x)}, mask);
                    write_selected(execution, mask, x);
                  });
}

}  // namespace opx
