// The ops that pick among values: their rows of the op table, and their public functions.

#include "opx/selection.hpp"

#include "executioner/execution.hpp"
#include "executioner/sharded.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/elementwise_op.hpp"

namespace opx {
namespace {

Results nan_to_num_by_name(NamedCall& call) {
  NanToNumOptions options;
  call.read("nan", options.nan);
  call.read("posinf", options.posinf);
  call.read("neginf", options.neginf);
  options.out = elementwise_options<ElementwiseOptions>(call).out;
  return nan_to_num(call.array(0), options, call.site);
}

double largest_finite(DType dtype) {
  if (dtypes::halves.has(dtype)) return dtype == DType::f16 ? 65504 : 0x1.fep127;
  return dtype == DType::f32 ? formulas::largest<float> : formulas::largest<double>;
}

Results match_by_name(NamedCall& call) {
  const Condition& condition = call.condition();
  const auto options = elementwise_options<ElementwiseOptions>(call);
  return match(call.array(0), condition, options, call.site);
}

Array trace_where(const Call& call, const Array& out) {
  const auto [mask, x, y] = call.inputs;
  // Two numbers take their dtype from `out`, so a stand-in serves as one.
  const bool has_array = x.array != nullptr || y.array != nullptr;
  const Execution execution(call, has_array || out.has_value() ? out : Tracer::stand_in(default_dtype()));
  Observation observation = execution.observation();
  observation.has_out = out.has_value();
  return active_tracer->note_map(observation, mapping_of<formulas::Where>(), std::array{x, y, mask},
                                 execution.dtype(), execution.dtype());
}

Array run_where(const Call& call, Array out) {
  const auto [mask, x, y] = call.inputs;
  if (is_sharded(call, out)) return run_sharded(call, out);
  if (active_tracer != nullptr) return trace_where(call, out);
  if (x.array == nullptr && y.array == nullptr && !out.has_value()) {
    const ArrayState& model = state_for("where", *mask.array, call.site);
    out =
        allocate(default_dtype(), model.layout.shape, mask.array->order(), model.device, "where", call.site);
  }
  Execution execution(call, std::move(out));
  execution.prepare(execution.dtype(), execution.broadcast_shape());
  execution.map(mapping_of<formulas::Where>(),
                {execution.source(1), execution.source(2), execution.source(0)});
  return execution.finish();
}

Results where_by_name(NamedCall& call) {
  const auto options = elementwise_options<ElementwiseOptions>(call);
  return run_where(call.call(), options.out);
}

/// `tested` is the place of the operand that the condition is about.
Array run_replace(const Call& call, std::size_t tested, const Condition& condition, const Array& out) {
  if (call.inputs[0].array == nullptr || call.inputs[tested].array == nullptr)
    call.refuse<DTypeError>("x, and the operand that is tested, must be arrays.");
  const Array& x = *call.inputs[0].array;
  const auto option = one_option("condition", condition);
  Execution execution(call, out.has_value() ? out : x);
  execution.note_options(OptionsRef(option));
  if (!out.has_value()) execution.check_writable(x, "x");
  const Intervals intervals = compile(condition, execution.dtype(), call);
  if (execution.broadcast_shape() != x.shape())
    call.refuse<ShapeError>(
        "y doesn't broadcast to x. Counted from the last axis, each of its extents must be the same or 1.");
  execution.prepare(x.dtype(), x.shape());
  const Array& subject = *call.inputs[tested].array;
  const Array mask = execution.temporary(DType::boolean, subject.shape(), subject.order());
  execution.map_aside({.kind = MapKind::match, .condition = &intervals}, {execution.source(tested)}, mask);
  execution.map(mapping_of<formulas::Where>(), {execution.source(1), execution.source(0), mask});
  return execution.finish();
}

template <std::size_t tested>
Results replace_by_name(NamedCall& call) {
  const Condition& condition = call.condition();
  const auto options = elementwise_options<ElementwiseOptions>(call);
  return run_replace(call.call(), tested, condition, options.out);
}

consteval Op conditional(Op op) {
  op.op_class = OpClass::match_condition;
  op.dtypes = op.dtypes | dtypes::reals;
  op.takes_numbers = op.operand_count() > 1;
  return op;
}

constexpr std::array selection_rows{
    elementwise<formulas::Clip>({.name = "clip",
                                 .operands = {"x", "low", "high"},
                                 .nd4j = "ClipByValue, LstmClip",
                                 .summary = "minimum(maximum(x, low), high)"}),
    elementwise<formulas::ReplaceNans>(
        {.name = "replace_nans", .nd4j = "ReplaceNans", .summary = "x, or y where x is NaN"}),
    elementwise<formulas::NanToNum>(
        {.name = "nan_to_num", .summary = "x, with numbers in place of NaN and the infinities"},
        nan_to_num_by_name),
    conditional({.name = "match",
                 .by_name = match_by_name,
                 .nd4j = "MatchConditionTransform",
                 .summary = "A mask of where the condition holds"}),
    conditional({.name = "where",
                 .dtypes = dtypes::complexes,
                 .operands = {"mask", "x", "y"},
                 .apart = 1,
                 .apart_dtypes = {DType::boolean},
                 .by_name = where_by_name,
                 .nd4j = "Select",
                 .summary = "x where the mask is true, else y",
                 .can_be_fused = true}),
    conditional({.name = "replace_where",
                 .operands = {"x", "y"},
                 .by_name = replace_by_name<0>,
                 .nd4j = "replaceWhere, CompareAndSet, CompareAndReplace",
                 .summary = "In place: y where x meets the condition"}),
    conditional({.name = "assign_if",
                 .operands = {"x", "y"},
                 .by_name = replace_by_name<1>,
                 .nd4j = "assignIf",
                 .summary = "In place: y where y meets the condition"}),
};

const OpFamily selection_family(selection_rows);

}  // namespace

Array clip(const Argument& x, const Argument& low, const Argument& high, const ElementwiseOptions& options,
           Site site) {
  return run_elementwise(row(selection_rows, "clip"), options, site, x, low, high);
}

Array replace_nans(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(selection_rows, "replace_nans"), options, site, x, y);
}

Array nan_to_num(const Array& x, const NanToNumOptions& options, Site site) {
  const double largest = largest_finite(x.has_value() ? x.dtype() : DType::f64);
  const Scalar posinf = options.posinf.value_or(largest);
  const Scalar neginf = options.neginf.value_or(-largest);
  const std::array<NamedNumber, 3> numbers{{{"nan", &options.nan}, {"posinf", &posinf}, {"neginf", &neginf}}};
  return run_formula(row(selection_rows, "nan_to_num"), x, options.out, site, numbers);
}

Array match(const Array& x, const Condition& condition, const ElementwiseOptions& options, Site site) {
  const auto option = one_option("condition", condition);
  const Call given{&row(selection_rows, "match"), site, {x}};
  if (is_sharded(given, options.out)) return run_sharded(given, options.out, OptionsRef(option));
  Execution execution(given, options.out);
  execution.note_options(OptionsRef(option));
  const Intervals intervals = compile(condition, execution.dtype(), execution.call());
  execution.prepare(DType::boolean, x.shape());
  execution.map({.kind = MapKind::match, .condition = &intervals});
  return execution.finish();
}

Array where(const Array& mask, const Argument& x, const Argument& y, const ElementwiseOptions& options,
            Site site) {
  return run_where({&row(selection_rows, "where"), site, {mask, x, y}}, options.out);
}

Array replace_where(const Array& x, const Condition& condition, const Argument& y,
                    const ElementwiseOptions& options, Site site) {
  return run_replace({&row(selection_rows, "replace_where"), site, {x, y}}, 0, condition, options.out);
}

Array assign_if(const Array& x, const Array& y, const Condition& condition, const ElementwiseOptions& options,
                Site site) {
  return run_replace({&row(selection_rows, "assign_if"), site, {x, y}}, 1, condition, options.out);
}

}  // namespace opx
