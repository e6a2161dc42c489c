// Contiguous rows of f32 and f64 use Highway's vectors, and the compiler vectorises the other loops.

#include "backends/cpu/indexing/scatter_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "array/elements/convert.hpp"
#include "backends/cpu/runtime/fetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/indexing/scatter_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// This many sums and results fit in the first-level cache together.
constexpr std::int64_t tile_length = 1024;

template <class T>
constexpr bool is_compensated = doubles_in_a_sum(dtype_of<T>) == 2;

/// The flag has the width of the lanes that are compared, so that a loop needn't pack them.
template <class T>
using Flag = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;

template <class T>
HWY_INLINE Flag<T> is_not_finite(T value) {
  using Wide = std::conditional_t<Half<T>, float, T>;
  return std::abs(convert<Wide>(value)) <= std::numeric_limits<Wide>::max() ? 0 : 1;
}

/// A compensated sum's excess lies `gap` places after it.
template <class T, std::int64_t gap>
struct SumAt {
  HWY_INLINE void start(T first) const {
    sum[0] = convert<double>(first);
    if constexpr (is_compensated<T>) sum[gap] = 0;
  }
  HWY_INLINE void add(T term) const {
    if constexpr (is_compensated<T>) {
      add_compensated(sum[0], sum[gap], term);
    } else {
      sum[0] += convert<double>(term);
    }
  }
  /// Returns whether the result isn't finite.
  HWY_INLINE Flag<T> round_into(T& result) const {
    if constexpr (Half<T>) {
      result.bits = convert<T>(sum[0]).bits;
    } else {
      result = static_cast<T>(is_compensated<T> ? sum[0] - sum[gap] : sum[0]);
    }
    return is_not_finite(result);
  }

  double* sum;
};

/// Calls `visit(index, value)` until that returns false or an index is bad. Returns the position reached.
/// The visitor works on the memory at `target + index * target_step`, which is in bytes.
template <class T, class Visitor>
HWY_INLINE std::int64_t for_each_value(const ScatterAddPlan& plan, const ScatterLine& line,
                                       const void* target, std::int64_t target_step, Visitor visit) {
  const std::int64_t count = plan.count;  // Local copies can't alias the stores.
  const std::int64_t extent = plan.extent;
  const std::int64_t step = plan.value_step;
  const std::int64_t* const indices = line.indices;
  const T* const values = reinterpret_cast<const T*>(line.values);
  const auto take = [&](std::int64_t position, T value) HWY_ATTR __attribute__((always_inline)) {
    std::int64_t index = indices[position];
    return wrap_into(extent, index) && visit(index, value);
  };
  std::int64_t done = 0;
  const auto take_most = [&](auto fetches_target) HWY_ATTR __attribute__((always_inline)) {
    constexpr std::int64_t unrolled = 8;
    constexpr std::int64_t ahead = 256;
    for (; done + ahead < count; done += unrolled) {
      // What is read only once shouldn't push the sums out of the cache.
      __builtin_prefetch(indices + done + ahead, 0, 0);
      __builtin_prefetch(values + done + ahead, 0, 0);
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < unrolled; ++i) {
        if constexpr (fetches_target) fetch_target(target, indices[done + i + targets_ahead], target_step);
        if (!take(done + i, values[done + i])) [[unlikely]] {
          done += i;
          return false;
        }
      }
    }
    return true;
  };
  if constexpr (!Half<T>) {
    const bool is_cached = extent * std::abs(target_step) <= most_cached_target_bytes;
    if (step == 1 && !(is_cached ? take_most(std::false_type()) : take_most(std::true_type()))) return done;
  }
  while (done < count && take(done, values[done * step])) ++done;
  return done;
}

template <class T>
bool add_in_sums(const ScatterAddPlan& plan, const ScatterLine& line, double* HWY_RESTRICT sums,
                 std::vector<std::int64_t>& left) {
  const auto sum_at = [sums](std::int64_t index) {
    return SumAt<T, 1>{sums + index * doubles_in_a_sum(dtype_of<T>)};
  };
  T* const z = reinterpret_cast<T*>(line.z);
  const std::int64_t extent = plan.extent;
  const std::int64_t step = plan.z_step;
  for (std::int64_t index = 0; index < extent; ++index) sum_at(index).start(z[index * step]);
  const auto add = [sum_at](std::int64_t index, T value) HWY_ATTR {
    sum_at(index).add(value);
    return true;
  };
  constexpr std::int64_t sum_bytes = doubles_in_a_sum(dtype_of<T>) * sizeof(double);
  if (for_each_value<T>(plan, line, sums, sum_bytes, add) < plan.count) return false;
  HWY_ALIGN T results[tile_length];
  for (std::int64_t first = 0; first < extent; first += tile_length) {
    const std::int64_t length = std::min(tile_length, extent - first);
    Flag<T> any_left = 0;
    for (std::int64_t i = 0; i < length; ++i) any_left |= sum_at(first + i).round_into(results[i]);
    if (any_left == 0 && step == 1) {
      std::copy_n(results, length, z + first);
      continue;
    }
    for (std::int64_t i = 0; i < length; ++i) {
      if (is_not_finite(results[i]) != 0) {
        left.push_back(first + i);
      } else {
        z[(first + i) * step] = results[i];
      }
    }
  }
  return true;
}

template <class T>
std::int64_t add_in_place(const ScatterAddPlan& plan, const ScatterLine& line) {
  const auto add = [z = reinterpret_cast<T*>(line.z), step = plan.z_step](std::int64_t index, T value)
                       HWY_ATTR {
                         const T sum = z[index * step] + value;
                         if (is_not_finite(sum) != 0) return false;
                         z[index * step] = sum;
                         return true;
                       };
  return for_each_value<T>(plan, line, line.z, plan.z_step * std::int64_t{sizeof(T)}, add);
}

template <class T>
std::int64_t add_and_count(const ScatterAddPlan& plan, const ScatterLine& line, RepeatLimit limit) {
  const auto add = [z = reinterpret_cast<T*>(line.z), limit](std::int64_t index, T value) HWY_ATTR {
    const T sum = z[index] + value;
    z[index] = sum;
    return is_not_finite(sum) == 0 && limit.admits(index);
  };
  return for_each_value<T>(plan, line, line.z, sizeof(T), add);
}

/// Prefetches a row's first cache lines. The processor follows a longer row by itself.
template <class T>
HWY_INLINE void fetch_row(const T* row, std::int64_t width) {
  constexpr std::int64_t in_a_line = 64 / sizeof(T);
  for (std::int64_t i = 0; i < std::min(width, 4 * in_a_line); i += in_a_line) __builtin_prefetch(row + i);
}

/// Adds one row of values to a row of z. Returns how many columns it did: it leaves the last few, and all
/// from a sum that isn't finite on.
template <class T>
HWY_INLINE std::int64_t add_one_row(const T* terms, T* row, std::int64_t width) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = hn::MaxLanes(decltype(d)());
  const auto most = hn::Set(d, std::numeric_limits<T>::max());
  std::int64_t done = 0;
  for (; done + 2 * lanes <= width; done += 2 * lanes) {
    const auto low = hn::Add(hn::LoadU(d, row + done), hn::LoadU(d, terms + done));
    const auto high = hn::Add(hn::LoadU(d, row + done + lanes), hn::LoadU(d, terms + done + lanes));
    if (!hn::AllTrue(d, hn::Le(hn::Add(hn::Abs(low), hn::Abs(high)), most))) break;
    hn::StoreU(low, d, row + done);
    hn::StoreU(high, d, row + done + lanes);
  }
  return done;
}

/// Does the same for a few rows of values, whose sums stay in registers.
template <class T>
HWY_INLINE std::int64_t add_few_rows(const T* values, std::int64_t value_step,
                                     std::span<const std::int64_t> positions, T* row, std::int64_t width) {
  const hn::ScalableTag<double> d;
  const hn::Rebind<T, decltype(d)> stored;
  constexpr std::int64_t lanes = hn::MaxLanes(decltype(d)());
  constexpr std::int64_t vectors = 4;
  const auto load = [&](const T* first) HWY_ATTR __attribute__((always_inline)) {
    if constexpr (is_compensated<T>) {
      return hn::LoadU(d, first);
    } else {
      return hn::PromoteTo(d, hn::LoadU(stored, first));
    }
  };
  std::int64_t done = 0;
  for (; done + vectors * lanes <= width; done += vectors * lanes) {
    hn::Vec<decltype(d)> sums[vectors];
    hn::Vec<decltype(d)> excesses[vectors];
    for (std::int64_t i = 0; i < vectors; ++i) {
      sums[i] = load(row + done + i * lanes);
      excesses[i] = hn::Zero(d);
    }
    for (const std::int64_t position : positions) {
      const T* const terms = values + position * value_step + done;
      fetch_ahead<vectors * lanes * sizeof(T)>(terms, 256);
      for (std::int64_t i = 0; i < vectors; ++i) {
        const auto term =
            is_compensated<T> ? hn::Sub(load(terms + i * lanes), excesses[i]) : load(terms + i * lanes);
        const auto next = hn::Add(sums[i], term);
        if constexpr (is_compensated<T>) excesses[i] = hn::Sub(hn::Sub(next, sums[i]), term);
        sums[i] = next;
      }
    }
    auto magnitude = hn::Zero(d);
    for (std::int64_t i = 0; i < vectors; ++i) {
      sums[i] = hn::Sub(sums[i], excesses[i]);
      magnitude = hn::Add(magnitude, hn::Abs(sums[i]));
    }
    if (!hn::AllTrue(d, hn::Le(magnitude, hn::Set(d, std::numeric_limits<T>::max())))) break;
    for (std::int64_t i = 0; i < vectors; ++i) {
      if constexpr (is_compensated<T>) {
        hn::StoreU(sums[i], d, row + done + i * lanes);
      } else {
        hn::StoreU(hn::DemoteTo(stored, sums[i]), stored, row + done + i * lanes);
      }
    }
  }
  return done;
}

template <class T>
void add_rows(const ScatterAddPlan& plan, const ScatterLine& line, const IndexGroups& groups,
              std::int64_t begin, std::int64_t end,
              const std::function<void(std::int64_t, std::int64_t)>& leave) {
  // Reading more rows side by side defeats the processor's prefetching, so they go through a tile of sums.
  constexpr std::size_t most_in_registers = 32;
  const std::int64_t width = plan.slice.axes[0].extent;
  const std::int64_t ahead = width * size_of(dtype_of<T>) <= 512 ? 8 : 4;
  const std::int64_t stride = plan.slice.axes[0].strides[x_slot];
  const std::int64_t value_step = plan.value_step;
  const std::int64_t z_step = plan.z_step;
  const T* const values = reinterpret_cast<const T*>(line.values);
  T* const z = reinterpret_cast<T*>(line.z);
  const std::int64_t* const last_position = &groups.all_positions().back();
  HWY_ALIGN double sums[2 * tile_length];
  HWY_ALIGN T results[tile_length];
  HWY_ALIGN T gathered[tile_length];
  const auto sum_at = [&](std::int64_t column) { return SumAt<T, tile_length>{sums + column}; };
  const auto fetch_later_values = [&](const std::int64_t* position, std::size_t group_size) HWY_ATTR {
    const std::int64_t distance = std::max(ahead, static_cast<std::int64_t>(group_size));
    if (last_position - position >= distance) fetch_row(values + position[distance] * value_step, width);
  };
  for (std::int64_t group = begin; group < end; ++group) {
    const std::span<const std::int64_t> positions = groups.positions(group);
    if (group + ahead < end) fetch_row(z + groups.index(group + ahead) * z_step, width);
    std::int64_t first = 0;
    if constexpr (!Half<T>) {
      if (stride == 1 && positions.size() <= most_in_registers) {
        for (const std::int64_t& position : positions) fetch_later_values(&position, positions.size());
        T* const row = z + groups.index(group) * z_step;
        first = positions.size() == 1 ? add_one_row(values + positions[0] * value_step, row, width)
                                      : add_few_rows(values, value_step, positions, row, width);
      }
    }
    for (; first < width; first += tile_length) {
      const std::int64_t length = std::min(tile_length, width - first);
      const auto terms_at = [&](const std::int64_t* position) HWY_ATTR __attribute__((always_inline)) {
        const T* const terms = values + *position * value_step + first * stride;
        if (stride == 1) {
          fetch_later_values(position, 0);
          return terms;
        }
        for (std::int64_t i = 0; i < length; ++i) gathered[i] = terms[i * stride];
        return static_cast<const T*>(gathered);
      };
      T* const row = z + groups.index(group) * z_step + first;
      Flag<T> any_left = 0;
      for (std::int64_t i = 0; i < length; ++i) sum_at(i).start(row[i]);
      for (const std::int64_t& position : positions) {
        const T* const terms = terms_at(&position);
        for (std::int64_t i = 0; i < length; ++i) sum_at(i).add(terms[i]);
      }
      for (std::int64_t i = 0; i < length; ++i) any_left |= sum_at(i).round_into(results[i]);
      if (any_left == 0) {
        std::copy_n(results, length, row);
        continue;
      }
      for (std::int64_t i = 0; i < length; ++i) {
        if (is_not_finite(results[i]) != 0) {
          leave(group, first + i);
        } else {
          row[i] = results[i];
        }
      }
    }
  }
}

bool sum_rows(const ScatterAddPlan& plan, const ScatterLine& line, std::int64_t begin, std::int64_t end,
              double* sums) {
  const hn::ScalableTag<double> d;
  const hn::Rebind<float, decltype(d)> narrow;
  constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<double>());
  const std::int64_t width = plan.slice.axes[0].extent;
  const std::int64_t extent = plan.extent;
  const std::int64_t value_step = plan.value_step;
  const std::int64_t* const indices = line.indices;
  const auto* const values = reinterpret_cast<const float*>(line.values);
  for (std::int64_t i = begin; i < end; ++i) {
    std::int64_t index = indices[i];
    if (!wrap_into(extent, index)) return false;
    const float* const terms = values + i * value_step;
    double* const row = sums + index * width;
    fetch_ahead<128>(terms);
    std::int64_t column = 0;
    for (; column + lanes <= width; column += lanes)
      hn::StoreU(hn::LoadU(d, row + column) + hn::PromoteTo(d, hn::LoadU(narrow, terms + column)), d,
                 row + column);
    for (; column < width; ++column) row[column] += terms[column];
  }
  return true;
}

ScatterKernels find_scatter_kernels(DType dtype) {
  switch (dtype) {
    case DType::f16: return {add_in_sums<Float16>, nullptr, nullptr, add_rows<Float16>};
    case DType::bf16: return {add_in_sums<BFloat16>, nullptr, nullptr, add_rows<BFloat16>};
    case DType::f32:
      return {add_in_sums<float>, add_in_place<float>, add_and_count<float>, add_rows<float>, sum_rows};
    default: return {add_in_sums<double>, add_in_place<double>, add_and_count<double>, add_rows<double>};
  }
}

bool find_bad_index(const std::int64_t* indices, std::int64_t count, std::int64_t extent) {
  const auto limit = static_cast<std::uint64_t>(extent);
  std::uint64_t signs = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto index = static_cast<std::uint64_t>(indices[i]);
    signs |= (index + limit) | (limit - 1 - index);
  }
  return signs >> 63U != 0;
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_scatter_kernels);
HWY_EXPORT(find_bad_index);

ScatterKernels scatter_kernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_scatter_kernels)(dtype); }

bool has_bad_index(const std::int64_t* indices, std::int64_t count, std::int64_t extent) {
  return HWY_DYNAMIC_DISPATCH(find_bad_index)(indices, count, extent);
}

}  // namespace opx::cpu
#endif
