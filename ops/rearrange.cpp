// Ops that move elements: their rows of the op table, their shape rules, and their public functions.

#include "opx/rearrange.hpp"

#include <algorithm>
#include <utility>

#include "executioner/ancestry.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/named_call.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/reduce/reduction_op.hpp"

namespace opx {
namespace {

/// Each handle takes some 300 bytes, though a broadcast array takes none.
constexpr std::int64_t most_torn = std::int64_t{1} << 22U;

template <auto join>
Results join_by_name(NamedCall& call) {
  JoinOptions options;
  call.read("axis", options.axis);
  call.read("out", options.out);
  call.check_all_read();
  return join({call.arrays().begin(), call.arrays().end()}, options, call.site);
}

Results take_by_name(NamedCall& call) {
  TakeOptions options;
  call.read("axis", options.axis);
  call.read("out", options.out);
  call.check_all_read();
  return take(call.array(0), call.array(1), options, call.site);
}

Results tear_by_name(NamedCall& call) {
  Axes axes;
  call.read("axes", axes);
  call.check_all_read();
  return tear(call.array(0), axes, call.site);
}

Results nonzero_by_name(NamedCall& call) {
  call.check_all_read();
  return nonzero(call.array(0), call.site);
}

Results extract_by_name(NamedCall& call) {
  call.check_all_read();
  return extract(call.array(0), call.array(1), call.site);
}

Results choose_by_name(NamedCall& call) {
  const Condition& condition = call.condition();
  call.check_all_read();
  return choose(call.array(0), condition, call.site);
}

consteval Op moving(Op op, DTypeSet taken = dtypes::storable) {
  op.op_class = OpClass::copy;
  op.dtypes = taken;
  op.panics = Panics::never;
  return op;
}

constexpr std::array rearrange_rows{
    moving({.name = "concatenate",
            .operands = {"arrays"},
            .variadic = true,
            .by_name = join_by_name<concatenate>,
            .nd4j = "concat",
            .summary = "Joins arrays along an axis"}),
    moving({.name = "stack",
            .operands = {"arrays"},
            .variadic = true,
            .by_name = join_by_name<stack>,
            .nd4j = "stack",
            .summary = "Joins arrays along a new axis"}),
    moving({.name = "take",
            .operands = {"x", "indices"},
            .apart = 0b10,
            .apart_dtypes = dtypes::integers,
            .by_name = take_by_name,
            .nd4j = "Gather, pullRows",
            .summary = "The slices at some indices"}),
    moving({.name = "tear", .by_name = tear_by_name, .nd4j = "tear", .summary = "A copy of each TAD"}),
    moving({.name = "nonzero",
            .by_name = nonzero_by_name,
            .summary = "For each axis, the indices of the elements that aren't 0"}),
    moving({.name = "extract",
            .operands = {"mask", "x"},
            .apart = 0b01,
            .apart_dtypes = dtypes::storable,
            .by_name = extract_by_name,
            .summary = "The elements where a mask isn't 0"}),
    moving({.name = "choose",
            .by_name = choose_by_name,
            .nd4j = "Choose, chooseFrom",
            .summary = "The elements that meet the condition"},
           dtypes::reals),
};

const OpFamily rearrange_family(rearrange_rows);

Call call_of(const Op& op, const std::vector<Array>& arrays, const Site& site) {
  Call call{&op, site, {}, arrays.size() - std::min(arrays.size(), input_slots)};
  if (arrays.empty())
    call.refuse<ShapeError>("there are no arrays, and so no shape or dtype. Pass at least one.");
  std::copy(arrays.begin(), arrays.end() - static_cast<std::ptrdiff_t>(call.more_inputs),
            call.inputs.begin());
  // The op's device is that of the first array that isn't wrapped, so the call must have that one.
  const auto settled = std::find_if(arrays.begin(), arrays.end(), [](const Array& array) {
    return array.has_value() && !state_of(array).roams;
  });
  if (settled != arrays.end() && settled - arrays.begin() >= std::ssize(call.inputs))
    call.inputs.back() = *settled;
  return call;
}

/// Along `free_axis`, their extents may differ.
void check_alike(const Execution& execution, const std::vector<Array>& arrays,
                 std::optional<std::size_t> free_axis) {
  const Dims& leading = arrays[0].shape();
  for (std::size_t i = 1; i < arrays.size(); ++i) {
    // If they all are the call's inputs, they have been checked.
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

/// `part(target, i)` is the view of the result that `arrays[i]` fills.
template <class Part>
Array join(Execution& execution, const std::vector<Array>& arrays, const Dims& shape, Part part) {
  const bool all_f = std::all_of(arrays.begin(), arrays.end(),
                                 [](const Array& array) { return layout_of(array).order == StrideOrder::f; });
  const Array& z = execution.prepare(execution.dtype(), shape, all_f ? Order::f : Order::c);
  std::vector<Array> sources;
  sources.reserve(arrays.size());
  bool clashes = false;
  for (const Array& array : arrays)
    clashes |= may_overlap(sources.emplace_back(execution.resident(array)), z);
  write_clear(execution, z, clashes, [&](const Array& target) {
    for (std::size_t i = 0; i < sources.size(); ++i) execution.map_aside({}, {sources[i]}, part(target, i));
  });
  const bool has_more = arrays.size() > input_slots && has_any(mode(), Mode::any_panic);
  const Origins origins = has_more ? origins_of(arrays) : Origins();
  execution.note_origins(origins);
  return execution.finish();
}

/// `shape` with `inserted` in place of `count` axes, from `axis` on.
Dims spliced(const Dims& shape, std::size_t axis, std::size_t count, const Dims& inserted) {
  Dims result;
  for (std::size_t kept = 0; kept < axis; ++kept) result.push_back(shape[kept]);
  for (const std::int64_t extent : inserted) result.push_back(extent);
  for (std::size_t kept = axis + count; kept < shape.size(); ++kept) result.push_back(shape[kept]);
  return result;
}

/// Gives them as the back ends take them.
Array checked_indices(Execution& execution, const Array& given, std::int64_t extent,
                      std::optional<std::size_t> axis) {
  // A u64 past the greatest i64 turns negative here, and mustn't count from the end.
  const bool is_signed = dtypes::signed_integers.has(given.dtype());
  Array indices = as_indices(execution, given);
  const std::optional<std::int64_t> bad =
      first_bad_index(execution, indices, is_signed ? -extent : 0, extent);
  if (!bad) return indices;
  const Array element = host_copy(execution, make_view(indices, dense_layout({}, Order::c), *bad));
  const Constant index = Constant::of(*reinterpret_cast<const std::int64_t*>(state_of(element).address()));
  execution.call().refuse<ShapeError>(
      "indices{} is {}, but {} has {} element(s). {}",
      given.rank() > 0 ? to_string(unravel(*bad, given.shape())) : "",
      to_string(index, is_signed ? DType::i64 : DType::u64), axis ? fmt::format("axis {} of x", *axis) : "x",
      extent,
      extent > 0 ? fmt::format("Use {} to {}.", -extent, extent - 1) : "Nothing can be taken from it.");
}

Array selected_values(Execution& execution, const Array& mask, const Array& x) {
  const Selection selection(execution, mask);
  selection.write_values(execution.resident(x), execution.prepare(x.dtype(), {selection.count()}));
  return execution.finish();
}

}  // namespace

Array concatenate(const std::vector<Array>& arrays, const JoinOptions& options, Site site) {
  Execution execution(call_of(row(rearrange_rows, "concatenate"), arrays, site), options);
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
  return join(execution, arrays, shape, [&](const Array& target, std::size_t i) {
    const std::int64_t extent = arrays[i].shape()[axis];
    return stretch_of(target, axis, std::exchange(filled, filled + extent), extent);
  });
}

Array stack(const std::vector<Array>& arrays, const JoinOptions& options, Site site) {
  Execution execution(call_of(row(rearrange_rows, "stack"), arrays, site), options);
  const Dims& each = arrays[0].shape();
  const std::size_t axis = checked_axis(execution.call(), options.axis, each.size() + 1);
  check_alike(execution, arrays, std::nullopt);
  return join(execution, arrays, spliced(each, axis, 0, {arrays.size()}),
              [&](const Array& target, std::size_t i) {
                return make_view(target, {each, spliced(target.strides(), axis, 1, {})},
                                 static_cast<std::int64_t>(i) * target.strides()[axis]);
              });
}

Array take(const Array& x, const Array& indices, const TakeOptions& options, Site site) {
  Execution execution({&row(rearrange_rows, "take"), site, {x, indices}}, options);
  const std::size_t axis = options.axis ? checked_axis(execution.call(), *options.axis, x.shape().size()) : 0;
  const Dims shape = options.axis ? x.shape() : Dims{x.size()};
  const Array& z = execution.prepare(x.dtype(), spliced(shape, axis, 1, indices.shape()), Order::c);
  const Array checked = checked_indices(execution, execution.resident(indices), shape[axis],
                                        options.axis ? std::optional(axis) : std::nullopt);
  if (z.size() == 0) return execution.finish();
  const Array source = options.axis ? execution.resident(x) : flattened(execution, execution.resident(x));
  write_clear(execution, z, may_overlap(source, z) || may_overlap(checked, z),
              [&](const Array& target) { execution.run(plan_gather(source, axis, checked, target)); });
  return execution.finish();
}

std::vector<Array> tear(const Array& x, const Axes& axes, Site site) {
  const auto option = one_option("axes", axes);
  Execution execution({&row(rearrange_rows, "tear"), site, {x}}, option);
  const Call& call = execution.call();
  const Layout& layout = layout_of(x);
  const AxisMask running = checked_axes(call, axes, layout.rank());
  if (running == 0)
    call.refuse<ShapeError>("no axis runs. Name at least one, or read the elements with to_vector.");
  const Layout fixed = tad_layout(layout, ~running);
  if (fixed.size > most_torn) {
    call.refuse<ShapeError>(
        "it would give {} arrays, and may give {}. Let more axes run, or view each with tad().", fixed.size,
        most_torn);
  }

  // One copy serves all, with the running axes last.
  const Layout piece = dense_layout(tad_layout(layout, running).shape, Order::c);
  const Array& z = execution.prepare(x.dtype(), spliced(piece.shape, 0, 0, fixed.shape), Order::c);
  const Array source = execution.resident(x);
  const Dims strides = spliced(tad_layout(layout_of(source), running).strides, 0, 0,
                               tad_layout(layout_of(source), ~running).strides);
  execution.map_aside({}, {make_view(source, {z.shape(), strides})}, z);
  if (axes.listed()) execution.note_tad(running);
  const Array all = execution.finish();
  std::vector<Array> pieces;
  pieces.reserve(static_cast<std::size_t>(fixed.size));
  for (std::int64_t i = 0; i < fixed.size; ++i) pieces.push_back(make_view(all, piece, i * piece.size));
  return pieces;
}

std::vector<Array> nonzero(const Array& x, Site site) {
  Execution execution({&row(rearrange_rows, "nonzero"), site, {x}});
  if (x.rank() == 0)
    execution.call().refuse<ShapeError>("x has no axis to give indices along. Reshape it to {{1}}.");
  const Selection selection(execution, execution.resident(x));
  const Dims shape{selection.count()};
  std::vector<Array> indices{execution.prepare(DType::i64, shape)};
  while (std::ssize(indices) < x.rank()) indices.push_back(execution.temporary(DType::i64, shape, Order::c));
  for (std::size_t axis = 0; axis < indices.size(); ++axis) selection.write_coordinates(axis, indices[axis]);
  indices[0] = execution.finish();
  return indices;
}

Array extract(const Array& mask, const Array& x, Site site) {
  Execution execution({&row(rearrange_rows, "extract"), site, {mask, x}});
  if (mask.size() != x.size()) {
    execution.call().refuse<ShapeError>(
        "mask has {} element(s), and x has {}. They must have as many; broadcast_to can widen a mask.",
        mask.size(), x.size());
  }
  return selected_values(execution, execution.resident(mask), x);
}

Array choose(const Array& x, const Condition& condition, Site site) {
  const auto option = one_option("condition", condition);
  Execution execution({&row(rearrange_rows, "choose"), site, {x}}, option);
  const Intervals intervals = compile(condition, x.dtype(), execution.call());
  const Array mask = execution.temporary(DType::boolean, x.shape(), Order::c);
  execution.map_aside({.kind = MapKind::match, .condition = &intervals}, {execution.resident(x)}, mask);
  return selected_values(execution, mask, x);
}

}  // namespace opx
