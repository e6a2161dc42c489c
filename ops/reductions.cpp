// Reductions, statistics, index reductions and count: their rows of the op table, and their public functions.

#include "executioner/execution.hpp"
#include "executioner/named_call.hpp"
#include "ops/conditions.hpp"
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
};

Request request(const ReduceOptions& options) {
  return {options.axes, options.keep_dims, options.out, options.dtype};
}

Request request(const StatisticsOptions& options) {
  return {options.axes, options.keep_dims, options.out, options.dtype, options.ddof};
}

Request request(const IndexOptions& options, const Condition* condition = nullptr) {
  return {.axes = options.axes, .keep_dims = options.keep_dims, .out = options.out, .condition = condition};
}

/// It gives one of the elements, or its position, and so needs at least one.
bool picks(Reduction reduction) {
  return reduction == Reduction::max || reduction == Reduction::min || gives_index(reduction);
}

DType natural_dtype(Reduction reduction, DType input) {
  if (gives_index(reduction) || reduction == Reduction::count) return DType::i64;
  if (picks(reduction) || dtypes::floats.has(input)) return input;
  if (reduction != Reduction::sum && reduction != Reduction::prod) return DType::f64;
  return dtypes::unsigned_integers.has(input) ? DType::u64 : DType::i64;
}

/// The dtypes that `.dtype` may ask for.
DTypeSet wider_dtypes(DType input, DType natural) {
  if (input == DType::f64) return {input};
  DTypeSet wider{natural, DType::f32, DType::f64};
  if (size_of(input) == 1) wider = wider | dtypes::halves;
  if (dtypes::floats.has(natural)) return wider;
  for (const DType integer : dtypes::integers.members()) {
    const bool keeps_sign = dtypes::signed_integers.has(integer) || !dtypes::signed_integers.has(input);
    if (integer == input || input == DType::boolean || (keeps_sign && size_of(integer) > size_of(input)))
      wider = wider | DTypeSet{integer};
  }
  return wider;
}

DType result_dtype(const Call& call, DType input, std::optional<DType> asked) {
  const DType natural = natural_dtype(call.op->reduction, input);
  if (!asked || *asked == natural) return natural;
  const DTypeSet allowed = wider_dtypes(input, natural);
  if (!allowed.has(*asked)) {
    call.refuse<DTypeError>(
        "dtype is {}, but it can only ask for a wider result: {}.\nTo narrow, convert the result with "
        "astype.",
        to_string(*asked), to_string(allowed));
  }
  return *asked;
}

DType arithmetic_dtype(Reduction reduction, DType input, DType result) {
  if (picks(reduction) || reduction == Reduction::count) return compute_dtype(input);
  if (dtypes::floats.has(input)) return compute_dtype(result);
  return dtypes::floats.has(result) ? DType::f64 : natural_dtype(reduction, input);
}

Array run_reduction(const Op& op, const Array& x, const Request& asked, const Site& site) {
  Execution execution({&op, site, {x}}, asked.out);
  const Call& call = execution.call();
  const Layout& layout = layout_of(x);
  const std::optional<AxisMask> axes = axis_mask(asked.axes, layout.rank());
  if (!axes) call.refuse<ShapeError>("{}", axes_problem(*asked.axes.listed(), layout.rank()));
  if (asked.ddof < 0)
    call.refuse<ConfigError>("ddof is {}. Use 0 for a population, or 1 for a sample.", asked.ddof);

  Dims shape;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    const bool reduced = has_axis(*axes, axis);
    if (reduced && layout.shape[axis] == 0 && picks(op.reduction)) {
      call.refuse<ShapeError>("axis {} is empty, and there is no {} of nothing. Check size() first.", axis,
                              op.name);
    }
    if (!reduced || asked.keep_dims) shape.push_back(reduced ? 1 : layout.shape[axis]);
  }
  const DType result = result_dtype(call, execution.dtype(), asked.dtype);
  const Intervals intervals =
      asked.condition != nullptr ? compile(*asked.condition, execution.dtype(), call) : Intervals();
  execution.prepare(result, shape);

  ReducePlan plan;
  plan.reduction = op.reduction;
  plan.compute = arithmetic_dtype(op.reduction, execution.dtype(), result);
  plan.ddof = asked.ddof;
  plan.condition = &intervals;
  execution.reduce(plan, *axes);
  if (asked.axes.listed()) execution.note_tad(*axes);
  return execution.finish();
}

template <class Options>
Array reduce_by_name(NamedCall& call) {
  Options options;
  call.read("axes", options.axes);
  call.read("keep_dims", options.keep_dims);
  if constexpr (requires { options.ddof; }) call.read("ddof", options.ddof);
  if constexpr (requires { options.dtype; }) call.read("dtype", options.dtype);
  call.read("out", options.out);
  Request asked = request(options);
  if (call.op.op_class == OpClass::match_condition) asked.condition = &call.condition();
  call.check_all_read();
  return run_reduction(call.op, call.array(0), asked, call.site);
}

template <OpClass op_class, class Options>
consteval Op reduction_row(Op op) {
  op.op_class = op_class;
  op.dtypes = dtypes::storable;
  op.by_name = reduce_by_name<Options>;
  return op;
}

consteval Op reduce(Op op) { return reduction_row<OpClass::reduce, ReduceOptions>(op); }
consteval Op statistic(Op op) { return reduction_row<OpClass::statistics, StatisticsOptions>(op); }
consteval Op index_reduce(Op op) { return reduction_row<OpClass::index_reduce, IndexOptions>(op); }
consteval Op condition_reduce(Op op) { return reduction_row<OpClass::match_condition, IndexOptions>(op); }

constexpr std::array rows{
    reduce({.name = "sum", .reduction = Reduction::sum, .nd4j = "Sum", .summary = "The sum"}),
    reduce({.name = "prod", .reduction = Reduction::prod, .nd4j = "Prod", .summary = "The product"}),
    reduce({.name = "mean", .reduction = Reduction::mean, .nd4j = "Mean", .summary = "The mean"}),
    reduce(
        {.name = "max", .reduction = Reduction::max, .nd4j = "Max", .summary = "The greatest value, or NaN"}),
    reduce({.name = "min", .reduction = Reduction::min, .nd4j = "Min", .summary = "The least value, or NaN"}),
    reduce({.name = "norm1",
            .reduction = Reduction::norm1,
            .nd4j = "Norm1",
            .summary = "The sum of magnitudes"}),
    reduce({.name = "norm2",
            .reduction = Reduction::norm2,
            .nd4j = "Norm2",
            .summary = "The root of the sum of squares"}),
    reduce({.name = "norm_max",
            .reduction = Reduction::norm_max,
            .nd4j = "NormMax",
            .summary = "The greatest magnitude, or NaN"}),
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
    condition_reduce({.name = "count",
                      .reduction = Reduction::count,
                      .nd4j = "MatchCondition",
                      .summary = "How many meet the condition"}),
};

const OpFamily family(rows);

}  // namespace

Array sum(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(rows, "sum"), x, request(options), site);
}

Array prod(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(rows, "prod"), x, request(options), site);
}

Array mean(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(rows, "mean"), x, request(options), site);
}

Array max(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(rows, "max"), x, request(options), site);
}

Array min(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(rows, "min"), x, request(options), site);
}

Array norm1(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(rows, "norm1"), x, request(options), site);
}

Array norm2(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(rows, "norm2"), x, request(options), site);
}

Array norm_max(const Array& x, const ReduceOptions& options, Site site) {
  return run_reduction(row(rows, "norm_max"), x, request(options), site);
}

Array var(const Array& x, const StatisticsOptions& options, Site site) {
  return run_reduction(row(rows, "var"), x, request(options), site);
}

Array stddev(const Array& x, const StatisticsOptions& options, Site site) {
  return run_reduction(row(rows, "stddev"), x, request(options), site);
}

Array argmax(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(rows, "argmax"), x, request(options), site);
}

Array argmin(const Array& x, const IndexOptions& options, Site site) {
  return run_reduction(row(rows, "argmin"), x, request(options), site);
}

Array count(const Array& x, const Condition& condition, const IndexOptions& options, Site site) {
  return run_reduction(row(rows, "count"), x, request(options, &condition), site);
}

}  // namespace opx
