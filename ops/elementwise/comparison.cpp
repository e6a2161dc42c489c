// Tests, comparisons and measures of error: their rows of the op table, and their public functions.

#include "opx/comparison.hpp"

#include "array/elements/strings.hpp"
#include "executioner/execution.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/elementwise_op.hpp"
#include "ops/text.hpp"

namespace opx {

template <>
inline constexpr std::array parameters_of<EpsilonOptions>{
    Parameter<EpsilonOptions>{"eps", &EpsilonOptions::eps}};
template <>
inline constexpr std::array parameters_of<ThresholdOptions>{
    Parameter<ThresholdOptions>{"threshold", &ThresholdOptions::threshold}};
template <>
inline constexpr std::array parameters_of<ErrorThresholdOptions>{
    Parameter<ErrorThresholdOptions>{"threshold", &ErrorThresholdOptions::threshold},
    Parameter<ErrorThresholdOptions>{"min_absolute", &ErrorThresholdOptions::min_absolute}};

namespace {

template <class Options>
Options close_options(NamedCall& call) {
  Options options;
  call.read("rtol", options.rtol);
  call.read("atol", options.atol);
  call.read("equal_nan", options.equal_nan);
  if constexpr (requires { options.out; }) call.read("out", options.out);
  call.check_all_read();
  return options;
}

/// Borrows the options.
template <class Options>
std::array<NamedNumber, 3> tolerances(const Options& options) {
  static constexpr std::array<Scalar, 2> truth_values{0, 1};
  return {{{"rtol", &options.rtol},
           {"atol", &options.atol},
           {"equal_nan", &truth_values[options.equal_nan ? 1 : 0], true}}};
}

Results isclose_by_name(NamedCall& call) {
  const auto options = close_options<CloseOptions>(call);
  return run_formula(call.op, call.input(0), call.input(1), options.out, call.site, tolerances(options));
}

Array run_allclose(const Call& call, const AllCloseOptions& options) {
  Execution execution(call, options);
  const Parameters parameters = convert_parameters(execution, tolerances(options));
  const Dims shape = execution.broadcast_shape();
  execution.prepare(DType::boolean, {});
  const Array close = execution.temporary(DType::boolean, shape, Order::c);
  execution.map_aside(mapping_of<formulas::IsClose>(&parameters), {execution.source(0), execution.source(1)},
                      close);
  const Intervals is_true = compile(cond::not_equal(0), DType::boolean, call);
  execution.reduce({.reduction = Reduction::all, .compute = DType::u8, .condition = &is_true}, ~AxisMask{0},
                   close);
  return execution.finish();
}

Results allclose_by_name(NamedCall& call) {
  const auto options = close_options<AllCloseOptions>(call);
  return run_allclose(call.call(), options);
}

Array run_comparison(const Op& op, Input x, Input y, const ElementwiseOptions& options, const Site& site) {
  if (is_text(x.array) || is_text(y.array)) return compare_text({&op, site, {x, y}}, options.out);
  return run_elementwise(op, options, site, x, y);
}

Results comparison_by_name(NamedCall& call) {
  const auto options = elementwise_options<ElementwiseOptions>(call);
  const auto [x, y, w] = call.call().inputs;
  return run_comparison(call.op, x, y, options, call.site);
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
    elementwise<formulas::Equal>({.name = "equal", .nd4j = "EqualTo", .summary = "Where x == y"},
                                 comparison_by_name),
    elementwise<formulas::NotEqual>({.name = "not_equal", .nd4j = "NotEqualTo", .summary = "Where x != y"},
                                    comparison_by_name),
    elementwise<formulas::Less>({.name = "less", .nd4j = "LessThan", .summary = "Where x < y"},
                                comparison_by_name),
    elementwise<formulas::LessEqual>(
        {.name = "less_equal", .nd4j = "LessThanOrEqual", .summary = "Where x <= y"}, comparison_by_name),
    elementwise<formulas::Greater>({.name = "greater", .nd4j = "GreaterThan", .summary = "Where x > y"},
                                   comparison_by_name),
    elementwise<formulas::GreaterEqual>(
        {.name = "greater_equal", .nd4j = "GreaterThanOrEqual", .summary = "Where x >= y"},
        comparison_by_name),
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
    elementwise<formulas::IsClose>(
        {.name = "isclose",
         .summary = "Where abs(x - y) <= atol + rtol * abs(y), or they are the same infinity"},
        isclose_by_name),
    Op{.name = "allclose",
       .op_class = OpClass::distance,
       .dtypes = formula_dtypes<formulas::IsClose>,
       .operands = {"x", "y"},
       .takes_numbers = true,
       .of_nothing = 1,
       .by_name = allclose_by_name,
       .summary = "Whether isclose holds everywhere"},
};

const OpFamily comparison_family(comparison_rows);

}  // namespace

Array isnan(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(comparison_rows, "isnan"), options, site, x);
}

Array isinf(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(comparison_rows, "isinf"), options, site, x);
}

Array isfinite(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(comparison_rows, "isfinite"), options, site, x);
}

Array is_inf_or_nan(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(comparison_rows, "is_inf_or_nan"), options, site, x);
}

Array is_positive(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(comparison_rows, "is_positive"), options, site, x);
}

Array is_negative(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(comparison_rows, "is_negative"), options, site, x);
}

Array equal(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_comparison(row(comparison_rows, "equal"), x, y, options, site);
}

Array not_equal(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_comparison(row(comparison_rows, "not_equal"), x, y, options, site);
}

Array less(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_comparison(row(comparison_rows, "less"), x, y, options, site);
}

Array less_equal(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_comparison(row(comparison_rows, "less_equal"), x, y, options, site);
}

Array greater(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_comparison(row(comparison_rows, "greater"), x, y, options, site);
}

Array greater_equal(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_comparison(row(comparison_rows, "greater_equal"), x, y, options, site);
}

Array epsilon(const Argument& x, const Argument& y, const EpsilonOptions& options, Site site) {
  return run_elementwise(row(comparison_rows, "epsilon"), options, site, x, y);
}

Array relative_error(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(comparison_rows, "relative_error"), options, site, x, y);
}

Array binary_relative_error(const Argument& x, const Argument& y, const ThresholdOptions& options,
                            Site site) {
  return run_elementwise(row(comparison_rows, "binary_relative_error"), options, site, x, y);
}

Array binary_minimum_absolute_relative_error(const Argument& x, const Argument& y,
                                             const ErrorThresholdOptions& options, Site site) {
  return run_elementwise(row(comparison_rows, "binary_minimum_absolute_relative_error"), options, site, x, y);
}

Array isclose(const Argument& x, const Argument& y, const CloseOptions& options, Site site) {
  return run_formula(row(comparison_rows, "isclose"), x, y, options.out, site, tolerances(options));
}

bool allclose(const Argument& x, const Argument& y, const AllCloseOptions& options, Site site) {
  return run_allclose({&row(comparison_rows, "allclose"), site, {x, y}}, options).item<bool>(site);
}

}  // namespace opx
