// These kernels work on a few rows of a table in the cache, while they prefetch the next rows. So
// the table passes through memory once, and the arithmetic hides the wait for it.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/tall_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/linalg/tall_kernels.hpp"
#include "backends/cpu/runtime/in_register-inl.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "support/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_AVX3
const TallKernels* find_tall_kernels(DType /*dtype*/) { return nullptr; }
#else

namespace hn = hwy::HWY_NAMESPACE;

/// Four rows of three vectors of sums, and their operands, fill AVX2's sixteen registers.
constexpr std::int64_t strip_rows = 4;
constexpr std::int64_t panel_vectors = 3;
constexpr std::int64_t line_bytes = 64;

template <class T>
constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());
template <class T, std::int64_t vectors>
using StripSums = std::array<hn::Vec<hn::ScalableTag<T> >, strip_rows * vectors>;

/// An odd number of cache lines keeps a tile's column from falling into one cache set.
template <class T>
std::int64_t tile_pitch(std::int64_t columns) {
  constexpr std::int64_t line = line_bytes / sizeof(T);
  return (divide_up(columns, line) | 1) * line;
}

/// Returns up to `rows` rows from row `first` on, or none if the table ends before that.
template <class T>
TableRows rows_from(const TableRows& table, std::int64_t first, std::int64_t rows) {
  if (first >= table.rows) return {table.first, table.strides, 0, table.columns};
  return {table.first + first * table.strides.row * std::int64_t{sizeof(T)}, table.strides,
          std::min(rows, table.rows - first), table.columns};
}

/// Spreads the prefetches of some rows over a number of steps, since a burst of them would stall the core.
class Prefetcher {
 public:
  Prefetcher(const TableRows& table, std::int64_t size, std::int64_t steps)
      : next_(reinterpret_cast<std::uintptr_t>(table.first)) {
    const bool by_rows = table.strides.column == 1;
    if (table.rows == 0 || (!by_rows && table.strides.row != 1)) return;
    std::int64_t runs = by_rows ? table.rows : table.columns;
    std::int64_t run_bytes = (by_rows ? table.columns : table.rows) * size;
    const std::int64_t pitch = (by_rows ? table.strides.row : table.strides.column) * size;
    if (pitch >= 0 && pitch < run_bytes + line_bytes) {
      run_bytes += (runs - 1) * pitch;
      runs = 1;
    }
    run_lines_ = divide_up(run_bytes, line_bytes);
    left_in_run_ = run_lines_;
    gap_ = pitch - run_lines_ * line_bytes;
    left_ = runs * run_lines_;
    share_ = divide_up(left_, steps);
  }

  HWY_INLINE void step() {
    for (std::int64_t i = 0; i < share_ && left_ > 0; ++i, --left_) {
      __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
      next_ += line_bytes;
      if (--left_in_run_ > 0) continue;
      next_ += gap_;
      left_in_run_ = run_lines_;
    }
  }

 private:
  std::uintptr_t next_;
  std::int64_t run_lines_ = 0;
  std::int64_t left_in_run_ = 0;
  std::int64_t gap_ = 0;
  std::int64_t left_ = 0;
  std::int64_t share_ = 0;
};

/// Adds `strip_rows` outer products of a few numbers of a and a few vectors of b, and steps past them.
template <std::int64_t vectors, class T>
HWY_INLINE void add_products(const T*& a, std::int64_t a_pitch, const T*& b, std::int64_t b_pitch,
                             StripSums<T, vectors>& sums) {
  const hn::ScalableTag<T> d;
#pragma GCC unroll 4
  for (std::int64_t p = 0; p < strip_rows; ++p, a += a_pitch, b += b_pitch) {
    asm("" : "+r"(a), "+r"(b));  // The compiler would keep every address's offset on the stack.
    std::array<hn::Vec<decltype(d)>, vectors> row;
#pragma GCC unroll 3
    for (std::int64_t k = 0; k < vectors; ++k) row[k] = in_register(hn::LoadU(d, b + k * lanes<T>));
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < strip_rows * vectors; ++i)
      sums[i] = hn::MulAdd(hn::Set(d, a[i / vectors]), row[i % vectors], sums[i]);
  }
}

/// Each strip of rows is stored by columns, up to its end on the diagonal. The diagonal has its reciprocals,
/// and the other elements are negated.
template <class T>
const std::byte* pack_triangle(const TableRows& lower, bool unit_diagonal) {
  const std::int64_t padded = round_up(lower.rows, strip_rows);
  std::byte* const packed =
      scratch(Scratch::partials, padded * (padded + strip_rows) / 2 * std::int64_t{sizeof(T)});
  const auto at = [&](std::int64_t row, std::int64_t column) {
    return reinterpret_cast<const T*>(lower.first)[row * lower.strides.row + column * lower.strides.column];
  };
  T* next = reinterpret_cast<T*>(packed);
  for (std::int64_t top = 0; top < padded; top += strip_rows) {
    for (std::int64_t column = 0; column < top + strip_rows; ++column) {
      for (std::int64_t row = top; row < top + strip_rows; ++row, ++next) {
        if (row >= lower.rows || column > row) {
          *next = 0;
        } else {
          *next = column < row ? -at(row, column) : unit_diagonal ? 1 : 1 / at(row, row);
        }
      }
    }
  }
  return packed;
}

/// Substitutes forwards, with a system in each lane and an unknown in each row of the tile.
template <class T>
HWY_INLINE void solve_panel(const T* triangle, std::int64_t order, T alpha, T* panel, std::int64_t pitch,
                            Prefetcher& given, Prefetcher& solved) {
  const hn::ScalableTag<T> d;
  for (std::int64_t top = 0; top < order; top += strip_rows) {
    T* const strip = panel + top * pitch;
    StripSums<T, panel_vectors> sums;
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < strip_rows * panel_vectors; ++i)
      sums[i] =
          hn::Load(d, strip + i / panel_vectors * pitch + i % panel_vectors * lanes<T>) * hn::Set(d, alpha);
    for (const T* known = panel;;) {
      given.step();
      solved.step();
      if (known == strip) break;
      add_products<panel_vectors>(triangle, strip_rows, known, pitch, sums);
    }
#pragma GCC unroll 4
    for (std::int64_t row = 0; row < strip_rows; ++row, triangle += strip_rows) {
#pragma GCC unroll 3
      for (std::int64_t k = 0; k < panel_vectors; ++k) {
        const auto x = sums[row * panel_vectors + k] * hn::Set(d, triangle[row]);
        hn::Store(x, d, strip + row * pitch + k * lanes<T>);
#pragma GCC unroll 3
        for (std::int64_t below = row + 1; below < strip_rows; ++below) {
          auto& sum = sums[below * panel_vectors + k];
          sum = hn::MulAdd(hn::Set(d, triangle[below]), x, sum);
        }
      }
    }
  }
}

template <class T>
bool solve(const TallSystems& systems) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t size = sizeof(T);
  constexpr std::int64_t panel_columns = panel_vectors * lanes<T>;
  const std::int64_t order = systems.given.columns;
  // A tile fits L1, unless it takes a run from each column of the table. Memory wants those long.
  const bool has_rows = systems.given.strides.column == 1 && systems.solved.strides.column == 1;
  const std::int64_t row_bytes = std::max<std::int64_t>(8192 / order, has_rows ? 1 : 768);
  const std::int64_t width = round_up(divide_up(row_bytes, size), 2 * panel_columns);
  const std::int64_t pitch = tile_pitch<T>(width);
  // The last strip may reach past either end of the unknowns.
  const std::int64_t tile_bytes = (order + 2 * strip_rows) * pitch * size;
  std::byte* const storage = scratch(Scratch::x_tile, tile_bytes);
  std::byte* const tile = storage + strip_rows * pitch * size;
  const std::int64_t step = systems.backwards ? -pitch : pitch;
  T* const first_unknowns = reinterpret_cast<T*>(tile) + (systems.backwards ? (order - 1) * pitch : 0);
  const std::int64_t strips = divide_up(order, strip_rows);
  const std::int64_t steps = width / panel_columns * strips * (strips + 1) / 2;

  auto check = hn::Zero(d);
  for (std::int64_t first = 0; first < systems.given.rows; first += width) {
    const TableRows given = rows_from<T>(systems.given, first, width);
    const TableRows solved = rows_from<T>(systems.solved, first, width);
    if (first == 0 || given.rows < width) std::memset(storage, 0, static_cast<std::size_t>(tile_bytes));
    copy_block(given.first, {given.strides.column, given.strides.row}, tile, {pitch, 1}, order, given.rows,
               size);
    Prefetcher next_given(rows_from<T>(systems.given, first + width, width), size, steps);
    Prefetcher next_solved(solved, size, steps);
    for (std::int64_t column = 0; column < given.rows; column += panel_columns) {
      solve_panel(reinterpret_cast<const T*>(systems.triangle), order, static_cast<T>(systems.alpha),
                  first_unknowns + column, step, next_given, next_solved);
      // No zero of the matrix is skipped, so a NaN or Inf in any unknown reaches the last one.
      for (std::int64_t k = 0; k < panel_columns; k += lanes<T>)
        check = hn::MulAdd(hn::Load(d, first_unknowns + (order - 1) * step + column + k), hn::Zero(d), check);
    }
    if (solved.strides.column == 1) {
      copy_block(tile, {1, pitch}, solved.first, solved.strides, solved.rows, order, size);
    } else {
      copy_block(tile, {pitch, 1}, solved.first, {solved.strides.column, solved.strides.row}, order,
                 solved.rows, size);
    }
  }
  return hn::AllFalse(d, hn::IsNaN(check));
}

/// Adds the products of a tile's columns from `top` on with those from `left` on.
template <std::int64_t vectors, class T>
HWY_INLINE void add_to_gram(Tile tile, std::int64_t depth, std::int64_t top, std::int64_t left, T* gram,
                            std::int64_t order, Prefetcher& ahead) {
  const hn::ScalableTag<T> d;
  StripSums<T, vectors> sums;
  sums.fill(hn::Zero(d));
  const T* a = reinterpret_cast<const T*>(tile.data) + top;
  const T* b = reinterpret_cast<const T*>(tile.data) + left;
  for (std::int64_t p = 0; p < depth; p += strip_rows) {
    ahead.step();
    add_products<vectors>(a, tile.pitch, b, tile.pitch, sums);
  }
#pragma GCC unroll 12
  for (std::int64_t i = 0; i < strip_rows * vectors; ++i) {
    T* const total = gram + (top + i / vectors) * order + left + i % vectors * lanes<T>;
    hn::Store(hn::Load(d, total) + sums[i], d, total);
  }
}

template <class T>
void gram(const TableRows& table, std::byte* sums, std::int64_t padded_order) {
  constexpr std::int64_t size = sizeof(T);
  constexpr std::int64_t panel_columns = panel_vectors * lanes<T>;
  constexpr std::int64_t depth = 128;
  const std::int64_t pitch = tile_pitch<T>(padded_order);
  const Tile tile{scratch(Scratch::x_tile, depth * pitch * size), pitch};
  std::int64_t steps = 0;
  for (std::int64_t left = 0; left < table.columns; left += panel_columns)
    steps += divide_up(table.columns - left, strip_rows) * (depth / strip_rows);

  // Dense rows are read in place, unless a column falls into few cache sets. What lies past a row's end only
  // reaches sums that are dropped, but it must be part of the table, so the last rows are copied.
  const bool has_usable_rows = table.strides.column == 1 && table.strides.row == table.columns &&
                               table.columns * size % (4 * line_bytes) != 0;
  auto* const totals = reinterpret_cast<T*>(sums);

  std::memset(sums, 0, static_cast<std::size_t>(padded_order * padded_order * size));
  for (std::int64_t first = 0; first < table.rows; first += depth) {
    const TableRows block = rows_from<T>(table, first, depth);
    Tile source{block.first, block.columns};
    const bool is_near_end = table.rows < first + depth + lanes<T>;
    if (!has_usable_rows || is_near_end) {
      if (has_usable_rows || first == 0 || block.rows < depth)
        std::memset(tile.data, 0, static_cast<std::size_t>(depth * tile.pitch * size));
      copy_block(block.first, block.strides, tile.data, {tile.pitch, 1}, block.rows, block.columns, size);
      source = tile;
    }
    Prefetcher ahead(rows_from<T>(table, first + depth, depth), size, steps);
    for (std::int64_t left = 0; left < table.columns; left += panel_columns) {
      for (std::int64_t top = left; top < table.columns; top += strip_rows) {
        if (top < left + lanes<T>) {
          add_to_gram<1>(source, block.rows, top, left, totals, padded_order, ahead);
        } else if (top < left + 2 * lanes<T>) {
          add_to_gram<2>(source, block.rows, top, left, totals, padded_order, ahead);
        } else {
          add_to_gram<3>(source, block.rows, top, left, totals, padded_order, ahead);
        }
      }
    }
  }
}

template <class T>
constexpr TallKernels kernels_in{pack_triangle<T>, solve<T>, gram<T>};

const TallKernels* find_tall_kernels(DType dtype) {
  return dtype == DType::f32 ? &kernels_in<float> : &kernels_in<double>;
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_tall_kernels);

const TallKernels* tall_kernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_tall_kernels)(dtype); }

}  // namespace opx::cpu
#endif
