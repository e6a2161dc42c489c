// These kernels take systems that are too large for plain row operations, which store after each
// multiply-add, and too small for LAPACK to recover the cost of its packing. They work on a copy of one item.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/medium_system_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <utility>

#include "backends/cpu/linalg/probe-inl.hpp"
#include "backends/cpu/linalg/small_kernels.hpp"
#include "backends/cpu/runtime/in_register-inl.hpp"
#include "backends/cpu/runtime/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
class MediumSolver {
 public:
  static bool run(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
    const std::int64_t n = system.a.rows;
    const bool factorises = system.routine != SmallRoutine::potrs && system.routine != SmallRoutine::trsm;
    // The factors have a spare row for an odd order, and x has a spare column for the condition's estimate.
    const std::int64_t lu_size = factorises ? (n + 1) * pitch_of(n) : 0;
    const std::int64_t columns = system.x.columns + (system.routine == SmallRoutine::solve ? 1 : 0);
    const auto memory =
        allocate_host_buffer(static_cast<std::size_t>(lu_size + n * pitch_of(columns)) * sizeof(T));
    T* const first = reinterpret_cast<T*>(memory->address());
    const Rows lu{first, n, span_of(n), pitch_of(n)};
    const Rows x{first + lu_size, n, span_of(columns), pitch_of(columns)};
    for (std::int64_t item = begin; item < end; ++item) {
      const bool is_done = !factorises                           ? solve_triangular(system, item, x)
                           : system.routine == SmallRoutine::det ? determinant(system, item, lu)
                                                                 : solve(system, item, lu, x);
      if (!is_done) return false;
    }
    return true;
  }

 private:
  using D = hn::CappedTag<T, 32 / sizeof(T)>;
  using V = hn::Vec<D>;
  using Triangle = SmallTriangle<T>;
  using Pivots = std::array<std::int64_t, max_medium_order>;

  static constexpr D d{};
  static constexpr std::int64_t lanes = hn::MaxLanes(D());
  /// The rows of a tile of the solution, and the columns of a panel of the factors.
  static constexpr std::int64_t height = 4;
  static_assert(max_medium_order % lanes == 0);

  /// A panel's multipliers, each column with zeros on and above the diagonal.
  using Panel = std::array<std::array<T, max_medium_order>, height>;

  /// Rows of whole vectors. `span` is the length of each and `pitch` their distance, in numbers.
  struct Rows {
    T* first;
    std::int64_t count;
    std::int64_t span;
    std::int64_t pitch;

    [[nodiscard]] T* operator[](std::int64_t row) const { return first + row * pitch; }
    [[nodiscard]] Rows reversed() const { return {(*this)[count - 1], count, span, -pitch}; }
  };

  static constexpr std::int64_t span_of(std::int64_t columns) { return (columns + lanes - 1) & -lanes; }
  /// An odd number of vectors keeps a column out of one cache set.
  static constexpr std::int64_t pitch_of(std::int64_t columns) { return span_of(columns) | lanes; }

  /// Copies a matrix that leaves at most a vector of each row as padding, which becomes 0.
  static HWY_NOINLINE void read(const SmallMatrix& matrix, std::int64_t item, const Rows& to) {
    for (std::int64_t i = 0; i < to.count; ++i) hn::StoreU(hn::Zero(d), d, to[i] + to.span - lanes);
    copy_block(reinterpret_cast<const std::byte*>(matrix.item<T>(item)),
               {matrix.row_stride, matrix.column_stride}, reinterpret_cast<std::byte*>(to.first),
               {to.pitch, 1}, matrix.rows, matrix.columns, sizeof(T));
  }

  static HWY_INLINE void write(const Rows& from, const SmallMatrix& matrix, std::int64_t item) {
    copy_block(reinterpret_cast<const std::byte*>(from.first), {from.pitch, 1},
               reinterpret_cast<std::byte*>(matrix.item<T>(item)), {matrix.row_stride, matrix.column_stride},
               matrix.rows, matrix.columns, sizeof(T));
  }

  /// Solves for that many vectors of each row of x, from the top down.
  template <std::int64_t vectors>
  static HWY_NOINLINE bool substitute_strip(Triangle a, bool unit_diagonal, Rows x) {
    V probe = hn::Zero(d);
    for (std::int64_t top = 0; top < x.count; top += height) {
      // The last tile repeats the last row.
      const std::int64_t rows = std::min(height, x.count - top);
      std::array<const T*, height> factors;
      V rest[height][vectors];
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < height; ++i) {
        const std::int64_t row = top + std::min(i, rows - 1);
        factors[i] = a.first + row * a.row_stride;
#pragma GCC unroll 4
        for (std::int64_t j = 0; j < vectors; ++j) rest[i][j] = hn::LoadU(d, x[row] + j * lanes);
      }
      std::int64_t at = 0;
      T* row = x.first;
      for (std::int64_t left = top; left > 0; --left, at += a.column_stride, row += x.pitch) {
        V known[vectors];
#pragma GCC unroll 4
        for (std::int64_t j = 0; j < vectors; ++j) known[j] = in_register(hn::LoadU(d, row + j * lanes));
#pragma GCC unroll 4
        for (std::int64_t i = 0; i < height; ++i) subtract(rest[i], factors[i][at], known);
      }
#pragma GCC unroll 4
      for (std::int64_t k = 0; k < height; ++k) {
        if (k >= rows) continue;
        const V diagonal = hn::Set(d, unit_diagonal ? T{1} : factors[k][at + k * a.column_stride]);
        probe = probe_with(probe, diagonal);
#pragma GCC unroll 4
        for (std::int64_t j = 0; j < vectors; ++j) {
          if (!unit_diagonal) rest[k][j] = hn::Div(rest[k][j], diagonal);
          hn::StoreU(rest[k][j], d, row + k * x.pitch + j * lanes);
        }
#pragma GCC unroll 4
        for (std::int64_t i = k + 1; i < height; ++i) {
          if (i < rows) subtract(rest[i], factors[i][at + k * a.column_stride], rest[k]);
        }
      }
    }
    // The last row depends on all the others.
    for (std::int64_t j = 0; j < vectors; ++j)
      probe = probe_with(probe, hn::LoadU(d, x[x.count - 1] + j * lanes));
    return hn::AllFalse(d, hn::IsNaN(probe));
  }

  template <std::size_t vectors>
  static HWY_INLINE void subtract(V (&rest)[vectors], T factor, const V (&known)[vectors]) {
#pragma GCC unroll 4
    for (std::size_t j = 0; j < vectors; ++j) rest[j] = hn::NegMulAdd(hn::Set(d, factor), known[j], rest[j]);
  }

  /// Replaces x by the solution of a * solution = x, and returns whether that and a's diagonal are finite.
  static HWY_NOINLINE bool substitute(const Triangle& a, bool unit_diagonal, Rows x) {
    for (std::int64_t left = x.span / lanes; left > 0;) {
      // A strip of one vector is bound by latency.
      const std::int64_t vectors = left == 4 ? 2 : std::min<std::int64_t>(left, 3);
      const auto strip = vectors == 3   ? substitute_strip<3>
                         : vectors == 2 ? substitute_strip<2>
                                        : substitute_strip<1>;
      if (!strip(a, unit_diagonal, x)) return false;
      x.first += vectors * lanes;
      left -= vectors;
    }
    return true;
  }

  /// Solves with the lower triangle of a square, and then with the upper one.
  static HWY_INLINE bool substitute_twice(const Triangle& lower, const Triangle& upper, bool unit_lower,
                                          bool unit_upper, const Rows& x) {
    return substitute(lower, unit_lower, x) && substitute(upper.reversed(x.count), unit_upper, x.reversed());
  }

  static HWY_INLINE bool solve_triangular(const SmallSystem& system, std::int64_t item, const Rows& x) {
    const Triangle a{system.a.item<T>(item), system.a.row_stride, system.a.column_stride};
    read(system.b, item, x);
    if (const auto alpha = static_cast<T>(system.alpha); alpha != 1) {
      for (std::int64_t i = 0; i < x.count; ++i) {
        for (T* place = x[i]; place != x[i] + x.span; place += lanes)
          hn::StoreU(hn::Mul(hn::LoadU(d, place), hn::Set(d, alpha)), d, place);
      }
    }
    const bool is_done = system.routine == SmallRoutine::potrs
                             ? substitute_twice(a, a.transposed(), false, false, x)
                         : system.part == SmallPart::upper
                             ? substitute(a.reversed(x.count), system.unit_diagonal, x.reversed())
                             : substitute(a, system.unit_diagonal, x);
    if (is_done) write(x, system.x, item);
    return is_done;
  }

  /// Returns the first place from k on of the greatest magnitude.
  static HWY_INLINE std::int64_t find_pivot(const T* column, std::int64_t k, std::int64_t span) {
    const std::int64_t start = k & -lanes;
    const auto is_above = hn::FirstN(d, static_cast<std::size_t>(k - start));
    V greatest = hn::IfThenZeroElse(is_above, hn::Abs(hn::LoadU(d, column + start)));
    for (std::int64_t at = start + lanes; at < span; at += lanes)
      greatest = hn::Max(greatest, hn::Abs(hn::LoadU(d, column + at)));
    greatest = hn::MaxOfLanes(d, greatest);
    if (std::abs(column[k]) >= hn::GetLane(greatest)) return k;
    for (std::int64_t at = start; at < span; at += lanes) {
      auto matches = hn::Eq(hn::Abs(hn::LoadU(d, column + at)), greatest);
      if (at == start) matches = hn::AndNot(is_above, matches);
      if (const std::int64_t lane = hn::FindFirstTrue(d, matches); lane >= 0) return at + lane;
    }
    return k;  // An overflow has made a NaN.
  }

  /// Factorises the columns from `first` to `end`. Returns false at a pivot that isn't above `least`.
  static HWY_INLINE bool factorise_panel(Rows lu, std::int64_t first, std::int64_t end, T least,
                                         Pivots& pivots, Panel& panel) {
    for (std::int64_t k = first; k < end; ++k) {
      const std::int64_t other = pivots[k] = find_pivot(lu[k], k, lu.span);
      const T pivot = lu[k][other];
      if (!(std::abs(pivot) > least)) return false;
      if (other != k) {
        for (std::int64_t j = first; j < end; ++j) std::swap(lu[j][k], lu[j][other]);
        for (std::int64_t j = 0; j < k - first; ++j) std::swap(panel[j][k], panel[j][other]);
      }
      T* const multipliers = panel[k - first].data();
      const V reciprocal = hn::Set(d, 1 / pivot);
      for (std::int64_t at = first & -lanes; at < lu.span; at += lanes) {
        const auto is_upper =
            hn::FirstN(d, static_cast<std::size_t>(std::clamp<std::int64_t>(k + 1 - at, 0, lanes)));
        const V old = hn::LoadU(d, lu[k] + at);
        const V multiplier = hn::Mul(hn::IfThenZeroElse(is_upper, old), reciprocal);
        hn::StoreU(multiplier, d, multipliers + at);
        hn::StoreU(hn::IfThenElse(is_upper, old, multiplier), d, lu[k] + at);
      }
      for (std::int64_t j = k + 1; j < end; ++j) {
        const V top = hn::Set(d, lu[j][k]);
        for (std::int64_t at = k & -lanes; at < lu.span; at += lanes)
          hn::StoreU(hn::NegMulAdd(hn::LoadU(d, multipliers + at), top, hn::LoadU(d, lu[j] + at)), d,
                     lu[j] + at);
      }
    }
    return true;
  }

  /// Applies a full panel's steps to two columns to its right.
  static HWY_INLINE void update_pair(T* left, T* right, std::int64_t first, std::int64_t span,
                                     const Panel& panel) {
    V tops[height][2];
#pragma GCC unroll 4
    for (std::int64_t k = 0; k < height; ++k) {
      tops[k][0] = hn::Set(d, left[first + k]);
      tops[k][1] = hn::Set(d, right[first + k]);
#pragma GCC unroll 4
      for (std::int64_t p = 0; p < k; ++p) subtract(tops[k], panel[p][first + k], tops[p]);
    }
    for (std::int64_t at = first & -lanes; at < span; at += lanes) {
      V of_left = hn::LoadU(d, left + at);
      V of_right = hn::LoadU(d, right + at);
#pragma GCC unroll 4
      for (std::int64_t k = 0; k < height; ++k) {
        const V multiplier = in_register(hn::LoadU(d, &panel[k][at]));
        of_left = hn::NegMulAdd(multiplier, tops[k][0], of_left);
        of_right = hn::NegMulAdd(multiplier, tops[k][1], of_right);
      }
      hn::StoreU(of_left, d, left + at);
      hn::StoreU(of_right, d, right + at);
    }
  }

  /// Makes LU factors by partial pivoting. Each of the `Rows` is a column of the matrix. Unless it
  /// `keeps_lower`, L misses the later swaps.
  static HWY_NOINLINE bool factorise(Rows lu, T least, bool keeps_lower, Pivots& pivots) {
    const std::int64_t n = lu.count;
    std::fill_n(lu[n], lu.span, T{0});
    HWY_ALIGN Panel panel;
    for (std::int64_t first = 0; first < n; first += height) {
      const std::int64_t end = std::min(first + height, n);
      if (!factorise_panel(lu, first, end, least, pivots, panel)) return false;
      for (std::int64_t k = first; k < end; ++k) {
        const std::int64_t other = pivots[k];
        if (other == k) continue;
        for (std::int64_t j = 0; keeps_lower && j < first; ++j) std::swap(lu[j][k], lu[j][other]);
        for (std::int64_t j = end; j < n; ++j) std::swap(lu[j][k], lu[j][other]);
      }
      for (std::int64_t j = end; j < n; j += 2) update_pair(lu[j], lu[j + 1], first, lu.span, panel);
    }
    return true;
  }

  /// Returns the greatest sum of the magnitudes in one of the rows, or NaN if a sum isn't finite.
  static HWY_NOINLINE T greatest_row_sum(Rows rows) {
    V greatest = hn::Zero(d);
    V probe = hn::Zero(d);
    for (std::int64_t i = 0; i < rows.count; ++i) {
      V sum = hn::Zero(d);
      for (std::int64_t at = 0; at < rows.span; at += lanes)
        sum = hn::Add(sum, hn::Abs(hn::LoadU(d, rows[i] + at)));
      sum = hn::SumOfLanes(d, sum);
      greatest = hn::Max(greatest, sum);
      probe = probe_with(probe, sum);
    }
    return hn::GetLane(hn::Add(greatest, probe));
  }

  static HWY_NOINLINE T greatest_column_sum(Rows rows) {
    V greatest = hn::Zero(d);
    for (std::int64_t at = 0; at < rows.span; at += lanes) {
      V sum = hn::Zero(d);
      for (std::int64_t i = 0; i < rows.count; ++i) sum = hn::Add(sum, hn::Abs(hn::LoadU(d, rows[i] + at)));
      greatest = hn::Max(greatest, sum);
    }
    return hn::GetLane(hn::MaxOfLanes(d, greatest));
  }

  static HWY_INLINE bool determinant(const SmallSystem& system, std::int64_t item, const Rows& lu) {
    read(system.a.transposed(), item, lu);
    Pivots pivots;
    if (!factorise(lu, greatest_row_sum(lu) * least_determinant_share<T>, false, pivots)) return false;
    double product = 1;
    for (std::int64_t k = 0; k < lu.count; ++k) product *= pivots[k] == k ? lu[k][k] : -lu[k][k];
    *system.x.item<T>(item) = static_cast<T>(product);
    return true;
  }

  static HWY_NOINLINE bool solve_by_factors(const Rows& lu, const Pivots& pivots, const Rows& x) {
    for (std::int64_t k = 0; k < x.count; ++k) {
      for (std::int64_t at = 0; pivots[k] != k && at < x.span; at += lanes) {
        const V upper = hn::LoadU(d, x[k] + at);
        hn::StoreU(hn::LoadU(d, x[pivots[k]] + at), d, x[k] + at);
        hn::StoreU(upper, d, x[pivots[k]] + at);
      }
    }
    const Triangle factors{lu.first, 1, lu.pitch};
    return substitute_twice(factors, factors, true, false, x);
  }

  /// Finishes the estimate that `linalg::estimate_rcond` would make, and returns whether that is far from a
  /// refusal. Column j of x holds the solution for the start. All of x is overwritten.
  static HWY_INLINE bool is_well_conditioned(const Rows& lu, Rows x, std::int64_t j, T norm, T most) {
    const std::int64_t n = x.count;
    const auto is_small = [&](double factor) {
      double sum = 0;
      for (std::int64_t i = 0; i < n; ++i) sum += std::abs(x[i][j]);
      return sum * factor < most;
    };
    // The start would have to miss the worst direction by this factor for such a matrix to be singular.
    constexpr double margin = 1e6;
    if (is_small(margin * static_cast<double>(n))) return true;
    if (!is_small(1)) return false;
    x.span = lanes;
    for (std::int64_t i = 0; i < n; ++i) hn::StoreU(hn::Set(d, x[i][j] < 0 ? -norm : norm), d, x[i]);
    j = 0;
    const Triangle transposed{lu.first, lu.pitch, 1};
    if (!substitute_twice(transposed, transposed, false, true, x)) return false;
    // This solution has its rows in the order that the swaps leave, and so has the next right-hand side.
    std::int64_t worst = 0;
    for (std::int64_t i = 1; i < n; ++i) worst = std::abs(x[i][0]) > std::abs(x[worst][0]) ? i : worst;
    for (std::int64_t i = 0; i < n; ++i) hn::StoreU(hn::Set(d, i == worst ? norm : T{0}), d, x[i]);
    return substitute_twice(transposed.transposed(), transposed.transposed(), true, false, x) && is_small(1);
  }

  /// Serves solve and inverse.
  static HWY_INLINE bool solve(const SmallSystem& system, std::int64_t item, const Rows& lu, const Rows& x) {
    const std::int64_t n = lu.count;
    read(system.a.transposed(), item, lu);
    const T norm = greatest_row_sum(lu);
    Pivots pivots;
    if (std::isnan(norm) || !factorise(lu, 0, true, pivots)) return false;
    const bool inverts = system.routine == SmallRoutine::inverse;
    const std::int64_t spare = system.x.columns;
    if (inverts) {
      std::fill_n(x.first, n * x.pitch, T{0});
      for (std::int64_t i = 0; i < n; ++i) x[i][i] = 1;
    } else {
      read(system.b, item, x);
      std::minstd_rand draws(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a matrix always gets one verdict.
      const double scale = norm / static_cast<double>(n);
      for (std::int64_t i = 0; i < n; ++i)
        x[i][spare] =
            static_cast<T>(scale * (static_cast<double>(draws()) * (2.0 / std::minstd_rand::max()) - 1));
    }
    if (!solve_by_factors(lu, pivots, x)) return false;
    write(x, system.x, item);
    const T most = greatest_condition<T>(system);
    return inverts ? norm * greatest_column_sum(x) < most : is_well_conditioned(lu, x, spare, norm, most);
  }
};

bool solve_medium(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  return system.dtype == DType::f32 ? MediumSolver<float>::run(system, begin, end)
                                    : MediumSolver<double>::run(system, begin, end);
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(solve_medium);

bool solve_medium_items(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  return HWY_DYNAMIC_DISPATCH(solve_medium)(system, begin, end);
}

}  // namespace opx::cpu
#endif
