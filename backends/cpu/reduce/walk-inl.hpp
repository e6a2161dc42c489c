// A block is walked either along its rows or across them. A reducer is written once, for all the walks.
#if defined(OPX_WALK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_WALK_INL
#undef OPX_WALK_INL
#else
#define OPX_WALK_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/reduce/reducers.hpp"
#include "backends/cpu/runtime/fetch.hpp"
#include "backends/cpu/runtime/formulas-inl.hpp"
#include "backends/cpu/runtime/in_register-inl.hpp"
#include "backends/cpu/runtime/kernels.hpp"
#include "support/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr std::int64_t lanes_of = hn::MaxLanes(Tag<T>());

/// A row's last vector ends where the row does, unless the row is shorter than a vector.
template <class T>
struct LastVector {
  /// `done` elements have been seen, and fewer than a vector's are left.
  HWY_INLINE LastVector(std::int64_t done, std::int64_t count)
      : position(std::max<std::int64_t>(count - lanes_of<T>, 0)),
        unseen(hn::AndNot(hn::FirstN(Tag<T>(), done - position), hn::FirstN(Tag<T>(), count - position))) {}

  std::int64_t position;
  hn::Mask<Tag<T>> unseen;
};

template <class Fold, class V>
HWY_INLINE Lane<V> join_lanes(V partial) {
  using D = hn::DFromV<V>;
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::GetLane(partial);
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    return join_lanes<Fold>(Fold::join(hn::LowerHalf(half, partial), hn::UpperHalf(half, partial)));
#endif
  }
}

/// The best key so far, and a sum of magnitudes, which is NaN exactly if an element is.
template <class V>
struct Leader {
  V key;
  V magnitudes;
};

template <class Mask, class V>
HWY_INLINE Leader<V> select(Mask holds, Leader<V> yes, Leader<V> no) {
  return {hn::IfThenElse(holds, yes.key, no.key), hn::IfThenElse(holds, yes.magnitudes, no.magnitudes)};
}

/// An `ExtremeFold` of floats by the processor's own maximum or minimum, which is quicker but loses a NaN.
template <class Fold>
struct LeaderFold {
  template <class V>
  static HWY_INLINE Leader<V> start(V element) {
    return {Fold::key(element), abs(element)};
  }
  template <class V>
  static HWY_INLINE Leader<V> step(Leader<V> leader, V x) {
    return join(leader, start(in_register(x)));
  }
  template <class V>
  static HWY_INLINE Leader<V> join(Leader<V> left, Leader<V> right) {
    return {Fold::wants_greatest ? hn::Max(left.key, right.key) : hn::Min(left.key, right.key),
            left.magnitudes + right.magnitudes};
  }
  template <class V>
  static HWY_INLINE V join(V left, V right) {
    return Fold::join(left, right);
  }
};

template <class Fold>
inline constexpr bool is_extreme_fold = requires {
  Fold::wants_greatest;
};

/// The fold that a kernel runs in place of `Fold`, for the same result.
template <class Fold, class T>
using Quickest =
    std::conditional_t<std::is_floating_point_v<T> && is_extreme_fold<Fold>, LeaderFold<Fold>, Fold>;

/// Turns a fold's partial result into one vector.
template <class V>
HWY_INLINE V as_vector(V partial) {
  return partial;
}

template <class V>
HWY_INLINE V as_vector(Leader<V> leader) {
  return select(is_nan(leader.magnitudes), leader.magnitudes, leader.key);
}

/// The sum is 0 exactly if all the elements equal `center`.
template <class V>
struct DistanceFold : SumFold {
  V center;
  [[nodiscard]] HWY_INLINE V step(V total, V x) const { return total + abs(x - center); }
};

/// One TAD's elements, lying in a row. Every lane of a result holds the same value.
template <class T>
struct Along {
  using V = Vector<T>;

  /// Rounding errors grow with a chain's length.
  static constexpr std::int64_t longest_chain = 64;
  /// A shorter row is folded in one chain, so that `Abreast` can match its bits.
  static constexpr std::int64_t shortest_unrolled =
      (std::is_floating_point_v<T> ? 192 / sizeof(T) : 8) * lanes_of<T>;
  static constexpr std::int64_t shortest_long = (std::int64_t{16} << 10U) / sizeof(T);
  /// Shorter sums get their streams from `sums_in_step` instead.
  template <class Fold>
  static constexpr std::int64_t shortest_quartered = (std::is_floating_point_v<T> &&
                                                      std::is_same_v<Fold, SumFold>)
                                                         ? least_streamed_elements / row_streams
                                                         : shortest_long;

  const T* x;
  std::int64_t count;

  [[nodiscard]] HWY_INLINE V first() const { return hn::Set(Tag<T>(), x[0]); }

  template <class Fold>
  [[nodiscard]] HWY_INLINE V fold(const Fold& formula) const {
    return hn::Set(Tag<T>(), join_lanes<Fold>(as_vector(fold_in_lanes(formula))));
  }

  /// Returns each lane's share of the fold, whose partial result may be one vector or a pair of them.
  template <class Fold>
  [[nodiscard]] HWY_INLINE auto fold_in_lanes(const Fold& formula) const {
    constexpr std::int64_t lanes = lanes_of<T>;
    using Partial = decltype(formula.start(first()));
    constexpr std::int64_t width = std::is_same_v<Partial, V> ? 1 : 2;
    const Partial start = formula.start(first());
    Partial total = start;
    // Eight registers hide the latency of a step. A long row is read in four quarters at once, since memory
    // serves several streams faster than one.
    const std::int64_t steps = count < shortest_unrolled ? 0 : count / (8 * lanes);
    const bool in_quarters = count >= shortest_quartered<Fold>;
    const std::int64_t gap = in_quarters ? steps * 2 * lanes : 2 * lanes;
    const std::int64_t advance = in_quarters ? 2 * lanes : 8 * lanes;
    for (std::int64_t step = 0; step < steps;) {
      std::array<Partial, 8> chains{start, start, start, start, start, start, start, start};
      for (const std::int64_t end = std::min(step + longest_chain / width, steps); step < end; ++step) {
        // A short row is most likely followed in memory by the next row.
        if (count < shortest_long) fetch_ahead<8 * sizeof(V)>(x + step * advance, count * sizeof(T));
#pragma GCC unroll 8
        for (std::int64_t k = 0; k < 8; ++k) {
          chains[k / width] = formula.step(
              chains[k / width], hn::LoadU(Tag<T>(), x + step * advance + k / 2 * gap + k % 2 * lanes));
        }
      }
      total = Fold::join(total, join_chains<Fold>(chains));
    }
    return fold_rest(formula, total, steps * 8 * lanes);
  }

  /// A pair of vectors has only four chains.
  template <class Fold, class Partial>
  static HWY_INLINE Partial join_chains(const std::array<Partial, 8>& chains) {
    const Partial first = Fold::join(Fold::join(chains[0], chains[1]), Fold::join(chains[2], chains[3]));
    if constexpr (std::is_same_v<Partial, V>) {
      return Fold::join(first,
                        Fold::join(Fold::join(chains[4], chains[5]), Fold::join(chains[6], chains[7])));
    } else {
      return first;
    }
  }

  /// Takes in the elements from position i on, in one chain.
  template <class Fold, class Partial>
  [[nodiscard]] HWY_INLINE Partial fold_rest(const Fold& formula, Partial total, std::int64_t i) const {
    constexpr std::int64_t lanes = lanes_of<T>;
#pragma GCC unroll 1
    for (; i + lanes <= count; i += lanes) total = formula.step(total, hn::LoadU(Tag<T>(), x + i));
    if (i < count) {
      const LastVector<T> last(i, count);
      total = select(last.unseen, formula.step(total, hn::LoadU(Tag<T>(), x + last.position)), total);
    }
    return total;
  }

  /// The position of the first element for which `test(vector)` holds, or -1.
  template <class Test>
  [[nodiscard]] HWY_INLINE std::int64_t find(const Test& test) const {
    constexpr std::int64_t lanes = lanes_of<T>;
    const Tag<T> d;
    const auto at = [&](std::int64_t position) HWY_ATTR { return test(hn::LoadU(d, x + position)); };
    std::int64_t i = 0;
    while (i + 4 * lanes <= count && hn::AllFalse(d, hn::Or(hn::Or(at(i), at(i + lanes)),
                                                            hn::Or(at(i + 2 * lanes), at(i + 3 * lanes)))))
      i += 4 * lanes;
#pragma GCC unroll 1
    for (; i < count; i += lanes) {
      const std::int64_t position = std::max<std::int64_t>(std::min(i, count - lanes), 0);
      const std::int64_t lane = hn::FindFirstTrue(d, at(position));
      if (lane >= 0) return position + lane < count ? position + lane : -1;
    }
    return -1;
  }

  static HWY_INLINE V load(const T* from) { return hn::Set(Tag<T>(), *from); }
  static HWY_INLINE void store(V result, T* to) { *to = hn::GetLane(result); }
};

/// Sums rows that lie `distance` apart, each of which is then a stream from memory. Each sum has the bits
/// that `Along` gives it, if the rows are long enough to be unrolled and too short to be quartered.
template <class T>
HWY_INLINE std::array<T, row_streams> sums_in_step(const T* x, std::int64_t count, std::int64_t distance) {
  using V = Vector<T>;
  constexpr std::int64_t lanes = lanes_of<T>;
  const V zero = hn::Zero(Tag<T>());
  const std::int64_t steps = count / (8 * lanes);
  std::array<V, row_streams> totals{};
  totals.fill(zero);
  for (std::int64_t step = 0; step < steps;) {
    std::array<std::array<V, 8>, row_streams> chains{};
    for (std::array<V, 8>& of_row : chains) of_row.fill(zero);
    for (const std::int64_t end = std::min(step + Along<T>::longest_chain, steps); step < end; ++step) {
#pragma GCC unroll 32
      for (std::int64_t i = 0; i < 8 * row_streams; ++i) {
        V& chain = chains[i / 8][i % 8];
        chain = chain + hn::LoadU(Tag<T>(), x + i / 8 * distance + (8 * step + i % 8) * lanes);
      }
    }
    for (std::int64_t row = 0; row < row_streams; ++row)
      totals[row] = totals[row] + Along<T>::template join_chains<SumFold>(chains[row]);
  }
  std::array<T, row_streams> sums{};
#pragma GCC unroll 1
  for (std::int64_t row = 0; row < row_streams; ++row) {
    const Along<T> walk{x + row * distance, count};
    sums[row] = join_lanes<SumFold>(walk.fold_rest(SumFold(), totals[row], steps * 8 * lanes));
  }
  return sums;
}

#if HWY_TARGET != HWY_SCALAR
/// A few short rows, walked in step so that they share the loop and the work on their results. Each has the
/// bits that `Along` gives it. Every 128 bits of a result hold the rows' values.
template <class T>
struct Abreast {
  using V = Vector<T>;
  static constexpr std::int64_t rows = 16 / sizeof(T);

  const T* x;
  std::int64_t count;
  std::int64_t pitch;

  [[nodiscard]] HWY_INLINE V column(std::int64_t index) const {
    const Narrow d;
    const auto at = [&](std::int64_t row) HWY_ATTR { return hn::Set(d, x[row * pitch + index]); };
    if constexpr (rows == 2) {
      return repeated(hn::InterleaveLower(d, at(0), at(1)));
    } else {
      return repeated(
          hn::InterleaveLower(d, hn::InterleaveLower(d, at(0), at(2)), hn::InterleaveLower(d, at(1), at(3))));
    }
  }
  [[nodiscard]] HWY_INLINE V first() const { return column(0); }

  template <class Fold>
  [[nodiscard]] HWY_INLINE V fold(const Fold& formula) const {
    const Tag<T> d;
    const std::array<Fold, 4> formulas{in_row<0>(formula), in_row<1>(formula), in_row<2 % rows>(formula),
                                       in_row<3 % rows>(formula)};
    std::array<decltype(formula.start(V())), rows> totals{};
#pragma GCC unroll 4
    for (std::int64_t row = 0; row < rows; ++row) totals[row] = formula.start(hn::Set(d, x[row * pitch]));
    std::int64_t i = 0;
#pragma GCC unroll 1
    for (; i + lanes_of<T> <= count; i += lanes_of<T>) {
      // The hardware prefetcher doesn't follow rows that are so close together.
      fetch_ahead<rows * sizeof(V)>(x + rows * i, rows * pitch * sizeof(T) + 2048);
#pragma GCC unroll 4
      for (std::int64_t row = 0; row < rows; ++row)
        totals[row] = formulas[row].step(totals[row], hn::LoadU(d, x + row * pitch + i));
    }
    if (i < count) {
      const LastVector<T> last(count - count % lanes_of<T>, count);
#pragma GCC unroll 4
      for (std::int64_t row = 0; row < rows; ++row) {
        totals[row] = select(last.unseen,
                             formulas[row].step(totals[row], hn::LoadU(d, x + row * pitch + last.position)),
                             totals[row]);
      }
    }
    const auto total = [&](std::int64_t row) HWY_ATTR { return narrowed<Fold>(as_vector(totals[row])); };
    if constexpr (rows == 2) {
      return repeated(join_halves<Fold>(total(0), total(1)));
    } else {
      return repeated(
          join_halves<Fold>(join_halves<Fold>(total(0), total(2)), join_halves<Fold>(total(1), total(3))));
    }
  }

  static HWY_INLINE void store(V result, T* to) { hn::StoreU(narrowed<Lower>(result), Narrow(), to); }

 private:
  using Narrow = hn::FixedTag<T, rows>;
  using NarrowVector = hn::Vec<Narrow>;

  struct Lower {
    template <class Half>
    static HWY_INLINE Half join(Half lower, Half /*upper*/) {
      return lower;
    }
  };

  /// Gives every lane of a formula's number the value that it has for one row.
  template <int row, class Fold>
  static HWY_INLINE Fold in_row(Fold formula) {
    if constexpr (requires { formula.center; }) {
      formula.center = hn::Broadcast<row>(formula.center);
    } else if constexpr (!std::is_empty_v<Fold>) {
      formula.scale = hn::Broadcast<row>(formula.scale);
    }
    return formula;
  }

  /// Takes the first steps of `join_lanes`, down to 128 bits.
  template <class Fold, class Wide>
  static HWY_INLINE NarrowVector narrowed(Wide partial) {
    if constexpr (sizeof(Wide) == sizeof(NarrowVector)) {
      return partial;
    } else {
      const hn::Half<hn::DFromV<Wide>> half;
      return narrowed<Fold>(Fold::join(hn::LowerHalf(half, partial), hn::UpperHalf(half, partial)));
    }
  }

  /// Takes one more step for two vectors at once, and interleaves their results.
  template <class Fold>
  static HWY_INLINE NarrowVector join_halves(NarrowVector even, NarrowVector odd) {
    return Fold::join(hn::InterleaveLower(Narrow(), even, odd), hn::InterleaveUpper(Narrow(), even, odd));
  }

  template <class Part>
  static HWY_INLINE V repeated(Part part) {
    if constexpr (sizeof(Part) == sizeof(V)) {
      return part;
    } else {
      return repeated(hn::Combine(hn::Twice<hn::DFromV<Part>>(), part, part));
    }
  }
};

template <class T>
HWY_INLINE Vector<T> common_of_ends(const Abreast<T>& walk) {
  return CommonValueFold::join(walk.first(), walk.column(walk.count - 1));
}
#endif

/// Stands for a mask that holds in all lanes.
struct EveryLane {};

/// A TAD in each lane, its elements going down the rows.
template <class T>
struct Across {
  using V = Vector<T>;

  const T* x;
  std::int64_t count;
  std::int64_t pitch;

  [[nodiscard]] HWY_INLINE V row(std::int64_t index) const { return hn::LoadU(Tag<T>(), x + index * pitch); }
  [[nodiscard]] HWY_INLINE V first() const { return row(0); }

  template <class Fold>
  [[nodiscard]] HWY_INLINE V fold(const Fold& formula) const {
    auto even = formula.start(first());
    auto odd = even;
    std::int64_t i = 0;
    if (std::is_floating_point_v<T> && count > distant_rows) {  // Two chains would wait for their additions.
      auto third = even;
      auto fourth = even;
#pragma GCC unroll 1
      for (; i + 4 <= count; i += 4) {
        even = formula.step(even, row(i));
        odd = formula.step(odd, row(i + 1));
        third = formula.step(third, row(i + 2));
        fourth = formula.step(fourth, row(i + 3));
      }
      even = Fold::join(even, third);
      odd = Fold::join(odd, fourth);
    }
    for (; i + 2 <= count; i += 2) {
      even = formula.step(even, row(i));
      odd = formula.step(odd, row(i + 1));
    }
    if (i < count) even = formula.step(even, row(i));
    return as_vector(Fold::join(even, odd));
  }

  static HWY_INLINE V load(const T* from) { return hn::LoadU(Tag<T>(), from); }
  static HWY_INLINE void store(V result, T* to) { hn::StoreU(result, Tag<T>(), to); }
  static HWY_INLINE void store_where(EveryLane /*holds*/, V result, T* to) { store(result, to); }
  static HWY_INLINE void store_where(hn::Mask<Tag<T>> holds, V result, T* to) {
    store(hn::IfThenElse(holds, result, load(to)), to);
  }
};

// `Kernel::reduce(walk, block, results, place)` writes the partial results of a walk's TADs from `place` on.
// Across rows, results whose count isn't 0 are those of earlier blocks, which the kernel must update.
// `Kernel::update(walk, results, place, unseen)` does so, in the lanes of the mask. A kernel that starts
// with a row's sum has `keep_sum` for the rest of its work.

/// Only the common reductions of floats get more than the two plain walks, which keeps the build short.
template <class Kernel, class T>
inline constexpr bool takes_any_walk = std::is_floating_point_v<T>&& requires {
  Kernel::has_all_walks;
};

template <class Kernel, class T>
HWY_FLATTEN void reduce_along(const Block& given, const Partials& given_results) {
  const Block block = given;  // Local copies can't alias the stores.
  const Partials results = given_results;
  const T* const x = reinterpret_cast<const T*>(block.x);
#if HWY_TARGET != HWY_SCALAR
  if constexpr (takes_any_walk<Kernel, T>) {
    if (constexpr std::int64_t group = Abreast<T>::rows;
        block.rows >= group && block.columns < Along<T>::shortest_unrolled) {
      for (std::int64_t next = 0; next < block.rows; next += group) {
        const std::int64_t row = std::min(next, block.rows - group);  // The last group does some rows again.
        Kernel::reduce(Abreast<T>{x + row * block.pitch, block.columns, block.pitch}, block, results, row);
      }
      return;
    }
  }
#endif
  std::int64_t row = 0;
  if constexpr (requires { Kernel::keep_sum(Along<T>(), Vector<T>(), block, results, 0); }) {
    if (block.rows * block.columns >= least_streamed_elements &&
        block.columns >= Along<T>::shortest_unrolled &&
        block.columns < Along<T>::template shortest_quartered<SumFold>) {
      const std::int64_t gap = block.rows / row_streams;
      for (; row < gap; ++row) {
        const auto sums = sums_in_step(x + row * block.pitch, block.columns, gap * block.pitch);
#pragma GCC unroll 1
        for (std::int64_t stream = 0; stream < row_streams; ++stream) {
          const std::int64_t place = row + stream * gap;
          Kernel::keep_sum(Along<T>{x + place * block.pitch, block.columns}, hn::Set(Tag<T>(), sums[stream]),
                           block, results, place);
        }
      }
      row *= row_streams;
    }
  }
  for (; row < block.rows; ++row) {
    Kernel::reduce(Along<T>{x + row * block.pitch, block.columns}, block, results, row);
  }
}

template <class Kernel, class T>
HWY_INLINE void update_across(const Block& block, const Partials& results) {
  const Tag<T> d;
  constexpr std::int64_t lanes = lanes_of<T>;
  const T* const x = reinterpret_cast<const T*>(block.x);
  const std::int64_t last = std::max<std::int64_t>(block.columns - lanes, 0);
  std::int64_t column = 0;
  if (HWY_TARGET != HWY_SCALAR && block.rows == distant_rows) {
    for (; column <= last; column += lanes)
      Kernel::update(Across<T>{x + column, distant_rows, block.pitch}, results, column, EveryLane());
  }
  for (; column < block.columns; column += lanes) {
    const std::int64_t place = std::min(column, last);
    Kernel::update(Across<T>{x + place, block.rows, block.pitch}, results, place,
                   invert(hn::FirstN(d, column - place)));
  }
}

template <class Kernel, class T>
HWY_FLATTEN void reduce_across(const Block& given, const Partials& given_results) {
  const Block block = given;
  const Partials results = given_results;
  const T* const x = reinterpret_cast<const T*>(block.x);
  const std::int64_t last = std::max<std::int64_t>(block.columns - lanes_of<T>, 0);
  if constexpr (requires { Kernel::update(Across<T>(), results, 0, EveryLane()); }) {
    if (results.count > 0) return update_across<Kernel, T>(block, results);
  }
  if constexpr (takes_any_walk<Kernel, T> && HWY_TARGET != HWY_SCALAR) {
    if (block.rows == distant_rows) {  // With a known count, the rows stay in registers.
      for (std::int64_t next = 0; next < block.columns; next += lanes_of<T>) {
        const std::int64_t column = std::min(next, last);
        Kernel::reduce(Across<T>{x + column, distant_rows, block.pitch}, block, results, column);
      }
      return;
    }
  }
  for (std::int64_t next = 0; next < block.columns; next += lanes_of<T>) {
    const std::int64_t column = std::min(next, last);  // The last vector does some columns again.
    Kernel::reduce(Across<T>{x + column, block.rows, block.pitch}, block, results, column);
  }
}

/// Returns a vector's worth of records, as one row for each field.
template <std::int64_t fields, class T>
HWY_INLINE std::array<T, fields * lanes_of<T>> split_fields(const T* records) {
  const Tag<T> d;
  Vector<T> split[fields];
  if constexpr (fields == 2) {
    hn::LoadInterleaved2(d, records, split[0], split[1]);
  } else if constexpr (fields == 3) {
    hn::LoadInterleaved3(d, records, split[0], split[1], split[2]);
  } else {
    hn::LoadInterleaved4(d, records, split[0], split[1], split[2], split[3]);
  }
  std::array<T, fields * lanes_of<T>> rows;
  for (std::int64_t field = 0; field < fields; ++field)
    hn::StoreU(split[field], d, &rows[field * lanes_of<T>]);
  return rows;
}

/// Gives the same bits as `reduce_across`, with the fields split in registers.
template <class Kernel, class T, std::int64_t fields>
HWY_INLINE void reduce_records_of(const Block& block, const Partials& results) {
  const Tag<T> d;
  constexpr std::int64_t lanes = lanes_of<T>;
  // Reading so many results again would be slow, so they are tested while they are in registers.
  constexpr bool tests = requires { Kernel::may_be_suspect(results, 0); };
  const Partials counted{results.data, results.plane_bytes, fields};
  auto suspects = hn::FirstN(d, 0);
  const std::int64_t stream = round_up(divide_up(block.columns, row_streams), lanes);
  for (std::int64_t first = 0; first < stream; first += lanes) {
#pragma GCC unroll 1
    for (std::int64_t next = first; next < block.columns; next += stream) {
      const std::int64_t column = std::min(next, block.columns - lanes);
      const auto x = split_fields<fields>(reinterpret_cast<const T*>(block.x) + column * fields);
      const Across<T> walk{x.data(), fields, lanes};
      if constexpr (requires { Kernel::reduce(walk, walk, block, results, column); }) {
        const auto y = split_fields<fields>(reinterpret_cast<const T*>(block.y) + column * fields);
        Kernel::reduce(walk, Across<T>{y.data(), fields, lanes}, block, results, column);
      } else {
        Kernel::reduce(walk, block, results, column);
      }
      if constexpr (tests) suspects = either(suspects, Kernel::may_be_suspect(counted, column));
    }
  }
  if (tests && block.is_trusted != nullptr) *block.is_trusted = hn::AllFalse(d, suspects);
}

template <class Kernel, class T>
HWY_FLATTEN void reduce_records(const Block& given, const Partials& given_results) {
  const Block block = given;
  const Partials results = given_results;
  switch (block.rows) {
    case 2: return reduce_records_of<Kernel, T, 2>(block, results);
    case 3: return reduce_records_of<Kernel, T, 3>(block, results);
    default: return reduce_records_of<Kernel, T, max_record_fields>(block, results);
  }
}

/// A `merge` for partial results that are sums.
template <class T>
HWY_NOINLINE void add_planes(const Partials& into, const Partials& later, std::int64_t width,
                             std::int64_t planes) {
  const Tag<T> d;
  for (std::int64_t field = 0; field < planes; ++field) {
    T* const left = into.plane<T>(field);
    const T* const right = later.plane<T>(field);
    for (std::int64_t i = 0; i < width; i += lanes_of<T>)
      hn::Store(hn::Load(d, left + i) + hn::Load(d, right + i), d, left + i);
  }
}

/// Returns the first place from `from` on that passes the test, or else `width`. `test(place)` gives the mask
/// of the vector that starts at `place`.
template <class T, class Test>
HWY_INLINE std::int64_t next_where(std::int64_t from, std::int64_t width, const Test& test) {
  const Tag<T> d;
  for (std::int64_t i = from - from % lanes_of<T>; i < width; i += lanes_of<T>) {
    const auto holds = test(i);
    if (hn::AllFalse(d, holds)) continue;
    const std::int64_t lane =
        hn::FindFirstTrue(d, hn::AndNot(hn::FirstN(d, std::max<std::int64_t>(from - i, 0)), holds));
    if (lane >= 0) return std::min(i + lane, width);
  }
  return width;
}

/// The `CommonValueFold` of a walk's two ends, which nearly always shows that the values differ.
template <class T>
HWY_INLINE Vector<T> common_of_ends(const Along<T>& walk) {
  return CommonValueFold::join(walk.first(), hn::Set(Tag<T>(), walk.x[walk.count - 1]));
}

template <class T>
HWY_INLINE Vector<T> common_of_ends(const Across<T>& walk) {
  return CommonValueFold::join(walk.first(), walk.row(walk.count - 1));
}

/// No element passes through a thousand additions, each of which may lose half an ULP.
template <class V>
inline constexpr double rounding_reach = is_f32<V> ? 0x1p-14 : 0x1p-43;

/// Whether a mean is so near to a sample that the values may all be equal, and the gap only rounding error.
template <class V>
HWY_INLINE auto is_within_rounding(V mean, V sample) {
  const V reach = abs(sample) * constant<V>(rounding_reach<V>);
  return both(at_most(abs(abs(mean) - abs(sample)), reach), invert(is_inf(sample)));
}

template <class Kernel, class T>
Reducer make_reducer(DType answer, decltype(Reducer::finish) finish = nullptr) {
  Reducer reducer{reduce_along<Kernel, T>,
                  reduce_across<Kernel, T>,
                  Kernel::merge,
                  finish,
                  Kernel::planes,
                  lanes_of<T>,
                  answer};
  if constexpr (takes_any_walk<Kernel, T>) reducer.across_records = reduce_records<Kernel, T>;
  if constexpr (requires { Kernel::next_suspect(Partials(), 0, 0); })
    reducer.next_suspect = Kernel::next_suspect;
  return reducer;
}

/// Calls `visit(T{})` for a real dtype that arithmetic is done in.
template <class Visitor>
auto visit_compute_dtype(DType compute, Visitor visit) {
  return visit_dtype(compute, [&]<class T>(T /*type*/) {
    return visit(std::conditional_t < Half<T> || ComplexElement<T>, float,
                 std::conditional_t < std::is_same_v<T, bool>, std::uint8_t, T >> {});
  });
}

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
