// These elementary functions of complex numbers take one element at a time, in f64. Their zeros, infinities
// and NaNs are those of C's Annex G, and for powers NumPy's. See traits.inc.

/// Applies `F::of` to each lane.
template <class F, class V, class... More>
__attribute__((noinline)) Complex<V> each_complex(Complex<V> x, More... more) {
  Complex<V> z = x;
  for (int lane = 0; lane < lane_count(x.re); ++lane) {
    const Complex<double> value = F::of(Complex<double>{lane_of(x.re, lane), lane_of(x.im, lane)},
                                        Complex<double>{lane_of(more.re, lane), lane_of(more.im, lane)}...);
    z.re = with_lane(z.re, lane, static_cast<Lane<V>>(value.re));
    z.im = with_lane(z.im, lane, static_cast<Lane<V>>(value.im));
  }
  return z;
}

/// What the functions share. The vocabulary is for vectors, and so isn't of use here.
struct ComplexFunction {
  using Number = Complex<double>;
  static constexpr double greatest = 0x1.fffffffffffffp1023;

  static bool finite_number(double x) { return ::fabs(x) <= greatest; }
  static bool finite_number(Number x) { return finite_number(x.re) && finite_number(x.im); }
  static bool infinite_number(double x) { return ::fabs(x) > greatest; }
  static bool not_a_number(double x) { return !(::fabs(x) >= 0); }
  static double larger_part(Number x) { return ::fabs(x.re) > ::fabs(x.im) ? ::fabs(x.re) : ::fabs(x.im); }

  /// Returns a power of 2 whose square brings x to where its magnitude neither overflows nor loses digits.
  static double root_of_scale(Number x) {
    const double larger = larger_part(x);
    return larger > 0x1p1000 ? 0.5 : larger < 0x1p-1000 ? 0x1p54 : 1;
  }
};

struct ComplexExp : ComplexFunction {
  __attribute__((noinline)) static Number of(Number x) {
    if (x.im == 0) return {::exp(x.re), x.im};
    if (!finite_number(x.im)) {
      const double nan = x.im * 0;
      if (!infinite_number(x.re)) return {nan, nan};
      return x.re > 0 ? Number{x.re, nan} : Number{0, ::copysign(0.0, x.im)};
    }
    const double cosine = ::cos(x.im);
    const double sine = ::sin(x.im);
    if (x.re > 700 && finite_number(x.re)) {
      const Unbounded magnitude = exp(unbounded(x.re));
      return {bounded(magnitude * unbounded(cosine)), bounded(magnitude * unbounded(sine))};
    }
    const double magnitude = ::exp(x.re);
    return {magnitude * cosine, magnitude * sine};
  }
};

struct ComplexSqrt : ComplexFunction {
  __attribute__((noinline)) static Number of(Number x) {
    if (infinite_number(x.im)) return {::fabs(x.im), x.im};
    if (x.re == 0 && x.im == 0) return {0, x.im};
    const double root = root_of_scale(x);
    const double re = ::fabs(x.re) * (root * root);
    const double magnitude = ::hypot(re, x.im * (root * root));
    // The larger part of the result comes from a sum, in which nothing cancels, and the other from that.
    const double larger = ::sqrt((re + magnitude) / 2) / root;
    const double smaller = x.re == 0 ? larger : ::fabs(x.im) / (2 * larger);
    return x.re < 0 ? Number{smaller, ::copysign(larger, x.im)} : Number{larger, ::copysign(smaller, x.im)};
  }
};

struct ComplexLog : ComplexFunction {
  __attribute__((noinline)) static Number of(Number x) { return {log_of_magnitude(x), ::atan2(x.im, x.re)}; }

 private:
  /// A rounded result, and what the rounding left out.
  struct Exact {
    double rounded;
    double error;
  };

  static Exact exact_square(double x) { return {x * x, ::fma(x, x, -(x * x))}; }

  /// This is Knuth's TwoSum.
  static Exact exact_sum(double x, double y) {
    const double sum = x + y;
    const double from_y = sum - x;
    return {sum, (x - (sum - from_y)) + (y - from_y)};
  }

  static double log_of_magnitude(Number x) {
    const double larger = larger_part(x);
    if (!(finite_number(x) && larger >= 0.5 && larger <= 2)) {
      const double root = root_of_scale(x);
      const double scaled = ::log(::hypot(x.re * (root * root), x.im * (root * root)));
      return root == 1 ? scaled : scaled - 2 * ::log(root);
    }
    // Near the unit circle nearly all of |x|^2 - 1 cancels, so no rounding error may be dropped before that.
    const Exact major = exact_square(larger);
    const Exact minor = exact_square(larger == ::fabs(x.re) ? x.im : x.re);
    const Exact less_one = exact_sum(major.rounded, -1);
    const Exact high = exact_sum(less_one.rounded, minor.rounded);
    const Exact low = exact_sum(major.error, minor.error);
    const Exact total = exact_sum(high.rounded, low.rounded);
    return ::log1p(total.rounded + (total.error + low.error + (less_one.error + high.error))) / 2;
  }
};

struct ComplexPower : ComplexFunction {
  __attribute__((noinline)) static Number of(Number x, Number y) {
    if (y.re == 0 && y.im == 0) return {1, 0};
    if (x.re == 0 && x.im == 0) return y.re > 0 ? Number{0, 0} : Number{x.re / x.im, x.re / x.im};
    if (y.im == 0 && ::fabs(y.re) < 100 && y.re == ::rint(y.re))
      return whole_power(x, static_cast<int>(y.re));
    const Number logarithm = ComplexLog::of(x);
    const Number exponent = product(y, logarithm);
    // A real power needn't magnify the rounding of a logarithm.
    if (x.re > 0 && x.im == 0 && y.im == 0 && finite_number(x) && finite_number(y))
      return {::pow(x.re, y.re), exponent.im};
    return ComplexExp::of(exponent);
  }

 private:
  static Complex<Unbounded> without_bounds(Number x) { return {unbounded(x.re), unbounded(x.im)}; }

  /// Keeps the signs of x, with 1 for an infinite part and 0 for any other.
  static Number direction_of(Number x) {
    return {::copysign(infinite_number(x.re) ? 1.0 : 0.0, x.re),
            ::copysign(infinite_number(x.im) ? 1.0 : 0.0, x.im)};
  }

  /// Multiplies as C does, where an infinity stays one though its other part is NaN.
  static Number product(Number x, Number y) {
    const Number z = multiply(x, y);
    if (finite_number(z)) return z;
    if (finite_number(x) && finite_number(y)) {
      const Complex<Unbounded> wide = multiply(without_bounds(x), without_bounds(y));
      const double angle = bounded(wide.im);
      // So large an angle has no right digit, but it mustn't turn the power's magnitude into NaN.
      return {bounded(wide.re), finite_number(angle) ? angle : greatest};
    }
    const auto has_inf = [](Number factor) {
      return infinite_number(factor.re) || infinite_number(factor.im);
    };
    if (!not_a_number(z.re) || !not_a_number(z.im) || !(has_inf(x) || has_inf(y))) return z;
    const auto without_nan = [&](Number factor) {
      if (has_inf(factor)) return direction_of(factor);
      return Number{not_a_number(factor.re) ? 0 : factor.re, not_a_number(factor.im) ? 0 : factor.im};
    };
    const Number direction = multiply(without_nan(x), without_nan(y));
    const double infinity = ::ldexp(1.0, 1024);
    return {direction.re * infinity, direction.im * infinity};
  }

  static bool is_mostly_real(Number x) { return ::fabs(x.re) >= ::fabs(x.im); }
  static bool is_mostly_real(Complex<Unbounded> x) { return x.re.exponent >= x.im.exponent; }

  /// Squares and multiplies in NumPy's order, which decides the signs of zeros. n must not be 0.
  template <class T>
  static Complex<T> by_squaring(Complex<T> x, int n, T zero, T one) {
    const bool starts_from_x = n > 0 && n <= 3;
    Complex<T> z = starts_from_x ? x : Complex<T>{one, zero};
    for (int rest = starts_from_x ? n - 1 : n < 0 ? -n : n; rest > 0; rest /= 2) {
      if (rest % 2 == 1) z = multiply(z, x);
      x = multiply(x, x);
    }
    if (n > 0) return z;
    // This is Smith's method for 1 / z.
    if (is_mostly_real(z)) {
      const T slope = z.im / z.re;
      const T divisor = z.re + z.im * slope;
      return {one / divisor, (zero - slope) / divisor};
    }
    const T slope = z.re / z.im;
    const T divisor = z.im + z.re * slope;
    return {(slope + zero) / divisor, (zero - one) / divisor};
  }

  static Number whole_power(Number x, int n) {
    if (!finite_number(x)) return by_squaring(x, n, 0.0, 1.0);
    Complex<Unbounded> wide = without_bounds(x);
    const auto stays_in_range = [n](Unbounded part) {
      return part.fraction == 0 || (part.exponent * n > -300 && part.exponent * n < 300);
    };
    if (stays_in_range(wide.re) && stays_in_range(wide.im)) return by_squaring(x, n, 0.0, 1.0);
    // The power of the exponent is applied last, since it could pass the exponent that stands for 0.
    const int top = is_mostly_real(wide) ? wide.re.exponent : wide.im.exponent;
    wide = {unbounded(x.re, -top), unbounded(x.im, -top)};
    const Complex<Unbounded> z = by_squaring(wide, n, unbounded(0), unbounded(1));
    return {::ldexp(z.re.fraction, z.re.exponent + top * n), ::ldexp(z.im.fraction, z.im.exponent + top * n)};
  }
};
