// The reductions of two operands: their rows of the op table, and their public functions.

#include <cmath>
#include <vector>

#include "backends/formula_id.hpp"
#include "executioner/execution.hpp"
#include "executioner/options/named_call.hpp"
#include "ops/reduce/reduction_op.hpp"
#include "opx/distance.hpp"

namespace opx {
namespace {

/// The two operands' layouts over one shape, in which each TAD of x lies beside its partner.
struct Pairing {
  Dims shape{};
  std::array<Dims, 2> strides{};
  AxisMask axes = 0;
};

Pairing one_to_one(const Call& call, const Dims& shape, const Axes& axes,
                   const std::array<Array, 2>& operands) {
  Pairing pairing{.shape = shape, .axes = checked_axes(call, axes, shape.size())};
  for (std::size_t place = 0; place < operands.size(); ++place) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      pairing.strides[place].push_back(broadcast_stride(layout_of(operands[place]), axis, shape.size()));
  }
  return pairing;
}

/// x's other axes, then y's, then those that are reduced.
Pairing all_pairs(const Call& call, const Axes& axes, const std::array<Array, 2>& operands) {
  Pairing pairing;
  std::vector<Layout> tads;
  for (std::size_t place = 0; place < operands.size(); ++place) {
    const Layout& layout = layout_of(operands[place]);
    const AxisMask own = checked_axes(call, axes.listed() ? axes : Axes{-1}, layout.rank());
    tads.push_back(tad_layout(layout, own));
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      if (has_axis(own, axis)) continue;
      pairing.shape.push_back(layout.shape[axis]);
      pairing.strides[place].push_back(layout.strides[axis]);
      pairing.strides[1 - place].push_back(0);
    }
  }
  if (tads[0].shape != tads[1].shape) {
    call.refuse<ShapeError>("x's TADs are {}, but y's are {}. To go in pairs, they must have one shape.",
                            to_string(tads[0].shape), to_string(tads[1].shape));
  }
  const std::size_t kept = pairing.shape.size();
  for (std::size_t axis = 0; axis < tads[0].rank(); ++axis) {
    pairing.shape.push_back(tads[0].shape[axis]);
    for (std::size_t place = 0; place < operands.size(); ++place)
      pairing.strides[place].push_back(tads[place].strides[axis]);
  }
  if (const auto problem = shape_problem(pairing.shape))
    call.refuse<ShapeError>("of all the pairs, {}", *problem);
  for (std::size_t axis = kept; axis < pairing.shape.size(); ++axis) pairing.axes |= AxisMask{1} << axis;
  return pairing;
}

Array run_distance(const Op& op, const Array& x, const Array& y, const DistanceOptions& options,
                   const Site& site, const Scalar& eps = 0) {
  const auto all_options = options_and(options, "eps", eps);
  Execution execution({&op, site, {x, y}}, options.out);
  execution.note_options(OptionsRef(all_options));
  const Call& call = execution.call();
  const std::array operands{execution.resident(x), execution.resident(y)};
  const Pairing pairing = options.all_pairs
                              ? all_pairs(call, options.axes, operands)
                              : one_to_one(call, execution.broadcast_shape(), options.axes, operands);
  const DType input = execution.dtype();
  const DType result = reduced_dtype(call, input, options.dtype);
  const Reducing reducing{.reduction = Reduction::summation,
                          .compute = float_arithmetic(input, result),
                          .summation = op.formula,
                          .parameter = call.constant(eps, DType::f64, "eps").as<double>()};
  if (!(reducing.parameter >= 0)) call.refuse<ConfigError>("eps is {}. Use a number from 0.", to_string(eps));
  execution.prepare(result, reduced_shape(pairing.shape, pairing.axes, options.keep_dims));

  const Array left = make_view(operands[0], {pairing.shape, pairing.strides[0]});
  const Array right = make_view(operands[1], {pairing.shape, pairing.strides[1]});
  if (op.formula == formula_id<formulas::Hamming> && dtypes::integers.has(input) && size_of(input) == 8) {
    // In f64, neighbours would pass for equal.
    const Array unequal = execution.temporary(DType::boolean, pairing.shape, Order::c);
    execution.map_aside(mapping_of<formulas::NotEqual>(), {left, right}, unequal);
    execution.reduce({.reduction = Reduction::mean, .compute = DType::f64}, pairing.axes, unequal);
  } else {
    execution.reduce(reducing, pairing.axes, left, right);
  }
  if (options.axes.listed() && x.shape() == pairing.shape) execution.note_tad(pairing.axes);
  return execution.finish();
}

template <class Options>
Options distance_options(NamedCall& call) {
  Options options;
  call.read("axes", options.axes);
  call.read("keep_dims", options.keep_dims);
  call.read("all_pairs", options.all_pairs);
  if constexpr (requires { options.eps; }) {
    call.read("eps", options.eps);
  } else {
    call.read("dtype", options.dtype);
  }
  call.read("out", options.out);
  call.check_all_read();
  return options;
}

Results distance_by_name(NamedCall& call) {
  const auto options = distance_options<DistanceOptions>(call);
  return run_distance(call.op, call.array(0), call.array(1), options, call.site);
}

Results equals_with_eps_by_name(NamedCall& call) {
  const auto options = distance_options<EqualsWithEpsOptions>(call);
  return equals_with_eps(call.array(0), call.array(1), options, call.site);
}

template <class Formula>
consteval Op distance(Op op, DTypeSet dtypes = dtypes::reals,
                      Results (*by_name)(NamedCall&) = distance_by_name) {
  op.op_class = OpClass::distance;
  op.dtypes = dtypes;
  op.operands = {"x", "y"};
  if (op.gives == Gives::same) op.gives = Gives::real;
  op.formula = formula_id<Formula>;
  op.by_name = by_name;
  return op;
}

constexpr std::array distance_rows{
    distance<formulas::Dot>({.name = "dot", .nd4j = "Dot", .summary = "sum(x * y)"}),
    distance<formulas::Manhattan>(
        {.name = "manhattan_distance", .nd4j = "ManhattanDistance", .summary = "sum(abs(x - y))"}),
    distance<formulas::Euclidean>(
        {.name = "euclidean_distance", .nd4j = "EuclideanDistance", .summary = "sqrt(sum((x - y)^2))"}),
    distance<formulas::CosineSimilarity>({.name = "cosine_similarity",
                                          .of_nothing = not_a_number,
                                          .nd4j = "CosineSimilarity",
                                          .summary = "dot(x, y) / (norm2(x) * norm2(y))"}),
    distance<formulas::CosineDistance>({.name = "cosine_distance",
                                        .of_nothing = not_a_number,
                                        .nd4j = "CosineDistance",
                                        .summary = "1 - cosine_similarity(x, y)"}),
    distance<formulas::Jaccard>({.name = "jaccard_distance",
                                 .of_nothing = not_a_number,
                                 .nd4j = "JaccardDistance",
                                 .summary = "1 - sum(minimum(x, y)) / sum(maximum(x, y))"}),
    distance<formulas::Hamming>({.name = "hamming_distance",
                                 .of_nothing = not_a_number,
                                 .nd4j = "SimpleHammingDistance",
                                 .summary = "The fraction of pairs that are unequal"}),
    distance<formulas::CountApart>(
        {.name = "equals_with_eps",
         .gives = Gives::index,
         .nd4j = "EqualsWithEps",
         .summary = "How many pairs differ by more than eps * max(1, abs(x), abs(y))"},
        dtypes::floats, equals_with_eps_by_name),
};

const OpFamily distance_family(distance_rows);

}  // namespace

Array dot(const Array& x, const Array& y, const DistanceOptions& options, Site site) {
  return run_distance(row(distance_rows, "dot"), x, y, options, site);
}

Array manhattan_distance(const Array& x, const Array& y, const DistanceOptions& options, Site site) {
  return run_distance(row(distance_rows, "manhattan_distance"), x, y, options, site);
}

Array euclidean_distance(const Array& x, const Array& y, const DistanceOptions& options, Site site) {
  return run_distance(row(distance_rows, "euclidean_distance"), x, y, options, site);
}

Array cosine_similarity(const Array& x, const Array& y, const DistanceOptions& options, Site site) {
  return run_distance(row(distance_rows, "cosine_similarity"), x, y, options, site);
}

Array cosine_distance(const Array& x, const Array& y, const DistanceOptions& options, Site site) {
  return run_distance(row(distance_rows, "cosine_distance"), x, y, options, site);
}

Array jaccard_distance(const Array& x, const Array& y, const DistanceOptions& options, Site site) {
  return run_distance(row(distance_rows, "jaccard_distance"), x, y, options, site);
}

Array hamming_distance(const Array& x, const Array& y, const DistanceOptions& options, Site site) {
  return run_distance(row(distance_rows, "hamming_distance"), x, y, options, site);
}

Array equals_with_eps(const Array& x, const Array& y, const EqualsWithEpsOptions& options, Site site) {
  return run_distance(row(distance_rows, "equals_with_eps"), x, y,
                      {options.axes, options.keep_dims, options.all_pairs, {}, options.out}, site,
                      options.eps);
}

}  // namespace opx
