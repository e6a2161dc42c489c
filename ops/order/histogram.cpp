#include <array>
#include <cmath>
#include <utility>

#include "array/elements/convert.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/order/steps.hpp"
#include "opx/order.hpp"

namespace opx {

inline std::vector<Array> results_of(Histogram bins) {
  return {std::move(bins.counts), std::move(bins.edges)};
}

namespace {

constexpr std::array histogram_rows{
    Op{.name = "histogram",
       .op_class = OpClass::statistics,
       .dtypes = dtypes::reals,
       .gives = Gives::index,
       .panics = Panics::never,
       .by_name = calling<histogram>,
       .nd4j = "Histogram",
       .summary = "The counts in bins of equal width, and the bins' edges"},
};

const OpFamily histogram_family(histogram_rows);

struct HistogramRange {
  double low;
  double high;
};

/// It waits for the device, unless the options give both ends.
HistogramRange range_of_histogram(Execution& execution, const Array& sorted,
                                  const HistogramOptions& options) {
  // With no elements, an end that is left out equals the other, or both are left out and are 0 and 1.
  HistogramRange range{options.high.value_or(0), options.low.value_or(1)};
  if (sorted.size() > 0 && !(options.low && options.high)) {
    const Array ends = host_copy(execution, make_view(sorted, {{2}, {sorted.size() - 1}}));
    const std::byte* const first = state_of(ends).address();
    range = {element_as_double(first, ends.dtype()),
             element_as_double(first + size_of(ends.dtype()), ends.dtype())};
  }
  range = {options.low.value_or(range.low), options.high.value_or(range.high)};
  for (const auto& [end, is_given] :
       {std::pair(range.high, options.high.has_value()), std::pair(range.low, options.low.has_value())}) {
    if (is_given || std::isfinite(end) || sorted.size() == 0) continue;
    execution.call().refuse<ArithmeticError>(
        "x has {}, so its elements give the bins no range. Pass low and high; elements outside them, and "
        "NaNs, aren't counted.",
        std::isnan(end) ? "a NaN" : "an Inf");
  }
  const double limit = largest_finite(sorted.dtype());
  if (!(std::abs(range.low) <= limit && std::abs(range.high) <= limit && range.low <= range.high)) {
    execution.call().refuse<ArithmeticError>(
        "the bins would run from {} to {}, but must rise between finite values of {}. Pass such a low and "
        "high; "
        "elements outside them, and NaNs, aren't counted.",
        range.low, range.high, to_string(sorted.dtype()));
  }
  return range.low < range.high ? range : HistogramRange{range.low - 0.5, range.high + 0.5};
}

/// Fills a contiguous vector in host memory.
template <class Edge>
void space_edges(const Call& call, HistogramRange range, const Array& vector) {
  const std::int64_t bins = vector.size() - 1;
  auto* const edges = reinterpret_cast<Edge*>(state_of(vector).address());
  const double scale = std::isinf(range.high - range.low) ? 2 : 1;
  const double step = (range.high / scale - range.low / scale) / static_cast<double>(bins);
  for (std::int64_t i = 0; i <= bins; ++i) {
    edges[i] = static_cast<Edge>(i == bins ? range.high
                                           : (range.low / scale + static_cast<double>(i) * step) * scale);
    if (i == 0 || edges[i - 1] < edges[i]) continue;
    call.refuse<ArithmeticError>(
        "{} has too few values from {} to {} for the edges of {} bin(s). Use fewer bins, or a wider range.",
        to_string(vector.dtype()), range.low, range.high, bins);
  }
}

Array edges_of_bins(Execution& execution, DType dtype, HistogramRange range, std::int64_t bins) {
  const Call& call = execution.call();
  Array host = allocate(dtype, {bins + 1}, Order::c, Device::cpu(), call.op->name, call.site);
  dtype == DType::f32 ? space_edges<float>(call, range, host) : space_edges<double>(call, range, host);
  if (is_cpu(execution.device())) return host;
  Array edges = execution.temporary(dtype, host.shape(), Order::c);
  on_behalf_of(call.op->name, call.site, [&] { upload(host, edges, call.site); });
  return edges;
}

}  // namespace

Histogram histogram(const Array& x, const HistogramOptions& options, Site site) {
  Array edges;
  Array counts = dispatch({&row(histogram_rows, "histogram"), site, {x}}, options, [&](Execution& execution) {
    const std::int64_t bins = options.bins;
    if (bins < 1) execution.call().refuse<ShapeError>("bins is {}. Ask for at least 1.", bins);
    const Array& z = execution.prepare(DType::i64, {bins});
    const DType dtype = number_dtype(result_dtype(Gives::real, x.dtype()));
    Array sorted = sorted_elements(execution, execution.resident(x)).values;
    if (sorted.dtype() != dtype) sorted = dense_copy(execution, sorted, dtype);
    edges = edges_of_bins(execution, dtype, range_of_histogram(execution, sorted, options), bins);
    execution.note_bytes(edges);

    const Array bounds = execution.temporary(DType::i64, edges.shape(), Order::c);
    search_into(execution, formulas::Search::count_less, sorted, stretch_of(edges, 0, 0, bins),
                stretch_of(bounds, 0, 0, bins));
    search_into(execution, formulas::Search::count_not_greater, sorted, stretch_of(edges, 0, bins, 1),
                stretch_of(bounds, 0, bins, 1));
    write_differences(execution, bounds, z);
  });
  return {std::move(counts), std::move(edges)};
}

}  // namespace opx
