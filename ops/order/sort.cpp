#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "executioner/several_results.hpp"
#include "ops/order/steps.hpp"
#include "opx/order.hpp"

namespace opx {

inline std::vector<Array> results_of(TopK top) { return {std::move(top.values), std::move(top.indices)}; }

namespace {

constexpr std::array sort_rows{
    Op{.name = "sort",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::reals,
       .panics = Panics::never,
       .by_name = calling<sort>,
       .nd4j = "sort",
       .summary = "The elements in order along an axis, with NaNs last",
       .sharding = Sharding::along_axis},
    Op{.name = "argsort",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::reals,
       .gives = Gives::index,
       .panics = Panics::never,
       .by_name = calling<argsort>,
       .nd4j = "sortWithIndices",
       .summary = "The positions from which sort takes its elements",
       .sharding = Sharding::along_axis},
    Op{.name = "top_k",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::reals,
       .panics = Panics::never,
       .argument = "k",
       .by_name = calling<top_k>,
       .nd4j = "TopK",
       .summary = "The k greatest elements along an axis, and their positions",
       .sharding = Sharding::along_axis},
};

const OpFamily sort_family(sort_rows);

Array run_sort(const Op& op, const Array& x, const SortOptions& options, const Site& site) {
  return dispatch({&op, site, {x}}, options, [&](Execution& execution) {
    const std::size_t axis = checked_axis(execution.call(), options.axis, x.shape().size());
    const Array& z = execution.prepare(result_dtype(op.gives, x.dtype()), x.shape());
    execution.note_tad(AxisMask{1} << axis);
    const Array input = execution.resident(x);
    const Array none;
    const bool gives_indices = op.gives == Gives::index;
    write_clear(execution, z, may_overlap(input, z), [&](const Array& target) {
      sort_lines(execution, input, axis, key_rule(x.dtype(), options.descending),
                 gives_indices ? none : target, gives_indices ? target : none);
    });
  });
}

}  // namespace

Array sort(const Array& x, const SortOptions& options, Site site) {
  return run_sort(row(sort_rows, "sort"), x, options, site);
}

Array argsort(const Array& x, const SortOptions& options, Site site) {
  return run_sort(row(sort_rows, "argsort"), x, options, site);
}

TopK top_k(const Array& x, std::int64_t k, const TopKOptions& options, Site site) {
  const Call call{&row(sort_rows, "top_k"), site, {x}};
  TopK top;
  const ResultPlaces places{.all = {&top.values, &top.indices}, .prepared = &top.values};
  dispatch(call, {}, {options, k}, places, [&](Execution& execution) {
    Dims shape = x.shape();
    const std::size_t axis = checked_axis(execution.call(), options.axis, shape.size());
    if (k < 0 || k > shape[axis]) {
      execution.call().refuse<ShapeError>("k is {0}, but axis {1} has {2} element(s). Use 0 to {2}.", k, axis,
                                          shape[axis]);
    }
    shape[axis] = k;
    const Array& z = execution.prepare(x.dtype(), shape);
    top.indices = execution.temporary(DType::i64, shape, z.order());
    execution.note_tad(AxisMask{1} << axis);
    sort_lines(execution, execution.resident(x), axis, key_rule(x.dtype(), options.largest, options.largest),
               z, top.indices);
  });
  return top;
}

}  // namespace opx
