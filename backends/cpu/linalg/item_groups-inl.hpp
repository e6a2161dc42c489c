// This moves the items of a batch into the lanes of vectors and back. The guard toggles, since it is compiled
// once per target.
#if defined(OPX_ITEM_GROUPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_ITEM_GROUPS_INL
#undef OPX_ITEM_GROUPS_INL
#else
#define OPX_ITEM_GROUPS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "backends/cpu/linalg/small_matrices.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// A copy of `count` groups of items. A vector holds one element of each item of a group. The strides are in
/// numbers.
template <class T>
struct ItemGroups {
  using D = hn::CappedTag<T, 32 / sizeof(T)>;
  using V = hn::Vec<D>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());

  T* first;
  std::int64_t count;
  std::int64_t row_stride;
  std::int64_t column_stride;
  std::int64_t group_stride;

  /// Whether each item has no gaps, in either order.
  static HWY_INLINE bool is_dense(const SmallMatrix& matrix) {
    return is_row_major(matrix) || is_row_major(matrix.transposed());
  }

  /// Loads a group of dense squares with no copy, and in the order of memory.
  template <int n>
  static HWY_INLINE void load_dense(const T* items, std::int64_t item_stride, V (&square)[n][n]) {
#pragma GCC unroll 8
    for (std::int64_t next = 0; next < n * n; next += block) {
      const std::int64_t start = std::min(next, n * n - block);
      V elements[block];
      load_block(items + start, item_stride, elements);
#pragma GCC unroll 4
      for (std::int64_t at = start; at < start + block; ++at) square[at / n][at % n] = elements[at - start];
    }
  }

  /// Lays groups out in `room`, with their elements in the matrix's own order if that has no gaps.
  static HWY_INLINE ItemGroups like(const SmallMatrix& matrix, std::int64_t count, T* room) {
    const std::int64_t size = matrix.rows * matrix.columns * lanes;
    if (is_row_major(matrix.transposed())) return {room, count, lanes, matrix.rows * lanes, size};
    return {room, count, matrix.columns * lanes, lanes, size};
  }

  /// Copies the items from `item` on.
  static HWY_INLINE ItemGroups gather(const SmallMatrix& matrix, std::int64_t item, std::int64_t count,
                                      T* room) {
    const ItemGroups groups = like(matrix, count, room);
    groups.template move<true>(matrix, item);
    return groups;
  }

  HWY_INLINE void scatter(const SmallMatrix& matrix, std::int64_t item) const { move<false>(matrix, item); }

  [[nodiscard]] HWY_INLINE T* at(std::int64_t group, std::int64_t row, std::int64_t column) const {
    return first + group * group_stride + row * row_stride + column * column_stride;
  }
  [[nodiscard]] HWY_INLINE V load(std::int64_t group, std::int64_t row, std::int64_t column) const {
    return hn::LoadU(D(), at(group, row, column));
  }
  HWY_INLINE void store(V value, std::int64_t group, std::int64_t row, std::int64_t column) const {
    hn::StoreU(value, D(), at(group, row, column));
  }

  [[nodiscard]] HWY_INLINE ItemGroups transposed() const {
    return {first, count, column_stride, row_stride, group_stride};
  }
  [[nodiscard]] HWY_INLINE ItemGroups upside_down(std::int64_t rows) const {
    return {at(0, rows - 1, 0), count, -row_stride, column_stride, group_stride};
  }
  /// Makes both axes of a square run backwards, which turns an upper triangle into a lower one.
  [[nodiscard]] HWY_INLINE ItemGroups reversed(std::int64_t order) const {
    return {at(0, order - 1, order - 1), count, -row_stride, -column_stride, group_stride};
  }

 private:
  /// The numbers in 128 bits, within which shuffles are cheap. A vector is one or two such blocks.
  static constexpr std::int64_t block = 16 / sizeof(T);
  using Block = hn::CappedTag<T, block>;

  static HWY_INLINE bool is_row_major(const SmallMatrix& matrix) {
    return matrix.column_stride == 1 && (matrix.rows == 1 || matrix.row_stride == matrix.columns);
  }

  /// Transposes the square that the same block of each vector makes.
  static HWY_INLINE void transpose_blocks(V (&rows)[block]) {
#pragma GCC unroll 2
    for (std::int64_t round = 1; round < block; round *= 2) {
      V mixed[block];
#pragma GCC unroll 2
      for (std::int64_t i = 0; i < block / 2; ++i) {
        mixed[2 * i] = hn::InterleaveLower(D(), rows[i], rows[i + block / 2]);
        mixed[2 * i + 1] = hn::InterleaveUpper(D(), rows[i], rows[i + block / 2]);
      }
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < block; ++i) rows[i] = mixed[i];
    }
  }

  /// Loads `block` neighbouring elements of each item of a group.
  static HWY_INLINE void load_block(const T* items, std::int64_t item_stride, V (&elements)[block]) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < block; ++i) {
      if constexpr (lanes == block) {
        elements[i] = hn::LoadU(D(), items + i * item_stride);
      } else {
        elements[i] = hn::Combine(D(), hn::LoadU(Block(), items + (i + block) * item_stride),
                                  hn::LoadU(Block(), items + i * item_stride));
      }
    }
    transpose_blocks(elements);
  }

  template <bool gathers>
  static HWY_INLINE void move_block(T* items, std::int64_t item_stride, T* vectors) {
    V rows[block];
    if constexpr (gathers) {
      load_block(items, item_stride, rows);
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < block; ++i) hn::StoreU(rows[i], D(), vectors + i * lanes);
      return;
    }
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < block; ++i) rows[i] = hn::LoadU(D(), vectors + i * lanes);
    transpose_blocks(rows);
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < block; ++i) {
      if constexpr (lanes == block) {
        hn::StoreU(rows[i], D(), items + i * item_stride);
      } else {
        hn::StoreU(hn::LowerHalf(Block(), rows[i]), Block(), items + i * item_stride);
        hn::StoreU(hn::UpperHalf(Block(), rows[i]), Block(), items + (i + block) * item_stride);
      }
    }
  }

  template <bool gathers>
  HWY_NOINLINE void move(const SmallMatrix& matrix, std::int64_t item) const {
    const std::int64_t item_stride = matrix.item_stride;
    const std::int64_t size = matrix.rows * matrix.columns;
    T* items = matrix.item<T>(item);
    T* vectors = first;
    if (size >= block && is_dense(matrix)) {
      const std::int64_t last = size - block;  // The last block may overlap the one before it.
      for (std::int64_t left = count; left > 0;
           --left, items += lanes * item_stride, vectors += size * lanes) {
        for (std::int64_t k = 0; k < last; k += block)
          move_block<gathers>(items + k, item_stride, vectors + k * lanes);
        move_block<gathers>(items + last, item_stride, vectors + last * lanes);
      }
    } else {
      move_elements<gathers>(matrix, items);
    }
  }

  template <bool gathers>
  HWY_INLINE void move_elements(SmallMatrix matrix, T* items) const {
    for (std::int64_t i = 0; i < matrix.rows; ++i) {
      for (std::int64_t j = 0; j < matrix.columns; ++j) {
        for (std::int64_t group = 0; group < count; ++group) {
          T* const vector = at(group, i, j);
          T* const element =
              items + group * lanes * matrix.item_stride + i * matrix.row_stride + j * matrix.column_stride;
#pragma GCC unroll 8
          for (std::int64_t lane = 0; lane < lanes; ++lane) {
            if constexpr (gathers) {
              vector[lane] = element[lane * matrix.item_stride];
            } else {
              element[lane * matrix.item_stride] = vector[lane];
            }
          }
        }
      }
    }
  }
};

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
