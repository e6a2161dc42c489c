#include "opx/selection.hpp"

#include "executioner/dispatch.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/elementwise/elementwise_op.hpp"

namespace opx {
namespace {

/// `tested` is the index of the operand that the condition is applied to.
template <std::size_t tested>
Array run_replace(const Call& call, const Condition& condition, const ElementwiseOptions& options) {
  const Array& out = options.out;
  if (call.inputs[0].array == nullptr || call.inputs[tested].array == nullptr)
    call.refuse<DTypeError>("x, and the operand that is tested, must be arrays.");
  const Array& x = *call.inputs[0].array;
  return dispatch(call, out.has_value() ? out : x, {no_options, condition}, [&](Execution& execution) {
    if (!out.has_value()) execution.call().check_writable(x, "x");
    const Intervals intervals = compile(condition, execution.dtype(), call);
    if (execution.broadcast_shape() != x.shape())
      call.refuse<ShapeError>(
          "y doesn't broadcast to x. Counted from the last axis, each of its extents must be the same or 1.");
    execution.prepare(x.dtype(), x.shape());
    const Array& subject = *call.inputs[tested].array;
    const Array mask = execution.temporary(DType::boolean, subject.shape(), subject.order());
    execution.map_unchecked({.kind = MapKind::match, .condition = &intervals}, {execution.source(tested)},
                            mask);
    execution.map(mapping_of<formulas::Where>(), {execution.source(1), execution.source(0), mask});
  });
}

consteval Op conditional(Op op) {
  op.op_class = OpClass::match_condition;
  op.dtypes = op.dtypes | dtypes::reals;
  op.takes_numbers = op.keeps_masks = op.operand_count() > 1;
  return op;
}

constexpr std::array selection_rows{
    elementwise<formulas::Clip>({.name = "clip",
                                 .operands = {"x", "low", "high"},
                                 .nd4j = "ClipByValue, LstmClip",
                                 .summary = "minimum(maximum(x, low), high)"}),
    elementwise<formulas::ReplaceNans>(
        {.name = "replace_nans", .nd4j = "ReplaceNans", .summary = "x, or y where x is NaN"}),
    elementwise<formulas::NanToNum>({.name = "nan_to_num",
                                     .by_name = calling<nan_to_num>,
                                     .summary = "x, with numbers in place of NaN and the infinities"}),
    conditional({.name = "match",
                 .argument = "condition",
                 .by_name = calling<match>,
                 .nd4j = "MatchConditionTransform",
                 .summary = "A mask of where the condition holds",
                 .sharding = Sharding::by_element}),
    conditional({.name = "where",
                 .dtypes = dtypes::complexes,
                 .operands = {"mask", "x", "y"},
                 .own_dtype_mask = 1,
                 .own_dtypes = {DType::boolean},
                 .formula = formula_id<formulas::Where>,
                 .by_name = calling<run_elementwise_call<ElementwiseOptions>>,
                 .nd4j = "Select",
                 .summary = "x where the mask is true, else y",
                 .sharding = Sharding::by_element,
                 .can_be_fused = true}),
    conditional({.name = "replace_where",
                 .operands = {"x", "y"},
                 .argument = "condition",
                 .by_name = calling<run_replace<0>>,
                 .nd4j = "replaceWhere, CompareAndSet, CompareAndReplace",
                 .summary = "In place: y where x meets the condition"}),
    conditional({.name = "assign_if",
                 .operands = {"x", "y"},
                 .argument = "condition",
                 .by_name = calling<run_replace<1>>,
                 .nd4j = "assignIf",
                 .summary = "In place: y where y meets the condition"}),
};

const OpFamily selection_family(selection_rows);

}  // namespace

OPX_DEFINE_TERNARY(selection_rows, clip, x, low, high, ElementwiseOptions)

OPX_DEFINE_BINARY(selection_rows, replace_nans, x, y, ElementwiseOptions)

Array nan_to_num(const Array& x, const NanToNumOptions& options, Site site) {
  const double largest = largest_finite(x.has_value() ? x.dtype() : DType::f64);
  const NanToNumOptions all{options.nan, options.posinf.value_or(largest), options.neginf.value_or(-largest),
                            options.out};
  return run_elementwise(row(selection_rows, "nan_to_num"), all, site, x);
}

Array match(const Array& x, const Condition& condition, const ElementwiseOptions& options, Site site) {
  const Call call{&row(selection_rows, "match"), site, {x}};
  return dispatch(call, options.out, {no_options, condition}, [&](Execution& execution) {
    const Intervals intervals = compile(condition, execution.dtype(), call);
    execution.prepare(DType::boolean, x.shape());
    execution.map({.kind = MapKind::match, .condition = &intervals});
  });
}

Array where(const Array& mask, const Argument& x, const Argument& y, const ElementwiseOptions& options,
            Site site) {
  return run_elementwise(row(selection_rows, "where"), options, site, mask, x, y);
}

Array replace_where(const Array& x, const Condition& condition, const Argument& y,
                    const ElementwiseOptions& options, Site site) {
  return run_replace<0>({&row(selection_rows, "replace_where"), site, {x, y}}, condition, options);
}

Array assign_if(const Array& x, const Array& y, const Condition& condition, const ElementwiseOptions& options,
                Site site) {
  return run_replace<1>({&row(selection_rows, "assign_if"), site, {x, y}}, condition, options);
}

}  // namespace opx
