// These products widen a 16-bit matrix in registers. They take a few of its lines at a time, which stay in
// the cache for all the rows of a.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/half_product_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "array/elements/convert.hpp"
#include "backends/cpu/linalg/half_product_kernels.hpp"
#include "backends/cpu/runtime/halves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
HalfProductKernel find_half_product(DType /*dtype*/, bool /*by_columns*/) { return nullptr; }
#else

using Floats = hn::ScalableTag<float>;
constexpr std::int64_t float_lanes = hn::MaxLanes(Floats());

/// Also prefetches the element that lies `ahead` elements further on.
template <class T>
HWY_INLINE hn::Vec<Floats> load_widened(const T* first, std::int64_t ahead) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(first) + ahead * sizeof(T)));
  return widen_lanes<T>(Floats(), hn::LoadU(hn::Rebind<std::uint16_t, Floats>(),
                                            reinterpret_cast<const std::uint16_t*>(first)));
}

/// Each element of c is the dot product of a row of a and a contiguous column of b.
template <class T>
void multiply_by_columns(const HalfProductBlock& given) {
  const HalfProductBlock block = given;  // A local copy can't alias the stores.
  constexpr std::int64_t lines = 4;
  const Floats d;
  for (std::int64_t left = 0; left < block.columns; left += lines) {
    std::array<const T*, lines> b;
    // Columns past the end repeat the last column.
    for (std::int64_t j = 0; j < lines; ++j)
      b[j] = reinterpret_cast<const T*>(block.b) + std::min(left + j, block.columns - 1) * block.b_pitch;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const float* const a = block.a + row * block.a_pitch;
      std::array<hn::Vec<Floats>, lines> sums;
      sums.fill(hn::Zero(d));
      std::int64_t p = 0;
      for (; p + float_lanes <= block.depth; p += float_lanes) {
        const auto factors = hn::LoadU(d, a + p);
#pragma GCC unroll 4
        for (std::int64_t j = 0; j < lines; ++j)
          sums[j] = hn::MulAdd(factors, load_widened(b[j] + p, lines * block.b_pitch), sums[j]);
      }
      std::array<float, lines> totals;
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < lines; ++j) totals[j] = hn::GetLane(hn::SumOfLanes(d, sums[j]));
      for (std::int64_t j = 0; j < lines && left + j < block.columns; ++j) {
        for (std::int64_t i = p; i < block.depth; ++i) totals[j] += a[i] * widen(b[j][i]);
        block.c[row * block.c_pitch + left + j] = totals[j];
      }
    }
  }
}

/// Adds `lines` contiguous rows of b, from `top` on, to each row of c.
template <class T, std::int64_t lines>
HWY_INLINE void add_rows(const HalfProductBlock& block, std::int64_t top) {
  const Floats d;
  const T* const b = reinterpret_cast<const T*>(block.b) + top * block.b_pitch;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    std::array<float, lines> a;
    std::copy_n(block.a + row * block.a_pitch + top, lines, a.begin());
    float* const c = block.c + row * block.c_pitch;
    std::int64_t column = 0;
    for (; column + float_lanes <= block.columns; column += float_lanes) {
      auto sum = hn::LoadU(d, c + column);
#pragma GCC unroll 4
      for (std::int64_t p = 0; p < lines; ++p)
        sum = hn::MulAdd(hn::Set(d, a[p]),
                         load_widened(b + p * block.b_pitch + column, lines * block.b_pitch), sum);
      hn::StoreU(sum, d, c + column);
    }
    for (; column < block.columns; ++column) {
      for (std::int64_t p = 0; p < lines; ++p) c[column] += a[p] * widen(b[p * block.b_pitch + column]);
    }
  }
}

template <class T>
void multiply_by_rows(const HalfProductBlock& given) {
  const HalfProductBlock block = given;  // A local copy can't alias the stores.
  constexpr std::int64_t lines = 4;
  for (std::int64_t row = 0; row < block.rows; ++row)
    std::fill_n(block.c + row * block.c_pitch, block.columns, 0.0F);
  std::int64_t top = 0;
  for (; top + lines <= block.depth; top += lines) add_rows<T, lines>(block, top);
  for (; top < block.depth; ++top) add_rows<T, 1>(block, top);
}

template <class T>
HalfProductKernel half_product_of([[maybe_unused]] bool by_columns) {
  if constexpr (converts_halves || std::is_same_v<T, BFloat16>) {
    return by_columns ? multiply_by_columns<T> : multiply_by_rows<T>;
  } else {
    return nullptr;
  }
}

HalfProductKernel find_half_product(DType dtype, bool by_columns) {
  return dtype == DType::f16 ? half_product_of<Float16>(by_columns) : half_product_of<BFloat16>(by_columns);
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_half_product);

HalfProductKernel half_product_kernel(DType dtype, bool by_columns) {
  return HWY_DYNAMIC_DISPATCH(find_half_product)(dtype, by_columns);
}

}  // namespace opx::cpu
#endif
