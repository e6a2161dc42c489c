// This file defines the ops that work on x shifted along an axis.

#include <algorithm>

#include "backends/formula_id.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/indexing/steps.hpp"
#include "opx/shapes.hpp"

namespace opx {
namespace {

constexpr std::array shifting_rows{
    moving({.name = "roll",
            .only_copies = true,
            .argument = "shift",
            .by_name = calling<roll>,
            .nd4j = "Roll",
            .summary = "x, shifted in a circle along an axis",
            .sharding = Sharding::along_axis}),
    Op{.name = "diff",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::storable,
       .keeps_masks = true,
       .by_name = calling<diff>,
       .summary = "Each slice along an axis, minus the one before it",
       .causes = causes::addition,
       .sharding = Sharding::along_axis},
};

const OpFamily shifting_family(shifting_rows);

}  // namespace

Array roll(const Array& x, std::int64_t shift, const RollOptions& options, Site site) {
  const Call call{&row(shifting_rows, "roll"), site, {x}};
  return dispatch(call, options.out, {options, shift}, [&](Execution& execution) {
    const std::size_t axis = options.axis ? checked_axis(call, *options.axis, x.shape().size()) : 0;
    const Array& z =
        execution.prepare(x.dtype(), x.shape(), options.axis ? std::nullopt : std::optional(Order::c));
    if (z.size() == 0) return;
    const Array source = options.axis ? execution.resident(x) : flattened(execution, execution.resident(x));
    const bool is_direct = !may_overlap(source, z) && (options.axis || layout_of(z).dense_c);
    const Array target = is_direct ? z : execution.temporary(z.dtype(), z.shape(), Order::c);
    const Array shifted = options.axis ? target : flattened(execution, target);
    const std::int64_t length = source.shape()[axis];
    const std::int64_t wrapped = (shift % length + length) % length;
    const std::int64_t rest = length - wrapped;
    execution.map_unchecked({}, {stretch_of(source, axis, 0, rest)},
                            stretch_of(shifted, axis, wrapped, rest));
    execution.map_unchecked({}, {stretch_of(source, axis, rest, wrapped)},
                            stretch_of(shifted, axis, 0, wrapped));
    execution.copy(target, z);
    if (!is_direct) execution.note_copy(target);
  });
}

Array diff(const Array& x, const DifferenceOptions& options, Site site) {
  return dispatch({&row(shifting_rows, "diff"), site, {x}}, options, [&](Execution& execution) {
    const std::size_t axis = checked_axis(execution.call(), options.axis, x.shape().size());
    const std::int64_t length = std::max<std::int64_t>(x.shape()[axis] - 1, 0);
    execution.prepare(x.dtype(), spliced(x.shape(), axis, 1, {length}));
    const Array source = execution.resident(x);
    execution.map(
        x.dtype() == DType::boolean ? mapping_of<formulas::NotEqual>() : mapping_of<formulas::Subtract>(),
        {stretch_of(source, axis, 1, length), stretch_of(source, axis, 0, length)});
  });
}

}  // namespace opx
