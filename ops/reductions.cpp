// The reductions of one operand: their rows of the op table, and their public functions.

#include <cmath>

#include "backends/formula_id.hpp"
#include "executioner/execution.hpp"
#include "executioner/options/named_call.hpp"
#include "executioner/sharded.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/reduce/reduction_op.hpp"
#include "opx/reduce.hpp"

namespace opx {
namespace {

/// The options of any reduction.
struct Request {
  const Axes& axes;
  bool keep_dims;
  const Array& out;
  std::optional<DType> dtype{};
  std::int64_t ddof = 0;
  const Condition* condition = nullptr;
  const Scalar* p = nullptr;
};

Request request(const ReduceOptions& options, const Scalar* p = nullptr) {
  return {.axes = options.axes,
          .keep_dims = options.keep_dims,
          .out = options.out,
          .dtype = options.dtype,
          .p = p};
}

Request request(const StatisticsOptions& options) {
  return {options.axes, options.keep_dims, options.out, options.dtype, options.ddof};
}

Request request(const IndexOptions& options, const Condition& condition) {
  return {.axes = options.axes, .keep_dims = options.keep_dims, .out = options.out, .condition = &condition};
}

Request request(const IndexOptions& options) { return {options.axes, options.keep_dims, options.out}; }

/// It gives one of the elements, or its position, and so needs at least one.
bool picks(Reduction reduction) {
  return reduction == Reduction::max || reduction == Reduction::min || reduction == Reduction::norm_min ||
         finds_extreme(reduction);
}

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

double checked_p(const Call& call, const Scalar& p) {
  const auto value = call.constant(p, DType::f64, "p").as<double>();
  if (value > 0 && std::isfinite(value)) return value;
  call.refuse<ConfigError>(
      "p is {}. Use a finite number above 0, or else norm_max, norm_min or count_nonzero.", to_string(p));
}

Array run_reduction(const Op& op, const Array& x, const Request& asked, const Site& site) {
  const Call given{&op, site, {x}};
  if (is_sharded(given, asked.out)) return run_sharded(given, asked.out, OptionsRef(asked));
  Execution execution(given, asked);
  const Call& call = execution.call();
  if (asked.ddof < 0)
    call.refuse<ConfigError>("ddof is {}. Use 0 for a population, or 1 for a sample.", asked.ddof);
  const DType input = execution.dtype();
  const DType result = reduced_dtype(call, input, asked.dtype);
  const Intervals intervals =
      asked.condition != nullptr ? compile(*asked.condition, input, call) : Intervals();
  const Reduction reduction = reduction_for(op, input);
  const Reducing reducing{
      .reduction = reduction,
      .compute = arithmetic_dtype(reduction, op.gives, input, result),
      .ddof = asked.ddof,
      .condition = &intervals,
      .summation = op.formula,
      .parameter = asked.p != nullptr ? checked_p(call, *asked.p) : 0,
      .skips_nan = reduction == Reduction::summation && (op.formula == formula_id<formulas::NanSum> ||
                                                         op.formula == formula_id<formulas::NanMean>)};

  if (active_tracer != nullptr) {
    return active_tracer->note_reduction(execution.observation(),
                                         {reducing, intervals, asked.axes, asked.keep_dims}, result);
  }

  const Dims& shape = x.shape();
  const AxisMask axes = checked_axes(call, asked.axes, shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (has_axis(axes, axis) && shape[axis] == 0 && picks(op.reduction))
      call.refuse<ShapeError>("axis {} is empty, and there is no {} of nothing. Check size() first.", axis,
                              op.name);
  }
  execution.prepare(result, reduced_shape(shape, axes, asked.keep_dims));
  const Array resident = execution.resident(x);
  if (dtypes::complexes.has(input)) {
    execution.reduce(reducing, axes, part_of(resident, ComplexPart::real),
                     part_of(resident, ComplexPart::imaginary));
  } else {
    execution.reduce(reducing, axes, resident);
  }
  if (asked.axes.listed()) execution.note_tad(axes);
  return execution.finish();
}

/// Which condition an op has.
enum class Tests : std::uint8_t { nothing, given, given_or_nonzero, nonzero, zero };

template <class Options, Tests tests = Tests::nothing>
Results reduce_by_name(NamedCall& call) {
  Scalar p = 0;
  const bool has_p =
      call.op.reduction == Reduction::summation && call.op.formula == formula_id<formulas::PowerNorm>;
  if (has_p) call.require("p", p);
  const bool given = tests == Tests::given || (tests == Tests::given_or_nonzero && call.has("condition"));
  const Condition condition = given                  ? call.condition()
                              : tests == Tests::zero ? cond::equal(0)
                                                     : cond::not_equal(0);
  Options options;
  call.read("axes", options.axes);
  call.read("keep_dims", options.keep_dims);
  if constexpr (requires { options.ddof; }) call.read("ddof", options.ddof);
  if constexpr (requires { options.dtype; }) call.read("dtype", options.dtype);
  call.read("out", options.out);
  call.check_all_read();
  Request asked = request(options);
  if (has_p) asked.p = &p;
  if (tests != Tests::nothing) asked.condition = &condition;
  return run_reduction(call.op, call.array(0), asked, call.site);
}

/// `gives` stands unless the row has its own. A row that takes complex numbers has a summation for them.
consteval Op reduction_row(Op op, OpClass op_class, Gives gives, Results (*by_name)(NamedCall&)) {
  op.op_class = op_class;
  op.dtypes = op.dtypes | dtypes::reals;
  if (op.gives == Gives::same) op.gives = gives;
  op.by_name = by_name;
  op.can_be_fused = true;
  return op;
}

consteval Op reduce(Op op) {
  return reduction_row(op, OpClass::reduce, Gives::same, reduce_by_name<ReduceOptions>);
}

template <class Formula>
consteval Op summation(Op op) {
  op.formula = formula_id<Formula>;
  op.reduction = Reduction::summation;
  return reduction_row(op, OpClass::reduce, Gives::real, reduce_by_name<ReduceOptions>);
}

consteval Op statistic(Op op) {
  op.of_nothing = not_a_number;
  return reduction_row(op, OpClass::statistics, Gives::real, reduce_by_name<StatisticsOptions>);
}

consteval Op index_reduce(Op op) {
  return reduction_row(op, OpClass::index_reduce, Gives::index, reduce_by_name<IndexOptions>);
}

template <Tests tests>
consteval Op matching(Op op) {
  return reduction_row(op, OpClass::match_condition, Gives::index, reduce_by_name<IndexOptions, tests>);
}

constexpr std::array reduction_rows{
    reduce({.name = "sum",
            .dtypes = dtypes::complexes,
            .gives = Gives::total,
            .formula = formula_id<formulas::ComplexSum>,
            .reduction = Reduction::sum,
            .nd4j = "Sum",
            .summary = "The sum"}),
    reduce({.name = "prod",
            .gives = Gives::total,
            .reduction = Reduction::prod,
            .of_nothing = 1,
            .nd4j = "Prod",
            .summary = "The product"}),
    reduce({.name = "mean",
            .dtypes = dtypes::complexes,
            .gives = Gives::real,
            .formula = formula_id<formulas::ComplexMean>,
            .reduction = Reduction::mean,
            .of_nothing = not_a_number,
            .nd4j = "Mean",
            .summary = "The mean"}),
    reduce(
        {.name = "max", .reduction = Reduction::max, .nd4j = "Max", .summary = "The greatest value, or NaN"}),
    reduce({.name = "min", .reduction = Reduction::min, .nd4j = "Min", .summary = "The least value, or NaN"}),
    reduce({.name = "asum",
            .gives = Gives::total,
            .reduction = Reduction::norm1,
            .nd4j = "ASum",
            .summary = "The sum of magnitudes, in sum's dtype"}),
    reduce({.name = "norm1",
            .gives = Gives::real,
            .reduction = Reduction::norm1,
            .nd4j = "Norm1",
            .summary = "The sum of magnitudes"}),
    reduce({.name = "norm2",
            .gives = Gives::real,
            .reduction = Reduction::norm2,
            .nd4j = "Norm2, NormFrobenius",
            .summary = "The root of the sum of squares"}),
    reduce({.name = "norm_max",
            .gives = Gives::real,
            .reduction = Reduction::norm_max,
            .nd4j = "NormMax, AMax",
            .summary = "The greatest magnitude, or NaN"}),
    reduce({.name = "norm_min",
            .gives = Gives::real,
            .reduction = Reduction::norm_min,
            .nd4j = "AMin",
            .summary = "The least magnitude, or NaN"}),
    summation<formulas::NanSum>(
        {.name = "nansum", .gives = Gives::total, .summary = "The sum of what isn't NaN"}),
    summation<formulas::NanMean>(
        {.name = "nanmean", .of_nothing = not_a_number, .summary = "The mean of what isn't NaN"}),
    summation<formulas::MeanMagnitude>(
        {.name = "amean", .of_nothing = not_a_number, .nd4j = "AMean", .summary = "The mean magnitude"}),
    summation<formulas::SquaredNorm>(
        {.name = "squared_norm", .nd4j = "SquaredNorm", .summary = "The sum of squares"}),
    summation<formulas::Entropy>({.name = "entropy", .nd4j = "Entropy", .summary = "-sum(x * log(x))"}),
    summation<formulas::LogEntropy>(
        {.name = "log_entropy", .of_nothing = -HUGE_VAL, .nd4j = "LogEntropy", .summary = "log(entropy(x))"}),
    summation<formulas::ShannonEntropy>(
        {.name = "shannon_entropy", .nd4j = "ShannonEntropy", .summary = "-sum(x * log2(x))"}),
    summation<formulas::PowerNorm>({.name = "norm_p", .nd4j = "NormP", .summary = "sum(abs(x)^p)^(1/p)"}),
    statistic({.name = "var", .reduction = Reduction::var, .nd4j = "Variance", .summary = "The variance"}),
    statistic({.name = "stddev",
               .reduction = Reduction::stddev,
               .nd4j = "StandardDeviation",
               .summary = "The standard deviation"}),
    index_reduce({.name = "argmax",
                  .reduction = Reduction::argmax,
                  .nd4j = "IndexMax",
                  .summary = "The first position of the greatest value"}),
    index_reduce({.name = "argmin",
                  .reduction = Reduction::argmin,
                  .nd4j = "IndexMin",
                  .summary = "The first position of the least value"}),
    index_reduce({.name = "argamax",
                  .reduction = Reduction::argamax,
                  .nd4j = "IndexAbsoluteMax",
                  .summary = "The first position of the greatest magnitude"}),
    index_reduce({.name = "argamin",
                  .reduction = Reduction::argamin,
                  .nd4j = "IndexAbsoluteMin",
                  .summary = "The first position of the least magnitude"}),
    matching<Tests::given>({.name = "count",
                            .reduction = Reduction::count,
                            .nd4j = "MatchCondition",
                            .summary = "How many meet the condition"}),
    matching<Tests::nonzero>({.name = "count_nonzero",
                              .reduction = Reduction::count,
                              .nd4j = "CountNonZero",
                              .summary = "How many aren't 0"}),
    matching<Tests::zero>({.name = "count_zero",
                           .reduction = Reduction::count,
                           .nd4j = "CountZero",
                           .summary = "How many are 0"}),
    matching<Tests::given_or_nonzero>({.name = "any",
                                       .gives = Gives::mask,
                                       .reduction = Reduction::any,
                                       .nd4j = "Any",
                                       .summary = "Whether one meets the condition, or isn't 0"}),
    matching<Tests::given_or_nonzero>({.name = "all",
                                       .gives = Gives::mask,
                                       .reduction = Reduction::all,
                                       .of_nothing = 1,
                                       .nd4j = "All",
                                       .summary = "Whether all meet the condition, or aren't 0"}),
    matching<Tests::given>({.name = "first_index",
                            .reduction = Reduction::first_index,
                            .of_nothing = -1,
                            .nd4j = "FirstIndex",
                            .summary = "The first position that meets the condition, or -1"}),
    matching<Tests::given>({.name = "last_index",
                            .reduction = Reduction::last_index,
                            .of_nothing = -1,
                            .nd4j = "LastIndex",
                            .summary = "The last position that meets the condition, or -1"}),
};

const OpFamily reduction_family(reduction_rows);

}  // namespace

Array sum(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "sum"), x, request(options), site);
}

Array prod(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "prod"), x, request(options), site);
}

Array mean(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "mean"), x, request(options), site);
}

Array max(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "max"), x, request(options), site);
}

Array min(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "min"), x, request(options), site);
}

Array asum(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "asum"), x, request(options), site);
}

Array norm1(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "norm1"), x, request(options), site);
}

Array norm2(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "norm2"), x, request(options), site);
}

Array norm_max(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "norm_max"), x, request(options), site);
}

Array norm_min(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "norm_min"), x, request(options), site);
}

Array nansum(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "nansum"), x, request(options), site);
}

Array nanmean(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "nanmean"), x, request(options), site);
}

Array amean(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "amean"), x, request(options), site);
}

Array squared_norm(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "squared_norm"), x, request(options), site);
}

Array entropy(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "entropy"), x, request(options), site);
}

Array log_entropy(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "log_entropy"), x, request(options), site);
}

Array shannon_entropy(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "shannon_entropy"), x, request(options), site);
}

Array norm_p(const Array& x, const Scalar& p, const ReduceOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "norm_p"), x, request(options, &p), site);
}

Array var(const Array& x, const StatisticsOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "var"), x, request(options), site);
}

Array stddev(const Array& x, const StatisticsOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "stddev"), x, request(options), site);
}

Array argmax(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "argmax"), x, request(options), site);
}

Array argmin(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "argmin"), x, request(options), site);
}

Array argamax(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "argamax"), x, request(options), site);
}

Array argamin(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "argamin"), x, request(options), site);
}

Array count(const Array& x, const Condition& condition, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "count"), x, request(options, condition), site);
}

Array count_nonzero(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "count_nonzero"), x, request(options, cond::not_equal(0)), site);
}

Array count_zero(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "count_zero"), x, request(options, cond::equal(0)), site);
}

Array any(const Array& x, const Condition& condition, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "any"), x, request(options, condition), site);
}

Array any(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "any"), x, request(options, cond::not_equal(0)), site);
}

Array all(const Array& x, const Condition& condition, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "all"), x, request(options, condition), site);
}

Array all(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "all"), x, request(options, cond::not_equal(0)), site);
}

Array first_index(const Array& x, const Condition& condition, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "first_index"), x, request(options, condition), site);
}

Array last_index(const Array& x, const Condition& condition, const IndexOptions& options, Site site) {
  return run_reduction(row(reduction_rows, "last_index"), x, request(options, condition), site);
}

}  // namespace opx
