// A row stays in the cache through all the steps of a softmax, so each exponential is taken only once. Each
// step takes a group of rows, so that their reductions and divisions overlap in time.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/neural/softmax_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>

#include "backends/cpu/neural/softmax_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
class RowSoftmax {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());
  static constexpr bool single = std::is_same_v<T, float>;
  static constexpr std::int64_t most_rows = 64;
  /// The exponentials are scaled by 2 to this power, so that any which matters is a normal number.
  static constexpr int headroom = single ? 32 : 64;
  static constexpr T scale = single ? 0x1p32 : 0x1p64;

 public:
  static SoftmaxNotes run(const SoftmaxTile& tile) {
    RowSoftmax softmax(tile);
    if (tile.columns < lanes) {
      softmax.across();
    } else if (tile.stream && tile.log1p == nullptr) {
      softmax.streamed();
    } else {
      softmax.along();
    }
    return softmax.notes_;
  }

 private:
  explicit RowSoftmax(const SoftmaxTile& tile) : tile_(tile) {}

  [[nodiscard]] const T* x_at(std::int64_t row) const {
    return reinterpret_cast<const T*>(tile_.x.data) + row * tile_.x.pitch;
  }
  [[nodiscard]] T* z_at(std::int64_t row) const {
    return reinterpret_cast<T*>(tile_.z.data) + row * tile_.z.pitch;
  }
  static HWY_INLINE V of(double value) { return hn::Set(D(), static_cast<T>(value)); }

  /// The greater of the two, or NaN if x is.
  static HWY_INLINE V at_least(V x, V least) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
    return hn::Max(least, x);  // If either is NaN, x86 returns the second operand.
#else
    return hn::IfThenElse(x < least, least, x);
#endif
  }

  /// Replaces each x, which isn't above 0, by exp(x) * `scale`. That is 2^n * exp(r), with r within ln(2) / 2
  /// of zero. At the least n the power's bits are those of 0, so a mask's -Inf costs nothing. The steps of
  /// the vectors are interleaved, since each one's chain is too long for the CPU to look past.
  template <int count>
  static HWY_INLINE void exponentiate(V (&x)[count]) {
    constexpr double ln2 = 0.6931471805599453;
    constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
    constexpr int bias = std::numeric_limits<T>::max_exponent - 1 + headroom;
    // Adding this rounds to an integer, and leaves the power's exponent field in the low bits.
    const V rounder = of((single ? 0x1.8p23 : 0x1.8p52) + bias);
    V shifted[count];
    V sum[count];
    for (int k = 0; k < count; ++k) {
      x[k] = at_least(x[k], of(-bias * ln2));
      shifted[k] = hn::MulAdd(x[k], of(1 / ln2), rounder);
    }
    // The high part of ln(2) is short enough for its product to be exact.
    for (int k = 0; k < count; ++k) {
      const V n = shifted[k] - rounder;
      x[k] = hn::NegMulAdd(n, of(single ? 0x1.62e4p-1 : 0x1.62e42feep-1), x[k]);
      x[k] = hn::NegMulAdd(n, of(single ? 0x1.7f7d1cp-20 : 0x1.a39ef35793c76p-33), x[k]);
    }
    const auto horner = [&](double highest, auto... lower) HWY_ATTR __attribute__((always_inline)) {
      for (int k = 0; k < count; ++k) sum[k] = of(highest);
#pragma GCC unroll 16
      for (const double coefficient : {lower...}) {
        for (int k = 0; k < count; ++k) sum[k] = hn::MulAdd(sum[k], x[k], of(coefficient));
      }
    };
    // The coefficients interpolate (exp(r) - 1 - r) / r^2 at Chebyshev's nodes.
    if constexpr (single) {
      horner(0.00139261818, 0.00836317763, 0.0416665546, 0.16666577, 0.5, 1.0, 1.0);
    } else {
      horner(2.510038319586702e-8, 2.7620085455018414e-7, 2.7557268464831627e-6, 2.4801521302241082e-5,
             0.00019841269863050506, 0.001388888891720967, 0.008333333333330063, 0.041666666666624136,
             0.16666666666666669, 0.5000000000000001, 1.0, 1.0);
    }
    for (int k = 0; k < count; ++k) {
      const auto power = hn::ShiftLeft<fraction_bits>(hn::BitCast(hn::RebindToUnsigned<D>(), shifted[k]));
      x[k] = sum[k] * hn::BitCast(D(), power);
    }
  }

  /// It may lose a NaN, which then shows in the row's total.
  static HWY_INLINE T greatest(const T* x, std::int64_t count) {
    const D d;
    V top = hn::LoadU(d, x + count - lanes);
    V other = top;
    std::int64_t i = 0;
    for (; i + 4 * lanes < count; i += 4 * lanes) {
      top = hn::Max(top, hn::Max(hn::LoadU(d, x + i), hn::LoadU(d, x + i + lanes)));
      other = hn::Max(other, hn::Max(hn::LoadU(d, x + i + 2 * lanes), hn::LoadU(d, x + i + 3 * lanes)));
    }
#pragma GCC unroll 1
    for (; i + lanes < count; i += lanes) top = hn::Max(top, hn::LoadU(d, x + i));
    return hn::GetLane(hn::MaxOfLanes(d, hn::Max(top, other)));
  }

  /// Adds up a row's exponentials, and calls `keep(position, exponentials)` for each vector but the last,
  /// which ends where the row does and goes to `last`. For a logarithm, the 1 that the greatest value gives
  /// is left out, or it would round away the small terms. It prefetches from `fetched` on.
  template <bool logarithm, class Keep>
  static HWY_INLINE T sum_row(const T* x, std::int64_t count, T top, std::array<const T*, 2> fetched, V& last,
                              const Keep& keep) {
    constexpr std::int64_t segment = 128 * lanes;
    const D d;
    V ties = hn::Zero(d);
    const auto terms = [&]<int vectors>(V(&values)[vectors], std::int64_t position) HWY_ATTR
        __attribute__((always_inline)) {
      for (int k = 0; k < vectors; ++k) values[k] = hn::LoadU(d, x + position + k * lanes) - hn::Set(d, top);
      for (int k = 0; logarithm && k < vectors; ++k) {
        const auto is_top = values[k] == hn::Zero(d);
        ties = ties + hn::IfThenElseZero(is_top, of(1));
        values[k] = hn::IfThenElse(is_top, hn::Neg(hn::Inf(d)), values[k]);
      }
      exponentiate(values);
    };
    // This comes first, since `keep` may write over x.
    V one[1];
    terms(one, count - lanes);
    last = one[0];
    const std::int64_t before_last = (count - 1) / lanes * lanes;
    const auto is_repeated = hn::FirstN(d, static_cast<std::size_t>(before_last - (count - lanes)));
    V total = hn::IfThenZeroElse(is_repeated, last);
    ties = hn::IfThenZeroElse(is_repeated, ties);

    V excess = hn::Zero(d);
    std::int64_t i = 0;
    while (i + 4 * lanes <= before_last) {
      V part = hn::Neg(excess);
      for (const std::int64_t end = std::min(i + segment, before_last); i + 4 * lanes <= end;
           i += 4 * lanes) {
        for (std::size_t byte = 0; byte < 4 * sizeof(V); byte += 64) {
          for (const T* const first : fetched)
            __builtin_prefetch(reinterpret_cast<const char*>(first + i) + byte);
        }
        V four[4];
        terms(four, i);
        for (int k = 0; k < 4; ++k) keep(i + k * lanes, four[k]);
        part = part + ((four[0] + four[1]) + (four[2] + four[3]));
      }
      // The segments join by Kahan's sum, whose error doesn't grow with their number.
      const V next = total + part;
      excess = (next - total) - part;
      total = next;
    }
#pragma GCC unroll 1
    for (; i < before_last; i += lanes) {
      for (const T* const first : fetched) __builtin_prefetch(first + i);
      terms(one, i);
      keep(i, one[0]);
      total = total + one[0];
    }
    const T sum = hn::GetLane(hn::SumOfLanes(d, total));
    return logarithm ? sum * (1 / scale) + (hn::GetLane(hn::SumOfLanes(d, ties)) - 1) : sum;
  }

  /// Replaces each total by its reciprocal or, for a logarithm, by its log1p.
  void finish_totals(std::int64_t rows) {
    const D d;
    // Below this, subtracting the greatest value can't overflow.
    const V safe_top = of(single ? 0x1p100 : 0x1p960);
    std::int64_t i = 0;
    for (; i < rows; i += lanes) {
      const auto is_row = hn::FirstN(d, static_cast<std::size_t>(std::min(rows - i, lanes)));
      const V totals = hn::IfThenElse(is_row, hn::LoadU(d, &totals_[i]), of(1));
      auto is_unusual = hn::IsNaN(totals);
      if (tile_.log1p != nullptr)
        is_unusual = hn::Or(is_unusual, hn::And(is_row, hn::LoadU(d, &tops_[i]) > safe_top));
      if (!hn::AllFalse(d, is_unusual)) notes_.may_be_invalid = true;
      hn::StoreU(tile_.log1p != nullptr ? totals : of(1) / totals, d, &totals_[i]);
    }
    auto* const totals = reinterpret_cast<std::byte*>(totals_.data());
    if (tile_.log1p != nullptr) tile_.log1p({.x = totals, .z = totals, .count = i});
  }

  void note_lowest(V lowest) {
    if (!hn::AllFalse(D(), lowest == hn::Neg(hn::Inf(D())))) notes_.has_minus_inf = true;
  }

  void along() {
    const std::int64_t count = tile_.columns;
    const std::int64_t group = std::clamp<std::int64_t>(4096 / sizeof(T) / count, 1, most_rows);
    // A long row prefetches its own later part, since the next row wouldn't stay in the cache.
    const bool is_long = count * sizeof(T) > 16384;
    const std::int64_t x_ahead = is_long ? 1024 : group * tile_.x.pitch;
    const std::int64_t z_ahead = is_long ? 1024 : group * tile_.z.pitch;
    for (std::int64_t first = 0; first < tile_.rows; first += group) {
      const std::int64_t rows = std::min(group, tile_.rows - first);
      for (std::int64_t row = 0; row < rows; ++row) tops_[row] = greatest(x_at(first + row), count);
      if (tile_.log1p != nullptr) {
        take_logarithms(first, rows, x_ahead, z_ahead);
      } else {
        take_quotients(first, rows, x_ahead, z_ahead);
      }
    }
  }

  HWY_INLINE void take_quotients(std::int64_t first, std::int64_t rows, std::int64_t x_ahead,
                                 std::int64_t z_ahead) {
    const D d;
    const std::int64_t count = tile_.columns;
    V lasts[most_rows];
    for (std::int64_t row = 0; row < rows; ++row) {
      const T* const x = x_at(first + row);
      T* const z = z_at(first + row);
      totals_[row] = sum_row<false>(x, count, tops_[row], {x + x_ahead, z + z_ahead}, lasts[row],
                                    [&](std::int64_t i, V values) HWY_ATTR { hn::StoreU(values, d, z + i); });
    }
    finish_totals(rows);
    for (std::int64_t row = 0; row < rows; ++row) {
      T* const z = z_at(first + row);
      const V factor = hn::Set(d, totals_[row]);
#pragma GCC unroll 2
      for (std::int64_t i = 0; i + lanes < count; i += lanes)
        hn::StoreU(hn::LoadU(d, z + i) * factor, d, z + i);
      hn::StoreU(lasts[row] * factor, d, z + count - lanes);
    }
  }

  HWY_INLINE void take_logarithms(std::int64_t first, std::int64_t rows, std::int64_t x_ahead,
                                  std::int64_t z_ahead) {
    const D d;
    const std::int64_t count = tile_.columns;
    const bool stream = tile_.stream;
    for (std::int64_t row = 0; row < rows; ++row) {
      const T* const x = x_at(first + row);
      V unused;
      totals_[row] =
          sum_row<true>(x, count, tops_[row], {x + x_ahead, stream ? x : z_at(first + row) + z_ahead}, unused,
                        [](std::int64_t /*i*/, V /*values*/) HWY_ATTR {});
    }
    finish_totals(rows);
    V lowest = hn::Zero(d);
    for (std::int64_t row = 0; row < rows; ++row) {
      const T* const x = x_at(first + row);
      T* const z = z_at(first + row);
      const V top = hn::Set(d, tops_[row]);
      const V total = hn::Set(d, totals_[row]);
      const auto put = [&](V values, T* to) HWY_ATTR {
        lowest = hn::Min(lowest, values);
        stream ? hn::Stream(values, d, to) : hn::StoreU(values, d, to);
      };
      const V last = (hn::LoadU(d, x + count - lanes) - top) - total;
      for (std::int64_t i = 0; i + lanes < count; i += lanes) put((hn::LoadU(d, x + i) - top) - total, z + i);
      put(last, z + count - lanes);
    }
    note_lowest(lowest);
  }

  /// Each row's results go out during the next row's exponentials, so that memory is never idle.
  void streamed() {
    const D d;
    const std::int64_t count = tile_.columns;
    T* const held = reinterpret_cast<T*>(scratch(Scratch::y_tile, count * sizeof(T)));
    const std::int64_t ahead = std::max<std::int64_t>(4096 / sizeof(T) / count, 1) * tile_.x.pitch;
    T* z = nullptr;
    V factor = hn::Zero(d);
    const auto keep = [&](std::int64_t i, V values) HWY_ATTR {
      if (z != nullptr) hn::Stream(hn::Load(d, held + i) * factor, d, z + i);
      hn::Store(values, d, held + i);
    };
    for (std::int64_t row = 0; row < tile_.rows; ++row) {
      const T* const x = x_at(row);
      V last;
      const T total = sum_row<false>(x, count, greatest(x, count), {x + ahead, x + ahead}, last, keep);
      keep(count - lanes, last);
      if (!(total > 0)) notes_.may_be_invalid = true;
      factor = hn::Set(d, 1 / total);
      z = z_at(row);
    }
    for (std::int64_t i = 0; i < count; i += lanes) keep(i, factor);
  }

  /// Rows that are shorter than a vector are transposed, so that each lane has one.
  void across() {
    const D d;
    const std::int64_t count = tile_.columns;
    const bool logarithm = tile_.log1p != nullptr;
    std::byte* const storage = scratch(Scratch::y_tile, count * most_rows * sizeof(T));
    T* const columns = reinterpret_cast<T*>(storage);
    V lowest = hn::Zero(d);
    for (std::int64_t first = 0; first < tile_.rows; first += most_rows) {
      const std::int64_t rows = std::min(most_rows, tile_.rows - first);
      copy_block(reinterpret_cast<const std::byte*>(x_at(first)), {1, tile_.x.pitch}, storage, {most_rows, 1},
                 count, rows, sizeof(T));
      for (std::int64_t row = 0; row < rows; row += lanes) {
        const auto is_row = hn::FirstN(d, static_cast<std::size_t>(std::min(rows - row, lanes)));
        const auto load = [&](std::int64_t column) HWY_ATTR {
          return hn::IfThenElseZero(is_row, hn::Load(d, columns + column * most_rows + row));
        };
        V top = load(0);
        for (std::int64_t column = 1; column < count; ++column) top = hn::Max(top, load(column));
        V total = hn::Zero(d);
        V ties = of(-1);
        for (std::int64_t column = 0; column < count; ++column) {
          const V difference = load(column) - top;
          V term[1]{difference};
          exponentiate(term);
          hn::Store(logarithm ? difference : term[0], d, columns + column * most_rows + row);
          if (logarithm) {
            ties = ties + hn::IfThenElseZero(difference == hn::Zero(d), of(1));
            term[0] = hn::IfThenZeroElse(difference == hn::Zero(d), term[0]);
          }
          total = total + term[0];
        }
        hn::StoreU(top, d, &tops_[row]);
        hn::StoreU(logarithm ? total * of(1 / scale) + ties : total, d, &totals_[row]);
      }
      finish_totals(rows);
      for (std::int64_t row = 0; row < rows; row += lanes) {
        const V total = hn::LoadU(d, &totals_[row]);
        for (T* place = columns + row; place < columns + count * most_rows; place += most_rows) {
          const V result = logarithm ? hn::Load(d, place) - total : hn::Load(d, place) * total;
          lowest = hn::Min(lowest, result);
          hn::Store(result, d, place);
        }
      }
      copy_block(storage, {1, most_rows}, reinterpret_cast<std::byte*>(z_at(first)), {tile_.z.pitch, 1}, rows,
                 count, sizeof(T));
    }
    note_lowest(lowest);
  }

  const SoftmaxTile tile_;
  SoftmaxNotes notes_;
  std::array<T, most_rows> tops_{};
  std::array<T, most_rows> totals_{};
};

SoftmaxKernel find_softmax(DType compute) {
  return compute == DType::f32 ? RowSoftmax<float>::run : RowSoftmax<double>::run;
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_softmax);

SoftmaxKernel softmax_kernel(DType compute) { return HWY_DYNAMIC_DISPATCH(find_softmax)(compute); }

}  // namespace opx::cpu
#endif
