// These kernels keep a tile of c in registers, and widen a 16-bit b as they load it.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/blocked_product_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <type_traits>

#include "array/elements/convert.hpp"
#include "backends/cpu/linalg/blocked_product_kernels.hpp"
#include "backends/cpu/runtime/halves-inl.hpp"
#include "support/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || HWY_HAVE_SCALABLE
ProductKernels find_product_kernels(DType /*dtype*/) { return {}; }
#else

using Whole = hn::ScalableTag<float>;
using Four = hn::Full128<float>;
using One = hn::CappedTag<float, 1>;
using Vector = hn::Vec<Whole>;
constexpr std::int64_t lanes = hn::MaxLanes(Whole());
constexpr std::int64_t panel_columns = 2 * lanes;

template <class D, class T>
HWY_INLINE hn::Vec<D> load_widened(D d, const T* first) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(d, first);
  } else {
    return widen_lanes<T>(
        d, hn::LoadU(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(first)));
  }
}

/// Writes one vector of sums to c, or two for each of several rows. `checked` gets a NaN in any lane that
/// finishes with a NaN or Inf.
template <class D, class V, std::size_t count>
HWY_INLINE void store_tile(D d, std::array<V, count>& sums, const ProductPart& part, float* c,
                           std::int64_t left, V& checked) {
  const std::int64_t pitch = part.c_pitch;
  constexpr auto vectors = static_cast<std::int64_t>(count);
  if (part.adds) {
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < vectors; ++i)
      sums[i] = sums[i] + hn::LoadU(d, c + i / 2 * pitch + i % 2 * lanes);
  }
  if (part.finishes) {
    const V alpha = hn::Set(d, part.alpha);
#pragma GCC unroll 2
    for (std::int64_t j = 0; j < 2; ++j) {
      const V bias =
          part.bias != nullptr && j < vectors ? hn::LoadU(d, part.bias + left + j * lanes) : hn::Zero(d);
#pragma GCC unroll 6
      for (std::int64_t i = j; i < vectors; i += 2) sums[i] = hn::MulAdd(sums[i], alpha, bias);
    }
#pragma GCC unroll 12
    for (const V sum : sums) checked = hn::MulAdd(sum, hn::Zero(d), checked);
  }
#pragma GCC unroll 12
  for (std::int64_t i = 0; i < vectors; ++i) hn::StoreU(sums[i], d, c + i / 2 * pitch + i % 2 * lanes);
}

HWY_NOINLINE bool store_sums(const ProductPart& given, const float* sums, std::int64_t pitch) {
  const ProductPart part = given;  // A local copy can't alias the stores.
  const Whole d;
  Vector checked = hn::Zero(d);
  auto checked_one = hn::Zero(One());
  for (std::int64_t row = 0; row < part.rows; ++row) {
    const float* const line = sums + row * pitch;
    float* const c = part.c + row * part.c_pitch;
    std::int64_t left = 0;
    for (; left + panel_columns <= part.columns; left += panel_columns) {
      std::array<Vector, 2> some{hn::LoadU(d, line + left), hn::LoadU(d, line + left + lanes)};
      store_tile(d, some, part, c + left, left, checked);
    }
    for (; left < part.columns; ++left) {
      std::array<hn::Vec<One>, 1> one{hn::LoadU(One(), line + left)};
      store_tile(One(), one, part, c + left, left, checked_one);
    }
  }
  return hn::AllFalse(d, hn::IsNaN(checked)) && hn::AllFalse(One(), hn::IsNaN(checked_one));
}

/// Writes a tile whose columns pass the end of c.
HWY_NOINLINE bool store_last_tile(ProductPart part, const float* tile, std::int64_t top, std::int64_t rows,
                                  std::int64_t left) {
  part.c += top * part.c_pitch + left;
  part.rows = rows;
  part.columns -= left;
  if (part.bias != nullptr) part.bias += left;
  return store_sums(part, tile, panel_columns);
}

/// Adds the products of a strip of a, from `a` to `end`, and a panel. Each element of a is broadcast against
/// a row of the panel. At each step, `fetch` may prefetch.
template <std::size_t count, class Fetch>
HWY_INLINE void add_products(const float*& a, const float* end, std::int64_t a_pitch, const float*& b,
                             std::array<Vector, count>& sums, const Fetch& fetch) {
  const Whole d;
  // g++ spills registers if this is unrolled by hand.
#pragma GCC unroll 4
  for (; a != end; ++a, b += panel_columns) {
    fetch();
    const Vector low = hn::Load(d, b);
    const Vector high = hn::Load(d, b + lanes);
#pragma GCC unroll 6
    for (std::size_t i = 0; i < count; i += 2) {
      const Vector factor = hn::Set(d, a[static_cast<std::int64_t>(i / 2) * a_pitch]);
      sums[i] = hn::MulAdd(factor, low, sums[i]);
      sums[i + 1] = hn::MulAdd(factor, high, sums[i + 1]);
    }
  }
}

/// Multiplies `height` rows of a by each panel of b. Meanwhile, each panel prefetches `share` rows of the
/// next strip.
template <std::int64_t height, bool streams_a = false>
HWY_NOINLINE bool multiply_strip(const ProductPart& part, std::int64_t top, std::int64_t share,
                                 Prefetcher& prefetcher) {
  const Whole d;
  const std::int64_t a_pitch = part.a_pitch;
  const float* const first = part.a + top * a_pitch;
  const float* const last = first + part.depth;
  const auto* b = reinterpret_cast<const float*>(part.b);
  float* c = part.c + top * part.c_pitch;
  Vector checked = hn::Zero(d);
  std::int64_t fetched_row = 0;
  for (std::int64_t left = 0; left < part.columns; left += panel_columns, fetched_row += share) {
    std::uintptr_t fetched =
        reinterpret_cast<std::uintptr_t>(first) + (height + fetched_row) * a_pitch * sizeof(float);
    if (!streams_a && fetched_row < strip_rows) {
      for (std::int64_t byte = 0; byte < part.depth * size_of(DType::f32); byte += 64)
        __builtin_prefetch(reinterpret_cast<const void*>(fetched + byte));
    }
#pragma GCC unroll 6
    for (std::int64_t i = 0; i < height; ++i) __builtin_prefetch(c + i * part.c_pitch, 1);
    std::array<Vector, 2 * height> sums{};
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = hn::Zero(d);
    const float* a = first;
    if constexpr (streams_a) {
      add_products(a, last, a_pitch, b, sums, [&]() HWY_ATTR {
        __builtin_prefetch(reinterpret_cast<const void*>(fetched += share * sizeof(float)));
      });
    } else {
      do {
        add_products(a, a + std::min<std::int64_t>(prefetcher.advance(), last - a), a_pitch, b, sums,
                     []() HWY_ATTR {});
      } while (a != last);
    }
    if (left + panel_columns > part.columns) {
      std::array<float, height * panel_columns> tile;
#pragma GCC unroll 12
      for (std::int64_t i = 0; i < 2 * height; ++i) hn::StoreU(sums[i], d, tile.data() + i * lanes);
      if (!store_last_tile(part, tile.data(), top, height, left)) return false;
      break;
    }
    store_tile(d, sums, part, c, left, checked);
    c += panel_columns;
  }
  return hn::AllFalse(d, hn::IsNaN(checked));
}

bool multiply_by_panels(const ProductPart& part, Prefetcher& prefetcher) {
  // Few panels can't prefetch the next strip a row each, but one run covers several rows of a dense a.
  const std::int64_t panels = divide_up(part.columns, panel_columns);
  const std::int64_t share =
      part.a_pitch == part.depth && prefetcher.is_idle() ? divide_up(strip_rows, panels) : 1;
  const std::array<decltype(&multiply_strip<1>), strip_rows> strips{
      multiply_strip<1>, multiply_strip<2>, multiply_strip<3>,
      multiply_strip<4>, multiply_strip<5>, share > 1 ? multiply_strip<6, true> : multiply_strip<6>};
  for (std::int64_t top = 0; top < part.rows;) {
    const std::int64_t rest = part.rows - top;
    // A strip of under four rows has too few sums to hide the latency of a multiply-add.
    const std::int64_t height = rest <= strip_rows ? rest : rest < strip_rows + 4 ? 4 : strip_rows;
    if (!strips[height - 1](part, top, share, prefetcher)) return false;
    top += height;
  }
  return true;
}

constexpr std::int64_t row_streams = 6;

/// Six rows of b, and which rows they are. Those past the end repeat the first.
template <class T>
struct StreamedRows {
  std::array<const T*, row_streams> b;
  std::array<std::int64_t, row_streams> places;
};

/// Adds multiples of the rows to `height` rows of c, from column `left` to `right`.
template <std::int64_t height, class D, class T>
HWY_INLINE void add_rows(D d, const ProductPart& part, std::int64_t top, const StreamedRows<T>& rows,
                         std::int64_t left, std::int64_t right) {
  std::array<hn::Vec<D>, height * row_streams> factors{};
#pragma GCC unroll 12
  for (std::int64_t i = 0; i < height * row_streams; ++i) {
    const std::int64_t p = rows.places[i % row_streams];
    factors[i] = hn::Set(d, p < part.depth ? part.a[(top + i / row_streams) * part.a_pitch + p] : 0.0F);
  }
  const std::array<const T*, row_streams> b = rows.b;
  float* const c = part.c + top * part.c_pitch;
  const std::int64_t c_pitch = part.c_pitch;
  for (; left < right; left += static_cast<std::int64_t>(hn::MaxLanes(D()))) {
    std::array<hn::Vec<D>, height> sums{};
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < height; ++i) sums[i] = hn::Zero(d);
#pragma GCC unroll 6
    for (std::int64_t j = 0; j < row_streams; ++j) {
      const auto row = load_widened(d, b[j] + left);
#pragma GCC unroll 2
      for (std::int64_t i = 0; i < height; ++i)
        sums[i] = hn::MulAdd(factors[i * row_streams + j], row, sums[i]);
    }
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < height; ++i)
      hn::StoreU(sums[i] + hn::LoadU(d, c + i * c_pitch + left), d, c + i * c_pitch + left);
  }
}

template <class T>
void multiply_by_rows(const ProductPart& part) {
  for (std::int64_t top = 0; top < part.rows; ++top)
    std::fill_n(part.c + top * part.c_pitch, part.columns, 0.0F);
  const std::int64_t whole = part.columns / lanes * lanes;
  // This much of each row stays in L1 for all the rows of a.
  const std::int64_t run = part.rows > 2 ? 512 : whole;
  const std::int64_t sixth = divide_up(part.depth, row_streams);
  for (std::int64_t first = 0; first < sixth; ++first) {
    StreamedRows<T> rows;
    for (std::int64_t j = 0; j < row_streams; ++j) {
      const std::int64_t p = rows.places[j] = first + j * sixth;
      rows.b[j] = reinterpret_cast<const T*>(part.b) + (p < part.depth ? p : first) * part.b_pitch;
    }
    for (std::int64_t left = 0; left < whole; left += run) {
      const std::int64_t right = std::min(left + run, whole);
      std::int64_t top = 0;
      for (; top + 2 <= part.rows; top += 2) add_rows<2>(Whole(), part, top, rows, left, right);
      if (top < part.rows) add_rows<1>(Whole(), part, top, rows, left, right);
    }
    for (std::int64_t top = 0; whole < part.columns && top < part.rows; ++top)
      add_rows<1>(One(), part, top, rows, whole, part.columns);
  }
}

/// These two interleave pairs of lanes, within each block of four.
HWY_INLINE Vector lower_pairs(Vector x, Vector y) {
  const hn::Repartition<std::uint64_t, Whole> pairs;
  return hn::BitCast(Whole(), hn::InterleaveLower(pairs, hn::BitCast(pairs, x), hn::BitCast(pairs, y)));
}

HWY_INLINE Vector upper_pairs(Vector x, Vector y) {
  const hn::Repartition<std::uint64_t, Whole> pairs;
  return hn::BitCast(Whole(), hn::InterleaveUpper(pairs, hn::BitCast(pairs, x), hn::BitCast(pairs, y)));
}

template <class D>
HWY_INLINE hn::Vec<Four> sum_of_blocks(D /*d*/, hn::Vec<D> x) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return x;
  } else {
    const hn::Half<D> half;
    return sum_of_blocks(half, hn::LowerHalf(half, x) + hn::UpperHalf(half, x));
  }
}

/// Returns the sum of each of four vectors.
HWY_INLINE hn::Vec<Four> sums_of_lanes(Vector w, Vector x, Vector y, Vector z) {
  const Whole d;
  const Vector front = hn::InterleaveLower(d, w, x) + hn::InterleaveUpper(d, w, x);
  const Vector back = hn::InterleaveLower(d, y, z) + hn::InterleaveUpper(d, y, z);
  return sum_of_blocks(d, lower_pairs(front, back) + upper_pairs(front, back));
}

constexpr std::int64_t dot_columns = 4;
constexpr std::int64_t dot_rows = 3;

/// Four columns of b, and where their results go in a row of c.
template <class T>
struct DotColumns {
  std::array<const T*, dot_columns> b;
  std::array<std::int64_t, dot_columns> places;
};

/// Takes the dot products of `height` rows of a with the columns, and prefetches a column's length of `next`.
template <class T, std::int64_t height>
HWY_INLINE void multiply_dots(const ProductPart& part, std::int64_t top, const DotColumns<T>& columns,
                              const T* next) {
  const Whole d;
  const float* const a = part.a + top * part.a_pitch;
  std::array<Vector, height * dot_columns> sums{};
#pragma GCC unroll 12
  for (Vector& sum : sums) sum = hn::Zero(d);
  const auto add = [&](std::int64_t p, const auto& factor) HWY_ATTR {
#pragma GCC unroll 4
    for (std::int64_t j = 0; j < dot_columns; ++j) {
      const Vector column = load_widened(d, columns.b[j] + p);
#pragma GCC unroll 3
      for (std::int64_t i = 0; i < height; ++i)
        sums[j * height + i] =
            hn::MulAdd(factor(hn::LoadU(d, a + i * part.a_pitch + p)), column, sums[j * height + i]);
    }
  };
  std::int64_t p = 0;
  for (; p + lanes <= part.depth; p += lanes) {
    __builtin_prefetch(next + p, 0, 2);
    add(p, [](Vector x) HWY_ATTR { return x; });
  }
  // The last vector overlaps the one before it, so that no load passes the end.
  if (p < part.depth) {
    const auto is_done = hn::FirstN(d, static_cast<std::size_t>(p + lanes - part.depth));
    add(part.depth - lanes, [is_done](Vector x) HWY_ATTR { return hn::IfThenZeroElse(is_done, x); });
  }
#pragma GCC unroll 3
  for (std::int64_t i = 0; i < height; ++i) {
    std::array<float, dot_columns> totals;
    hn::StoreU(sums_of_lanes(sums[i], sums[height + i], sums[2 * height + i], sums[3 * height + i]), Four(),
               totals.data());
#pragma GCC unroll 4
    for (std::int64_t j = 0; j < dot_columns; ++j)
      part.c[(top + i) * part.c_pitch + columns.places[j]] = totals[j];
  }
}

template <class T>
void multiply_by_columns(const ProductPart& part) {
  const std::int64_t quarter = divide_up(part.columns, dot_columns);
  for (std::int64_t first = 0; first < quarter; ++first) {
    DotColumns<T> columns;
    for (std::int64_t j = 0; j < dot_columns; ++j) {
      // Columns past the end repeat the last column.
      columns.places[j] = std::min(first + j * quarter, part.columns - 1);
      columns.b[j] = reinterpret_cast<const T*>(part.b) + columns.places[j] * part.b_pitch;
    }
    // The hardware prefetches best for one strip. Each later strip helps it with the next column of a
    // quarter.
    const auto next = [&](std::int64_t top) {
      const std::int64_t j = (top / 2) % dot_columns;
      return columns.b[j] + (top > 0 && columns.places[j] + 1 < part.columns ? part.b_pitch : 0);
    };
    std::int64_t top = 0;
    for (; part.rows - top >= dot_rows && part.rows - top != 4; top += dot_rows)
      multiply_dots<T, dot_rows>(part, top, columns, next(top));
    for (; part.rows - top >= 2; top += 2) multiply_dots<T, 2>(part, top, columns, next(top));
    if (top < part.rows) multiply_dots<T, 1>(part, top, columns, next(top));
  }
}

/// Packs rows `top` to `bottom` of one panel, an element at a time.
template <class T>
HWY_NOINLINE void pack_elements(const T* b, std::int64_t row_stride, std::int64_t column_stride,
                                std::int64_t top, std::int64_t bottom, std::int64_t columns, float* panel) {
  std::fill(panel + top * panel_columns, panel + bottom * panel_columns, 0.0F);
  const One one;
  for (std::int64_t p = top; p < bottom; ++p) {
    for (std::int64_t j = 0; j < columns; ++j)
      hn::StoreU(load_widened(one, b + p * row_stride + j * column_stride), one,
                 panel + p * panel_columns + j);
  }
}

template <class T>
void pack_rows(const std::byte* first, std::int64_t pitch, std::int64_t depth, std::int64_t columns,
               float* panels) {
  const Whole d;
  const T* const b = reinterpret_cast<const T*>(first);
  const std::int64_t whole = columns / panel_columns * panel_columns;
  for (std::int64_t p = 0; p < depth; ++p) {
    for (std::int64_t left = 0; left < whole; left += panel_columns) {
      float* const row = panels + left * depth + p * panel_columns;
      hn::Store(load_widened(d, b + p * pitch + left), d, row);
      hn::Store(load_widened(d, b + p * pitch + left + lanes), d, row + lanes);
    }
  }
  if (whole < columns) pack_elements(b + whole, pitch, 1, 0, depth, columns - whole, panels + whole * depth);
}

/// Loads four elements from every fourth line, each into a block of the vector.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* first, std::int64_t pitch) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return load_widened(d, first);
  } else {
    const hn::Half<D> half;
    constexpr std::int64_t lines = hn::MaxLanes(hn::Half<D>());
    return hn::Combine(d, load_blocks(half, first + lines * pitch, pitch), load_blocks(half, first, pitch));
  }
}

template <class T>
void pack_columns(const std::byte* first, std::int64_t pitch, std::int64_t depth, std::int64_t columns,
                  float* panels) {
  const Whole d;
  for (std::int64_t left = 0; left < columns; left += panel_columns) {
    const T* const b = reinterpret_cast<const T*>(first) + left * pitch;
    float* const panel = panels + left * depth;
    const std::int64_t width = std::min(panel_columns, columns - left);
    const std::int64_t whole = width == panel_columns ? depth / 4 * 4 : 0;
    // All the columns may share a cache set, so a vector's worth of them is read for a whole line at a time.
    for (std::int64_t top = 0; top < whole; top += 16) {
      for (std::int64_t j = 0; j < panel_columns; j += lanes) {
        for (std::int64_t p = top; p < std::min(top + 16, whole); p += 4) {
          const T* const corner = b + j * pitch + p;
          const Vector w = load_blocks(d, corner, pitch);
          const Vector x = load_blocks(d, corner + pitch, pitch);
          const Vector y = load_blocks(d, corner + 2 * pitch, pitch);
          const Vector z = load_blocks(d, corner + 3 * pitch, pitch);
          const Vector low_front = hn::InterleaveLower(d, w, x);
          const Vector low_back = hn::InterleaveLower(d, y, z);
          const Vector high_front = hn::InterleaveUpper(d, w, x);
          const Vector high_back = hn::InterleaveUpper(d, y, z);
          float* const row = panel + p * panel_columns + j;
          hn::Store(lower_pairs(low_front, low_back), d, row);
          hn::Store(upper_pairs(low_front, low_back), d, row + panel_columns);
          hn::Store(lower_pairs(high_front, high_back), d, row + 2 * panel_columns);
          hn::Store(upper_pairs(high_front, high_back), d, row + 3 * panel_columns);
        }
      }
    }
    if (whole < depth) pack_elements(b, 1, pitch, whole, depth, width, panel);
  }
}

template <class T>
ProductKernels kernels_of() {
  if constexpr (converts_halves || !std::is_same_v<T, Float16>) {
    return {panel_columns,          lanes >= 8, multiply_by_panels, multiply_by_rows<T>,
            multiply_by_columns<T>, store_sums, pack_rows<T>,       pack_columns<T>};
  } else {
    return {};
  }
}

ProductKernels find_product_kernels(DType dtype) {
  if (dtype == DType::f32) return kernels_of<float>();
  return dtype == DType::f16 ? kernels_of<Float16>() : kernels_of<BFloat16>();
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_product_kernels);

ProductKernels product_kernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_product_kernels)(dtype); }

}  // namespace opx::cpu
#endif
