// These kernels multiply small matrices where they lie. They need no masks: a row's last vector overlaps the
// one before it, and a matrix's last rows overlap those above, so some elements are written twice.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/small_product_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "backends/cpu/linalg/probe-inl.hpp"
#include "backends/cpu/linalg/small_kernels.hpp"
#include "backends/cpu/runtime/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Writes one or two vectors' worth of c's columns, from `first` on, for all items. The second vector starts
/// `second` columns after the first. c has at least `height` rows.
template <class D, std::int64_t height, std::int64_t vectors>
bool multiply_panel(const SmallProduct& product, std::int64_t first, std::int64_t second) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  const D d;
  const std::int64_t a_row_stride = product.a.row_stride;
  const std::int64_t a_column_stride = product.a.column_stride;
  const std::int64_t b_row_stride = product.b.row_stride;
  const std::int64_t c_row_stride = product.c.row_stride;
  const std::int64_t last_top = product.c.rows - height;
  const bool scales = product.alpha != 1;
  V probe = hn::Zero(d);
  for (std::int64_t item = 0, top = 0; item < product.items;) {
    const T* a = product.a.item<T>(item) + top * a_row_stride;
    const T* b = product.b.item<T>(item) + first;
    T* const c = product.c.item<T>(item) + top * c_row_stride + first;
    V sums[height * vectors];
#pragma GCC unroll 8
    for (V& sum : sums) sum = hn::Zero(d);
    std::int64_t left = product.a.columns;
    do {
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < height * vectors; ++i)
        sums[i] = hn::MulAdd(hn::Set(d, a[i / vectors * a_row_stride]),
                             hn::LoadU(d, b + i % vectors * second), sums[i]);
      a += a_column_stride;
      b += b_row_stride;
    } while (--left > 0);
    if (HWY_UNLIKELY(scales)) {
#pragma GCC unroll 8
      for (V& sum : sums) sum = hn::Mul(sum, hn::Set(d, static_cast<T>(product.alpha)));
    }
    V total = sums[0];
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < height * vectors; ++i) {
      hn::StoreU(sums[i], d, c + i / vectors * c_row_stride + i % vectors * second);
      if (i > 0) total = hn::Add(total, sums[i]);
    }
    probe = probe_with(probe, total);
    if (top == last_top) {
      top = 0;
      ++item;
    } else {
      top = std::min(top + height, last_top);
    }
  }
  return hn::AllFalse(d, hn::IsNaN(probe));
}

/// A depth below this is multiplied faster without `multiply_rows_by_column`.
constexpr std::int64_t least_depth_along_rows = 8;

/// b has one column, and it and a's rows are contiguous.
template <class T>
HWY_NOINLINE bool multiply_rows_by_column(const SmallProduct& product) {
  constexpr std::int64_t height = 4;
  using D = hn::CappedTag<T, 32 / sizeof(T)>;
  const D d;
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  static_assert(lanes <= least_depth_along_rows);
  const std::int64_t last = product.a.columns - lanes;
  const std::int64_t last_row = product.c.rows - 1;
  const auto repeated = hn::FirstN(d, static_cast<std::size_t>((lanes - last % lanes) % lanes));
  const auto alpha = hn::Set(d, static_cast<T>(product.alpha));
  auto probe = hn::Zero(d);
  for (std::int64_t item = 0; item < product.items; ++item) {
    const T* const b = product.b.item<T>(item);
    T* const c = product.c.item<T>(item);
    const auto end_of_b = hn::IfThenZeroElse(repeated, hn::LoadU(d, b + last));
    for (std::int64_t top = 0; top <= last_row; top += height) {
      std::array<const T*, height> a;
      hn::Vec<D> sums[height];
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < height; ++i) {
        a[i] = product.a.item<T>(item) + std::min(top + i, last_row) * product.a.row_stride;
        sums[i] = hn::MulAdd(hn::LoadU(d, a[i] + last), end_of_b, hn::Zero(d));
      }
      for (std::int64_t p = 0; p < last; p += lanes) {
#pragma GCC unroll 4
        for (std::int64_t i = 0; i < height; ++i)
          sums[i] = hn::MulAdd(hn::LoadU(d, a[i] + p), hn::LoadU(d, b + p), sums[i]);
      }
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < height; ++i) {
        const auto sum = hn::Mul(hn::SumOfLanes(d, sums[i]), alpha);
        c[std::min(top + i, last_row) * product.c.row_stride] = hn::GetLane(sum);
        probe = probe_with(probe, sum);
      }
    }
  }
  return hn::AllFalse(d, hn::IsNaN(probe));
}

constexpr std::int64_t max_height = 4;

using PanelKernel = bool (*)(const SmallProduct& product, std::int64_t first, std::int64_t second);
/// The kernels for one vector and each height come first, and then those for two.
using PanelKernels = std::array<PanelKernel, 2 * max_height>;

template <class T, std::size_t width>
constexpr PanelKernels kernels_of_width() {
  using D = hn::CappedTag<T, width>;
  // Two columns make a wider vector, if the target has one.
  constexpr std::int64_t two = width == 1 && HWY_LANES(T) > 1 ? 1 : 2;
  return {multiply_panel<D, 1, 1>,   multiply_panel<D, 2, 1>,   multiply_panel<D, 3, 1>,
          multiply_panel<D, 4, 1>,   multiply_panel<D, 1, two>, multiply_panel<D, 2, two>,
          multiply_panel<D, 3, two>, multiply_panel<D, 4, two>};
}

/// The first index is the logarithm of the vectors' width.
template <class T>
constexpr std::array<PanelKernels, 5> panel_kernels{kernels_of_width<T, 1>(), kernels_of_width<T, 2>(),
                                                    kernels_of_width<T, 4>(), kernels_of_width<T, 8>(),
                                                    kernels_of_width<T, 16>()};

/// `kernels` are those of the product's height, for one vector.
HWY_NOINLINE bool multiply_wide(const SmallProduct& product, const PanelKernel* kernels, std::int64_t width) {
  const std::int64_t columns = product.c.columns;
  std::int64_t first = 0;
  for (; columns - first > width; first += 2 * width) {
    if (!kernels[max_height](product, first, std::min(width, columns - first - width))) return false;
  }
  return first >= columns || kernels[0](product, columns - width, 0);
}

/// b's rows are contiguous.
template <class T>
HWY_INLINE bool multiply_in_place(const SmallProduct& product) {
  const std::int64_t columns = product.c.columns;
  if (columns == 1 && product.a.columns >= least_depth_along_rows && product.a.column_stride == 1 &&
      product.b.row_stride == 1)
    return multiply_rows_by_column<T>(product);
  constexpr std::int64_t most_lanes = std::min<std::int64_t>(hn::MaxLanes(hn::ScalableTag<T>()), 16);
  const int log_width = 63 - __builtin_clzll(static_cast<std::uint64_t>(std::min(columns, most_lanes)));
  const std::int64_t width = std::int64_t{1} << log_width;
  const std::int64_t rows = product.c.rows;
  // Tiles of three rows repeat fewer of these.
  const std::int64_t height = rows == 5 || rows == 6 || rows == 9 ? 3 : std::min(rows, max_height);
  const PanelKernel* const kernels = &panel_kernels<T>[log_width][height - 1];
  if (columns > 2 * width) return multiply_wide(product, kernels, width);
  return kernels[columns > width ? max_height : 0](product, 0, columns - width);
}

/// Copies that many items of b into contiguous rows, and makes b stand for the copy. It has two columns or
/// more.
template <class T>
HWY_INLINE void pack(SmallMatrix& b, std::int64_t items, T* HWY_RESTRICT packed) {
  const auto [data, rows, columns, row_stride, column_stride, item_stride] = b;
  for (std::int64_t item = 0; item < items; ++item) {
    const T* const from = b.item<T>(item);
    T* const to = packed + item * rows * columns;
    if (rows * columns >= least_size_for_copy_block) {
      copy_block(reinterpret_cast<const std::byte*>(from), {row_stride, column_stride},
                 reinterpret_cast<std::byte*>(to), {columns, 1}, rows, columns, sizeof(T));
      continue;
    }
    // The last pair of columns may overlap the one before it.
    for (std::int64_t next = 0; next < columns; next += 2) {
      const std::int64_t j = std::min(next, columns - 2);
      const T* source = from + j * column_stride;
      T* target = to + j;
      for (std::int64_t left = rows; left > 0; --left, source += row_stride, target += columns) {
        const T first = source[0];
        const T second = source[column_stride];
        target[0] = first;
        target[1] = second;
      }
    }
  }
  b = {reinterpret_cast<std::byte*>(packed), rows, columns, columns, 1,
       item_stride != 0 ? rows * columns : 0};
}

template <class T>
HWY_NOINLINE bool multiply_packed(SmallProduct& product) {
  HWY_ALIGN std::array<T, max_chunk_size> packed;
  pack(product.b, product.b.item_stride != 0 ? product.items : 1, packed.data());
  return multiply_in_place<T>(product);
}

bool multiply_chunk(SmallProduct& product) {
  if (product.dtype == DType::f32)
    return product.b.column_stride == 1 ? multiply_in_place<float>(product) : multiply_packed<float>(product);
  return product.b.column_stride == 1 ? multiply_in_place<double>(product) : multiply_packed<double>(product);
}

/// Keeps all of an item's b in registers. Its rows are contiguous, and take one vector or two that may
/// overlap.
template <class D, std::int64_t depth, std::int64_t vectors>
bool multiply_by_held(const SmallProduct& product) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  const D d;
  const SmallMatrix a = product.a;
  const SmallMatrix b = product.b;
  const SmallMatrix c = product.c;
  const std::int64_t second = c.columns - hn::MaxLanes(d);
  V probe = hn::Zero(d);
  for (std::int64_t item = 0, items = product.items; item < items; ++item) {
    V held[depth * vectors];
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < depth * vectors; ++i)
      held[i] = hn::LoadU(d, b.item<T>(item) + i / vectors * b.row_stride + i % vectors * second);
    const T* from = a.item<T>(item);
    T* to = c.item<T>(item);
    for (std::int64_t left = c.rows; left > 0; --left, from += a.row_stride, to += c.row_stride) {
      V sums[vectors];
#pragma GCC unroll 12
      for (std::int64_t i = 0; i < depth * vectors; ++i) {
        sums[i % vectors] = hn::MulAdd(hn::Set(d, from[i / vectors * a.column_stride]), held[i],
                                       i < vectors ? hn::Zero(d) : sums[i % vectors]);
      }
      hn::StoreU(sums[0], d, to);
      if constexpr (vectors == 2) hn::StoreU(sums[1], d, to + second);
      probe = probe_with(probe, vectors == 2 ? hn::Add(sums[0], sums[vectors - 1]) : sums[0]);
    }
  }
  return hn::AllFalse(d, hn::IsNaN(probe));
}

using HeldKernel = bool (*)(const SmallProduct& product);

template <class T, std::size_t width>
HeldKernel held_kernel_of_width(std::int64_t depth, std::int64_t columns) {
  using D = hn::CappedTag<T, width>;
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  if constexpr (lanes > 1) {
    static constexpr std::array<std::array<HeldKernel, 2>, 4> kernels{
        {{multiply_by_held<D, 3, 1>, multiply_by_held<D, 3, 2>},
         {multiply_by_held<D, 4, 1>, multiply_by_held<D, 4, 2>},
         {multiply_by_held<D, 5, 1>, multiply_by_held<D, 5, 2>},
         {multiply_by_held<D, 6, 1>, multiply_by_held<D, 6, 2>}}};
    if (depth >= 3 && depth <= 6 && columns >= lanes && columns <= 2 * lanes)
      return kernels[depth - 3][columns > lanes ? 1 : 0];
  }
  return nullptr;
}

/// The bits are those of `multiply_panel`, which adds up the terms in the same order.
template <class T>
HWY_INLINE bool multiply_shallow_of(SmallProduct& product) {
  const std::int64_t columns = product.c.columns;
  const HeldKernel kernel = columns >= 4 ? held_kernel_of_width<T, 4>(product.a.columns, columns)
                                         : held_kernel_of_width<T, 2>(product.a.columns, columns);
  if (kernel == nullptr || product.alpha != 1) return multiply_small_chunk(product);
  HWY_ALIGN std::array<T, max_chunk_size> packed;
  if (product.b.column_stride != 1)
    pack(product.b, product.b.item_stride != 0 ? product.items : 1, packed.data());
  return kernel(product);
}

bool multiply_shallow(SmallProduct& product) {
  return product.dtype == DType::f32 ? multiply_shallow_of<float>(product)
                                     : multiply_shallow_of<double>(product);
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(multiply_chunk);

bool multiply_small_chunk(SmallProduct& product) { return HWY_DYNAMIC_DISPATCH(multiply_chunk)(product); }

HWY_EXPORT(multiply_shallow);

bool multiply_shallow_chunk(SmallProduct& product) { return HWY_DYNAMIC_DISPATCH(multiply_shallow)(product); }

}  // namespace opx::cpu
#endif
