#include "array/elements/strings.hpp"
#include "backends/formula_id.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/array/text.hpp"
#include "ops/order/steps.hpp"
#include "opx/order.hpp"

namespace opx {

inline std::vector<Array> results_of(UniqueAll all) {
  return {std::move(all.values), std::move(all.indices), std::move(all.inverse_indices),
          std::move(all.counts)};
}

namespace {

constexpr std::array unique_rows{
    Op{.name = "unique",
       .op_class = OpClass::copy,
       .dtypes = dtypes::reals,
       .panics = Panics::never,
       .by_name = calling<unique>,
       .summary = "The distinct elements, in order"},
    Op{.name = "unique_all",
       .op_class = OpClass::copy,
       .dtypes = dtypes::reals,
       .panics = Panics::never,
       .by_name = calling<unique_all>,
       .summary = "The distinct elements, their first positions, the inverse indices and the counts"},
};

const OpFamily unique_family(unique_rows);

constexpr std::array text_unique_rows{for_text(row(unique_rows, "unique")),
                                      for_text(row(unique_rows, "unique_all"))};

/// Returns a mask of the elements of a sorted vector that differ from the one before.
Array starts_of_runs(Execution& execution, const Array& sorted, bool equal_nan) {
  Array starts = execution.temporary(DType::boolean, sorted.shape(), Order::c);
  const std::int64_t pairs = sorted.size() - 1;
  if (pairs < 0) return starts;
  fill_unchecked(execution, stretch_of(starts, 0, 0, 1), true);
  const auto write = [&](const Mapping& mapping, const Array& x, const Array& y, const Array& z) {
    execution.map_unchecked(mapping, {x, y}, z);
    return z;
  };
  const Array before = stretch_of(sorted, 0, 0, pairs);
  const Array after = stretch_of(sorted, 0, 1, pairs);
  const Array rest = stretch_of(starts, 0, 1, pairs);
  constexpr Mapping not_equal = mapping_of<formulas::NotEqual>();
  if (equal_nan && dtypes::floats.has(sorted.dtype())) {
    // Only NaNs follow a NaN, and they all differ from it.
    const auto mask = [&] { return execution.temporary(DType::boolean, {pairs}, Order::c); };
    write(not_equal, write(not_equal, before, after, mask()), write(not_equal, before, before, mask()), rest);
  } else {
    write(not_equal, before, after, rest);
  }
  return starts;
}

}  // namespace

Array unique(const Array& x, const UniqueOptions& options, Site site) {
  if (is_text(&x)) return distinct_text({&row(text_unique_rows, "unique"), site, {x}}).values;
  return dispatch({&row(unique_rows, "unique"), site, {x}}, options, [&](Execution& execution) {
    const Array sorted = sorted_elements(execution, execution.resident(x)).values;
    const Selection firsts(execution, starts_of_runs(execution, sorted, options.equal_nan));
    firsts.write_values(sorted, execution.prepare(x.dtype(), {firsts.count()}));
  });
}

UniqueAll unique_all(const Array& x, Site site) {
  if (is_text(&x)) return distinct_text({&row(text_unique_rows, "unique_all"), site, {x}});
  UniqueAll all;
  all.values = dispatch({&row(unique_rows, "unique_all"), site, {x}}, [&](Execution& execution) {
    const SortedElements sorted = sorted_elements(execution, execution.resident(x), WithPositions::yes);
    const Array starts = starts_of_runs(execution, sorted.values, false);
    const Selection firsts(execution, starts);
    const std::int64_t count = firsts.count();
    firsts.write_values(sorted.values, execution.prepare(x.dtype(), {count}));
    const auto further_result = [&](const Dims& shape) {
      Array result = execution.temporary(DType::i64, shape, Order::c);
      execution.note_bytes(result);
      return result;
    };
    all.indices = further_result({count});
    all.inverse_indices = further_result(x.shape());
    all.counts = further_result({count});
    if (count == 0) return;
    firsts.write_values(sorted.positions, all.indices);

    const Array bounds = execution.temporary(DType::i64, {count + 1}, Order::c);
    firsts.write_coordinates(0, stretch_of(bounds, 0, 0, count));
    fill_unchecked(execution, stretch_of(bounds, 0, count, 1), x.size());
    write_differences(execution, bounds, all.counts);

    const Array runs = dense_copy(execution, starts, DType::i64);
    fill_unchecked(execution, stretch_of(runs, 0, 0, 1), 0);
    accumulate_in_place(execution, runs);
    execution.run_unchecked(plan_scatter(runs, sorted.positions, flattened(execution, all.inverse_indices)));
  });
  return all;
}

}  // namespace opx
