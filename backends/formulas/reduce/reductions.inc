// The reductions are written as folds. See traits.inc. A fold starts from `start`, which may be given any one
// of its elements, takes in elements with `step`, and joins two partial results with `join`. A walk is a back
// end's way through a few elements that are at hand: it gives the `first`, and the `fold` of them all.

template <class V>
inline constexpr double smallest_normal = is_f32<V> ? 0x1p-126 : 0x1p-1022;

// A plain result is suspect if a step may have overflowed or vanished on the way to it. Its elements are then
// graded by `RangeFold` and, if need be, reduced again as the numbers of extended.inc.

template <class V>
auto may_have_overflowed(V total) {
  return invert(at_most(abs(total), constant<V>(largest<V>)));
}

/// Tests a sum of products. Above this least magnitude, the products that underflowed don't matter.
template <class V>
auto may_have_left_range(V total) {
  return either(abs(total) < constant<V>(is_f32<V> ? 0x1p-90 : 0x1p-900), may_have_overflowed(total));
}

/// Finds the grade of the element that is the likeliest to take a step out of the range.
template <class V>
struct RangeFold {
  /// The grade of 0, 1, -1 and the infinities.
  static constexpr double harmless = 0;
  /// No sum of the products of two such numbers, or of their differences, overflows or vanishes.
  static constexpr double moderate = 1;
  static constexpr double extreme = 2;
  /// A NaN makes the result NaN in any arithmetic.
  static constexpr double not_a_number = 3;

  V nan_grade;

  /// `takes_powers` is for a reduction that multiplies more than two elements.
  static bool may_leave_range(double grade, bool takes_powers) {
    return grade == extreme || (grade == moderate && takes_powers);
  }

  static V start(V /*element*/) { return constant<V>(harmless); }
  [[nodiscard]] __attribute__((always_inline)) V step(V worst, V x) const {
    constexpr double bound = is_f32<V> ? 0x1p30 : 0x1p400;
    const V size = abs(x);
    const V grade = select(either(size<constant<V>(1 / bound), size> constant<V>(bound)),
                           constant<V>(extreme), constant<V>(moderate));
    const auto is_harmless = either(either(is_zero(x), size == constant<V>(1)), is_inf(x));
    return join(worst, select(is_nan(x), nan_grade, select(is_harmless, constant<V>(harmless), grade)));
  }
  template <class Part>
  static Part join(Part left, Part right) {
    return select(left > right, left, right);
  }
};

/// Finds the value that all elements but the NaNs have: Inf if they differ, and NaN if there are none. That
/// value is their mean, which a rounded sum would miss.
struct CommonValueFold {
  template <class V>
  static V start(V element) {
    return element;
  }
  template <class V>
  static V step(V common, V x) {
    return join(common, x);
  }
  template <class V>
  static V join(V left, V right) {
    const V infinity = constant<V>(largest<V>) + constant<V>(largest<V>);
    return select(either(left<right, left> right), infinity, select(is_nan(left), right, left));
  }
};

struct SumFold {
  template <class V>
  static auto is_suspect(V total) {
    return may_have_overflowed(total);
  }
  template <class V>
  static V start(V /*element*/) {
    return constant<V>(0);
  }
  template <class V>
  static V step(V total, V x) {
    return total + x;
  }
  template <class V>
  static V join(V left, V right) {
    return plus(left, right);
  }
};

struct MagnitudeSumFold : SumFold {
  template <class V>
  static V step(V total, V x) {
    return plus(total, abs(x));
  }
};

struct ProductFold {
  template <class V>
  static auto is_suspect(V total) {
    return either(is_zero(total), may_have_overflowed(total));
  }
  template <class V>
  static V start(V /*element*/) {
    return constant<V>(1);
  }
  template <class V>
  static V step(V total, V x) {
    return join(total, x);
  }
  template <class V>
  static V join(V left, V right) {
    const V product = multiply(left, right);
    if constexpr (is_float<V>) {
      // A subnormal has lost digits, which later factors would hide. A zero stays, and is suspect.
      return select(abs(product) < constant<V>(smallest_normal<V>), copy_sign(constant<V>(0), product),
                    product);
    } else {
      return product;
    }
  }
};

/// The greatest or least of the elements' keys. `key` also serves the index reductions.
template <bool greatest, bool by_magnitude>
struct ExtremeFold {
  static constexpr bool wants_greatest = greatest;

  template <class V>
  static V key(V x) {
    if constexpr (by_magnitude) {
      return magnitude_key(x);
    } else {
      return x;
    }
  }
  template <class V>
  static V start(V element) {
    return key(element);
  }
  template <class V>
  static V step(V best, V x) {
    return join(best, key(x));
  }
  template <class V>
  static V join(V left, V right) {
    return greatest ? maximum(left, right) : minimum(left, right);
  }
};

using MaxFold = ExtremeFold<true, false>;
using MinFold = ExtremeFold<false, false>;
using MaxMagnitudeFold = ExtremeFold<true, true>;
using MinMagnitudeFold = ExtremeFold<false, true>;

template <class V>
struct DeviationFold : SumFold {
  V center;
  [[nodiscard]] __attribute__((always_inline)) V step(V total, V x) const { return total + (x - center); }
};

template <class V>
struct SquaredDeviationFold : SumFold {
  V center;
  [[nodiscard]] __attribute__((always_inline)) V step(V total, V x) const {
    return mul_add(x - center, x - center, total);
  }
};

struct SquareFold : SumFold {
  template <class V>
  static V step(V total, V x) {
    return mul_add(x, x, total);
  }
};

template <class V>
struct ScaledSquareFold : SumFold {
  V scale;
  [[nodiscard]] __attribute__((always_inline)) V step(V total, V x) const {
    return SquareFold::step(total, multiply(x, scale));
  }
};

/// What `var` keeps of a group of values. The mean is `pivot + offset`, in two parts so that data far from
/// zero loses nothing to its rounding.
template <class V>
struct Moments {
  V pivot;
  V offset;
  V squared_deviations;

  /// Makes two passes over the walk's `count` elements.
  template <class Walk>
  __attribute__((always_inline)) static Moments of(const Walk& walk, V count, V one_over_count) {
    const V first = walk.first();  // Measuring from an element makes equal values give exactly 0.
    const V shift = multiply(walk.fold(DeviationFold<V>{{}, first}), one_over_count);
    const V center = first + shift;
    const V rest = (first - center) + shift;
    const V squares = walk.fold(SquaredDeviationFold<V>{{}, center});
    const V about_mean = mul_add(negate(multiply(count, rest)), rest, squares);
    return {center, rest, select(is_inf(squares), squares, about_mean)};
  }

  /// Applies Chan's update. For groups of m and n values, `share` is n / (m + n) and `weight` is m * `share`.
  static Moments join(const Moments& left, const Moments& right, V share, V weight) {
    const V gap = (right.pivot - left.pivot) + (right.offset - left.offset);
    return {left.pivot, mul_add(gap, share, left.offset),
            mul_add(multiply(gap, weight), gap, left.squared_deviations + right.squared_deviations)};
  }
};

/// What `norm2` keeps: Blue's three sums, chosen for each walk rather than each element. A walk whose plain
/// sum of squares is too small or too large is added up again, scaled.
template <class V>
struct Squares {
  V plain;
  V magnified;
  V shrunk;

  /// Between these bounds, squares that underflowed don't matter, and any number of walks can be added.
  static constexpr double least = is_f32<V> ? 0x1p-100 : 0x1p-990;
  static constexpr double greatest = is_f32<V> ? 0x1p70 : 0x1p900;
  /// Makes the square of the least subnormal a normal number.
  static constexpr double magnify = is_f32<V> ? 0x1p86 : 0x1p563;
  static constexpr double shrink = is_f32<V> ? 0x1p-70 : 0x1p-600;

  template <class Walk>
  __attribute__((always_inline)) static Squares of(const Walk& walk) {
    const V zero = constant<V>(0);
    const V squares = walk.fold(SquareFold());
    const auto small = squares < constant<V>(least);
    const auto large = squares > constant<V>(greatest);
    if (!either_anywhere<V>(small, large)) return {squares, zero, zero};
    const V scaled = walk.fold(ScaledSquareFold<V>{
        {}, select(small, constant<V>(magnify), select(large, constant<V>(shrink), constant<V>(1)))});
    return {select(small, zero, select(large, zero, squares)), select(small, scaled, zero),
            select(large, scaled, zero)};
  }

  static Squares join(const Squares& left, const Squares& right) {
    return {left.plain + right.plain, left.magnified + right.magnified, left.shrunk + right.shrunk};
  }

  /// The largest sum that isn't zero sets the scale. A NaN is in the plain one.
  [[nodiscard]] V root() const {
    const V zero = constant<V>(0);
    const V down = constant<V>(shrink);
    const V back = constant<V>(1 / magnify);
    const auto has_large = shrunk > zero;
    const auto only_small = plain == zero;
    // The zeros are selected first, since products that underflow are slow on some processors.
    const V with_large = multiply(multiply(select(has_large, plain, zero), down), down) + shrunk;
    const V with_small = multiply(multiply(magnified, back), back) + plain;
    const V squares = select(has_large, with_large, select(only_small, magnified, with_small));
    const V scale = select(has_large, constant<V>(1 / shrink), select(only_small, back, constant<V>(1)));
    return multiply(sqrt(squares), scale);
  }
};
