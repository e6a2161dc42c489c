#include "distributed/ops/extended_partials.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "array/elements/dtypes.hpp"
#include "distributed/ops/packed_partials.hpp"
#include "opx/opx.hpp"

namespace opx::mpi {
namespace {

using extended::Real;

Reals reals_of(const Array& x) {
  Reals numbers;
  for (const Word word : words_of(x)) numbers.emplace_back(real_of(word));
  return numbers;
}

/// Whether x is infinite, or too small to have all the digits of its dtype.
bool is_out_of_range(Real x, DType dtype) {
  return is_inf(x) || std::abs(x.digits) < (dtype == DType::f64 ? std::numeric_limits<double>::min()
                                                                : std::numeric_limits<float>::min());
}

}  // namespace

Reals extended_sums(const Array& sums, std::string_view op, const Array& part, const Dims& axes) {
  Reals totals = reals_of(sums);
  if (std::ranges::none_of(totals, [](Real total) { return is_inf(total); })) return totals;
  constexpr double shrink = 0x1p-64;
  const auto shrunk_sums = [&](const Array& reals) {
    return reals_of(execute(op, {reals.astype(DType::f64) * shrink}, {{"axes", axes}})[0]);
  };
  const std::vector<Reals> shrunk = dtypes::complexes.has(part.dtype())
                                        ? std::vector{shrunk_sums(real(part)), shrunk_sums(imag(part))}
                                        : std::vector<Reals>{shrunk_sums(part)};
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (is_inf(totals[i])) totals[i] = shrunk[i % shrunk.size()][i / shrunk.size()] / Real(shrink);
  }
  return totals;
}

Reals extended_products(const Array& products, const Array& part, const Dims& axes) {
  Reals totals = reals_of(products);
  const auto is_suspect = [](Real total) { return is_out_of_range(total, DType::f64); };
  if (std::ranges::none_of(totals, is_suspect)) return totals;
  const Array on_host = part.to(Device::cpu());
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (!is_suspect(totals[i])) continue;
    totals[i] = Real(1);
    for (const double factor : on_host.tad(static_cast<std::int64_t>(i), axes).to_vector<double>())
      totals[i] = totals[i] * Real(factor);
  }
  return totals;
}

Reals extended_variances(const Array& spreads, bool are_roots, const Array& part, const Dims& axes) {
  Reals variances = reals_of(spreads);
  const auto is_suspect = [&](Real spread) { return is_out_of_range(spread, spreads.dtype()); };
  // A standard deviation is no greater than the greatest magnitude, so it fits.
  const Reals roots = std::ranges::any_of(variances, is_suspect)
                          ? reals_of(stddev(part, {.axes = axes, .ddof = 0, .dtype = DType::f64}))
                          : Reals();
  for (std::size_t i = 0; i < variances.size(); ++i) {
    if (is_suspect(variances[i])) {
      variances[i] = roots[i] * roots[i];
    } else if (are_roots) {
      variances[i] = variances[i] * variances[i];
    }
  }
  return variances;
}

std::vector<MomentsRecord> moments_of(const Reals& variances, const Array& part, const Dims& axes) {
  Array pivot = part;
  for (const std::int64_t axis : axes) pivot = pivot.slice(axis, {0, 1});
  pivot = pivot.astype(DType::f64);
  const auto mean_offset = fuse([&axes](const Array& x, const Array& from) {
    return mean(x.astype(DType::f64) - from, {.axes = axes});
  });
  const Reals pivots = reals_of(pivot);
  const Reals offsets = reals_of(mean_offset(part, pivot));
  // Where a difference overflows, the spread is so wide that the rounding of a plain mean doesn't matter.
  const Reals means = std::ranges::any_of(offsets, [](Real offset) { return is_inf(offset); })
                          ? reals_of(mean(part, {.axes = axes, .dtype = DType::f64}))
                          : Reals();
  const std::int64_t count = part.size() / std::ssize(variances);
  std::vector<MomentsRecord> records;
  records.reserve(variances.size());
  for (std::size_t i = 0; i < variances.size(); ++i) {
    const Real offset = is_inf(offsets[i]) ? means[i] - pivots[i] : offsets[i];
    records.push_back({count, {pivots[i], offset, variances[i] * Real(static_cast<double>(count))}});
  }
  return records;
}

}  // namespace opx::mpi
