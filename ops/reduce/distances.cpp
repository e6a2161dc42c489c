#include <cmath>
#include <vector>

#include "backends/formula_id.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/reduce/reduction_op.hpp"
#include "opx/distance.hpp"

namespace opx {
namespace {

/// The strides of both operands over one shape, which lines up each TAD of x with its partner in y.
struct Pairing {
  Dims shape{};
  std::array<Dims, 2> strides{};
  AxisMask axes = 0;
};

Pairing one_to_one(const Call& call, const Dims& shape, const Axes& axes,
                   const std::array<Array, 2>& operands) {
  Pairing pairing{.shape = shape, .axes = call.checked_axes(axes, shape.size())};
  for (std::size_t place = 0; place < operands.size(); ++place) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      pairing.strides[place].push_back(broadcast_stride(layout_of(operands[place]), axis, shape.size()));
  }
  return pairing;
}

/// The pairing's shape has x's kept axes, then y's kept axes, then the reduced axes.
Pairing all_pairs(const Call& call, const Axes& axes, const std::array<Array, 2>& operands) {
  Pairing pairing;
  std::vector<Layout> tads;
  for (std::size_t place = 0; place < operands.size(); ++place) {
    const Layout& layout = layout_of(operands[place]);
    const AxisMask own = call.checked_axes(axes.listed() ? axes : Axes{-1}, layout.rank());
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

Array reduce_pairs(const Call& call, const DistanceOptions& options, OptionsRef given, const Scalar& eps) {
  const Op& op = *call.op;
  const Array& x = *call.inputs[0].array;
  const Array& y = *call.inputs[1].array;
  return dispatch(call, options.out, given, [&](Execution& execution) {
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
    if (!(reducing.parameter >= 0))
      call.refuse<ConfigError>("eps is {}. Use a number from 0.", to_string(eps));
    execution.prepare(result, reduced_shape(pairing.shape, pairing.axes, options.keep_dims));

    const auto paired = [&](std::size_t place) {
      if (!options.all_pairs && layout_of(operands[place]).shape == pairing.shape) return operands[place];
      return make_view(operands[place], {pairing.shape, pairing.strides[place]});
    };
    const Array left = paired(0);
    const Array right = paired(1);
    if (op.formula == formula_id<formulas::Hamming> && dtypes::integers.has(input) && size_of(input) == 8) {
      // Neighbouring 64-bit integers could compare equal in f64.
      const Array unequal = execution.temporary(DType::boolean, pairing.shape, Order::c);
      execution.map_unchecked(mapping_of<formulas::NotEqual>(), {left, right}, unequal);
      execution.reduce({.reduction = Reduction::mean, .compute = DType::f64}, pairing.axes, unequal);
    } else {
      execution.reduce(reducing, pairing.axes, left, right);
    }
    if (options.axes.listed() && x.shape() == pairing.shape) execution.note_tad(pairing.axes);
  });
}

[[gnu::hot, gnu::noinline]] Array run_distance(const Call& call, const DistanceOptions& options) {
  const auto short_path = [&](ShortCall& short_call) {
    const DType dtype = short_call.dtype();
    if (options.all_pairs || options.dtype || !dtypes::floats.has(dtype)) return false;
    return try_short_reduction(
        short_call,
        {.reduction = Reduction::summation, .compute = compute_dtype(dtype), .summation = call.op->formula},
        options.axes, options.keep_dims, dtype);
  };
  return dispatch(call, options.out, ShortPath{short_path}, [&](const Call& general) {
    return reduce_pairs(general, options, OptionsRef(options), 0);
  });
}

template <class Formula>
consteval Op distance(Op op, DTypeSet dtypes = dtypes::reals, ByName by_name = calling<run_distance>) {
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
                                 .summary = "1 - sum(minimum(x, y)) / sum(maximum(x, y))",
                                 .causes = {.nan = "0 / 0"}}),
    distance<formulas::Hamming>({.name = "hamming_distance",
                                 .of_nothing = not_a_number,
                                 .nd4j = "SimpleHammingDistance",
                                 .summary = "The fraction of pairs that are unequal"}),
    distance<formulas::CountApart>(
        {.name = "equals_with_eps",
         .gives = Gives::index,
         .nd4j = "EqualsWithEps",
         .summary = "How many pairs differ by more than eps * max(1, abs(x), abs(y))"},
        dtypes::floats, calling<equals_with_eps>),
};

const OpFamily distance_family(distance_rows);

}  // namespace

/// Defines the public function `name`, which runs the row of that name on two arrays.
#define OPX_DEFINE_DISTANCE(name)                                                         \
  Array name(const Array& x, const Array& y, const DistanceOptions& options, Site site) { \
    return run_distance({&row(distance_rows, #name), site, {x, y}}, options);             \
  }

OPX_DEFINE_DISTANCE(dot)
OPX_DEFINE_DISTANCE(manhattan_distance)
OPX_DEFINE_DISTANCE(euclidean_distance)
OPX_DEFINE_DISTANCE(cosine_similarity)
OPX_DEFINE_DISTANCE(cosine_distance)
OPX_DEFINE_DISTANCE(jaccard_distance)
OPX_DEFINE_DISTANCE(hamming_distance)

Array equals_with_eps(const Array& x, const Array& y, const EqualsWithEpsOptions& options, Site site) {
  return reduce_pairs({&row(distance_rows, "equals_with_eps"), site, {x, y}},
                      {options.axes, options.keep_dims, options.all_pairs, {}, options.out},
                      OptionsRef(options), options.eps);
}

}  // namespace opx
