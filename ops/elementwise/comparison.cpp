// This file defines the predicates, the comparisons and the measures of error.

#include "opx/comparison.hpp"

#include "array/elements/strings.hpp"
#include "executioner/dispatch.hpp"
#include "ops/array/text.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/elementwise/elementwise_op.hpp"

namespace opx {

namespace {

Array run_allclose(const Call& call, const AllCloseOptions& options) {
  return dispatch(call, options, [&](Execution& execution) {
    const Parameters parameters = FormulaOptions(options).parameters(execution);
    const Dims shape = execution.broadcast_shape();
    execution.prepare(DType::boolean, {});
    const Array close = execution.temporary(DType::boolean, shape, Order::c);
    execution.map_unchecked(mapping_of<formulas::IsClose>(&parameters),
                            {execution.source(0), execution.source(1)}, close);
    const Intervals is_true = compile(cond::not_equal(0), DType::boolean, call);
    execution.reduce({.reduction = Reduction::all, .compute = DType::u8, .condition = &is_true}, ~AxisMask{0},
                     close);
  });
}

Array run_comparison(const Call& call, const ElementwiseOptions& options) {
  const auto [x, y, w] = call.inputs;
  if (is_text(x.array) || is_text(y.array)) return compare_text(call, options.out);
  return run_elementwise(*call.op, options, call.site, x, y);
}

template <class Formula>
consteval Op comparison(Op op) {
  op.by_name = calling<run_comparison>;
  return elementwise<Formula>(op);
}

constexpr std::array comparison_rows{
    elementwise<formulas::IsNan>({.name = "isnan",
                                  .of_integers = false,
                                  .nd4j = "IsNan",
                                  .summary = "Where x, or either of its parts, is NaN"}),
    elementwise<formulas::IsInf>({.name = "isinf",
                                  .of_integers = false,
                                  .nd4j = "IsInf",
                                  .summary = "Where x, or either of its parts, is infinite"}),
    elementwise<formulas::IsFinite>({.name = "isfinite",
                                     .of_integers = true,
                                     .nd4j = "IsFinite",
                                     .summary = "Where x is neither NaN nor infinite"}),
    elementwise<formulas::IsInfOrNan>({.name = "is_inf_or_nan",
                                       .of_integers = false,
                                       .nd4j = "IsInfOrNan",
                                       .summary = "Where x is NaN or infinite"}),
    elementwise<formulas::IsPositive>(
        {.name = "is_positive", .nd4j = "IsPositive", .summary = "Where x > 0"}),
    elementwise<formulas::IsNegative>(
        {.name = "is_negative", .nd4j = "IsNegative", .summary = "Where x < 0"}),
    elementwise<formulas::SignBit>({.name = "signbit", .summary = "Where x has its sign bit set, as -0 has"}),
    comparison<formulas::Equal>(
        {.name = "equal",
         .nd4j = "EqualTo",
         .summary = "Where x == y",
         .holds_for_text = [](std::partial_ordering order) { return std::is_eq(order); }}),
    comparison<formulas::NotEqual>(
        {.name = "not_equal",
         .nd4j = "NotEqualTo",
         .summary = "Where x != y",
         .holds_for_text = [](std::partial_ordering order) { return std::is_neq(order); }}),
    comparison<formulas::Less>(
        {.name = "less",
         .nd4j = "LessThan",
         .summary = "Where x < y",
         .holds_for_text = [](std::partial_ordering order) { return std::is_lt(order); }}),
    comparison<formulas::LessEqual>(
        {.name = "less_equal",
         .nd4j = "LessThanOrEqual",
         .summary = "Where x <= y",
         .holds_for_text = [](std::partial_ordering order) { return std::is_lteq(order); }}),
    comparison<formulas::Greater>(
        {.name = "greater",
         .nd4j = "GreaterThan",
         .summary = "Where x > y",
         .holds_for_text = [](std::partial_ordering order) { return std::is_gt(order); }}),
    comparison<formulas::GreaterEqual>(
        {.name = "greater_equal",
         .nd4j = "GreaterThanOrEqual",
         .summary = "Where x >= y",
         .holds_for_text = [](std::partial_ordering order) { return std::is_gteq(order); }}),
    elementwise<formulas::WithinEpsilon, EpsilonOptions>(
        {.name = "epsilon", .nd4j = "Epsilon", .summary = "Where abs(x - y) <= eps"}),
    elementwise<formulas::RelativeError>({.name = "relative_error",
                                          .nd4j = "RelativeError",
                                          .summary = "abs(x - y) / (abs(x) + abs(y)), or 0 for two zeros"}),
    elementwise<formulas::BinaryRelativeError, ThresholdOptions>(
        {.name = "binary_relative_error",
         .nd4j = "BinaryRelativeError",
         .summary = "1 where relative_error is above threshold, else 0"}),
    elementwise<formulas::BinaryErrors, ErrorThresholdOptions>(
        {.name = "binary_minimum_absolute_relative_error",
         .nd4j = "BinaryMinimumAbsoluteRelativeError",
         .summary = "1 where relative_error is above threshold and abs(x - y) >= min_absolute, else 0"}),
    elementwise<formulas::IsClose, CloseOptions>(
        {.name = "isclose",
         .summary = "Where abs(x - y) <= atol + rtol * abs(y), or they are the same infinity"}),
    Op{.name = "allclose",
       .op_class = OpClass::distance,
       .dtypes = formula_dtypes<formulas::IsClose>,
       .operands = {"x", "y"},
       .takes_numbers = true,
       .of_nothing = 1,
       .by_name = calling<run_allclose>,
       .summary = "Whether isclose holds everywhere"},
};

const OpFamily comparison_family(comparison_rows);

}  // namespace

OPX_DEFINE_UNARY(comparison_rows, isnan, ElementwiseOptions)
OPX_DEFINE_UNARY(comparison_rows, isinf, ElementwiseOptions)
OPX_DEFINE_UNARY(comparison_rows, isfinite, ElementwiseOptions)
OPX_DEFINE_UNARY(comparison_rows, is_inf_or_nan, ElementwiseOptions)
OPX_DEFINE_UNARY(comparison_rows, is_positive, ElementwiseOptions)
OPX_DEFINE_UNARY(comparison_rows, is_negative, ElementwiseOptions)
OPX_DEFINE_UNARY(comparison_rows, signbit, ElementwiseOptions)

/// Defines the public function of a comparison, which takes text as well as numbers.
#define OPX_DEFINE_COMPARISON(name)                                                                \
  Array name(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) { \
    return run_comparison({&row(comparison_rows, #name), site, {x, y}}, options);                  \
  }

OPX_DEFINE_COMPARISON(equal)
OPX_DEFINE_COMPARISON(not_equal)
OPX_DEFINE_COMPARISON(less)
OPX_DEFINE_COMPARISON(less_equal)
OPX_DEFINE_COMPARISON(greater)
OPX_DEFINE_COMPARISON(greater_equal)

OPX_DEFINE_BINARY(comparison_rows, epsilon, x, y, EpsilonOptions)
OPX_DEFINE_BINARY(comparison_rows, relative_error, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(comparison_rows, binary_relative_error, x, y, ThresholdOptions)
OPX_DEFINE_BINARY(comparison_rows, binary_minimum_absolute_relative_error, x, y, ErrorThresholdOptions)
OPX_DEFINE_BINARY(comparison_rows, isclose, x, y, CloseOptions)

bool allclose(const Argument& x, const Argument& y, const AllCloseOptions& options, Site site) {
  return run_allclose({&row(comparison_rows, "allclose"), site, {x, y}}, options).item<bool>(site);
}

}  // namespace opx
