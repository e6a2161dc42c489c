// `Extended` is a float with an exponent of its own, for one element at a time. It has as much of the
// vocabulary of traits.inc as the reductions use, so their formulas also run with no overflow or underflow.

/// The number digits * base^exponent. It computes with a plain T's bits until a result would leave T's range.
template <class T>
struct Extended {
  using Exponent = std::conditional_t<is_f32<T>, std::int32_t, std::int64_t>;

  Extended() = default;
  explicit Extended(T number, Exponent power = 0) : digits(number), exponent(power) {}

  /// Returns the number rounded into T's range.
  [[nodiscard]] T value() const { return exponent == 0 ? digits : far_value(*this); }

  /// The divisor is from 1 to 2^63, and needn't be a T.
  [[nodiscard]] Extended divided_by(double divisor) const {
    const Extended number = is_settled(digits) ? *this : settled(*this);
    return Extended(static_cast<T>(number.digits / divisor), number.exponent);
  }

  friend Extended operator+(Extended x, Extended y) {
    const T sum = x.digits + y.digits;
    return x.exponent == y.exponent && std::abs(sum) <= greatest ? Extended(sum, x.exponent) : far_sum(x, y);
  }
  friend Extended operator-(Extended x, Extended y) { return x + negate(y); }
  friend Extended operator*(Extended x, Extended y) {
    const T product = x.digits * y.digits;
    return is_normal(product) ? Extended(product, x.exponent + y.exponent) : far_product(x, y);
  }
  friend Extended operator/(Extended x, Extended y) { return quotient(x, y); }

  friend bool operator<(Extended x, Extended y) { return is_less(x, y); }
  friend bool operator>(Extended x, Extended y) { return is_less(y, x); }
  friend bool operator==(Extended x, Extended y) { return is_equal(x, y); }

  friend bool is_nan(Extended x) { return !(std::abs(x.digits) >= 0); }
  friend bool is_inf(Extended x) { return std::abs(x.digits) > greatest; }
  friend Extended plus(Extended x, Extended y) { return x + y; }
  friend Extended multiply(Extended x, Extended y) { return x * y; }
  friend Extended mul_add(Extended x, Extended y, Extended addend) { return x * y + addend; }
  friend Extended negate(Extended x) { return Extended(-x.digits, x.exponent); }
  friend Extended abs(Extended x) { return Extended(std::abs(x.digits), x.exponent); }
  friend Extended maximum(Extended x, Extended y) { return x > y || is_nan(x) ? x : y; }
  friend Extended minimum(Extended x, Extended y) { return x < y || is_nan(x) ? x : y; }
  friend Extended sqrt(Extended x) { return square_root(x); }
  friend Extended log(Extended x) { return natural_logarithm(x); }
  friend Extended log2(Extended x) { return log(x) / log(Extended(2)); }
  /// x must not be negative. p must be above 0, and small enough for the result's exponent to fit.
  friend Extended pow(Extended x, Extended p) { return power(x, p.value(), false); }
  friend Extended nth_root(Extended x, Extended p) { return power(x, p.value(), true); }

  T digits;
  Exponent exponent;

 private:
  static constexpr double base_bits = is_f32<T> ? 60 : 500;
  static constexpr T base = static_cast<T>(is_f32<T> ? 0x1p60 : 0x1p500);
  static constexpr T least = static_cast<T>(smallest_normal<T>);
  static constexpr T greatest = static_cast<T>(largest<T>);
  /// This many factors of the base take any settled digits out of T's range.
  static constexpr Exponent out_of_range = 4;

  static bool is_normal(T x) { return std::abs(x) >= least && std::abs(x) <= greatest; }
  /// The exponent means nothing beside 0, Inf or NaN.
  static bool has_scale(T x) { return std::abs(x) > 0 && std::abs(x) <= greatest; }
  /// The product and the quotient of two such numbers are normal.
  static bool is_settled(T x) { return std::abs(x) >= 1 / base && std::abs(x) <= base; }

  // Rare and long paths aren't inlined, which keeps a kernel quick to compile.

  __attribute__((noinline)) static Extended settled(Extended x) {
    if (!has_scale(x.digits)) return Extended(x.digits);
    while (std::abs(x.digits) > base) x = Extended(x.digits * (1 / base), x.exponent + 1);
    while (std::abs(x.digits) < 1 / base) x = Extended(x.digits * base, x.exponent - 1);
    return x;
  }

  /// Returns the digits that this settled number would have with another exponent.
  [[nodiscard]] T digits_for(Exponent wanted) const {
    const Exponent steps = exponent > wanted ? exponent - wanted : wanted - exponent;
    T moved = digits;
    for (Exponent done = 0; done < steps && done < out_of_range; ++done)
      moved *= exponent > wanted ? base : 1 / base;
    return moved;
  }

  __attribute__((noinline)) static T far_value(Extended x) { return settled(x).digits_for(0); }

  __attribute__((noinline)) static Extended far_sum(Extended x, Extended y) {
    if (!has_scale(x.digits)) return Extended(x.digits + y.digits, y.exponent);
    if (!has_scale(y.digits)) return Extended(x.digits + y.digits, x.exponent);
    x = settled(x);
    y = settled(y);
    const Exponent higher = x.exponent > y.exponent ? x.exponent : y.exponent;
    return Extended(x.digits_for(higher) + y.digits_for(higher), higher);
  }

  __attribute__((noinline)) static Extended far_product(Extended x, Extended y) {
    if (!has_scale(x.digits) || !has_scale(y.digits)) return Extended(x.digits * y.digits);
    x = settled(x);
    y = settled(y);
    return Extended(x.digits * y.digits, x.exponent + y.exponent);
  }

  __attribute__((noinline)) static Extended quotient(Extended x, Extended y) {
    if (is_normal(x.digits / y.digits)) return Extended(x.digits / y.digits, x.exponent - y.exponent);
    x = settled(x);
    y = settled(y);
    return Extended(x.digits / y.digits, x.exponent - y.exponent);
  }

  __attribute__((noinline)) static bool is_less(Extended x, Extended y) {
    return x.exponent == y.exponent ? x.digits < y.digits : (x - y).digits < 0;
  }

  __attribute__((noinline)) static bool is_equal(Extended x, Extended y) {
    return x.exponent == y.exponent || !has_scale(x.digits) ? x.digits == y.digits : (x - y).digits == 0;
  }

  __attribute__((noinline)) static Extended square_root(Extended x) {
    if (x.exponent % 2 != 0) x = settled(x);
    if (x.exponent % 2 != 0) x = Extended(x.digits * base, x.exponent - 1);
    return Extended(static_cast<T>(::sqrt(double{x.digits})), x.exponent / 2);
  }

  __attribute__((noinline)) static Extended natural_logarithm(Extended x) {
    constexpr double log_of_base = base_bits * 0x1.62e42fefa39efp-1;
    return Extended(static_cast<T>(::log(double{x.digits}) + static_cast<double>(x.exponent) * log_of_base));
  }

  __attribute__((noinline)) static double two_to(double x) { return ::pow(2.0, x); }
  __attribute__((noinline)) static double bits_in(double x) { return ::log2(x); }
  static double within(double limit, double x) { return x < -limit ? -limit : x < limit ? x : limit; }

  /// x^p or, for a `root`, x^(1/p). The logarithms are in two parts, since their whole bits would otherwise
  /// take the place of the result's last ones.
  __attribute__((noinline)) static Extended power(Extended x, double p, bool root) {
    if (!has_scale(x.digits)) return x;
    x = settled(x);
    const double shift = ::rint(bits_in(x.digits));
    const double whole = shift + base_bits * static_cast<double>(x.exponent);
    const double fraction = bits_in(x.digits * two_to(-shift));
    const double high = root ? whole / p : whole * p;
    const double low = root ? (::fma(-high, p, whole) + fraction) / p : ::fma(whole, p, -high) + fraction * p;

    const double bits = ::rint(high + low);
    const double steps = within(is_f32<T> ? 0x1p30 : 0x1p61, ::rint(bits / base_bits));
    const double scale = two_to(within(base_bits, bits - steps * base_bits));
    return Extended(static_cast<T>(two_to(within(1, (high - bits) + low)) * scale),
                    static_cast<Exponent>(steps));
  }
};

/// A walk (see reductions.inc) through `count` elements, which it converts to `Extended`.
template <class T>
struct ExtendedWalk {
  const T* x;
  int count;

  [[nodiscard]] Extended<T> first() const { return Extended<T>(x[0]); }

  template <class Fold>
  [[nodiscard]] Extended<T> fold(const Fold& formula) const {
    Extended<T> total = formula.start(first());
    for (int i = 0; i < count; ++i) total = formula.step(total, Extended<T>(x[i]));
    return total;
  }

  [[nodiscard]] Moments<Extended<T>> moments() const {
    const auto size = static_cast<T>(count);
    return Moments<Extended<T>>::of(*this, Extended<T>(size), Extended<T>(1 / size));
  }
};

/// Joins the moments of two groups, of `left_count` and `right_count` values.
template <class T>
Moments<Extended<T>> joined_moments(const Moments<Extended<T>>& left, const Moments<Extended<T>>& right,
                                    std::int64_t left_count, std::int64_t right_count) {
  const T share = static_cast<T>(right_count) / static_cast<T>(left_count + right_count);
  return Moments<Extended<T>>::join(left, right, Extended<T>(share),
                                    Extended<T>(share * static_cast<T>(left_count)));
}

/// The variance, or its root.
template <class T>
T dispersion_of(const Moments<Extended<T>>& moments, double divisor, bool takes_root) {
  const Extended<T> squares = moments.squared_deviations;
  const Extended<T> variance = (squares.digits <= 0 ? Extended<T>(0) : squares).divided_by(divisor);
  return (takes_root ? sqrt(variance) : variance).value();
}

/// A summation's answer, rounded into T's range.
template <class T>
Complex<T> parts_of(Extended<T> answer) {
  return {answer.value(), 0};
}

template <class T>
Complex<T> parts_of(Complex<Extended<T>> answer) {
  return {answer.re.value(), answer.im.value()};
}
