// These kernels factorise and solve small systems by row operations on a copy. In one matrix, a vector holds
// neighbouring elements of a row. In a batch, it holds the same element of several items.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/small_system_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "backends/cpu/linalg/probe-inl.hpp"
#include "backends/cpu/linalg/small_kernels.hpp"
#include "backends/cpu/runtime/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Wider vectors would be mostly padding in one matrix, and a group of items would outgrow the cache.
template <class T>
using Tag = hn::CappedTag<T, 32 / sizeof(T)>;

/// The room for a matrix, its right-hand sides and an identity.
constexpr std::int64_t work_size = 3 * max_small_order * max_small_order;

/// Works on one item or, `across_items`, on a group with an item in each lane.
template <class T, bool across_items>
class Solver {
 public:
  static constexpr std::int64_t lanes = hn::MaxLanes(Tag<T>());
  /// The items of a group, and so the numbers that one element of the copy takes.
  static constexpr std::int64_t width = across_items ? lanes : 1;
  static_assert(max_small_group % lanes == 0 && max_small_order % lanes == 0);

  static bool run(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
    HWY_ALIGN std::array<T, work_size> work;
    for (std::int64_t next = begin; next < end; next += width) {
      // The last group may overlap the one before it.
      if (!run_group(system, std::min(next, end - width), work.data())) return false;
    }
    return true;
  }

 private:
  using V = hn::Vec<Tag<T>>;
  using Triangle = SmallTriangle<T>;
  /// There is room for an element for each row.
  using Column = std::array<T, max_small_order * width>;

  static constexpr Tag<T> d{};

  /// Rows of whole vectors. `span` is the length of each and `pitch` their distance, in numbers.
  struct Rows {
    T* first;
    std::int64_t count;
    std::int64_t span;
    std::int64_t pitch;

    [[nodiscard]] T* at(std::int64_t row, std::int64_t column) const {
      return first + row * pitch + column * width;
    }
    [[nodiscard]] Rows reversed() const { return {at(count - 1, 0), count, span, -pitch}; }
  };

  static constexpr std::int64_t span_of(std::int64_t columns) {
    return (columns * width + lanes - 1) & -lanes;
  }
  /// Returns where in a row the vector that holds this column starts.
  static constexpr std::int64_t start_of(std::int64_t column) { return (column * width) & -lanes; }

  /// Loads one element of each item. A lone item's fills all lanes.
  static HWY_INLINE V element(const T* from) { return across_items ? hn::LoadU(d, from) : hn::Set(d, *from); }
  static HWY_INLINE void set_element(T* to, V value) {
    if constexpr (across_items) {
      hn::StoreU(value, d, to);
    } else {
      *to = hn::GetLane(value);
    }
  }

  /// Copies contiguous rows of at least one vector. The last may overlap the one before it.
  static HWY_INLINE void copy_rows(const T* from, std::int64_t from_pitch, T* to, std::int64_t to_pitch,
                                   std::int64_t rows, std::int64_t columns) {
    const std::int64_t last = columns - lanes;
    for (; rows > 0; --rows, from += from_pitch, to += to_pitch) {
      for (std::int64_t j = 0; j < last; j += lanes) hn::StoreU(hn::LoadU(d, from + j), d, to + j);
      hn::StoreU(hn::LoadU(d, from + last), d, to + last);
    }
  }

  /// Copies the group's `part` of a matrix. Padding becomes 0, and so does the rest of a vector that the part
  /// begins in.
  static HWY_NOINLINE void read(const SmallMatrix& matrix, std::int64_t item, SmallPart part,
                                const Rows& to) {
    const auto [data, rows, columns, row_stride, column_stride, item_stride] = matrix;
    const T* from = matrix.item<T>(item);
    T* row = to.first;
    const std::int64_t pitch = to.pitch;
    if constexpr (!across_items) {
      for (std::int64_t i = 0; i < rows; ++i)
        hn::StoreU(hn::Zero(d), d, row + i * pitch + start_of(columns - 1));
      if (part == SmallPart::whole && column_stride == 1 && columns >= lanes)
        return copy_rows(from, row_stride, row, pitch, rows, columns);
    }
    for (std::int64_t i = 0; i < rows; ++i, from += row_stride, row += pitch) {
      const std::int64_t begin = part == SmallPart::upper ? i : 0;
      const std::int64_t end = part == SmallPart::lower ? i + 1 : columns;
      if constexpr (!across_items) hn::StoreU(hn::Zero(d), d, row + start_of(begin));
      for (std::int64_t j = begin; j < end; ++j) {
        std::array<T, width> each;
#pragma GCC unroll 8
        for (std::int64_t lane = 0; lane < width; ++lane)
          each[lane] = from[j * column_stride + lane * item_stride];
#pragma GCC unroll 8
        for (std::int64_t lane = 0; lane < width; ++lane) row[j * width + lane] = each[lane];
      }
    }
  }

  static HWY_NOINLINE void write(const Rows& from, const SmallMatrix& matrix, std::int64_t item) {
    const auto [data, rows, columns, row_stride, column_stride, item_stride] = matrix;
    const T* row = from.first;
    const std::int64_t pitch = from.pitch;
    T* to = matrix.item<T>(item);
    if (!across_items && column_stride == 1 && columns >= lanes)
      return copy_rows(row, pitch, to, row_stride, rows, columns);
    if (!across_items && row_stride == 1 && rows * columns >= least_size_for_copy_block) {
      return copy_block(reinterpret_cast<const std::byte*>(row), {1, pitch}, reinterpret_cast<std::byte*>(to),
                        {column_stride, row_stride}, columns, rows, sizeof(T));
    }
    for (std::int64_t i = 0; i < rows; ++i, row += pitch, to += row_stride) {
      for (std::int64_t j = 0; j < columns; ++j) {
#pragma GCC unroll 8
        for (std::int64_t lane = 0; lane < width; ++lane)
          to[j * column_stride + lane * item_stride] = row[j * width + lane];
      }
    }
  }

  static HWY_INLINE void make_identity(Rows rows) {
    for (std::int64_t i = 0; i < rows.count; ++i) {
      for (std::int64_t at = 0; at < rows.span; at += lanes) hn::StoreU(hn::Zero(d), d, rows.at(i, 0) + at);
      set_element(rows.at(i, i), hn::Set(d, T{1}));
    }
  }

  /// Subtracts multiples of `tops`, which are neighbours at `place`, from the vectors in the `count` rows
  /// below. The first factor is the one after `factors`.
  template <class... Tops>
  static HWY_INLINE void subtract_below(T* place, std::int64_t pitch, const T* factors,
                                        std::int64_t factor_stride, std::int64_t count, Tops... tops) {
    for (; count > 0; --count) {
      place += pitch;
      factors += factor_stride;
      const V factor = element(factors);
      T* at = place;
      ((hn::StoreU(hn::NegMulAdd(factor, tops, hn::LoadU(d, at)), d, at), at += lanes), ...);
    }
  }

  static HWY_INLINE V divide_at(T* place, V divisor) {
    const V quotient = hn::Div(hn::LoadU(d, place), divisor);
    hn::StoreU(quotient, d, place);
    return quotient;
  }

  /// Replaces x by the solution of a * solution = x, and returns whether that and a's diagonal are finite.
  static HWY_NOINLINE bool substitute(const Triangle& a, bool unit_diagonal, const Rows& x) {
    const auto [first, count, span, pitch] = x;
    const std::int64_t row_stride = a.row_stride;
    const std::int64_t diagonal_stride = row_stride + a.column_stride;
    const T* corner = a.first;
    V probe = hn::Zero(d);
    T* row = first;
    for (std::int64_t below = count - 1; below >= 0; --below, corner += diagonal_stride, row += pitch) {
      const V diagonal = unit_diagonal ? hn::Set(d, T{1}) : element(corner);
      probe = probe_with(probe, diagonal);
      std::int64_t at = 0;
      for (; at + lanes < span; at += 2 * lanes) {
        const V left = divide_at(row + at, diagonal);
        const V right = divide_at(row + at + lanes, diagonal);
        probe = probe_with(probe_with(probe, left), right);
        subtract_below(row + at, pitch, corner, row_stride, below, left, right);
      }
      if (at == span) continue;
      const V last = divide_at(row + at, diagonal);
      probe = probe_with(probe, last);
      subtract_below(row + at, pitch, corner, row_stride, below, last);
    }
    return hn::AllFalse(d, hn::IsNaN(probe));
  }

  /// Replaces the upper triangle by its Cholesky factor, and the rest by zeros. Returns false unless each
  /// pivot is more than `share` of its diagonal element, which a NaN or Inf anywhere prevents.
  static HWY_INLINE bool cholesky(Rows a, T share) {
    const std::int64_t n = a.count;
    Column diagonal;
    for (std::int64_t k = 0; k < n; ++k) set_element(&diagonal[k * width], element(a.at(k, k)));
    for (std::int64_t k = 0; k < n; ++k) {
      const V pivot = element(a.at(k, k));
      const V least = hn::Mul(hn::Abs(element(&diagonal[k * width])), hn::Set(d, share));
      if (!hn::AllTrue(d, hn::Gt(pivot, least))) return false;
      const V root = hn::Sqrt(pivot);
      set_element(&diagonal[k * width], root);
      T* const row = a.at(k, 0);
      // Each vector's factors lie in it or before it, and so have been divided by then.
      for (std::int64_t at = start_of(k + 1); at < a.span; at += lanes) {
        const std::int64_t end = std::min((at + lanes) / width, n);
        subtract_below(row + at, a.pitch, a.at(k, k), width, end - 1 - k, divide_at(row + at, root));
      }
    }
    for (std::int64_t k = 0; k < n; ++k) {
      for (std::int64_t at = 0; at < start_of(k); at += lanes) hn::StoreU(hn::Zero(d), d, a.at(k, 0) + at);
      if constexpr (!across_items) {
        T* const place = a.at(k, 0) + start_of(k);
        const auto is_left = hn::FirstN(d, static_cast<std::size_t>(k - start_of(k)));
        hn::StoreU(hn::IfThenZeroElse(is_left, hn::LoadU(d, place)), d, place);
      }
      set_element(a.at(k, k), element(&diagonal[k * width]));
    }
    return true;
  }

  /// Returns the greatest sum of a column's magnitudes, or NaN if a sum isn't finite.
  static HWY_INLINE V norm_of(Rows a) {
    V greatest = hn::Zero(d);
    V probe = hn::Zero(d);
    for (std::int64_t at = 0; at < a.span; at += lanes) {
      V sum = hn::Zero(d);
      for (std::int64_t i = 0; i < a.count; ++i) sum = hn::Add(sum, hn::Abs(hn::LoadU(d, a.at(i, 0) + at)));
      greatest = hn::Max(greatest, sum);
      probe = probe_with(probe, sum);
    }
    if constexpr (across_items) return hn::Add(greatest, probe);
    return hn::Add(hn::MaxOfLanes(d, greatest), hn::SumOfLanes(d, probe));
  }

  /// Makes the square at the left of the rows upper triangular, by Gaussian elimination with partial
  /// pivoting, and returns the sign of the permutation. `bounds` bound the row sums of the elimination's
  /// magnitudes.
  static HWY_NOINLINE V eliminate(Rows a, Column& bounds) {
    const std::int64_t n = a.count;
    Column factors;
    V sign = hn::Set(d, T{1});
    for (std::int64_t i = 0; i < n; ++i) set_element(&bounds[i * width], sign);
    for (std::int64_t k = 0; k + 1 < n; ++k) {
      T* const row = a.at(k, 0);
      V pivot = element(a.at(k, k));
      V bound = element(&bounds[k * width]);
      // The items differ in their pivots, so each row trades places with row k in the lanes where it is
      // better.
      for (std::int64_t i = k + 1; i < n; ++i) {
        const V rival = element(a.at(i, k));
        const auto swaps = hn::Gt(hn::Abs(rival), hn::Abs(pivot));
        if (hn::AllFalse(d, swaps)) continue;
        pivot = hn::IfThenElse(swaps, rival, pivot);
        sign = hn::IfThenElse(swaps, hn::Neg(sign), sign);
        const V rivals_bound = element(&bounds[i * width]);
        set_element(&bounds[i * width], hn::IfThenElse(swaps, bound, rivals_bound));
        bound = hn::IfThenElse(swaps, rivals_bound, bound);
        for (std::int64_t at = start_of(k); at < a.span; at += lanes) {
          const V upper = hn::LoadU(d, row + at);
          const V lower = hn::LoadU(d, a.at(i, 0) + at);
          hn::StoreU(hn::IfThenElse(swaps, lower, upper), d, row + at);
          hn::StoreU(hn::IfThenElse(swaps, upper, lower), d, a.at(i, 0) + at);
        }
      }
      set_element(&bounds[k * width], bound);
      const V reciprocal = hn::Div(hn::Set(d, T{1}), pivot);
      for (std::int64_t i = k + 1; i < n; ++i) {
        const V factor = hn::Mul(element(a.at(i, k)), reciprocal);
        set_element(&factors[i * width], factor);
        set_element(&bounds[i * width], hn::MulAdd(hn::Abs(factor), bound, element(&bounds[i * width])));
      }
      std::int64_t at = start_of(k + 1);
      for (; at + lanes < a.span; at += 2 * lanes) {
        subtract_below(row + at, a.pitch, &factors[k * width], width, n - 1 - k, hn::LoadU(d, row + at),
                       hn::LoadU(d, row + at + lanes));
      }
      if (at < a.span)
        subtract_below(row + at, a.pitch, &factors[k * width], width, n - 1 - k, hn::LoadU(d, row + at));
    }
    return sign;
  }

  /// Bounds the sum of all magnitudes in the inverse, by substituting as if no terms ever cancelled.
  static HWY_INLINE V bound_of_inverse(Rows u, Column& bounds) {
    V total = hn::Zero(d);
    for (std::int64_t k = u.count; k-- > 0;) {
      const V bound = hn::Div(element(&bounds[k * width]), hn::Abs(element(u.at(k, k))));
      total = hn::Add(total, bound);
      for (std::int64_t i = 0; i < k; ++i)
        set_element(&bounds[i * width],
                    hn::MulAdd(hn::Abs(element(u.at(i, k))), bound, element(&bounds[i * width])));
    }
    return total;
  }

  /// Serves solve and inverse. It measures the condition from the inverse if it `inverts`, and else bounds
  /// it.
  static HWY_NOINLINE bool solve(const SmallSystem& system, std::int64_t item, T* work, bool inverts) {
    const std::int64_t n = system.a.rows;
    const bool has_b = system.routine == SmallRoutine::solve;
    const std::int64_t b_span = has_b ? span_of(system.b.columns) : 0;
    const std::int64_t pitch = span_of(n) * (inverts ? 2 : 1) + b_span;
    const Rows a{work, n, span_of(n), pitch};
    const Rows sides{work + a.span, n, pitch - a.span, pitch};
    const Rows inverse{sides.first + b_span, n, a.span, pitch};
    read(system.a, item, SmallPart::whole, a);
    if (has_b) read(system.b, item, SmallPart::whole, sides);
    if (inverts) make_identity(inverse);
    const V norm = norm_of(a);
    Column bounds;
    eliminate({work, n, pitch, pitch}, bounds);
    if (!substitute(Triangle{work, pitch, width}.reversed(n), false, sides.reversed())) return false;
    const V condition = hn::Mul(norm, inverts ? norm_of(inverse) : bound_of_inverse(a, bounds));
    if (!hn::AllTrue(d, hn::Lt(condition, hn::Set(d, greatest_condition<T>(system)))))
      return !inverts && solve(system, item, work, true);
    write(sides, system.x, item);
    return true;
  }

  static HWY_INLINE bool determinant(const SmallSystem& system, std::int64_t item, Rows a) {
    read(system.a, item, SmallPart::whole, a);
    const V least = hn::Mul(norm_of(a), hn::Set(d, least_determinant_share<T>));
    Column bounds;
    V product = eliminate(a, bounds);
    for (std::int64_t k = 0; k < a.count; ++k) {
      if (!hn::AllTrue(d, hn::Gt(hn::Abs(element(a.at(k, k))), least))) return false;
      product = hn::Mul(product, element(a.at(k, k)));
    }
    set_element(a.first, product);
    write(a, system.x, item);
    return true;
  }

  /// Serves potrs and trsm. `copy` is the room for a group's triangles.
  static HWY_INLINE bool solve_triangular(const SmallSystem& system, std::int64_t item, Rows copy) {
    const std::int64_t n = copy.count;
    const Rows x{copy.at(n, 0), n, span_of(system.b.columns), span_of(system.b.columns)};
    Triangle a{system.a.item<T>(item), system.a.row_stride, system.a.column_stride};
    if constexpr (across_items) {
      read(system.a, item, system.part, copy);
      a = {copy.first, copy.pitch, width};
    }
    read(system.b, item, SmallPart::whole, x);
    if (const auto alpha = static_cast<T>(system.alpha); alpha != 1) {
      for (T* place = x.first; place != x.at(n, 0); place += lanes)
        hn::StoreU(hn::Mul(hn::LoadU(d, place), hn::Set(d, alpha)), d, place);
    }
    const bool is_upper = system.part == SmallPart::upper;
    if (!substitute(is_upper ? a.reversed(n) : a, system.unit_diagonal, is_upper ? x.reversed() : x))
      return false;
    if (system.routine == SmallRoutine::potrs && !substitute(a.transposed().reversed(n), false, x.reversed()))
      return false;
    write(x, system.x, item);
    return true;
  }

  static HWY_INLINE bool run_group(const SmallSystem& system, std::int64_t item, T* work) {
    const std::int64_t n = system.a.rows;
    const Rows square{work, n, span_of(n), span_of(n)};
    switch (system.routine) {
      case SmallRoutine::potrf:
        read(system.a.transposed(), item, SmallPart::upper, square);
        if (!cholesky(square, least_cholesky_share<T>(system))) return false;
        write(square, system.x.transposed(), item);
        return true;
      case SmallRoutine::potrs:
      case SmallRoutine::trsm: return solve_triangular(system, item, square);
      case SmallRoutine::det: return determinant(system, item, square);
      default: return solve(system, item, work, system.routine == SmallRoutine::inverse);
    }
  }
};

template <class T>
bool solve_items(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t lanes = hn::MaxLanes(Tag<T>());
  if constexpr (lanes > 1) {
    const std::int64_t n = system.a.rows;
    if (end - begin >= lanes && n * (2 * n + system.x.columns) * lanes <= work_size)
      return Solver<T, true>::run(system, begin, end);
  }
  return Solver<T, false>::run(system, begin, end);
}

bool solve_small(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  return system.dtype == DType::f32 ? solve_items<float>(system, begin, end)
                                    : solve_items<double>(system, begin, end);
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(solve_small);

bool solve_small_items(const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  return HWY_DYNAMIC_DISPATCH(solve_small)(system, begin, end);
}

}  // namespace opx::cpu
#endif
