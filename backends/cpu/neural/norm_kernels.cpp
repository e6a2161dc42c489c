// The norms compute in doubles. Then no square of an f32 leaves the range, and the mean keeps the digits that
// the deviations need. Each pass takes a group of rows that stays in the cache, so that their divisions and
// square roots share vectors.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/neural/norm_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

#include "backends/cpu/neural/formulas.hpp"
#include "backends/cpu/neural/norm_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::int64_t norm_group_rows = 64;

/// The fields of a `RowNormaliser`, for each row of a group.
struct GroupNormalisers {
  using Numbers = std::array<double, norm_group_rows>;

  Numbers scales;
  Numbers means;
  /// Until the factors are chosen, these two hold the sums of the deviations and of their squares.
  Numbers corrections;
  Numbers factors;
};

/// A row of T has at least one vector of D's doubles, and its last vector ends where the row does. Only the
/// loops over `is_long` rows are unrolled, prefetch and stream.
template <class T, class D, bool is_long>
class RowNorm {
  using V = hn::Vec<D>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());
  static constexpr bool is_double = std::is_same_v<T, double>;
  /// The number of elements that an unrolled loop takes at once.
  static constexpr std::int64_t stride = 4 * lanes;

 public:
  static bool run(const NormRows& all) {
    const std::int64_t group = std::clamp<std::int64_t>(4096 / sizeof(T) / all.columns, 1, norm_group_rows);
    GroupNormalisers normalisers;  // A load of lanes past the last row is masked.
    bool is_bounded = true;
    NormRows rows = all;
    for (std::int64_t first = 0; first < all.rows; first += group) {
      rows.x.data = all.x.data + first * all.x.pitch * std::int64_t{sizeof(T)};
      rows.z.data = all.z.data + first * all.z.pitch * std::int64_t{sizeof(T)};
      rows.worst = all.worst + first;
      rows.rows = std::min(group, all.rows - first);
      // An f32 row can spare the few digits that measuring from 0 loses. An f64 row is measured again.
      rows.centres ? measure<Origin::zero>(rows, normalisers) : measure<Origin::none>(rows, normalisers);
      if (is_double && rows.centres) {
        for (std::int64_t row = 0; row < rows.rows; ++row)
          normalisers.means[row] = normalisers.corrections[row] / static_cast<double>(rows.columns);
        measure<is_double ? Origin::mean : Origin::zero>(rows, normalisers);
      }
      const bool is_sound = choose_factors(rows, normalisers);
      if (!is_sound) measure_carefully(rows, normalisers);
      is_bounded = is_bounded && is_sound;
      if (!is_sound) {
        write<Terms::all>(rows, normalisers, group);
      } else if (rows.centres) {
        write<is_double ? Terms::all : Terms::mean>(rows, normalisers, group);
      } else {
        write<Terms::factor>(rows, normalisers, group);
      }
    }
    return is_bounded;
  }

 private:
  /// What the deviations are measured from. With `none`, that is 0, and only their squares are added up.
  enum class Origin : std::uint8_t { none, zero, mean };
  /// Which fields of the normalisers aren't neutral. With `factor`, there is no bias either.
  enum class Terms : std::uint8_t { factor, mean, all };

  static HWY_INLINE const T* x_at(const NormRows& rows, std::int64_t row) {
    return reinterpret_cast<const T*>(rows.x.data) + row * rows.x.pitch;
  }
  static HWY_INLINE T* z_at(const NormRows& rows, std::int64_t row) {
    return reinterpret_cast<T*>(rows.z.data) + row * rows.z.pitch;
  }

  static HWY_INLINE V load(const T* first) {
    if constexpr (is_double) {
      return hn::LoadU(D(), first);
    } else {
      return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<T, D>(), first));
    }
  }

  static HWY_INLINE auto narrowed(V values) {
    if constexpr (is_double) {
      return values;
    } else if constexpr (HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128) {
      // Where Highway emulates the conversion, it gives the greatest f32 in place of an Inf.
      std::array<double, lanes> wide;
      std::array<T, lanes> narrow;
      hn::StoreU(values, D(), wide.data());
      for (std::int64_t i = 0; i < lanes; ++i) narrow[i] = static_cast<T>(wide[i]);
      return hn::LoadU(hn::Rebind<T, D>(), narrow.data());
    } else {
      return hn::DemoteTo(hn::Rebind<T, D>(), values);
    }
  }

  template <Origin origin>
  static HWY_INLINE layers::Deviations sum_deviations(const T* x, std::int64_t count, double scale,
                                                      double mean) {
    constexpr std::int64_t segment = 64 * stride;
    const D d;
    const auto at = [&](std::int64_t i) HWY_ATTR {
      return origin == Origin::mean ? hn::MulSub(load(x + i), hn::Set(d, scale), hn::Set(d, mean))
                                    : load(x + i);
    };
    V sum = hn::Zero(d);
    V squares = hn::Zero(d);
    V sum_excess = hn::Zero(d);
    V squares_excess = hn::Zero(d);
    // The segments join by Kahan's sum, whose error doesn't grow with their number.
    const auto join = [&](V& total, V& excess, const V(&chains)[4]) HWY_ATTR {
      const V part = ((chains[0] + chains[1]) + (chains[2] + chains[3])) - excess;
      const V next = total + part;
      if (count > segment) excess = hn::IfThenElseZero(hn::Abs(next) < hn::Inf(d), (next - total) - part);
      total = next;
    };
    std::int64_t i = 0;
    while (is_long && i + stride <= count) {
      V sum_chains[4]{hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      V square_chains[4]{hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      for (const std::int64_t end = std::min(i + segment, count); i + stride <= end; i += stride) {
        for (int k = 0; k < 4; ++k) {
          const V deviation = at(i + k * lanes);
          sum_chains[k] = sum_chains[k] + deviation;
          square_chains[k] = hn::MulAdd(deviation, deviation, square_chains[k]);
        }
      }
      join(sum, sum_excess, sum_chains);
      join(squares, squares_excess, square_chains);
    }
    const auto add = [&](V deviation) HWY_ATTR {
      sum = sum + deviation;
      squares = hn::MulAdd(deviation, deviation, squares);
    };
#pragma GCC unroll 1
    for (; i + lanes <= count; i += lanes) add(at(i));
    if (i < count)
      add(hn::IfThenZeroElse(hn::FirstN(d, static_cast<std::size_t>(i + lanes - count)), at(count - lanes)));
    return {origin != Origin::none ? hn::GetLane(hn::SumOfLanes(d, sum)) : 0,
            hn::GetLane(hn::SumOfLanes(d, squares))};
  }

  template <Origin origin>
  static HWY_NOINLINE void measure(const NormRows& rows, GroupNormalisers& normalisers) {
    for (std::int64_t row = 0; row < rows.rows; ++row) {
      const layers::Deviations found = sum_deviations<origin>(
          x_at(rows, row), rows.columns, 1, origin == Origin::mean ? normalisers.means[row] : 0);
      normalisers.corrections[row] = found.sum;
      normalisers.factors[row] = found.squares;
    }
  }

  /// Returns false if it gives some row a factor of 0, because too much has cancelled, the squares may have
  /// left the range, or an element isn't finite.
  static HWY_INLINE bool choose_factors(const NormRows& rows, GroupNormalisers& normalisers) {
    const hn::ScalableTag<double> d;
    constexpr std::int64_t width = hn::MaxLanes(hn::ScalableTag<double>());
    const auto count = hn::Set(d, static_cast<double>(rows.columns));
    const auto zero = hn::Zero(d);
    bool all_are_sound = true;
#pragma GCC unroll 1
    for (std::int64_t row = 0; row < rows.rows; row += width) {
      const auto is_row = hn::FirstN(d, static_cast<std::size_t>(std::min(rows.rows - row, width)));
      const auto mean = hn::IfThenElseZero(is_row, hn::LoadU(d, &normalisers.corrections[row])) / count;
      const auto variance =
          hn::IfThenElseZero(is_row, hn::LoadU(d, &normalisers.factors[row])) / count - mean * mean;
      const auto spread = variance + hn::Set(d, rows.epsilon);
      const auto is_sound = hn::And(mean * mean <= variance * hn::Set(d, is_double ? 1.0 : 1024.0),
                                    hn::And(spread >= hn::Set(d, 0x1p-900), spread < hn::Inf(d)));
      all_are_sound = all_are_sound && hn::AllFalse(d, hn::AndNot(is_sound, is_row));
      const bool is_measured_again = is_double && rows.centres;
      if (!is_measured_again) hn::StoreU(mean, d, &normalisers.means[row]);
      hn::StoreU(is_measured_again ? mean : zero, d, &normalisers.corrections[row]);
      hn::StoreU(hn::Set(d, 1.0), d, &normalisers.scales[row]);
      hn::StoreU(hn::IfThenElseZero(is_sound, hn::Set(d, 1.0) / hn::Sqrt(spread)), d,
                 &normalisers.factors[row]);
    }
    return all_are_sound;
  }

  /// Measures each row that has no factor from its mean and, if its squares may have left the range, again
  /// with a scale.
  static HWY_NOINLINE void measure_carefully(const NormRows& rows, GroupNormalisers& normalisers) {
    const auto count = static_cast<double>(rows.columns);
    for (std::int64_t row = 0; row < rows.rows; ++row) {
      if (normalisers.factors[row] != 0) continue;
      const T* const x = x_at(rows, row);
      layers::RowNormaliser normaliser;
      for (bool is_scaled = false;; is_scaled = true) {
        layers::Deviations found{};
#pragma GCC unroll 1
        for (int pass = rows.centres ? 0 : 1; pass < 2; ++pass) {
          found = sum_deviations<Origin::mean>(x, rows.columns, normaliser.scale, normaliser.mean);
          if (pass == 0) normaliser.mean = found.sum / count;
        }
        if (normaliser.choose_factor(found, count, rows.epsilon, rows.centres) || is_scaled) break;
        double largest = 0;
        for (std::int64_t i = 0; i < rows.columns; ++i) {
          rows.worst[row] = layers::worse(rows.worst[row], x[i]);
          largest = std::max<double>(largest, std::abs(x[i]));
        }
        if (!is_double || rows.worst[row] != 0) break;
        normaliser = {};
        normaliser.choose_scale(largest, rows.epsilon);
      }
      normalisers.scales[row] = normaliser.scale;
      normalisers.means[row] = normaliser.mean;
      normalisers.corrections[row] = normaliser.correction;
      normalisers.factors[row] = normaliser.factor;
    }
  }

  /// A neutral term changes no bit, so a row's results don't depend on the others in its group. This is the
  /// slowest pass, and so it prefetches the next group.
  template <Terms terms>
  static HWY_NOINLINE void write(const NormRows& given, const GroupNormalisers& normalisers,
                                 std::int64_t group) {
    const NormRows rows = given;  // A local copy can't alias the stores.
    const D d;
    const hn::Rebind<T, D> narrow;
    const std::int64_t count = rows.columns;
    for (std::int64_t row = 0; row < rows.rows; ++row) {
      const T* const x = x_at(rows, row);
      T* const z = z_at(rows, row);
      const V scale = hn::Set(d, normalisers.scales[row]);
      const V mean = hn::Set(d, normalisers.means[row]);
      const V correction = hn::Set(d, normalisers.corrections[row]);
      const V factor = hn::Set(d, normalisers.factors[row]);
      const auto at = [&](std::int64_t i) HWY_ATTR {
        V values = load(x + i);
        if (terms != Terms::factor) values = hn::MulSub(values, scale, mean);
        if (terms == Terms::all) values = values - correction;
        const V gain = hn::LoadU(d, rows.gain + i);
        if (terms == Terms::factor || (terms == Terms::all && !rows.centres))
          return narrowed(values * factor * gain);
        return narrowed(hn::MulAdd(values * factor, gain, hn::LoadU(d, rows.bias + i)));
      };
      // This comes first, since z may be x.
      const auto last = at(count - lanes);
      std::int64_t i = 0;
      if constexpr (is_long) {
        const T* const next_x = x_at(rows, row + group);
        const auto fetch = [&](const T* first) {
          for (std::size_t byte = 0; byte < stride * sizeof(T); byte += 64)
            __builtin_prefetch(reinterpret_cast<const char*>(first + i) + byte);
        };
        if constexpr (lanes * sizeof(T) >= 16) {
          for (; rows.stream && i + stride <= count; i += stride) {
            fetch(next_x);
            for (int k = 0; k < 4; ++k) hn::Stream(at(i + k * lanes), narrow, z + i + k * lanes);
          }
          if (i == count) continue;
        }
        for (const T* const next_z = z_at(rows, row + group); i + stride < count; i += stride) {
          fetch(next_x);
          fetch(next_z);
          for (int k = 0; k < 4; ++k) hn::StoreU(at(i + k * lanes), narrow, z + i + k * lanes);
        }
      }
#pragma GCC unroll 1
      for (; i + lanes < count; i += lanes) hn::StoreU(at(i), narrow, z + i);
      hn::StoreU(last, narrow, z + count - lanes);
    }
  }
};

template <class T>
bool normalise(const NormRows& rows) {
  using Doubles = hn::ScalableTag<double>;
  constexpr std::int64_t lanes = hn::MaxLanes(Doubles());
  std::fill_n(rows.worst, rows.rows, 0);
  if constexpr (lanes > 1) {
    if (rows.columns < lanes) return RowNorm<T, hn::CappedTag<double, 1>, false>::run(rows);
    if (rows.columns < 12 * lanes) return RowNorm<T, Doubles, false>::run(rows);
  }
  return RowNorm<T, Doubles, true>::run(rows);
}

Normaliser find_normaliser(DType compute) {
  return compute == DType::f32 ? normalise<float> : normalise<double>;
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_normaliser);

Normaliser norm_kernel(DType compute) { return HWY_DYNAMIC_DISPATCH(find_normaliser)(compute); }

}  // namespace opx::cpu
#endif
