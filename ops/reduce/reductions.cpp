// This file defines the reductions of one operand. Those of two are in distances.cpp.

#include <algorithm>
#include <cmath>

#include "backends/formula_id.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "executioner/shadow/direct_call.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/reduce/reduction_op.hpp"
#include "opx/reduce.hpp"

namespace opx {
namespace {

/// The options and arguments of all the reductions, in one form.
struct Request {
  const Axes& axes;
  bool keep_dims;
  const Array& out;
  OptionsRef options;
  std::optional<DType> dtype{};
  std::int64_t ddof = 0;
  const Condition* condition = nullptr;
  const Scalar* p = nullptr;
};

/// Integers have no NaN to skip, and unsigned ones are their own magnitudes.
Reduction reduction_for(const Op& op, DType input) {
  if (dtypes::complexes.has(input)) return Reduction::summation;
  if (dtypes::floats.has(input)) return op.reduction;
  if (op.gives == Gives::total && op.reduction == Reduction::summation) return Reduction::sum;
  if (dtypes::signed_integers.has(input)) return op.reduction;
  if (op.reduction == Reduction::argamax) return Reduction::argmax;
  if (op.reduction == Reduction::argamin) return Reduction::argmin;
  return op.gives == Gives::total && op.reduction == Reduction::norm1 ? Reduction::sum : op.reduction;
}

DType arithmetic_dtype(Reduction reduction, Gives gives, DType input, DType result) {
  const bool by_magnitude = reduction == Reduction::argamax || reduction == Reduction::argamin;
  if (by_magnitude && dtypes::integers.has(input)) return DType::i64;
  if (gives != Gives::total && gives != Gives::real) return compute_dtype(input);
  return dtypes::inexact.has(result) ? float_arithmetic(input, result) : result_dtype(gives, input);
}

double checked_p(const Call& call, const Scalar& p, DType compute) {
  using Norm = formulas::PowerNorm;
  const double greatest = compute == DType::f32 ? Norm::greatest_order<float> : Norm::greatest_order<double>;
  const auto value = call.constant(p, DType::f64, "p").as<double>();
  if (value > 0 && std::isfinite(value)) return std::min(value, greatest);
  call.refuse<ConfigError>(
      "p is {}. Use a finite number above 0, or else norm_max, norm_min or count_nonzero.", to_string(p));
}

Reducing reducing_for(const Op& op, DType input, DType result, std::int64_t ddof) {
  const Reduction reduction = reduction_for(op, input);
  return {.reduction = reduction,
          .compute = arithmetic_dtype(reduction, op.gives, input, result),
          .ddof = ddof,
          .summation = op.formula,
          .skips_nan = reduction == Reduction::summation && op.skips_nan};
}

Array run_request(const Call& call, const Request& asked);

Array repeat_request(const Call& call, const Array& /*out*/, const void* asked) {
  return run_request(call, *static_cast<const Request*>(asked));
}

[[gnu::noinline]] Array run_general_request(const Call& call, const Request& asked) {
  if (shadow::is_direct(call, asked.out) && !asked.out.has_value() && !asked.dtype &&
      asked.condition == nullptr) [[unlikely]]
    return shadow::run_directly(call, asked.out, {repeat_request, &asked});
  return dispatch(call, asked.out, asked.options, [&](const Execution& execution) {
    if (asked.ddof < 0)
      call.refuse<ConfigError>("ddof is {}. Use 0 for a population, or 1 for a sample.", asked.ddof);
    const DType input = execution.dtype();
    const DType result = reduced_dtype(call, input, asked.dtype);
    Reducing reducing = reducing_for(*call.op, input, result, asked.ddof);
    if (asked.p != nullptr) reducing.parameter = checked_p(call, *asked.p, reducing.compute);
    return ReduceStep{reducing,
                      asked.condition != nullptr ? compile(*asked.condition, input, call) : Intervals(),
                      asked.axes, asked.keep_dims, result};
  });
}

[[gnu::hot, gnu::noinline]] Array run_request(const Call& call, const Request& asked) {
  const auto short_path = [&](ShortCall& short_call) {
    if (asked.dtype || asked.ddof < 0 || asked.condition != nullptr || asked.p != nullptr) return false;
    const DType result = result_dtype(call.op->gives, short_call.dtype());
    return try_short_reduction(short_call, reducing_for(*call.op, short_call.dtype(), result, asked.ddof),
                               asked.axes, asked.keep_dims, result);
  };
  return dispatch(call, asked.out, ShortPath{short_path},
                  [&](const Call& general) { return run_general_request(general, asked); });
}

Array run_reduction(const Call& call, const ReduceOptions& options) {
  return run_request(call,
                     {options.axes, options.keep_dims, options.out, OptionsRef(options), options.dtype});
}

Array run_norm_p(const Call& call, const Scalar& p, const ReduceOptions& options) {
  return run_request(
      call, {options.axes, options.keep_dims, options.out, {options, p}, options.dtype, 0, nullptr, &p});
}

Array run_statistic(const Call& call, const StatisticsOptions& options) {
  return run_request(
      call, {options.axes, options.keep_dims, options.out, OptionsRef(options), options.dtype, options.ddof});
}

Array run_index(const Call& call, const IndexOptions& options) {
  return run_request(call, {options.axes, options.keep_dims, options.out, OptionsRef(options)});
}

Array run_matching(const Call& call, const Condition& condition, const IndexOptions& options) {
  const OptionsRef all = call.op->argument != nullptr ? OptionsRef(options, condition) : OptionsRef(options);
  return run_request(call, {options.axes, options.keep_dims, options.out, all, {}, 0, &condition});
}

Array run_any_or_all(const Call& call, const std::optional<Condition>& condition,
                     const IndexOptions& options) {
  return run_matching(call, condition.value_or(cond::not_equal(0)), options);
}

/// `gives` applies unless the row sets its own. A row that takes complex numbers names a summation for them.
consteval Op reduction_row(Op op, OpClass op_class, Gives gives, ByName by_name) {
  op.op_class = op_class;
  op.dtypes = op.dtypes | dtypes::reals;
  if (op.gives == Gives::same) op.gives = gives;
  op.by_name = by_name;
  op.sharding = Sharding::along_axes;
  op.can_be_fused = true;
  return op;
}

consteval Op reduce(Op op) { return reduction_row(op, OpClass::reduce, Gives::same, calling<run_reduction>); }

template <class Formula, auto function = run_reduction>
consteval Op summation(Op op) {
  op.formula = formula_id<Formula>;
  op.reduction = Reduction::summation;
  return reduction_row(op, OpClass::reduce, Gives::real, calling<function>);
}

consteval Op statistic(Op op) {
  op.of_nothing = not_a_number;
  return reduction_row(op, OpClass::statistics, Gives::real, calling<run_statistic>);
}

consteval Op index_reduce(Op op) {
  return reduction_row(op, OpClass::index_reduce, Gives::index, calling<run_index>);
}

template <auto function>
consteval Op matching(Op op) {
  return reduction_row(op, OpClass::match_condition, Gives::index, calling<function>);
}

constexpr std::array reduction_rows{
    reduce({.name = "sum",
            .dtypes = dtypes::complexes,
            .gives = Gives::total,
            .formula = formula_id<formulas::ComplexSum>,
            .reduction = Reduction::sum,
            .nd4j = "Sum",
            .summary = "The sum",
            .causes = causes::addition,
            .merging = Merging::signed_sum}),
    reduce({.name = "prod",
            .gives = Gives::total,
            .reduction = Reduction::prod,
            .of_nothing = 1,
            .nd4j = "Prod",
            .summary = "The product",
            .causes = causes::multiplication,
            .merging = Merging::product}),
    reduce({.name = "mean",
            .dtypes = dtypes::complexes,
            .gives = Gives::real,
            .formula = formula_id<formulas::ComplexMean>,
            .reduction = Reduction::mean,
            .of_nothing = not_a_number,
            .nd4j = "Mean",
            .summary = "The mean",
            .causes = causes::addition,
            .merging = Merging::mean}),
    reduce({.name = "max",
            .reduction = Reduction::max,
            .nd4j = "Max",
            .summary = "The greatest value, or NaN",
            .merging = Merging::greatest}),
    reduce({.name = "min",
            .reduction = Reduction::min,
            .nd4j = "Min",
            .summary = "The least value, or NaN",
            .merging = Merging::least}),
    reduce({.name = "asum",
            .gives = Gives::total,
            .reduction = Reduction::norm1,
            .nd4j = "ASum",
            .summary = "The sum of magnitudes, in sum's dtype",
            .merging = Merging::sum}),
    reduce({.name = "norm1",
            .gives = Gives::real,
            .reduction = Reduction::norm1,
            .nd4j = "Norm1",
            .summary = "The sum of magnitudes",
            .merging = Merging::sum}),
    reduce({.name = "norm2",
            .gives = Gives::real,
            .reduction = Reduction::norm2,
            .nd4j = "Norm2, NormFrobenius",
            .summary = "The square root of the sum of squares",
            .merging = Merging::norm2}),
    reduce({.name = "norm_max",
            .gives = Gives::real,
            .reduction = Reduction::norm_max,
            .nd4j = "NormMax, AMax",
            .summary = "The greatest magnitude, or NaN",
            .merging = Merging::greatest}),
    reduce({.name = "norm_min",
            .gives = Gives::real,
            .reduction = Reduction::norm_min,
            .nd4j = "AMin",
            .summary = "The least magnitude, or NaN",
            .merging = Merging::least}),
    summation<formulas::NanSum>({.name = "nansum",
                                 .gives = Gives::total,
                                 .skips_nan = true,
                                 .summary = "The sum, skipping NaNs",
                                 .causes = causes::addition,
                                 .merging = Merging::signed_sum}),
    summation<formulas::NanMean>({.name = "nanmean",
                                  .of_nothing = not_a_number,
                                  .skips_nan = true,
                                  .summary = "The mean, skipping NaNs",
                                  .causes = {.nan = "mean of nothing but NaN", .nan_from_inf = "inf - inf"},
                                  .merging = Merging::nan_mean}),
    summation<formulas::MeanMagnitude>({.name = "amean",
                                        .of_nothing = not_a_number,
                                        .nd4j = "AMean",
                                        .summary = "The mean magnitude",
                                        .merging = Merging::mean}),
    summation<formulas::SquaredNorm>({.name = "squared_norm",
                                      .nd4j = "SquaredNorm",
                                      .summary = "The sum of squares",
                                      .merging = Merging::sum}),
    summation<formulas::Entropy>({.name = "entropy",
                                  .nd4j = "Entropy",
                                  .summary = "-sum(x * log(x))",
                                  .causes = causes::entropy,
                                  .merging = Merging::sum}),
    summation<formulas::LogEntropy>({.name = "log_entropy",
                                     .of_nothing = -HUGE_VAL,
                                     .nd4j = "LogEntropy",
                                     .summary = "log(entropy(x))",
                                     .causes = {.nan = causes::entropy.nan, .inf = "log of an entropy of 0"},
                                     .merging = Merging::log_entropy}),
    summation<formulas::ShannonEntropy>({.name = "shannon_entropy",
                                         .nd4j = "ShannonEntropy",
                                         .summary = "-sum(x * log2(x))",
                                         .causes = causes::entropy,
                                         .merging = Merging::sum}),
    summation<formulas::PowerNorm, run_norm_p>({.name = "norm_p",
                                                .argument = "p",
                                                .nd4j = "NormP",
                                                .summary = "sum(abs(x)^p)^(1/p)",
                                                .merging = Merging::norm_p}),
    statistic({.name = "var",
               .reduction = Reduction::var,
               .nd4j = "Variance",
               .summary = "The variance",
               .causes = causes::variance,
               .merging = Merging::variance}),
    statistic({.name = "stddev",
               .reduction = Reduction::stddev,
               .nd4j = "StandardDeviation",
               .summary = "The standard deviation",
               .causes = causes::variance,
               .merging = Merging::deviation}),
    index_reduce({.name = "argmax",
                  .reduction = Reduction::argmax,
                  .nd4j = "IndexMax",
                  .summary = "The first position of the greatest value",
                  .merging = Merging::place_of_greatest}),
    index_reduce({.name = "argmin",
                  .reduction = Reduction::argmin,
                  .nd4j = "IndexMin",
                  .summary = "The first position of the least value",
                  .merging = Merging::place_of_least}),
    index_reduce({.name = "argamax",
                  .reduction = Reduction::argamax,
                  .nd4j = "IndexAbsoluteMax",
                  .summary = "The first position of the greatest magnitude",
                  .merging = Merging::place_of_greatest}),
    index_reduce({.name = "argamin",
                  .reduction = Reduction::argamin,
                  .nd4j = "IndexAbsoluteMin",
                  .summary = "The first position of the least magnitude",
                  .merging = Merging::place_of_least}),
    matching<run_matching>({.name = "count",
                            .reduction = Reduction::count,
                            .argument = "condition",
                            .nd4j = "MatchCondition",
                            .summary = "How many elements meet the condition",
                            .merging = Merging::sum}),
    matching<count_nonzero>({.name = "count_nonzero",
                             .reduction = Reduction::count,
                             .nd4j = "CountNonZero",
                             .summary = "How many elements aren't 0",
                             .merging = Merging::sum}),
    matching<count_zero>({.name = "count_zero",
                          .reduction = Reduction::count,
                          .nd4j = "CountZero",
                          .summary = "How many elements are 0",
                          .merging = Merging::sum}),
    matching<run_any_or_all>({.name = "any",
                              .gives = Gives::mask,
                              .reduction = Reduction::any,
                              .argument = "condition",
                              .nd4j = "Any",
                              .summary = "Whether any element meets the condition, or isn't 0",
                              .merging = Merging::greatest}),
    matching<run_any_or_all>({.name = "all",
                              .gives = Gives::mask,
                              .reduction = Reduction::all,
                              .of_nothing = 1,
                              .argument = "condition",
                              .nd4j = "All",
                              .summary = "Whether all elements meet the condition, or aren't 0",
                              .merging = Merging::least}),
    matching<run_matching>({.name = "first_index",
                            .reduction = Reduction::first_index,
                            .of_nothing = -1,
                            .argument = "condition",
                            .nd4j = "FirstIndex",
                            .summary = "The first position that meets the condition, or -1",
                            .merging = Merging::first_match}),
    matching<run_matching>({.name = "last_index",
                            .reduction = Reduction::last_index,
                            .of_nothing = -1,
                            .argument = "condition",
                            .nd4j = "LastIndex",
                            .summary = "The last position that meets the condition, or -1",
                            .merging = Merging::last_match}),
};

const OpFamily reduction_family(reduction_rows);

}  // namespace

/// Defines the public function `name`, which passes the row of that name and one array to `run`.
#define OPX_DEFINE_REDUCTION(run, name, Options)                   \
  Array name(const Array& x, const Options& options, Site site) {  \
    return run({&row(reduction_rows, #name), site, {x}}, options); \
  }

OPX_DEFINE_REDUCTION(run_reduction, sum, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, prod, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, mean, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, max, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, min, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, asum, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, norm1, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, norm2, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, norm_max, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, norm_min, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, nansum, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, nanmean, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, amean, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, squared_norm, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, entropy, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, log_entropy, ReduceOptions)
OPX_DEFINE_REDUCTION(run_reduction, shannon_entropy, ReduceOptions)

Array norm_p(const Array& x, const Scalar& p, const ReduceOptions& options, Site site) {
  return run_norm_p({&row(reduction_rows, "norm_p"), site, {x}}, p, options);
}

OPX_DEFINE_REDUCTION(run_statistic, var, StatisticsOptions)
OPX_DEFINE_REDUCTION(run_statistic, stddev, StatisticsOptions)
OPX_DEFINE_REDUCTION(run_index, argmax, IndexOptions)
OPX_DEFINE_REDUCTION(run_index, argmin, IndexOptions)
OPX_DEFINE_REDUCTION(run_index, argamax, IndexOptions)
OPX_DEFINE_REDUCTION(run_index, argamin, IndexOptions)

/// Defines the public function of a reduction that takes a condition.
#define OPX_DEFINE_MATCHING(name)                                                                  \
  Array name(const Array& x, const Condition& condition, const IndexOptions& options, Site site) { \
    return run_matching({&row(reduction_rows, #name), site, {x}}, condition, options);             \
  }

OPX_DEFINE_MATCHING(count)
OPX_DEFINE_MATCHING(any)
OPX_DEFINE_MATCHING(all)
OPX_DEFINE_MATCHING(first_index)
OPX_DEFINE_MATCHING(last_index)

Array count_nonzero(const Array& x, const IndexOptions& options, Site site) {
  return run_matching({&row(reduction_rows, "count_nonzero"), site, {x}}, cond::not_equal(0), options);
}

Array count_zero(const Array& x, const IndexOptions& options, Site site) {
  return run_matching({&row(reduction_rows, "count_zero"), site, {x}}, cond::equal(0), options);
}

Array any(const Array& x, const IndexOptions& options, Site site) {
  return run_matching({&row(reduction_rows, "any"), site, {x}}, cond::not_equal(0), options);
}

Array all(const Array& x, const IndexOptions& options, Site site) {
  return run_matching({&row(reduction_rows, "all"), site, {x}}, cond::not_equal(0), options);
}

}  // namespace opx
