#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "array/elements/convert.hpp"
#include "backends/formula_id.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/order/steps.hpp"
#include "opx/order.hpp"

namespace opx {
namespace {

/// `Probability` is the type in which `execute` takes a number or an array.
Array quantile_of(const Array& x, const Probability& q, const QuantileOptions& options, Site site);

consteval Op interpolating(Op op) {
  op.op_class = OpClass::along_axes;
  op.dtypes = dtypes::reals;
  op.gives = Gives::real;
  op.of_nothing = std::numeric_limits<double>::quiet_NaN();
  op.causes = {.nan_from_inf = "{op} between -inf and inf"};
  op.sharding = Sharding::along_axes;
  return op;
}

constexpr std::array quantile_rows{
    interpolating({.name = "median", .by_name = calling<median>, .summary = "The middle value"}),
    interpolating({.name = "quantile",
                   .argument = "q",
                   .by_name = calling<quantile_of>,
                   .summary = "The value a fraction q of the way through the sorted elements"}),
};

const OpFamily quantile_family(quantile_rows);

/// Returns the shape of q, which an array passes on to the result.
Dims checked_shape_of_fractions(const Execution& execution, const Probability& q) {
  if (q.number()) return {};
  const bool is_float = q.array().has_value() && dtypes::floats.has(q.array().dtype());
  execution.admit(q.array(), is_float ? q.array().dtype() : DType::f64, "q");
  return q.array().shape();
}

std::vector<double> checked_fractions(Execution& execution, const Probability& q) {
  std::vector<double> fractions;
  if (q.number()) {
    fractions.push_back(execution.call().constant(*q.number(), DType::f64, "q").as<double>());
  } else if (q.array().size() > 0) {
    const Array host = host_copy(execution, execution.resident(q.array()));
    for (std::int64_t i = 0; i < host.size(); ++i)
      fractions.push_back(
          element_as_double(state_of(host).address() + i * size_of(host.dtype()), host.dtype()));
    execution.note_bytes(host);
  }
  for (const double fraction : fractions) {
    if (fraction >= 0 && fraction <= 1) continue;
    execution.call().refuse<ArithmeticError>("q {} {}, but must be from 0 to 1. Divide a percentage by 100.",
                                             q.number() ? "is" : "holds", fraction);
  }
  return fractions;
}

/// Returns a new matrix with one sorted TAD in each row. x isn't empty.
Array sorted_tads(Execution& execution, const Array& x, AxisMask axes) {
  Layout kept = tad_layout(layout_of(x), ~axes);
  const Layout tad = tad_layout(layout_of(x), axes);
  const Dims shape{kept.size, tad.size};
  for (std::size_t axis = 0; axis < tad.rank(); ++axis) {
    kept.shape.push_back(tad.shape[axis]);
    kept.strides.push_back(tad.strides[axis]);
  }
  const Array rows =
      reshaped_or_copied(execution, make_view(x, {std::move(kept.shape), std::move(kept.strides)}), shape);
  Array sorted = execution.temporary(x.dtype(), shape, Order::c);
  sort_lines(execution, rows, 1, key_rule(x.dtype()), sorted, {});
  return sorted;
}

Array column_of_sorted(const Array& sorted, std::int64_t column) {
  return make_view(sorted, {{sorted.shape()[0]}, {sorted.strides()[0]}}, column);
}

/// z is an f64 vector, which gets one quantile of each row.
void interpolate_quantile(Execution& execution, const Array& sorted, double fraction, const Array& z) {
  const std::int64_t last = sorted.shape()[1] - 1;
  const double position = fraction * static_cast<double>(last);
  const std::int64_t below = std::min(static_cast<std::int64_t>(position), last);
  const double weight = position - std::floor(position);
  if (weight == 0) return execution.copy(column_of_sorted(sorted, below), z);
  const Array low = dense_copy(execution, column_of_sorted(sorted, below), DType::f64);
  const Array high = dense_copy(execution, column_of_sorted(sorted, below + 1), DType::f64);
  // Unlike high - low, a weighted mean can't overflow. Clipping it makes it exact where the two are equal.
  const Parameters weights{Constant::of(1 - weight), Constant::of(weight)};
  const Array mean = execution.temporary(DType::f64, z.shape(), Order::c);
  execution.map_unchecked(mapping_of<formulas::Axpby>(&weights), {low, high}, mean);
  execution.map_unchecked(mapping_of<formulas::Clip>(), {mean, low, high}, z);
}

void run_quantiles(Execution& execution, const Array& x, const Probability& q,
                   const QuantileOptions& options) {
  const AxisMask axes = execution.call().checked_axes(options.axes, x.shape().size());
  const Dims each = reduced_shape(x.shape(), axes, options.keep_dims);
  Dims shape = checked_shape_of_fractions(execution, q);
  for (const std::int64_t extent : each) shape.push_back(extent);
  const Array& z = execution.prepare(result_dtype(Gives::real, x.dtype()), shape);
  const std::vector<double> fractions = checked_fractions(execution, q);
  if (options.axes.listed()) execution.note_tad(axes);
  if (z.size() == 0) return;
  if (x.size() == 0) return execution.reduce({}, axes, execution.resident(x));

  const Array sorted = sorted_tads(execution, execution.resident(x), axes);
  const std::int64_t rows = sorted.shape()[0];
  const Array found = execution.temporary(DType::f64, shape, Order::c);
  for (std::int64_t i = 0; i < std::ssize(fractions); ++i)
    interpolate_quantile(execution, sorted, fractions[i],
                         make_view(found, dense_layout({rows}, Order::c), i * rows));
  if (!dtypes::floats.has(x.dtype())) return execution.copy(found, z);

  const auto end_of_rows = [&](std::int64_t column) {
    return make_view(dense_copy(execution, column_of_sorted(sorted, column), x.dtype()),
                     dense_layout(each, Order::c));
  };
  // A row's last element is a NaN if it has one, and otherwise no less than any quantile.
  const Array greatest = end_of_rows(sorted.shape()[1] - 1);
  execution.map_unchecked(mapping_of<formulas::Minimum>(),
                          {dense_copy(execution, found, x.dtype()), greatest}, z);
  if (execution.watches()) execution.inspect(z, {greatest, end_of_rows(0)});
}

Array quantile_of(const Array& x, const Probability& q, const QuantileOptions& options, Site site) {
  return dispatch({&row(quantile_rows, "quantile"), site, {x}}, options.out, {options, q},
                  [&](Execution& execution) { run_quantiles(execution, x, q, options); });
}

}  // namespace

Array median(const Array& x, const QuantileOptions& options, Site site) {
  return dispatch({&row(quantile_rows, "median"), site, {x}}, options,
                  [&](Execution& execution) { run_quantiles(execution, x, 0.5, options); });
}

Array quantile(const Array& x, double q, const QuantileOptions& options, Site site) {
  return quantile_of(x, q, options, site);
}

Array quantile(const Array& x, const Array& q, const QuantileOptions& options, Site site) {
  return quantile_of(x, q, options, site);
}

}  // namespace opx
