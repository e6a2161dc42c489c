#include "executioner/shadow/difference.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "array/elements/convert.hpp"

namespace opx::shadow {
namespace {

std::size_t bytes_in(const Array& x) { return static_cast<std::size_t>(x.size() * size_of(x.dtype())); }

/// Calls `visit(values, twins, count)` with two runs of reals. A complex element counts as its two parts.
template <class Visit>
auto visit_pairs(const Array& narrow, const Array& wide, const Visit& visit) {
  const bool alike = lie_alike(narrow, wide);
  const Array narrow_copy = alike ? Array() : in_c_order(narrow);
  const Array wide_copy = alike ? Array() : in_c_order(wide);
  const ArrayState& left = state_of(alike ? narrow : narrow_copy);
  const std::byte* const values = left.address();
  const auto* const twins = reinterpret_cast<const double*>(state_of(alike ? wide : wide_copy).address());
  const std::int64_t count = left.layout.size * (left.dtype == DType::c64 ? 2 : 1);
  if (left.dtype == DType::f16) return visit(reinterpret_cast<const Float16*>(values), twins, count);
  if (left.dtype == DType::bf16) return visit(reinterpret_cast<const BFloat16*>(values), twins, count);
  return visit(reinterpret_cast<const float*>(values), twins, count);
}

using cpu::ErrorSums;

/// These two call a kernel of twin_kernels.hpp, whose last argument is `last`.
template <auto kernel>
ErrorSums sums_by(const float* values, const double* twins, std::int64_t count, auto last) {
  return kernel(values, twins, count, last);
}

template <auto kernel, class Half>
[[gnu::noinline]] ErrorSums sums_by(const Half* values, const double* twins, std::int64_t count, auto last) {
  constexpr std::int64_t tile_size = 1024;
  std::array<float, tile_size> tile;
  ErrorSums sums;
  for (std::int64_t first = 0; first < count; first += tile_size) {
    const std::int64_t size = std::min(tile_size, count - first);
    for (std::int64_t i = 0; i < size; ++i) tile[i] = widen(values[first + i]);
    sums += kernel(tile.data(), twins + first, size, last);
  }
  return sums;
}

/// Replaces the sums of squares by those of the finite elements. Returns whether only a twin is finite
/// anywhere.
template <class T>
[[gnu::noinline]] bool sum_finite_squares(const T* values, const double* twins, std::int64_t count,
                                          ErrorSums& sums) {
  // A twin beyond this is as far from any narrow value, and its square can't overflow.
  constexpr double limit = 1e100;
  bool overflows = false;
  sums.squared_errors = sums.squared_twins = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto value = convert<double>(values[i]);
    if (!std::isfinite(twins[i])) continue;
    if (!std::isfinite(value)) {
      overflows = true;
      continue;
    }
    const double twin = std::clamp(twins[i], -limit, limit);
    sums.squared_errors += (value - twin) * (value - twin);
    sums.squared_twins += twin * twin;
  }
  return overflows;
}

[[gnu::noinline]] double greatest_finite_size(const double* twins, std::int64_t count) {
  double greatest = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    if (std::isfinite(twins[i])) greatest = std::max(greatest, std::abs(twins[i]));
  }
  return greatest;
}

/// Sets the error and the norm, and lowers the digits to theirs.
void measure(const ErrorSums& sums, Difference& difference) {
  difference.norm = std::sqrt(sums.squared_twins / sums.count);
  difference.error = std::sqrt(sums.squared_errors / sums.count);
  if (sums.squared_errors > 0)
    difference.digits = std::min(difference.digits, digits_from(sums.squared_errors / sums.squared_twins));
}

/// A mask is a set of elements so large that they hide the errors of the rest. A wide gap lies between the
/// two, which the small elements of ordinary data don't leave.
template <class T>
[[gnu::noinline]] void look_past_mask(const T* values, const double* twins, std::int64_t count,
                                      Difference& difference) {
  constexpr double least_gap = 100;
  // The masks may be of several sizes.
  for (int round = 0; round < 3; ++round) {
    const double limit = difference.norm / 2;
    const ErrorSums rest = sums_by<cpu::twin_error_sums_below>(values, twins, count, limit);
    const double norm = std::sqrt(rest.squared_twins / rest.count);
    const double error = std::sqrt(rest.squared_errors / rest.count);
    if (!(norm * least_gap < difference.norm && error < norm * cpu::greatest_relative_error)) return;
    measure(rest, difference);
    difference.mask_limit = limit;
    if (rest.squared_twins < least_mask * least_mask) return;
  }
}

}  // namespace

[[gnu::noinline]] Array in_c_order(const Array& x) { return layout_of(x).dense_c ? x : x.copy(); }

bool lie_alike(const Array& left, const Array& right) {
  const Layout& first = layout_of(left);
  const Layout& second = layout_of(right);
  if (first.dense_c && second.dense_c) return true;
  for (std::size_t axis = 0; axis < first.rank(); ++axis) {
    if (first.shape[axis] > 1 && first.strides[axis] != second.strides[axis]) return false;
  }
  return has_no_gaps(first);
}

[[gnu::noinline]] bool have_same_bits(const Array& left, const Array& right) {
  if (left.size() == 0) return true;
  if (!lie_alike(left, right)) return have_same_bits(in_c_order(left), in_c_order(right));
  return std::memcmp(state_of(left).address(), state_of(right).address(), bytes_in(left)) == 0;
}

double digits_from(double squared_relative_error) {
  // glibc's log2f is several times as fast as its log10.
  return squared_relative_error >= 1
             ? 0
             : std::min(-digits_per_bit / 2 * std::log2(static_cast<float>(squared_relative_error)),
                        profiler::all_digits);
}

Scrutiny scrutiny_after(const Difference& before, bool may_add_mask) {
  constexpr double least_growth = 30;
  if (before.mask_limit < HUGE_VAL) return {.masked_above = 0};
  return {.masked_above = may_add_mask && before.norm > 0 ? least_growth * before.norm : HUGE_VAL};
}

Difference difference_of(const Array& narrow, const Array& wide, const Scrutiny& scrutiny,
                         const ErrorSums* sums) {
  return visit_pairs(narrow, wide, [&](const auto* values, const double* twins, std::int64_t count) {
    Difference difference;
    ErrorSums all = sums != nullptr && !scrutiny.by_element
                        ? *sums
                        : sums_by<cpu::twin_error_sums>(values, twins, count, scrutiny.by_element);
    if (!std::isfinite(all.squared_errors + all.squared_twins))
      difference.overflows = sum_finite_squares(values, twins, count, all);
    measure(all, difference);
    if (difference.overflows) {
      difference.digits = 0;
    } else if (all.squared_errors + all.squared_twins == 0) {
      // The values are 0, but the twins may only be too small to square.
      difference.error = difference.norm = greatest_finite_size(twins, count);
      if (difference.error > 0) difference.digits = 0;
    } else if (const double least = difference.norm > scrutiny.masked_above ? least_mask : least_sure_mask;
               all.squared_twins >= least * least) {
      look_past_mask(values, twins, count, difference);
    }
    const double relative_error = error_by_element(all);
    if (relative_error * difference.norm > difference.error) {
      difference.is_by_element = true;
      difference.digits = std::min(difference.digits, digits_from(relative_error * relative_error));
    }
    return difference;
  });
}

[[gnu::noinline]] profiler::Disagreement greatest_disagreement(const Array& narrow, const Array& wide,
                                                               double limit) {
  return visit_pairs(narrow, wide, [limit](const auto* values, const double* twins, std::int64_t count) {
    profiler::Disagreement found;
    double greatest = -1;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto value = convert<double>(values[i]);
      const double gap =
          std::isfinite(value) ? std::abs(value - twins[i]) : std::numeric_limits<double>::max();
      if (gap <= greatest || !(std::abs(twins[i]) < limit)) continue;
      greatest = gap;
      found = {value, twins[i]};
    }
    return found;
  });
}

Array complete_twin(const Array& narrow, const Array& seen, const Array& wide) {
  const Array now = in_c_order(narrow);
  const Array before = in_c_order(seen);
  Array completed = wide.copy();
  auto* const twins = reinterpret_cast<double*>(state_of(completed).address());
  const bool is_fresh =
      visit_pairs(now, completed, [&]<class T>(const T* values, const double* /*twins*/, std::int64_t count) {
        using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint32_t>;
        const auto* const seen_values = reinterpret_cast<const T*>(state_of(before).address());
        for (std::int64_t i = 0; i < count; ++i) {
          const auto seen_bits = std::bit_cast<Bits>(seen_values[i]);
          if (std::bit_cast<Bits>(values[i]) == seen_bits) continue;
          if (seen_bits != 0 || twins[i] != 0) return false;
          twins[i] = convert<double>(values[i]);
        }
        return true;
      });
  return is_fresh ? completed : Array();
}

}  // namespace opx::shadow
