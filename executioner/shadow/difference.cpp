#include "executioner/shadow/difference.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "array/elements/convert.hpp"
#include "backends/cpu/twins/twin_kernels.hpp"

namespace opx::shadow {
namespace {

/// The axes may be in any order.
bool has_no_gaps(const Layout& layout) {
  return layout.ews == 1 ||
         (layout.lowest == 0 && layout.highest + 1 == layout.size && !overlaps_itself(layout));
}

std::size_t bytes_in(const Array& x) { return static_cast<std::size_t>(x.size() * size_of(x.dtype())); }

/// Calls `visit(values, twins, count)` with two runs of reals. A complex element counts as its two parts.
template <class Visit>
auto visit_pairs(const Array& narrow, const Array& wide, const Visit& visit) {
  const bool alike = lie_alike(narrow, wide);
  const Array left = alike ? narrow : in_c_order(narrow);
  const Array right = alike ? wide : in_c_order(wide);
  const std::byte* const values = state_of(left).address();
  const auto* const twins = reinterpret_cast<const double*>(state_of(right).address());
  const std::int64_t count = left.size() * (left.dtype() == DType::c64 ? 2 : 1);
  if (left.dtype() == DType::f16) return visit(reinterpret_cast<const Float16*>(values), twins, count);
  if (left.dtype() == DType::bf16) return visit(reinterpret_cast<const BFloat16*>(values), twins, count);
  return visit(reinterpret_cast<const float*>(values), twins, count);
}

using cpu::SquareSums;

/// A NaN or Inf in either array shows in the sums.
template <class T>
SquareSums plain_square_sums(const T* values, const double* twins, std::int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    return cpu::twin_square_sums(values, twins, count);
  } else {
    constexpr std::int64_t tile_size = 1024;
    std::array<float, tile_size> tile;
    SquareSums sums;
    for (std::int64_t first = 0; first < count; first += tile_size) {
      const std::int64_t size = std::min(tile_size, count - first);
      for (std::int64_t i = 0; i < size; ++i) tile[i] = widen(values[first + i]);
      const SquareSums part = cpu::twin_square_sums(tile.data(), twins + first, size);
      sums.of_errors += part.of_errors;
      sums.of_twins += part.of_twins;
    }
    return sums;
  }
}

template <class T>
SquareSums finite_square_sums(const T* values, const double* twins, std::int64_t count, bool& overflows) {
  // A twin beyond this is as far from any narrow value, and its square can't overflow.
  constexpr double limit = 1e100;
  SquareSums sums;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto value = convert<double>(values[i]);
    if (!std::isfinite(twins[i])) continue;
    if (!std::isfinite(value)) {
      overflows = true;
      continue;
    }
    const double twin = std::clamp(twins[i], -limit, limit);
    sums.of_errors += (value - twin) * (value - twin);
    sums.of_twins += twin * twin;
  }
  return sums;
}

double greatest_finite_size(const double* twins, std::int64_t count) {
  double greatest = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    if (std::isfinite(twins[i])) greatest = std::max(greatest, std::abs(twins[i]));
  }
  return greatest;
}

double digits_from(double relative_error) {
  return relative_error >= 1 ? 0 : std::min(-std::log10(relative_error), profiler::all_digits);
}

}  // namespace

Array in_c_order(const Array& x) { return layout_of(x).dense_c ? x : x.copy(); }

bool lie_alike(const Array& left, const Array& right) {
  const Layout& first = layout_of(left);
  const Layout& second = layout_of(right);
  for (std::size_t axis = 0; axis < first.rank(); ++axis) {
    if (first.shape[axis] > 1 && first.strides[axis] != second.strides[axis]) return false;
  }
  return has_no_gaps(first);
}

bool have_same_bits(const Array& left, const Array& right) {
  if (left.size() == 0) return true;
  if (!lie_alike(left, right)) return have_same_bits(in_c_order(left), in_c_order(right));
  return std::memcmp(state_of(left).address(), state_of(right).address(), bytes_in(left)) == 0;
}

Difference difference_of(const Array& narrow, const Array& wide) {
  return visit_pairs(narrow, wide, [](const auto* values, const double* twins, std::int64_t count) {
    Difference difference;
    SquareSums sums = plain_square_sums(values, twins, count);
    if (!std::isfinite(sums.of_errors + sums.of_twins))
      sums = finite_square_sums(values, twins, count, difference.overflows);
    difference.norm = std::sqrt(sums.of_twins / static_cast<double>(count));
    if (sums.of_errors > 0) {
      difference.error = std::sqrt(sums.of_errors / static_cast<double>(count));
      difference.digits = digits_from(std::sqrt(sums.of_errors / sums.of_twins));
    } else if (sums.of_twins == 0 && !difference.overflows) {
      // The values are 0, but the twins may only be too small to square.
      difference.error = difference.norm = greatest_finite_size(twins, count);
      if (difference.error > 0) difference.digits = 0;
    }
    if (difference.overflows) difference.digits = 0;
    return difference;
  });
}

double digits_by_element(const Array& narrow, const Array& wide) {
  // Sums of random signs have a few elements near 0, which raise the mean by up to this factor.
  constexpr double allowance = 16;
  // Past this, the twin is its own rounding error, and the true value is 0.
  constexpr double greatest_relative_error = 1e6;
  return visit_pairs(narrow, wide, [](const auto* values, const double* twins, std::int64_t count) {
    double sum = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const double error = std::abs((convert<double>(values[i]) - twins[i]) / twins[i]);
      if (error < greatest_relative_error) sum += std::min(error, 1.0);
    }
    return digits_from(sum / (allowance * static_cast<double>(count)));
  });
}

profiler::Disagreement greatest_disagreement(const Array& narrow, const Array& wide) {
  return visit_pairs(narrow, wide, [](const auto* values, const double* twins, std::int64_t count) {
    profiler::Disagreement found;
    double greatest = -1;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto value = convert<double>(values[i]);
      const double gap =
          std::isfinite(value) ? std::abs(value - twins[i]) : std::numeric_limits<double>::max();
      if (gap <= greatest || !std::isfinite(twins[i])) continue;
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
