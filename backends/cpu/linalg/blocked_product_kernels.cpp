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
#include "backends/cpu/runtime/fetch.hpp"
#include "backends/cpu/runtime/halves-inl.hpp"
#include "support/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

constexpr ProductKernels no_kernels{};

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || HWY_HAVE_SCALABLE
const ProductKernels* find_product_kernels(DType /*dtype*/) { return &no_kernels; }
#else

// S is the type in which b is stored, and T the one in which it is multiplied.
template <class S>
using Compute = std::conditional_t<std::is_same_v<S, double>, double, float>;
template <class T>
using Whole = hn::ScalableTag<T>;
template <class T>
using One = hn::CappedTag<T, 1>;
template <class T>
using Vector = hn::Vec<Whole<T> >;
template <class T>
constexpr std::int64_t lanes_of = hn::MaxLanes(Whole<T>());
/// The lanes of a block of 128 bits, within which shuffles are cheap.
template <class T>
constexpr std::int64_t block_lanes = 16 / sizeof(T);

template <class D, class S>
HWY_INLINE hn::Vec<D> load_widened(D d, const S* first) {
  if constexpr (std::is_floating_point_v<S>) {
    return hn::LoadU(d, first);
  } else {
    return widen_lanes<S>(
        d, hn::LoadU(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(first)));
  }
}

/// Writes one vector of sums to c, or two for each of several rows. `checked` gets a NaN in any lane that
/// finishes with a NaN or Inf.
template <class D, class V, std::size_t count>
HWY_INLINE void store_tile(D d, std::array<V, count>& sums, const ProductPart& part, hn::TFromD<D>* c,
                           std::int64_t left, V& checked) {
  using T = hn::TFromD<D>;
  constexpr std::int64_t lanes = lanes_of<T>;
  const std::int64_t pitch = part.c_pitch;
  constexpr auto vectors = static_cast<std::int64_t>(count);
  if (part.adds) {
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < vectors; ++i)
      sums[i] = sums[i] + hn::LoadU(d, c + i / 2 * pitch + i % 2 * lanes);
  }
  if (part.finishes) {
    const V alpha = hn::Set(d, static_cast<T>(part.alpha));
    const auto* const biases = reinterpret_cast<const T*>(part.bias);
#pragma GCC unroll 2
    for (std::int64_t j = 0; j < 2; ++j) {
      const V bias = biases != nullptr && j < vectors ? hn::LoadU(d, biases + left + j * lanes) : hn::Zero(d);
#pragma GCC unroll 6
      for (std::int64_t i = j; i < vectors; i += 2) sums[i] = hn::MulAdd(sums[i], alpha, bias);
    }
#pragma GCC unroll 12
    for (const V sum : sums) checked = hn::MulAdd(sum, hn::Zero(d), checked);
  }
#pragma GCC unroll 12
  for (std::int64_t i = 0; i < vectors; ++i) hn::StoreU(sums[i], d, c + i / 2 * pitch + i % 2 * lanes);
}

template <class T>
HWY_NOINLINE bool store_sums(const ProductPart& given, const std::byte* sums, std::int64_t pitch) {
  const ProductPart part = given;  // A local copy can't alias the stores.
  const Whole<T> d;
  const One<T> one;
  constexpr std::int64_t lanes = lanes_of<T>;
  Vector<T> checked = hn::Zero(d);
  auto checked_one = hn::Zero(one);
  for (std::int64_t row = 0; row < part.rows; ++row) {
    const T* const line = reinterpret_cast<const T*>(sums) + row * pitch;
    T* const c = reinterpret_cast<T*>(part.c) + row * part.c_pitch;
    std::int64_t left = 0;
    // Each step has a check of its own, since one chain of multiply-adds would set the pace.
    for (; left + 2 * lanes <= part.columns; left += 2 * lanes) {
      std::array<Vector<T>, 2> some{hn::LoadU(d, line + left), hn::LoadU(d, line + left + lanes)};
      Vector<T> own = hn::Zero(d);
      store_tile(d, some, part, c + left, left, own);
      checked = hn::Or(checked, own);
    }
    for (; left < part.columns; ++left) {
      std::array<hn::Vec<One<T> >, 1> single{hn::LoadU(one, line + left)};
      auto own = hn::Zero(one);
      store_tile(one, single, part, c + left, left, own);
      checked_one = hn::Or(checked_one, own);
    }
  }
  return hn::AllFalse(d, hn::IsNaN(checked)) && hn::AllFalse(one, hn::IsNaN(checked_one));
}

/// Writes a tile whose columns pass the end of c.
template <class T>
HWY_NOINLINE bool store_last_tile(ProductPart part, const T* tile, std::int64_t top, std::int64_t rows,
                                  std::int64_t left) {
  part.c += (top * part.c_pitch + left) * std::int64_t{sizeof(T)};
  part.rows = rows;
  part.columns -= left;
  if (part.bias != nullptr) part.bias += left * sizeof(T);
  return store_sums<T>(part, reinterpret_cast<const std::byte*>(tile), 2 * lanes_of<T>);
}

/// Adds the products of a strip of a, from `a` to `end`, and a panel. Each element of a is broadcast against
/// a row of the panel. At each step, `fetch` may prefetch.
template <class T, std::size_t count, class Fetch>
HWY_INLINE void add_products(const T*& a, const T* end, std::int64_t a_pitch, const T*& b,
                             std::array<Vector<T>, count>& sums, const Fetch& fetch) {
  const Whole<T> d;
  // g++ spills registers if this is unrolled by hand.
#pragma GCC unroll 4
  for (; a != end; ++a, b += 2 * lanes_of<T>) {
    fetch();
    const Vector<T> low = hn::Load(d, b);
    const Vector<T> high = hn::Load(d, b + lanes_of<T>);
#pragma GCC unroll 6
    for (std::size_t i = 0; i < count; i += 2) {
      const Vector<T> factor = hn::Set(d, a[static_cast<std::int64_t>(i / 2) * a_pitch]);
      sums[i] = hn::MulAdd(factor, low, sums[i]);
      sums[i + 1] = hn::MulAdd(factor, high, sums[i + 1]);
    }
  }
}

/// Multiplies `height` rows of a by each panel of b. Meanwhile, each panel prefetches `share` rows of the
/// next strip. Unless `sums_in_blocks`, the depth must be short enough for one serial sum.
template <class T, std::int64_t height, bool streams_a = false, bool sums_in_blocks = true>
HWY_NOINLINE bool multiply_strip(const ProductPart& part, std::int64_t top, std::int64_t share,
                                 Prefetcher& prefetcher) {
  const Whole<T> d;
  constexpr std::int64_t lanes = lanes_of<T>;
  constexpr std::int64_t panel_columns = 2 * lanes;
  const std::int64_t a_pitch = part.a_pitch;
  const T* const first = reinterpret_cast<const T*>(part.a) + top * a_pitch;
  const T* const last = first + part.depth;
  const auto* b = reinterpret_cast<const T*>(part.b);
  T* c = reinterpret_cast<T*>(part.c) + top * part.c_pitch;
  Vector<T> checked = hn::Zero(d);
  std::int64_t fetched_row = 0;
  for (std::int64_t left = 0; left < part.columns; left += panel_columns, fetched_row += share) {
    std::uintptr_t fetched =
        reinterpret_cast<std::uintptr_t>(first) + (height + fetched_row) * a_pitch * sizeof(T);
    if (!streams_a && fetched_row < strip_rows) {
      for (std::int64_t byte = 0; byte < part.depth * std::int64_t{sizeof(T)}; byte += 64)
        __builtin_prefetch(reinterpret_cast<const void*>(fetched + byte));
    }
#pragma GCC unroll 6
    for (std::int64_t i = 0; i < height; ++i) __builtin_prefetch(c + i * part.c_pitch, 1);
    std::array<Vector<T>, 2 * height> sums{};
    // It holds the sums of the earlier blocks of a long depth, or a tile that passes the end of c.
    std::array<T, height * panel_columns> tile;
    for (const T* a = first;;) {
      const T* const start = a;
      const T* const end = sums_in_blocks ? a + std::min<std::int64_t>(longest_serial_sum, last - a) : last;
#pragma GCC unroll 12
      for (Vector<T>& sum : sums) sum = hn::Zero(d);
      if constexpr (streams_a) {
        add_products(a, end, a_pitch, b, sums, [&]() HWY_ATTR {
          __builtin_prefetch(reinterpret_cast<const void*>(fetched += share * sizeof(T)));
        });
      } else {
        do {
          add_products(a, a + std::min<std::int64_t>(prefetcher.advance(), end - a), a_pitch, b, sums,
                       []() HWY_ATTR {});
        } while (a != end);
      }
      T* kept = tile.data();
      // The compiler would keep the tile in registers, and spill the sums.
      if constexpr (sums_in_blocks) asm("" : "+r"(kept));
      if (sums_in_blocks && start != first) {
#pragma GCC unroll 12
        for (std::int64_t i = 0; i < 2 * height; ++i) sums[i] = sums[i] + hn::LoadU(d, kept + i * lanes);
      }
      if (end == last && left + panel_columns <= part.columns) break;
#pragma GCC unroll 12
      for (std::int64_t i = 0; i < 2 * height; ++i) hn::StoreU(sums[i], d, kept + i * lanes);
      if (end == last)
        return hn::AllFalse(d, hn::IsNaN(checked)) && store_last_tile(part, kept, top, height, left);
    }
    store_tile(d, sums, part, c, left, checked);
    c += panel_columns;
  }
  return hn::AllFalse(d, hn::IsNaN(checked));
}

template <class T>
bool multiply_by_panels(const ProductPart& part, Prefetcher& prefetcher) {
  // Few panels can't prefetch the next strip a row each, but one run covers several rows of a dense a.
  const std::int64_t panels = divide_up(part.columns, 2 * lanes_of<T>);
  const std::int64_t share =
      part.a_pitch == part.depth && prefetcher.is_idle() ? divide_up(strip_rows, panels) : 1;
  // The loop over blocks slows a short sum, so the commonest strips also come without it.
  auto full_strip =
      share > 1 ? multiply_strip<T, strip_rows, true, false> : multiply_strip<T, strip_rows, false, false>;
  if (part.depth > longest_serial_sum)
    full_strip = share > 1 ? multiply_strip<T, strip_rows, true> : multiply_strip<T, strip_rows>;
  const std::array<decltype(full_strip), strip_rows> strips{multiply_strip<T, 1>, multiply_strip<T, 2>,
                                                            multiply_strip<T, 3>, multiply_strip<T, 4>,
                                                            multiply_strip<T, 5>, full_strip};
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
static_assert(Terms::unit % row_streams == 0 && Terms::unit % lanes_of<float> == 0);

/// Six rows of b, and which rows they are. Those past the end repeat the first.
template <class S>
struct StreamedRows {
  std::array<const S*, row_streams> b;
  std::array<std::int64_t, row_streams> places;
};

/// Adds multiples of the rows to `height` rows of c, from column `left` to `right`.
template <std::int64_t height, class D, class S>
HWY_INLINE void add_rows(D d, const ProductPart& part, std::int64_t top, const StreamedRows<S>& rows,
                         std::int64_t left, std::int64_t right) {
  using T = Compute<S>;
  const auto* const a = reinterpret_cast<const T*>(part.a);
  std::array<hn::Vec<D>, height * row_streams> factors{};
#pragma GCC unroll 12
  for (std::int64_t i = 0; i < height * row_streams; ++i) {
    const std::int64_t p = rows.places[i % row_streams];
    factors[i] = hn::Set(d, p < part.depth ? a[(top + i / row_streams) * part.a_pitch + p] : T{0});
  }
  const std::array<const S*, row_streams> b = rows.b;
  T* const c = reinterpret_cast<T*>(part.c) + top * part.c_pitch;
  const std::int64_t c_pitch = part.c_pitch;
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  const auto add = [&](std::int64_t column) HWY_ATTR {
    std::array<hn::Vec<D>, height> sums{};
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < height; ++i) sums[i] = hn::Zero(d);
#pragma GCC unroll 6
    for (std::int64_t j = 0; j < row_streams; ++j) {
      const auto row = load_widened(d, b[j] + column);
#pragma GCC unroll 2
      for (std::int64_t i = 0; i < height; ++i)
        sums[i] = hn::MulAdd(factors[i * row_streams + j], row, sums[i]);
    }
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < height; ++i)
      hn::StoreU(sums[i] + hn::LoadU(d, c + i * c_pitch + column), d, c + i * c_pitch + column);
  };
  // Widening takes so many instructions that too few loads would be in flight. A prefetch from further ahead
  // slows the hardware's own.
  if constexpr (Half<S> && height == 1 && lanes > 1) {
    constexpr std::int64_t line = 64 / sizeof(S);
    for (; left + line <= right; left += line) {
#pragma GCC unroll 6
      for (const S* const row : b) fetch_ahead<64>(row + left, 256);
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < line; i += lanes) add(left + i);
    }
  }
  for (; left < right; left += lanes) add(left);
}

/// A range of terms takes its share of each sixth of b, so the next range goes on with the same six runs.
template <class S>
void multiply_by_rows(const ProductPart& part) {
  using T = Compute<S>;
  for (std::int64_t top = 0; top < part.rows; ++top)
    std::fill_n(reinterpret_cast<T*>(part.c) + top * part.c_pitch, part.columns, T{0});
  const std::int64_t whole = part.columns / lanes_of<T> * lanes_of<T>;
  // This much of each row stays in L1 for all the rows of a.
  const std::int64_t run = part.rows > 2 ? 2048 / std::int64_t{sizeof(T)} : whole;
  const std::int64_t sixth = divide_up(part.depth, row_streams);
  const std::int64_t end = divide_up(part.terms.last, row_streams);
  for (std::int64_t first = part.terms.first / row_streams; first < end; ++first) {
    StreamedRows<S> rows;
    for (std::int64_t j = 0; j < row_streams; ++j) {
      const std::int64_t p = rows.places[j] = first + j * sixth;
      rows.b[j] = reinterpret_cast<const S*>(part.b) + (p < part.depth ? p : first) * part.b_pitch;
    }
    for (std::int64_t left = 0; left < whole; left += run) {
      const std::int64_t right = std::min(left + run, whole);
      std::int64_t top = 0;
      for (; top + 2 <= part.rows; top += 2) add_rows<2>(Whole<T>(), part, top, rows, left, right);
      if (top < part.rows) add_rows<1>(Whole<T>(), part, top, rows, left, right);
    }
    for (std::int64_t top = 0; whole < part.columns && top < part.rows; ++top)
      add_rows<1>(One<T>(), part, top, rows, whole, part.columns);
  }
}

/// These two interleave pairs of lanes, within each block of four.
HWY_INLINE Vector<float> lower_pairs(Vector<float> x, Vector<float> y) {
  const Whole<std::uint64_t> pairs;
  return hn::BitCast(Whole<float>(),
                     hn::InterleaveLower(pairs, hn::BitCast(pairs, x), hn::BitCast(pairs, y)));
}

HWY_INLINE Vector<float> upper_pairs(Vector<float> x, Vector<float> y) {
  const Whole<std::uint64_t> pairs;
  return hn::BitCast(Whole<float>(),
                     hn::InterleaveUpper(pairs, hn::BitCast(pairs, x), hn::BitCast(pairs, y)));
}

template <class D>
HWY_INLINE void store_sum_of_blocks(D d, hn::Vec<D> x, hn::TFromD<D>* sums) {
  if constexpr (hn::MaxLanes(D()) == block_lanes<hn::TFromD<D> >) {
    hn::StoreU(x, d, sums);
  } else {
    const hn::Half<D> half;
    store_sum_of_blocks(half, hn::LowerHalf(half, x) + hn::UpperHalf(half, x), sums);
  }
}

/// Writes the sum of each of four vectors.
template <class T>
HWY_INLINE void store_sums_of_lanes(Vector<T> w, Vector<T> x, Vector<T> y, Vector<T> z, T* sums) {
  const Whole<T> d;
  const Vector<T> front = hn::InterleaveLower(d, w, x) + hn::InterleaveUpper(d, w, x);
  const Vector<T> back = hn::InterleaveLower(d, y, z) + hn::InterleaveUpper(d, y, z);
  if constexpr (std::is_same_v<T, float>) {
    store_sum_of_blocks(d, lower_pairs(front, back) + upper_pairs(front, back), sums);
  } else {
    store_sum_of_blocks(d, front, sums);
    store_sum_of_blocks(d, back, sums + 2);
  }
}

constexpr std::int64_t dot_columns = 4;
constexpr std::int64_t dot_rows = 3;

/// Four columns of b, and where their results go in a row of c.
template <class S>
struct DotColumns {
  std::array<const S*, dot_columns> b;
  std::array<std::int64_t, dot_columns> places;
};

/// Takes the dot products of `height` rows of a with the columns. Several rows also prefetch a column's
/// length of `next`.
template <class S, std::int64_t height>
HWY_INLINE void multiply_dots(const ProductPart& part, std::int64_t top, const DotColumns<S>& columns,
                              const S* next) {
  using T = Compute<S>;
  const Whole<T> d;
  constexpr std::int64_t lanes = lanes_of<T>;
  const T* const a = reinterpret_cast<const T*>(part.a) + top * part.a_pitch;
  std::array<Vector<T>, height * dot_columns> sums{};
  const auto add = [&](std::int64_t p, const auto& factor) HWY_ATTR {
#pragma GCC unroll 4
    for (std::int64_t j = 0; j < dot_columns; ++j) {
      const Vector<T> column = load_widened(d, columns.b[j] + p);
#pragma GCC unroll 3
      for (std::int64_t i = 0; i < height; ++i)
        sums[j * height + i] =
            hn::MulAdd(factor(hn::LoadU(d, a + i * part.a_pitch + p)), column, sums[j * height + i]);
    }
  };
  for (std::int64_t p = part.terms.first; p < part.terms.last;) {
    const bool adds = p > part.terms.first;
    const std::int64_t last = std::min(p + longest_serial_sum * lanes, part.terms.last);
#pragma GCC unroll 12
    for (Vector<T>& sum : sums) sum = hn::Zero(d);
    for (; p + lanes <= last; p += lanes) {
      if constexpr (height > 1) __builtin_prefetch(next + p, 0, 2);
      add(p, [](Vector<T> x) HWY_ATTR { return x; });
    }
    // The last vector overlaps the one before it, so that no load passes the end.
    if (p < last) {
      const auto is_done = hn::FirstN(d, static_cast<std::size_t>(p + lanes - last));
      add(last - lanes, [is_done](Vector<T> x) HWY_ATTR { return hn::IfThenZeroElse(is_done, x); });
      p = last;
    }
#pragma GCC unroll 3
    for (std::int64_t i = 0; i < height; ++i) {
      T* const c = reinterpret_cast<T*>(part.c) + (top + i) * part.c_pitch;
      std::array<T, dot_columns> totals;
      store_sums_of_lanes(sums[i], sums[height + i], sums[2 * height + i], sums[3 * height + i],
                          totals.data());
      // A column may be repeated, so all the loads come before the stores.
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < dot_columns; ++j)
        totals[j] = adds ? totals[j] + c[columns.places[j]] : totals[j];
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < dot_columns; ++j) c[columns.places[j]] = totals[j];
    }
  }
}

template <class S>
void multiply_by_columns(const ProductPart& part) {
  const std::int64_t quarter = divide_up(part.columns, dot_columns);
  for (std::int64_t first = 0; first < quarter; ++first) {
    DotColumns<S> columns;
    for (std::int64_t j = 0; j < dot_columns; ++j) {
      // Columns past the end repeat the first.
      columns.places[j] = first + j * quarter < part.columns ? first + j * quarter : first;
      columns.b[j] = reinterpret_cast<const S*>(part.b) + columns.places[j] * part.b_pitch;
    }
    // The hardware prefetches best for one strip. Each later strip helps it with the next column of a
    // quarter.
    const auto next = [&](std::int64_t top) {
      const std::int64_t j = (top / 2) % dot_columns;
      return columns.b[j] + (top > 0 && columns.places[j] + 1 < part.columns ? part.b_pitch : 0);
    };
    std::int64_t top = 0;
    for (; part.rows - top >= dot_rows && part.rows - top != 4; top += dot_rows)
      multiply_dots<S, dot_rows>(part, top, columns, next(top));
    for (; part.rows - top >= 2; top += 2) multiply_dots<S, 2>(part, top, columns, next(top));
    if (top < part.rows) multiply_dots<S, 1>(part, top, columns, next(top));
  }
}

/// Packs rows `top` to `bottom` of one panel, an element at a time.
template <class S, class T>
HWY_NOINLINE void pack_elements(const S* b, std::int64_t row_stride, std::int64_t column_stride,
                                std::int64_t top, std::int64_t bottom, std::int64_t columns, T* panel) {
  constexpr std::int64_t panel_columns = 2 * lanes_of<T>;
  std::fill(panel + top * panel_columns, panel + bottom * panel_columns, T{0});
  const One<T> one;
  for (std::int64_t p = top; p < bottom; ++p) {
    for (std::int64_t j = 0; j < columns; ++j)
      hn::StoreU(load_widened(one, b + p * row_stride + j * column_stride), one,
                 panel + p * panel_columns + j);
  }
}

template <class S>
void pack_rows(const std::byte* first, std::int64_t pitch, std::int64_t depth, std::int64_t columns,
               std::byte* packed) {
  using T = Compute<S>;
  const Whole<T> d;
  constexpr std::int64_t lanes = lanes_of<T>;
  constexpr std::int64_t panel_columns = 2 * lanes;
  const S* const b = reinterpret_cast<const S*>(first);
  T* const panels = reinterpret_cast<T*>(packed);
  const std::int64_t whole = columns / panel_columns * panel_columns;
  for (std::int64_t p = 0; p < depth; ++p) {
    for (std::int64_t left = 0; left < whole; left += panel_columns) {
      T* const row = panels + left * depth + p * panel_columns;
      hn::Store(load_widened(d, b + p * pitch + left), d, row);
      hn::Store(load_widened(d, b + p * pitch + left + lanes), d, row + lanes);
    }
  }
  if (whole < columns) pack_elements(b + whole, pitch, 1, 0, depth, columns - whole, panels + whole * depth);
}

/// Fills each block of the vector from another line. The lines are as many apart as a block has lanes.
template <class D, class S>
HWY_INLINE hn::Vec<D> load_blocks(D d, const S* first, std::int64_t pitch) {
  if constexpr (hn::MaxLanes(D()) == block_lanes<hn::TFromD<D> >) {
    return load_widened(d, first);
  } else {
    const hn::Half<D> half;
    constexpr std::int64_t lines = hn::MaxLanes(hn::Half<D>());
    return hn::Combine(d, load_blocks(half, first + lines * pitch, pitch), load_blocks(half, first, pitch));
  }
}

/// Turns a block's length of a vector's worth of columns into rows of a panel.
template <class S, class T>
HWY_INLINE void pack_blocks(const S* corner, std::int64_t pitch, T* row) {
  const Whole<T> d;
  constexpr std::int64_t panel_columns = 2 * lanes_of<T>;
  const Vector<T> w = load_blocks(d, corner, pitch);
  const Vector<T> x = load_blocks(d, corner + pitch, pitch);
  const Vector<T> low_front = hn::InterleaveLower(d, w, x);
  const Vector<T> high_front = hn::InterleaveUpper(d, w, x);
  if constexpr (std::is_same_v<T, float>) {
    const Vector<T> y = load_blocks(d, corner + 2 * pitch, pitch);
    const Vector<T> z = load_blocks(d, corner + 3 * pitch, pitch);
    const Vector<T> low_back = hn::InterleaveLower(d, y, z);
    const Vector<T> high_back = hn::InterleaveUpper(d, y, z);
    hn::Store(lower_pairs(low_front, low_back), d, row);
    hn::Store(upper_pairs(low_front, low_back), d, row + panel_columns);
    hn::Store(lower_pairs(high_front, high_back), d, row + 2 * panel_columns);
    hn::Store(upper_pairs(high_front, high_back), d, row + 3 * panel_columns);
  } else {
    hn::Store(low_front, d, row);
    hn::Store(high_front, d, row + panel_columns);
  }
}

template <class S>
void pack_columns(const std::byte* first, std::int64_t pitch, std::int64_t depth, std::int64_t columns,
                  std::byte* packed) {
  using T = Compute<S>;
  constexpr std::int64_t panel_columns = 2 * lanes_of<T>;
  constexpr std::int64_t line = 4 * block_lanes<T>;
  for (std::int64_t left = 0; left < columns; left += panel_columns) {
    const S* const b = reinterpret_cast<const S*>(first) + left * pitch;
    T* const panel = reinterpret_cast<T*>(packed) + left * depth;
    const std::int64_t width = std::min(panel_columns, columns - left);
    const std::int64_t whole = width == panel_columns ? depth / block_lanes<T> * block_lanes<T> : 0;
    // All the columns may share a cache set, so a vector's worth of them is read for a whole line at a time.
    for (std::int64_t top = 0; top < whole; top += line) {
      for (std::int64_t j = 0; j < panel_columns; j += lanes_of<T>) {
        for (std::int64_t p = top; p < std::min(top + line, whole); p += block_lanes<T>)
          pack_blocks(b + j * pitch + p, pitch, panel + p * panel_columns + j);
      }
    }
    if (whole < depth) pack_elements(b, 1, pitch, whole, depth, width, panel);
  }
}

template <class S>
const ProductKernels* kernels_of() {
  if constexpr (converts_halves || !std::is_same_v<S, Float16>) {
    using T = Compute<S>;
    static constexpr ProductKernels kernels{
        2 * lanes_of<T>,        lanes_of<float> >= 8, multiply_by_panels<T>, multiply_by_rows<S>,
        multiply_by_columns<S>, store_sums<T>,        pack_rows<S>,          pack_columns<S>};
    return &kernels;
  } else {
    return &no_kernels;
  }
}

const ProductKernels* find_product_kernels(DType dtype) {
  if (dtype == DType::f32) return kernels_of<float>();
  if (dtype == DType::f64) return kernels_of<double>();
  return dtype == DType::f16 ? kernels_of<Float16>() : kernels_of<BFloat16>();
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_product_kernels);

const ProductKernels& product_kernels(DType dtype) {
  return *HWY_DYNAMIC_DISPATCH(find_product_kernels)(dtype);
}

}  // namespace opx::cpu
#endif
