// These kernels take batches of systems of order 2 to 4. A vector holds the same element of several items,
// and the order is a constant, so that a matrix stays in registers and its pivoting takes no branch.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/tiny_system_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <limits>

#include "backends/cpu/linalg/probe-inl.hpp"
#include "backends/cpu/linalg/small_kernels.hpp"

#if HWY_NATIVE_FMA && HWY_TARGET != HWY_SCALAR
#include "backends/cpu/linalg/item_groups-inl.hpp"
#endif

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

#if HWY_NATIVE_FMA && HWY_TARGET != HWY_SCALAR

/// This many vectors of each operand stay in L1.
constexpr std::int64_t tiny_room = max_tiny_order * max_small_order;

/// Each kernel reads the groups of a and b, writes those of x, and returns whether all items were usual.
template <class T, int n>
class TinySolver {
 public:
  using Groups = ItemGroups<T>;

  static bool run(const SmallSystem& system, const Groups& a, const Groups& b, const Groups& x) {
    if (system.routine == SmallRoutine::potrf) return cholesky(a, x, least_cholesky_share<T>(system));
    if (system.routine == SmallRoutine::potrs || system.routine == SmallRoutine::trsm) {
      const auto backwards = [&](const Groups& upper, const Groups& sides) HWY_ATTR {
        return substitute(upper.reversed(n), sides.upside_down(n), x.upside_down(n), system);
      };
      if (system.part == SmallPart::upper) return backwards(a, b);
      return substitute(a, b, x, system) &&
             (system.routine == SmallRoutine::trsm || backwards(a.transposed(), x));
    }
    if constexpr (n < 4) {
      if (system.routine == SmallRoutine::inverse)
        return invert_by_cofactors(a, x, greatest_condition<T>(system));
    }
    return solve(a, b, x, system);
  }

  /// This kernel reads and writes in place, since a copy would take as long as its arithmetic. a's items are
  /// dense, and so is x.
  static bool determinants(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
    const T* const a = system.a.item<T>(0);
    const std::int64_t item_stride = system.a.item_stride;
    T* const x = system.x.item<T>(0);
    // The groups that wait for elimination, and their first items.
    HWY_ALIGN std::array<T, tiny_room * lanes> room;
    std::array<std::int64_t, most_groups> places;
    Groups waiting{room.data(), 0, n * lanes, lanes, n * n * lanes};
    for (; begin < end; begin += lanes) {
      begin = std::min(begin, end - lanes);  // The last group may overlap the one before it.
      V m[n][n];
      Groups::load_dense(a + begin * item_stride, item_stride, m);
      V size = hn::Zero(d);
      const V result = expand_with_size(m, size);
      // Up to order 3, an expansion is as accurate as elimination however much cancels.
      const T share = n < 4 ? least_determinant_share<T> : least_laplace_share;
      const Mask is_sure = hn::Gt(hn::Abs(result), hn::Mul(size, hn::Set(d, share)));
      hn::StoreU(hn::IfThenElseZero(is_sure, result), d, x + begin);
      if (HWY_LIKELY(hn::AllTrue(d, is_sure))) continue;
      if constexpr (n < 4) {
        return false;
      } else {
#pragma GCC unroll 16
        for (int at = 0; at < n * n; ++at) waiting.store(m[at / n][at % n], waiting.count, at / n, at % n);
        places[waiting.count++] = begin;
        if (waiting.count < most_groups) continue;
        if (!replace_zero_determinants(waiting, places, x)) return false;
        waiting.count = 0;
      }
    }
    if constexpr (n == 4) return replace_zero_determinants(waiting, places, x);
    return true;
  }

 private:
  using D = typename Groups::D;
  using V = hn::Vec<D>;
  using Mask = hn::Mask<D>;

  static constexpr D d{};
  static constexpr std::int64_t lanes = Groups::lanes;
  static constexpr std::int64_t most_groups = tiny_room / (n * n);
  /// If a smaller share of the terms is left, elimination may be much more accurate than Laplace's expansion.
  static constexpr T least_laplace_share = T{1} / 16;

  static HWY_INLINE void swap_where(Mask swaps, V& upper, V& lower) {
    const V old = upper;
    upper = hn::IfThenElse(swaps, lower, upper);
    lower = hn::IfThenElse(swaps, old, lower);
  }

  static HWY_INLINE void load(const Groups& from, std::int64_t group, V (&a)[n][n]) {
#pragma GCC unroll 16
    for (int at = 0; at < n * n; ++at) a[at / n][at % n] = from.load(group, at / n, at % n);
  }

  /// Returns the greatest sum of a column's magnitudes, or NaN if a sum isn't finite.
  template <bool of_transpose = false>
  static HWY_INLINE V norm_of(const V (&a)[n][n]) {
    V greatest = hn::Zero(d);
    V total = hn::Zero(d);
#pragma GCC unroll 4
    for (int j = 0; j < n; ++j) {
      V sum = hn::Abs(of_transpose ? a[j][0] : a[0][j]);
#pragma GCC unroll 4
      for (int i = 1; i < n; ++i) sum = hn::Add(sum, hn::Abs(of_transpose ? a[j][i] : a[i][j]));
      greatest = j == 0 ? sum : hn::Max(greatest, sum);
      total = j == 0 ? sum : hn::Add(total, sum);
    }
    return probe_with(greatest, total);
  }

  /// Returns the determinant of two rows' elements in two columns. This is Kahan's method,
  /// whose relative error is at most epsilon however much cancels.
  static HWY_INLINE V minor_of(const V (&upper)[n], const V (&lower)[n], int left, int right) {
    const V product = hn::Mul(upper[right], lower[left]);
    const V error = hn::NegMulAdd(upper[right], lower[left], product);
    return hn::Add(hn::MulSub(upper[left], lower[right], product), error);
  }

  static HWY_INLINE V cofactor_of(const V (&a)[n][n], int i, int j) {
    if constexpr (n == 2) return i == j ? a[1 - i][1 - j] : hn::Neg(a[1 - i][1 - j]);
    return minor_of(a[(i + 1) % n], a[(i + 2) % n], (j + 1) % n, (j + 2) % n);
  }

  /// Accurate cofactors leave only the error that a few roundings of the first row would make. Those of a
  /// higher order would themselves cancel.
  static HWY_INLINE V expand(const V (&a)[n][n], const V (&first_cofactors)[n]) {
    if constexpr (n == 2) return minor_of(a[0], a[1], 0, 1);
    V sum = hn::Mul(a[0][0], first_cofactors[0]);
#pragma GCC unroll 4
    for (int j = 1; j < n; ++j) sum = hn::MulAdd(a[0][j], first_cofactors[j], sum);
    return sum;
  }

  /// Returns the determinant, and adds the magnitudes of its terms to `size`. Order 4 is expanded along two
  /// rows, by Laplace's rule.
  static HWY_INLINE V expand_with_size(const V (&a)[n][n], V& size) {
    if constexpr (n < 4) {
      V cofactors[n];
#pragma GCC unroll 4
      for (int j = 0; j < n; ++j) {
        cofactors[j] = cofactor_of(a, 0, j);
        size = hn::Add(size, hn::Abs(hn::Mul(a[0][j], cofactors[j])));
      }
      return expand(a, cofactors);
    } else {
      V sum = hn::Zero(d);
#pragma GCC unroll 4
      for (int j = 1; j < n; ++j) {
        // The columns 0, j, k and l are an even permutation.
        const int k = j % 3 + 1;
        const int l = k % 3 + 1;
        const V first = hn::Mul(minor_of(a[0], a[1], 0, j), minor_of(a[2], a[3], k, l));
        const V second = hn::Mul(minor_of(a[0], a[1], k, l), minor_of(a[2], a[3], 0, j));
        sum = hn::Add(sum, hn::Add(first, second));
        size = hn::Add(size, hn::Add(hn::Abs(first), hn::Abs(second)));
      }
      return sum;
    }
  }

  static HWY_NOINLINE bool invert_by_cofactors(Groups a, Groups x, T most) {
    for (std::int64_t group = 0; group < a.count; ++group) {
      V m[n][n];
      load(a, group, m);
      V cofactors[n][n];
#pragma GCC unroll 16
      for (int at = 0; at < n * n; ++at) cofactors[at / n][at % n] = cofactor_of(m, at / n, at % n);
      const V determinant = expand(m, cofactors[0]);
      const V size = hn::Mul(norm_of(m), norm_of<true>(cofactors));
      if (!hn::AllTrue(d, hn::Lt(size, hn::Mul(hn::Abs(determinant), hn::Set(d, most))))) return false;
#pragma GCC unroll 16
      for (int at = 0; at < n * n; ++at)
        x.store(hn::Div(cofactors[at / n][at % n], determinant), group, at % n, at / n);
    }
    return true;
  }

  /// A group's LU factors. Step k has traded row i for row k in the lanes `swaps[i][k]`, but has left the
  /// multipliers of earlier steps where they were.
  struct Factors {
    using Stored = std::array<T, lanes>;

    std::array<std::array<Stored, n>, n> lu;
    std::array<std::array<Stored, n>, n> swaps;
    /// These are of the pivots.
    std::array<Stored, n> reciprocals;
    Stored norm;
  };
  using AllFactors = std::array<Factors, most_groups>;

  static HWY_INLINE V get(const typename Factors::Stored& from) { return hn::LoadU(d, from.data()); }
  static HWY_INLINE void put(V value, typename Factors::Stored& to) { hn::StoreU(value, d, to.data()); }

  /// Eliminates with partial pivoting, from column k on. All groups take a step before any takes the next,
  /// since a processor doesn't look far enough ahead to overlap whole factorisations.
  template <int k = 0>
  static HWY_NOINLINE void factorise(Groups a, AllFactors& all) {
    for (std::int64_t group = 0; group < a.count; ++group) {
      Factors& factors = all[group];
      V m[n][n];
      if constexpr (k == 0) {
        load(a, group, m);
        put(norm_of(m), factors.norm);
      }
#pragma GCC unroll 16
      for (int at = 0; at < n * n; ++at) {
        if (k > 0 && at / n >= k && at % n >= k) m[at / n][at % n] = get(factors.lu[at / n][at % n]);
      }
#pragma GCC unroll 4
      for (int i = k + 1; i < n; ++i) {
        const Mask swaps = hn::Gt(hn::Abs(m[i][k]), hn::Abs(m[k][k]));
        put(hn::VecFromMask(d, swaps), factors.swaps[i][k]);
#pragma GCC unroll 4
        for (int j = k; j < n; ++j) swap_where(swaps, m[k][j], m[i][j]);
      }
      const V reciprocal = hn::Div(hn::Set(d, T{1}), m[k][k]);
      put(reciprocal, factors.reciprocals[k]);
#pragma GCC unroll 4
      for (int j = k; j < n; ++j) put(m[k][j], factors.lu[k][j]);
#pragma GCC unroll 4
      for (int i = k + 1; i < n; ++i) {
        const V multiplier = hn::Mul(m[i][k], reciprocal);
        put(multiplier, factors.lu[i][k]);
#pragma GCC unroll 4
        for (int j = k + 1; j < n; ++j) put(hn::NegMulAdd(multiplier, m[k][j], m[i][j]), factors.lu[i][j]);
      }
    }
    if constexpr (k + 2 < n) factorise<k + 1>(a, all);
  }

  /// Only an inverse is made with the reciprocals, so that a solution that can be exact is.
  template <bool divides>
  static HWY_INLINE void solve_column(const Factors& factors, V (&x)[n]) {
#pragma GCC unroll 4
    for (int k = 0; k < n - 1; ++k) {
#pragma GCC unroll 4
      for (int i = k + 1; i < n; ++i) swap_where(hn::MaskFromVec(get(factors.swaps[i][k])), x[k], x[i]);
#pragma GCC unroll 4
      for (int i = k + 1; i < n; ++i) x[i] = hn::NegMulAdd(get(factors.lu[i][k]), x[k], x[i]);
    }
#pragma GCC unroll 4
    for (int k = n - 1; k >= 0; --k) {
      x[k] = divides ? hn::Div(x[k], get(factors.lu[k][k])) : hn::Mul(x[k], get(factors.reciprocals[k]));
#pragma GCC unroll 4
      for (int i = 0; i < k; ++i) x[i] = hn::NegMulAdd(get(factors.lu[i][k]), x[k], x[i]);
    }
  }

  /// Serves solve and inverse. Both measure the condition from the inverse, which replaces a for a solve.
  static HWY_NOINLINE bool solve(Groups a, Groups b, Groups x, const SmallSystem& system) {
    const V most = hn::Set(d, greatest_condition<T>(system));
    const std::int64_t sides = system.routine == SmallRoutine::solve ? system.b.columns : 0;
    const Groups inverse = sides > 0 ? a : x;
    HWY_ALIGN AllFactors all;
    factorise(a, all);
    for (std::int64_t group = 0; group < a.count; ++group)
      put(hn::Div(hn::Set(d, T{1}), get(all[group].lu[n - 1][n - 1])), all[group].reciprocals[n - 1]);
    V probe = hn::Zero(d);
    for (std::int64_t group = 0; group < a.count; ++group) {
      V norm = hn::Zero(d);
#pragma GCC unroll 4
      for (int j = 0; j < n; ++j) {
        V column[n];
#pragma GCC unroll 4
        for (int i = 0; i < n; ++i) column[i] = hn::Set(d, i == j ? T{1} : T{0});
        solve_column<false>(all[group], column);
        V sum = hn::Zero(d);
#pragma GCC unroll 4
        for (int i = 0; i < n; ++i) {
          inverse.store(column[i], group, i, j);
          sum = i == 0 ? hn::Abs(column[i]) : hn::Add(sum, hn::Abs(column[i]));
        }
        norm = hn::Max(norm, sum);
        probe = probe_with(probe, sum);
      }
      if (!hn::AllTrue(d, hn::Lt(hn::Mul(get(all[group].norm), norm), most))) return false;
    }
    for (std::int64_t j = 0; j < sides; ++j) {
      for (std::int64_t group = 0; group < a.count; ++group) {
        V column[n];
#pragma GCC unroll 4
        for (int i = 0; i < n; ++i) column[i] = b.load(group, i, j);
        solve_column<true>(all[group], column);
#pragma GCC unroll 4
        for (int i = 0; i < n; ++i) x.store(column[i], group, i, j);
        probe = probe_with(probe, column[0]);  // It depends on all the others.
      }
    }
    return hn::AllFalse(d, hn::IsNaN(probe));
  }

  /// Replaces each 0 in x, among the groups that start at `places`, by the product of the pivots.
  static HWY_NOINLINE bool replace_zero_determinants(Groups a,
                                                     const std::array<std::int64_t, most_groups>& places,
                                                     T* x) {
    HWY_ALIGN AllFactors all;
    factorise(a, all);
    for (std::int64_t group = 0; group < a.count; ++group) {
      const Factors& factors = all[group];
      const V least = hn::Mul(get(factors.norm), hn::Set(d, least_determinant_share<T>));
      V product = get(factors.lu[0][0]);
      Mask is_sure = hn::Gt(hn::Abs(product), least);
      V is_odd = hn::Zero(d);
#pragma GCC unroll 4
      for (int i = 1; i < n; ++i) {
        product = hn::Mul(product, get(factors.lu[i][i]));
        is_sure = hn::And(is_sure, hn::Gt(hn::Abs(get(factors.lu[i][i])), least));
#pragma GCC unroll 4
        for (int k = 0; k < i; ++k) is_odd = hn::Xor(is_odd, get(factors.swaps[i][k]));
      }
      if (!hn::AllTrue(d, is_sure)) return false;
      const V old = hn::LoadU(d, x + places[group]);
      product = hn::Xor(product, hn::And(is_odd, hn::SignBit(d)));
      hn::StoreU(hn::IfThenElse(hn::Eq(old, hn::Zero(d)), product, old), d, x + places[group]);
    }
    return true;
  }

  /// Gives up unless each pivot is more than `share` of its diagonal element, which a NaN or Inf prevents.
  static HWY_NOINLINE bool cholesky(Groups a, Groups x, T share) {
    // All groups take a step before any takes the next, since a step mostly waits for its root and quotients.
#pragma GCC unroll 4
    for (int k = 0; k < n; ++k) {
      for (std::int64_t group = 0; group < a.count; ++group) {
        V column[n];
#pragma GCC unroll 4
        for (int i = k; i < n; ++i) {
          column[i] = a.load(group, i, k);
#pragma GCC unroll 4
          for (int p = 0; p < k; ++p)
            column[i] = hn::NegMulAdd(x.load(group, i, p), x.load(group, k, p), column[i]);
        }
        const V least = hn::Mul(hn::Abs(a.load(group, k, k)), hn::Set(d, share));
        if (!hn::AllTrue(d, hn::Gt(column[k], least))) return false;
        const V root = hn::Sqrt(column[k]);
#pragma GCC unroll 4
        for (int i = 0; i < n; ++i)
          x.store(i < k ? hn::Zero(d) : i == k ? root : hn::Div(column[i], root), group, i, k);
      }
    }
    return true;
  }

  /// Solves with a's lower triangle. x may be b.
  static HWY_NOINLINE bool substitute(Groups a, Groups b, Groups x, const SmallSystem& system) {
    const V alpha = hn::Set(d, static_cast<T>(system.alpha));
    const std::int64_t sides = system.b.columns;
    const bool unit_diagonal = system.unit_diagonal;
    V probe = hn::Zero(d);
    for (std::int64_t group = 0; group < a.count; ++group) {
      V lower[n][n];
      load(a, group, lower);
#pragma GCC unroll 4
      for (int i = 0; i < n; ++i) {
        if (unit_diagonal) lower[i][i] = hn::Set(d, T{1});
        probe = probe_with(probe, lower[i][i]);
      }
      for (std::int64_t j = 0; j < sides; ++j) {
        V column[n];
#pragma GCC unroll 4
        for (int i = 0; i < n; ++i) {
          V rest = hn::Mul(b.load(group, i, j), alpha);
#pragma GCC unroll 4
          for (int k = 0; k < i; ++k) rest = hn::NegMulAdd(lower[i][k], column[k], rest);
          column[i] = hn::Div(rest, lower[i][i]);
          x.store(column[i], group, i, j);
        }
        probe = probe_with(probe, column[n - 1]);  // It depends on all the others.
      }
    }
    return hn::AllFalse(d, hn::IsNaN(probe));
  }
};

template <class T>
bool solve_tiny_of(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  using Groups = ItemGroups<T>;
  constexpr std::int64_t lanes = Groups::lanes;

  HWY_ALIGN std::array<std::array<T, tiny_room * lanes>, 3> rooms;
  const std::int64_t n = system.a.rows;
  if (system.routine == SmallRoutine::det) {
    if (!Groups::is_dense(system.a) || system.x.item_stride != 1)
      return solve_small_items(system, begin, end);
    const auto kernel = n == 2   ? TinySolver<T, 2>::determinants
                        : n == 3 ? TinySolver<T, 3>::determinants
                                 : TinySolver<T, 4>::determinants;
    return kernel(system, begin, end);
  }
  const auto run = n == 2 ? TinySolver<T, 2>::run : n == 3 ? TinySolver<T, 3>::run : TinySolver<T, 4>::run;
  const bool has_b = system.routine == SmallRoutine::potrs || system.routine == SmallRoutine::trsm ||
                     system.routine == SmallRoutine::solve;
  const std::int64_t most_groups = tiny_room / (n * std::max(n, system.x.columns));
  while (begin < end) {
    begin = std::min(begin, end - lanes);  // The last group may overlap the one before it.
    const std::int64_t count = std::min((end - begin) / lanes, most_groups);
    const Groups a = Groups::gather(system.a, begin, count, rooms[0].data());
    const Groups b = has_b ? Groups::gather(system.b, begin, count, rooms[1].data()) : a;
    const Groups x = Groups::like(system.x, count, rooms[2].data());
    if (!run(system, a, b, x)) return false;
    x.scatter(system.x, begin);
    begin += count * lanes;
  }
  return true;
}

bool solve_tiny(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  return system.dtype == DType::f32 ? solve_tiny_of<float>(system, begin, end)
                                    : solve_tiny_of<double>(system, begin, end);
}

#else

bool solve_tiny(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  return solve_small_items(system, begin, end);
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(solve_tiny);

bool solve_tiny_items(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  return HWY_DYNAMIC_DISPATCH(solve_tiny)(system, begin, end);
}

}  // namespace opx::cpu
#endif
