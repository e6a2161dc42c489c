#include <algorithm>
#include <limits>

#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/indexing/steps.hpp"
#include "opx/order.hpp"

namespace opx {
namespace {

constexpr std::array bincount_rows{
    Op{.name = "bincount",
       .op_class = OpClass::statistics,
       .dtypes = dtypes::integers | DTypeSet{DType::boolean},
       .by_name = calling<bincount>,
       .summary = "How often each integer from 0 occurs, or the sum of its weights",
       .causes = causes::addition},
};

const OpFamily bincount_family(bincount_rows);

/// Returns one more than the greatest of the indices, which were converted to i64 from `dtype`.
std::int64_t bins_needed(Execution& execution, const Array& indices, DType dtype) {
  if (indices.size() == 0) return 0;
  const Array ends = execution.temporary(DType::i64, {2}, Order::c);
  execution.reduce_unchecked({.reduction = Reduction::min, .compute = DType::i64}, 0b1, indices, {},
                             stretch_of(ends, 0, 0, 1));
  execution.reduce_unchecked({.reduction = Reduction::max, .compute = DType::i64}, 0b1, indices, {},
                             stretch_of(ends, 0, 1, 1));
  const Array host = host_copy(execution, ends);
  const auto* const found = reinterpret_cast<const std::int64_t*>(state_of(host).address());
  const std::int64_t least = found[0];
  const std::int64_t greatest = found[1];
  if (least < 0 && dtype != DType::u64) {
    execution.call().refuse<ArithmeticError>(
        "x holds {}, but the bins start at 0. Subtract min(x) from it first.", least);
  }
  if (least < 0 || greatest == std::numeric_limits<std::int64_t>::max() || shape_problem({greatest + 1})) {
    execution.call().refuse<ShapeError>(
        "x holds {}, and no array has room for so many bins. Use unique_all, which counts only what occurs.",
        static_cast<std::uint64_t>(least < 0 ? least : greatest));
  }
  return greatest + 1;
}

/// Returns what each of the `count` elements adds to its bin: its weight as an f64, or else 1.
Array addends_of_bins(Execution& execution, const Array& weights, std::int64_t count) {
  if (weights.has_value()) {
    const Array resident = execution.resident(weights);
    return weights.dtype() == DType::f64 ? resident : dense_copy(execution, resident, DType::f64);
  }
  const Array one = execution.temporary(DType::i64, {}, Order::c);
  fill_unchecked(execution, one, 1);
  return make_view(one, {{count}, {0}});
}

}  // namespace

Array bincount(const Array& x, const BincountOptions& options, Site site) {
  const Array& weights = options.weights;
  const bool is_weighted = weights.has_value();
  const Call call{&row(bincount_rows, "bincount"), site, {x}};
  return dispatch(call, options, [&](Execution& execution) {
    if (is_weighted && !dtypes::reals.has(weights.dtype())) {
      call.refuse<DTypeError>(
          "weights is {}, but must be one of: {}.\nConvert it, as with weights.astype(DType::f64).",
          to_string(weights.dtype()), to_string(dtypes::reals));
    }
    // The plan's findings have the values in this slot.
    if (is_weighted) execution.admit_option(w_slot, weights, weights.dtype(), "weights");
    if (x.rank() != 1)
      call.refuse<ShapeError>("x has {} axes, but must be a vector. Reshape it to {{-1}}.", x.rank());
    if (is_weighted && weights.shape() != x.shape()) {
      call.refuse<ShapeError>("x is {} and weights is {}. Give one weight for each element.",
                              to_string(x.shape()), to_string(weights.shape()));
    }
    if (options.min_length < 0)
      call.refuse<ShapeError>("min_length is {}. Use 0 or more.", options.min_length);
    const Array indices = as_indices(execution, execution.resident(x));
    const std::int64_t bins = std::max(bins_needed(execution, indices, x.dtype()), options.min_length);
    const Array& z = execution.prepare(is_weighted ? DType::f64 : DType::i64, {bins});
    fill_unchecked(execution, z, 0);
    if (x.size() > 0)
      execution.run(plan_scatter_add(addends_of_bins(execution, weights, x.size()), 0, indices, z));
  });
}

}  // namespace opx
