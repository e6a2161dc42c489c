#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "ops/order/checks.hpp"
#include "ops/reduce/formulas.hpp"

namespace opx::test::sorting {
namespace {

bool comes_before(Real x, Real y) { return x < y || (!std::isnan(x) && std::isnan(y)); }

Tensor vector_tensor(DType dtype, const Values& values) {
  return {dtype, {std::ssize(values)}, {values.begin(), values.end()}};
}

Values reals_of(const Tensor& x) {
  Values values;
  values.reserve(x.values.size());
  for (const Value value : x.values) values.push_back(value.real());
  return values;
}

Values ascending(const Tensor& x) {
  Values values = reals_of(x);
  std::ranges::stable_sort(values, comes_before);
  return values;
}

}  // namespace

Tensor with_edge_values(Trial& trial, Tensor x, std::int64_t odds) {
  if (!reals.has(x.dtype) || trial.form == Form::broadcast) return x;
  Values edges = edge_values(x.dtype);
  if (floats.has(x.dtype)) edges.insert(edges.end(), {-0.0L, 0.0L, not_a_number, -not_a_number});
  for (Value& value : x.values) {
    if (trial.bits() % odds == 0) value = edges[trial.bits() % edges.size()];
  }
  return x;
}

void check_sort(Trial& trial, const Tensor& x, std::int64_t axis, bool descending, std::int64_t k) {
  const bool is_top = trial.op == "top_k";
  const std::int64_t along = axis < 0 ? axis + std::ssize(x.shape) : axis;
  const auto [outer, length, inner] = movement::around(x.shape, along);
  const std::int64_t kept = is_top ? k : length;
  Tensor values{x.dtype, x.shape};
  values.shape[along] = kept;
  values.values.resize(size_of(values.shape));
  Tensor indices{DType::i64, values.shape, values.values};
  Values line(length);
  Shape order(length);
  for (std::int64_t number = 0; number < outer * inner; ++number) {
    const auto place = [number, step = inner](std::int64_t i, std::int64_t extent) {
      return (number / step * extent + i) * step + number % step;
    };
    for (std::int64_t i = 0; i < length; ++i) line[i] = x.values[place(i, length)].real();
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](std::int64_t i, std::int64_t j) {
      if (!descending) return comes_before(line[i], line[j]);
      return is_top ? comes_before(line[j], line[i]) : comes_before(-line[i], -line[j]);
    });
    for (std::int64_t i = 0; i < kept; ++i) {
      values.values[place(i, kept)] = line[order[i]];
      indices.values[place(i, kept)] = order[i];
    }
  }

  const Tensor& wanted = trial.op == "argsort" ? indices : values;
  Attributes attributes{{"axis", axis}, {is_top ? "largest" : "descending", descending}};
  if (is_top) attributes["k"] = k;
  if (!is_top && axis == 0) attributes["out"] = trial.place_out(wanted.dtype, wanted.shape);
  trial.note = to_string(Dims(x.shape)) + " along " + std::to_string(axis) + ", keeping " +
               std::to_string(kept) + (descending ? ", descending" : "");
  const std::vector<Array> results = trial.run({trial.place(x)}, attributes);
  trial.expect(results.at(0), wanted, {.signed_zeros = true});
  if (is_top) trial.expect(results.at(1), indices);
}

namespace {

Tensor drawn_with_edges(Trial& trial, const Shape& shape) {
  return with_edge_values(trial, trial.draw(shape), 3);
}

void check_sorts(Trial& trial) {
  check_sort(trial, drawn_with_edges(trial, {trial.extent(3), 2, 13}), -1, false, 4);
  check_sort(trial, drawn_with_edges(trial, {trial.extent(7), 3}), 0, true, trial.extent(5));
}

void check_searchsorted(Trial& trial) {
  const Tensor pool = drawn_with_edges(trial, {trial.extent(21)});
  const Values sorted = ascending(pool);
  Tensor values = drawn_with_edges(trial, {3, 9});
  std::copy_n(pool.values.begin(), trial.extent(5), values.values.begin());
  for (const Side side : {Side::left, Side::right}) {
    Tensor wanted{DType::i64, values.shape};
    for (const Real value : reals_of(values)) {
      wanted.values.emplace_back(std::ranges::count_if(sorted, [&](Real element) {
        return side == Side::left ? comes_before(element, value) : !comes_before(value, element);
      }));
    }
    Attributes attributes{{"side", side}};
    if (side == Side::right) attributes["out"] = trial.place_out(DType::i64, values.shape);
    trial.expect(
        trial.run({trial.place(vector_tensor(trial.dtype, sorted)), trial.place(values)}, attributes).at(0),
        wanted);
  }
}

void check_isin(Trial& trial) {
  Tensor x = drawn_with_edges(trial, {4, 9});
  const Tensor candidates = drawn_with_edges(trial, {2, trial.extent(6)});
  std::copy_n(candidates.values.begin(), trial.extent(5), x.values.begin());
  const bool invert = trial.coin();
  Tensor wanted{DType::boolean, x.shape};
  for (const Real value : reals_of(x))
    wanted.values.emplace_back((std::ranges::count(reals_of(candidates), value) > 0) != invert);
  trial.expect(trial.run({trial.place(x), trial.place(candidates)}, {{"invert", invert}}).at(0), wanted);
}

void check_unique(Trial& trial) {
  const Tensor x = drawn_with_edges(trial, {3, trial.extent(10)});
  const Values given = reals_of(x);
  const bool gives_all = trial.op == "unique_all";
  const bool equal_nan = !gives_all && trial.form != Form::strided;
  std::map<Real, Shape> numbers;
  std::vector<Shape> nans;
  for (std::int64_t i = 0; i < std::ssize(given); ++i) {
    if (std::isnan(given[i]) && (nans.empty() || !equal_nan)) nans.emplace_back();
    (std::isnan(given[i]) ? nans.back() : numbers[given[i]]).push_back(i);
  }
  Values values;
  Values firsts;
  Values counts;
  Tensor inverse{DType::i64, x.shape, x.values};
  const auto add = [&](const Shape& positions) {
    for (const std::int64_t position : positions) inverse.values[position] = values.size();
    values.push_back(given[positions[0]]);
    firsts.push_back(positions[0]);
    counts.push_back(positions.size());
  };
  for (const auto& [value, positions] : numbers) add(positions);
  std::ranges::for_each(nans, add);

  const std::vector<Array> results =
      trial.run({trial.place(x)}, gives_all ? Attributes() : Attributes{{"equal_nan", equal_nan}});
  trial.expect(results.at(0), vector_tensor(x.dtype, values), {.signed_zeros = true});
  if (!gives_all) return;
  trial.expect(results.at(1), vector_tensor(DType::i64, firsts));
  trial.expect(results.at(2), inverse);
  trial.expect(results.at(3), vector_tensor(DType::i64, counts));
}

Real quantile_of_values(Values tad, Real fraction) {
  if (tad.empty() || std::ranges::any_of(tad, [](Real value) { return std::isnan(value); }))
    return not_a_number;
  std::ranges::sort(tad);
  const Real position = fraction * static_cast<Real>(tad.size() - 1);
  const Real low = tad[static_cast<std::size_t>(std::floor(position))];
  return low + (tad[static_cast<std::size_t>(std::ceil(position))] - low) * (position - std::floor(position));
}

void check_quantiles(Trial& trial) {
  Tensor x = trial.draw({3, trial.extent(4), 2});
  if (floats.has(x.dtype) && trial.form == Form::strided) x.values[5] = not_a_number;
  for (const Shape& axes : {Shape{1}, Shape{0, 2}}) {
    const bool keeps = axes.size() == 1;
    Tensor wanted{floats.has(x.dtype) ? x.dtype : DType::f64, keeps ? Shape{3, 1, 2} : Shape{x.shape[1]}};
    Attributes attributes{{"axes", axes}, {"keep_dims", keeps}};
    Values fractions{0.5};
    if (trial.op == "quantile" && keeps) {
      fractions = {0.3L};
      attributes["q"] = 0.3;
    } else if (trial.op == "quantile") {
      fractions = {1, 0.125, 0};
      attributes["q"] = trial.place(vector_tensor(DType::f32, fractions));
      wanted.shape.insert(wanted.shape.begin(), 3);
    }
    for (const Real fraction : fractions) {
      for (const Shape& positions : reduction::tads_of(x.shape, axes)) {
        Values tad;
        for (const std::int64_t position : positions) tad.push_back(x.values[position].real());
        wanted.values.emplace_back(quantile_of_values(tad, fraction));
      }
    }
    if (keeps) attributes["out"] = trial.place_out(wanted.dtype, wanted.shape);
    trial.expect(trial.run({trial.place(x)}, attributes).at(0), wanted, {.ulps = 0.5, .absolute = 0x1p-47});
  }
}

void check_histogram(Trial& trial) {
  const Tensor x = trial.draw({3, trial.extent(11)});
  const Values sorted = ascending(x);
  const bool gives_range = trial.form == Form::strided;
  Real low = gives_range ? -2 : sorted.empty() ? 0 : sorted.front();
  Real high = gives_range ? 4 : sorted.empty() ? 1 : sorted.back();
  if (low == high) {
    low -= 0.5;
    high += 0.5;
  }
  constexpr int bins = 6;
  Attributes attributes{{"bins", bins}};
  if (gives_range) attributes.insert({{"low", -2}, {"high", 4}});
  const std::vector<Array> results = trial.run({trial.place(x)}, attributes);

  Values edges;
  for (int i = 0; i <= bins; ++i) edges.push_back(low + (high - low) * i / bins);
  const DType dtype = floats.has(x.dtype) && x.dtype != DType::f64 ? DType::f32 : DType::f64;
  if (!trial.expect(results.at(1), vector_tensor(dtype, edges), {.ulps = 0.5, .absolute = 0x1p-47})) return;
  edges = values_of(results[1]);
  Values counts(bins);
  for (int i = 0; i < bins; ++i) {
    for (const Real value : sorted)
      counts[i] += value >= edges[i] && (value < edges[i + 1] || (i == bins - 1 && value == high)) ? 1 : 0;
  }
  trial.expect(results[0], vector_tensor(DType::i64, counts));
}

void check_bincount(Trial& trial) {
  const Tensor x = trial.draw({trial.extent(23)}, {0, 9});
  const Tensor weights = trial.draw(trial.pick(all_dtypes), x.shape);
  Values counts(4);
  Values sums(4);
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    const auto bin = static_cast<std::size_t>(std::max<Real>(x.values[i].real(), 0));
    counts.resize(std::max(counts.size(), bin + 1));
    sums.resize(counts.size());
    ++counts[bin];
    sums[bin] += weights.values[i].real();
  }
  trial.expect(trial.run({trial.place(x)}, {{"min_length", 4}}).at(0), vector_tensor(DType::i64, counts));
  trial.expect(trial.run({trial.place(x)}, {{"min_length", 4}, {"weights", trial.place(weights)}}).at(0),
               vector_tensor(DType::f64, sums), {.ulps = 1, .absolute = 0x1p-56});
}

const References order_references({
    {"sort", reals, check_sorts},
    {"argsort", reals, check_sorts},
    {"top_k", reals, check_sorts},
    {"searchsorted", reals, check_searchsorted},
    {"isin", reals, check_isin},
    {"unique", reals, check_unique},
    {"unique_all", reals, check_unique},
    {"median", reals, check_quantiles},
    {"quantile", reals, check_quantiles},
    {"histogram", reals, check_histogram},
    {"bincount", booleans | integers, check_bincount},
});

}  // namespace
}  // namespace opx::test::sorting
