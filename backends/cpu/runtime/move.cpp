// These kernels gather any layout into contiguous tiles, and scatter tiles back.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/runtime/move.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/runtime/fetch.hpp"
#include "backends/cpu/runtime/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Move {
  const T* from;
  Strides from_strides;
  T* to;
  Strides to_strides;
  std::int64_t rows;
  std::int64_t columns;

  [[nodiscard]] Move transposed() const {
    return {from, {from_strides.column, from_strides.row}, to, {to_strides.column, to_strides.row}, columns,
            rows};
  }

  /// Returns the part of the block from this row and column on.
  [[nodiscard]] Move from_corner(std::int64_t row, std::int64_t column) const {
    return {from + row * from_strides.row + column * from_strides.column,
            from_strides,
            to + row * to_strides.row + column * to_strides.column,
            to_strides,
            rows - row,
            columns - column};
  }
};

/// Below this length, a loop's set-up costs more than its elements.
constexpr std::int64_t short_row = 8;

template <class D, class T>
HWY_INLINE hn::Vec<D> even_lanes(D d, const T* from) {
#if HWY_TARGET == HWY_SCALAR
  return hn::LoadU(d, from);
#else
  return hn::ConcatEven(d, hn::LoadU(d, from + hn::MaxLanes(d)), hn::LoadU(d, from));
#endif
}

/// The compiler vectorises this, since it knows the step.
template <std::int64_t step, class T>
void gather_row(const T* HWY_RESTRICT from, T* HWY_RESTRICT to, std::int64_t count) {
  constexpr std::int64_t group = 128 / sizeof(T);
  std::int64_t done = 0;
  // A step of 2 may end at the last element of memory, so a group never holds that one.
  for (; step == 2 && done + group < count; done += group) {
    fetch_ahead<2 * group * sizeof(T)>(from + 2 * done);
    if constexpr (std::is_integral_v<T>) {
      const hn::ScalableTag<T> d;
      for (std::int64_t i = done; i < done + group; i += hn::MaxLanes(d))
        hn::StoreU(even_lanes(d, from + 2 * i), d, to + i);
    } else {
      for (std::int64_t i = done; i < done + group; ++i) std::memcpy(to + i, from + 2 * i, sizeof(T));
    }
  }
  for (std::int64_t i = done; i < count; ++i) to[i] = from[i * step];
}

template <class T>
void move_row(const T* HWY_RESTRICT from, std::int64_t from_step, T* HWY_RESTRICT to, std::int64_t to_step,
              std::int64_t count) {
  switch (to_step == 1 ? from_step : short_row) {
    case -1: return gather_row<-1>(from, to, count);
    case 0: return gather_row<0>(from, to, count);
    case 1: return gather_row<1>(from, to, count);
    case 2: return gather_row<2>(from, to, count);
    default:
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

template <class T>
HWY_NOINLINE void move_by_rows(Move<T> move) {
  if (move.columns < short_row && move.rows > move.columns) move = move.transposed();
  for (std::int64_t row = 0; row < move.rows; ++row) {
    move_row(move.from + row * move.from_strides.row, move.from_strides.column,
             move.to + row * move.to_strides.row, move.to_strides.column, move.columns);
  }
}

/// Up to this size, a row is copied sooner than `memcpy` gets started.
constexpr std::int64_t short_row_bytes = 2048;

/// Copies rows of at least `width` bytes. The last step may overlap the one before.
template <std::int64_t width>
void copy_rows(const Move<std::byte>& move, std::int64_t size) {
  using D = hn::CappedTag<std::uint8_t, width>;
  const auto step = [](const std::byte* from, std::byte* to) HWY_ATTR {
    if constexpr (hn::MaxLanes(D()) == width) {
      hn::StoreU(hn::LoadU(D(), reinterpret_cast<const std::uint8_t*>(from)), D(),
                 reinterpret_cast<std::uint8_t*>(to));
    } else {
      std::memcpy(to, from, width);
    }
  };
  const std::int64_t last = move.columns * size - width;
  const std::int64_t from_pitch = move.from_strides.row * size;
  const std::int64_t to_pitch = move.to_strides.row * size;
  const std::int64_t rows_ahead = 1024 / (last + width) + 1;
  const Move<std::byte> block =
      move;  // The stores could change the original, for all that the compiler knows.
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const std::byte* const from = block.from + row * from_pitch;
    std::byte* const to = block.to + row * to_pitch;
    // The hardware fetches ahead badly for stores, and across gaps.
    for (std::int64_t i = 0; width == 32 && i < last + width; i += 64) {
      fetch_ahead<1>(from + i, static_cast<std::uintptr_t>(rows_ahead * from_pitch));
      fetch_ahead<1>(to + i, static_cast<std::uintptr_t>(rows_ahead * to_pitch));
    }
    for (std::int64_t i = 0; i < last; i += width) step(from + i, to + i);
    step(from + last, to + last);
  }
}

/// Copies a block whose rows are contiguous on both sides. Returns false if `move_elements` does that better.
bool copy_short_rows(const Move<std::byte>& move, std::int64_t size) {
  const std::int64_t bytes = move.columns * size;
  if (move.from_strides.row == 0 && move.to_strides.row == move.columns && bytes < 64 && move.rows > 16) {
    // Each round doubles the copies of the one row.
    std::memcpy(move.to, move.from, static_cast<std::size_t>(bytes));
    for (std::int64_t done = bytes, total = move.rows * bytes; done < total; done *= 2)
      std::memcpy(move.to + done, move.to, static_cast<std::size_t>(std::min(done, total - done)));
    return true;
  }
  if (bytes < 8 || bytes > short_row_bytes) return false;
  (bytes >= 32 ? copy_rows<32> : bytes >= 16 ? copy_rows<16> : copy_rows<8>)(move, size);
  return true;
}

/// Fills each contiguous row of the target with one element, by stores of `width` bytes.
template <std::size_t width, class T>
void fill_rows(Move<T> move) {
  using D = hn::CappedTag<T, width / sizeof(T)>;
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  const std::int64_t last = move.columns - lanes;
  const auto element = [&](std::int64_t row)
                           HWY_ATTR { return hn::Set(D(), move.from[row * move.from_strides.row]); };
  std::int64_t row = 0;
  if (last > 0) {
    for (; row < move.rows; ++row) {
      const auto copies = element(row);
      T* const to = move.to + row * move.to_strides.row;
      for (std::int64_t i = 0; i < last; i += lanes) hn::StoreU(copies, D(), to + i);
      hn::StoreU(copies, D(), to + last);
    }
  } else if (move.to_strides.row == move.columns) {
    // A store runs on into the next rows, which are written after it. The last rows have no room for that.
    const std::int64_t rows = move.rows - (lanes - 1) / move.columns;
#pragma GCC unroll 2
    for (; row < rows; ++row) hn::StoreU(element(row), D(), move.to + row * move.columns);
  }
  if (row < move.rows) move_by_rows(move.from_corner(row, 0));
}

/// Splits records of a few fields, such as points in space, into a row for each field.
template <std::int64_t fields, class T>
void split_records(const T* HWY_RESTRICT from, T* HWY_RESTRICT to, std::int64_t pitch, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    fetch_ahead<fields * lanes * sizeof(T)>(from + i * fields);
    hn::Vec<decltype(d)> split[fields];
    if constexpr (fields == 2) {
      hn::LoadInterleaved2(d, from + i * fields, split[0], split[1]);
    } else {
      hn::LoadInterleaved3(d, from + i * fields, split[0], split[1], split[2]);
    }
    for (std::int64_t field = 0; field < fields; ++field) hn::StoreU(split[field], d, to + field * pitch + i);
  }
  for (; i < count; ++i) {
    for (std::int64_t field = 0; field < fields; ++field) to[field * pitch + i] = from[i * fields + field];
  }
}

#if HWY_TARGET == HWY_SCALAR
template <class T>
constexpr std::int64_t square_side = 1;

template <std::int64_t width, class T>
HWY_INLINE void transpose_squares(const T* from, std::int64_t /*from_pitch*/, T* to,
                                  std::int64_t /*to_pitch*/) {
  *to = *from;
}
#else
template <class T>
constexpr std::int64_t square_side = 16 / sizeof(T);

/// Fills `width` columns of the target from one square, or from two side by side. log2(n) perfect shuffles
/// transpose n vectors, and each 128 bits of a vector interleave on their own.
template <std::int64_t width, class T>
HWY_INLINE void transpose_squares(const T* from, std::int64_t from_pitch, T* to, std::int64_t to_pitch) {
  constexpr std::int64_t side = square_side<T>;
  const hn::FixedTag<T, side> square;
  const hn::FixedTag<T, width> d;
  hn::Vec<decltype(d)> lines[side];
  for (std::int64_t i = 0; i < side; ++i) {
    const auto first = hn::LoadU(square, from + i * from_pitch);
    if constexpr (width == side) {
      lines[i] = first;
    } else {
      lines[i] = hn::Combine(d, hn::LoadU(square, from + (side + i) * from_pitch), first);
    }
  }
  for (std::int64_t round = 1; round < side; round *= 2) {
    hn::Vec<decltype(d)> before[side];
    for (std::int64_t i = 0; i < side; ++i) before[i] = lines[i];
    for (std::int64_t i = 0; i < side / 2; ++i) {
      lines[2 * i] = hn::InterleaveLower(d, before[i], before[i + side / 2]);
      lines[2 * i + 1] = hn::InterleaveUpper(d, before[i], before[i + side / 2]);
    }
  }
  for (std::int64_t i = 0; i < side; ++i) hn::StoreU(lines[i], d, to + i * to_pitch);
}
#endif

/// Prefetches runs of bytes that are a pitch apart, in the order of their addresses. Memory serves that order
/// far better than one that takes a line from each run, above all if the pitch is a power of two.
class RunFetcher {
 public:
  RunFetcher(std::uintptr_t first, std::int64_t bytes, std::int64_t pitch)
      : run_(first), bytes_(static_cast<std::uintptr_t>(bytes)), pitch_(static_cast<std::uintptr_t>(pitch)) {}

  HWY_INLINE void fetch_line() {
    __builtin_prefetch(reinterpret_cast<const void*>(run_ + offset_));
    offset_ += 64;
    if (offset_ < bytes_) return;
    // A run that isn't aligned ends in one more line.
    __builtin_prefetch(reinterpret_cast<const void*>(run_ + bytes_ - 1));
    run_ += pitch_;
    offset_ = 0;
  }

 private:
  std::uintptr_t run_;
  std::uintptr_t bytes_;
  std::uintptr_t pitch_;
  std::uintptr_t offset_ = 0;
};

/// A smaller block is likely to be in the cache, and the hardware predicts runs that are closer together.
constexpr std::int64_t least_fetched_bytes = std::int64_t{96} << 10U;
constexpr std::int64_t least_fetched_pitch_bytes = 1024;

/// The block has at least `width` columns and a square's rows. Its last squares may overlap those before.
template <std::int64_t width, class T>
HWY_NOINLINE void transpose_by(Move<T> move) {
  constexpr std::int64_t size = sizeof(T);
  constexpr std::int64_t side = square_side<T>;
  constexpr std::int64_t line = 64 / size;
  // Eight runs fit one set of L1. A strip of narrow elements has more, to fill the target's cache lines.
  constexpr std::int64_t strip = size >= 4 ? 8 : line;
  const std::int64_t from_pitch = move.from_strides.column;
  const std::int64_t to_pitch = move.to_strides.row;
  const std::int64_t last_row = move.rows - side;
  const std::int64_t last_column = move.columns - width;
  const bool fetches = move.columns >= 4 * strip && move.rows * move.columns * size >= least_fetched_bytes &&
                       std::abs(from_pitch) * size >= least_fetched_pitch_bytes;
  // The last strip fetches for the block that is likely to follow.
  RunFetcher next_strip(
      reinterpret_cast<std::uintptr_t>(move.from) + static_cast<std::uintptr_t>(strip * from_pitch * size),
      move.rows * size, from_pitch * size);
  for (std::int64_t left = 0; left < move.columns; left += strip) {
    const std::int64_t right = std::min(left + strip, move.columns);
    for (std::int64_t top = 0; top < move.rows; top += line) {
      for (std::int64_t next = left; next < right; next += width) {
        for (std::int64_t i = 0; fetches && i < width; ++i) next_strip.fetch_line();
        const std::int64_t column = std::min(next, last_column);
        const T* const from = move.from + column * from_pitch;
        const auto transpose_at = [&](std::int64_t row) HWY_ATTR __attribute__((always_inline)) {
          transpose_squares<width>(from + row, from_pitch, move.to + row * to_pitch + column, to_pitch);
        };
        const std::int64_t bottom = std::min(top + line, move.rows);
        std::int64_t row = top;
        for (; row + side <= bottom; row += side) transpose_at(row);
        if (row < bottom) transpose_at(last_row);
      }
    }
  }
}

/// The source's columns and the target's rows must be contiguous.
template <class T>
void transpose(const Move<T>& move) {
  constexpr std::int64_t side = square_side<T>;
  if (move.rows < side || move.columns < side) return move_by_rows(move);
  if constexpr (sizeof(T) >= 4 && hn::MaxLanes(hn::ScalableTag<T>()) >= 2 * side) {
    if (move.columns >= 2 * side) {
      const std::int64_t rest = move.columns % (2 * side);
      if (rest == 0 || rest > side) return transpose_by<2 * side>(move);
      Move<T> most = move;
      most.columns -= rest;
      transpose_by<2 * side>(most);
      return transpose_by<side>(move.from_corner(0, move.columns - side));
    }
  }
  transpose_by<side>(move);
}

/// A complex number may be aligned only as its parts are.
template <class Part>
struct Pair {
  Part first;
  Part second;
};

template <class T>
void move_elements(const Move<std::byte>& bytes) {
  const Move<T> move{reinterpret_cast<const T*>(bytes.from),
                     bytes.from_strides,
                     reinterpret_cast<T*>(bytes.to),
                     bytes.to_strides,
                     bytes.rows,
                     bytes.columns};
  if constexpr (std::is_integral_v<T>) {
    const std::int64_t step = move.from_strides.column;
    if (step == 0 && move.to_strides.column == 1 && move.columns > 0) {
      // Wider stores would mostly straddle two cache lines, since these rows are seldom aligned.
      return move.columns * std::int64_t{sizeof(T)} <= 16 ? fill_rows<16>(move) : fill_rows<32>(move);
    }
    if (move.from_strides.row == 1 && move.to_strides.column == 1 && std::abs(step) > 1) {
      if (move.rows == 2 && step == 2)
        return split_records<2>(move.from, move.to, move.to_strides.row, move.columns);
      if (move.rows == 3 && step == 3)
        return split_records<3>(move.from, move.to, move.to_strides.row, move.columns);
      return transpose(move);
    }
  }
  move_by_rows(move);
}

void move_block(const std::byte* from, Strides from_strides, std::byte* to, Strides to_strides,
                std::int64_t rows, std::int64_t columns, std::int64_t element_size) {
  const Move<std::byte> move{from, from_strides, to, to_strides, rows, columns};
  if (from_strides.column == 1 && to_strides.column == 1 && copy_short_rows(move, element_size)) return;
  switch (element_size) {
    case 1: return move_elements<std::uint8_t>(move);
    case 2: return move_elements<std::uint16_t>(move);
    case 4: return move_elements<std::uint32_t>(move);
    case 8:
      if ((reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to)) % 8 != 0)
        return move_elements<Pair<std::uint32_t>>(move);
      return move_elements<std::uint64_t>(move);
    default: return move_elements<Pair<std::uint64_t>>(move);
  }
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(move_block);

void copy_block(const std::byte* from, Strides from_strides, std::byte* to, Strides to_strides,
                std::int64_t rows, std::int64_t columns, std::int64_t element_size) {
  HWY_DYNAMIC_DISPATCH(move_block)(from, from_strides, to, to_strides, rows, columns, element_size);
}

}  // namespace opx::cpu
#endif
