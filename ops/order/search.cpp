#include <algorithm>
#include <bit>

#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/order/steps.hpp"
#include "opx/order.hpp"

namespace opx {
namespace {

constexpr std::array search_rows{
    Op{.name = "searchsorted",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::reals,
       .operands = {"sorted", "values"},
       .gives = Gives::index,
       .panics = Panics::never,
       .by_name = calling<searchsorted>,
       .summary = "Where each value would be inserted into an ascending vector",
       .sharding = Sharding::by_item,
       .items = {.ranks = {Items::whole, 0}}},
    Op{.name = "isin",
       .op_class = OpClass::match_condition,
       .dtypes = dtypes::reals,
       .operands = {"x", "candidates"},
       .gives = Gives::mask,
       .panics = Panics::never,
       .by_name = calling<isin>,
       .summary = "A mask of the elements that equal one of the candidates",
       .sharding = Sharding::by_item,
       .items = {.ranks = {0, Items::whole}}},
};

const OpFamily search_family(search_rows);

}  // namespace

Array searchsorted(const Array& sorted, const Array& values, const SearchOptions& options, Site site) {
  const Call call{&row(search_rows, "searchsorted"), site, {sorted, values}};
  return dispatch(call, options, [&](Execution& execution) {
    if (sorted.rank() != 1)
      call.refuse<ShapeError>("sorted has {} axes, but must be a vector. Search each row in turn.",
                              sorted.rank());
    const Array& z = execution.prepare(DType::i64, values.shape(), Order::c);
    const auto steps = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(sorted.size())));
    execution.note_elements_read(sorted, std::min(values.size(), sorted.size()) * steps);
    search_into(
        execution,
        options.side == Side::left ? formulas::Search::count_less : formulas::Search::count_not_greater,
        execution.resident(sorted), execution.resident(values), z);
  });
}

Array isin(const Array& x, const Array& candidates, const IsInOptions& options, Site site) {
  return dispatch({&row(search_rows, "isin"), site, {x, candidates}}, options, [&](Execution& execution) {
    const Array& z = execution.prepare(DType::boolean, x.shape(), Order::c);
    search_into(execution, options.invert ? formulas::Search::is_absent : formulas::Search::is_present,
                sorted_elements(execution, execution.resident(candidates)).values, execution.resident(x), z);
  });
}

}  // namespace opx
