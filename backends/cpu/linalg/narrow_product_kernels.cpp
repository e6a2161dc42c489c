// This matrix product reads its operands in place, with no packing.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/narrow_product_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "backends/cpu/linalg/narrow_product_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_AVX3
Multiplier find_multiplier(DType /*dtype*/) { return {}; }
#else

namespace hn = hwy::HWY_NAMESPACE;

/// Eight sums in registers hide the latency of a multiply-add.
template <class T, std::int64_t vectors>
HWY_INLINE void multiply_columns(const ProductBlock& block, std::int64_t column, std::uintptr_t& fetched,
                                 std::int64_t step) {
  constexpr std::int64_t height = 8 / vectors;
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());
  const auto alpha = hn::Set(d, static_cast<T>(block.alpha));
  for (std::int64_t top = 0; top < block.rows; top += height) {
    std::array<const T*, height> a;
    // Rows past the end repeat the last row.
    for (std::int64_t i = 0; i < height; ++i)
      a[i] = reinterpret_cast<const T*>(block.a) + std::min(top + i, block.rows - 1) * block.a_strides.row;
    const T* const b = reinterpret_cast<const T*>(block.b) + column;
    std::array<hn::Vec<decltype(d)>, 8> sums;
    sums.fill(hn::Zero(d));
#pragma GCC unroll 2
    for (std::int64_t p = 0; p < block.depth; ++p) {
      __builtin_prefetch(reinterpret_cast<const void*>(fetched += step));
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < 8; ++i) {
        sums[i] = hn::MulAdd(hn::Set(d, a[i / vectors][p * block.a_strides.column]),
                             hn::LoadU(d, b + p * block.b_pitch + i % vectors * lanes), sums[i]);
      }
    }
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < 8; ++i) {
      if (top + i / vectors >= block.rows) break;
      T* const c =
          reinterpret_cast<T*>(block.c) + (top + i / vectors) * block.c_pitch + column + i % vectors * lanes;
      hn::StoreU(block.adds ? hn::MulAdd(sums[i], alpha, hn::LoadU(d, c)) : sums[i] * alpha, d, c);
    }
  }
}

template <class T>
void multiply(const ProductBlock& given) {
  const ProductBlock block = given;  // A local copy can't alias the stores.
  constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());
  auto fetched = reinterpret_cast<std::uintptr_t>(block.fetched);
  const std::int64_t turns = block.rows * (block.columns / lanes) * block.depth / 8;
  const std::int64_t step = std::min<std::int64_t>(block.fetched_bytes / (turns + 1) + 1, 64);
  std::int64_t column = 0;
  for (; column + 2 * lanes <= block.columns; column += 2 * lanes)
    multiply_columns<T, 2>(block, column, fetched, step);
  if (column < block.columns) multiply_columns<T, 1>(block, column, fetched, step);
}

Multiplier find_multiplier(DType dtype) {
  if (dtype == DType::f32) return {multiply<float>, HWY_LANES(float)};
  return {multiply<double>, HWY_LANES(double)};
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_multiplier);

Multiplier block_multiplier(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_multiplier)(dtype); }

}  // namespace opx::cpu
#endif
