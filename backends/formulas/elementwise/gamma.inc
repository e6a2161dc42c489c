// The regularised incomplete gamma functions are computed one element at a time, in f64. See traits.inc.

template <bool upper>
struct IncompleteGamma {
  template <class T>
  static T apply(T a, T x) {
    return static_cast<T>(of(a, x));
  }

 private:
  static constexpr double two_pi = 6.283185307179586;
  static constexpr double tolerance = 0x1p-54;
  static constexpr double greatest = 0x1.fffffffffffffp1023;

  static double from_lower(double lower) { return upper ? 1 - lower : lower; }

  /// The edge cases match SciPy's.
  __attribute__((noinline)) static double of(double a, double x) {
    const bool a_is_inf = a > greatest;
    const bool x_is_inf = x > greatest;
    if (!(a >= 0 && x >= 0) || (a == 0 && x == 0) || (a_is_inf && x_is_inf)) return ::sqrt(-1 - ::fabs(a));
    if (x == 0 || a_is_inf) return from_lower(0);
    if (a == 0 || x_is_inf) return from_lower(1);
    // The series and the continued fraction take about sqrt(a) steps.
    if (a > 1e5) return uniform_expansion(a, x);
    if (upper && a < 0.01 && x < a + 1) return small_upper(a, x);
    if (x < a + 1) return from_lower(lower_series(a, x));
    const double rest = upper_fraction(a, x);
    return upper ? rest : 1 - rest;
  }

  /// d - log(1 + d), for d = x / a - 1.
  static double divergence(double a, double x) {
    const double d = (x - a) / a;
    if (::fabs(d) > 0.25) return d - (::log(x) - ::log(a));
    double sum = 0;
    for (int power = 30; power >= 2; --power) sum = 1.0 / power - d * sum;
    return d * d * sum;
  }

  /// gamma(a + 1), for a below 20. The C library's works in `long double` on x86, where the caller's rounding
  /// mode would reach it.
  static double factorial(double a) {
    // These are a Chebyshev fit of (1 / gamma(f + 1) - 1) / f, for f within 1/2 of 0, highest power first.
    constexpr double fit[]{5.012871942505546e-09,   -2.0089029426546426e-07, 1.1334404156830634e-06,
                           -1.2522789061953959e-06, -2.0134933638703093e-05, 0.00012805062395872252,
                           -0.00021524166605274466, -0.0011651676268270008,  0.007218943246239921,
                           -0.009621971526040088,   -0.04219773455553454,    0.16653861138224896,
                           -0.0420026350340953,     -0.6558780715202536,     0.5772156649015329};
    const auto whole = static_cast<int>(::rint(a));
    const double rest = a - whole;
    double product = 1;
    for (int step = 1; step <= whole; ++step) product *= rest + step;
    double sum = 0;
    for (const double coefficient : fit) sum = sum * rest + coefficient;
    return product / (1 + rest * sum);
  }

  /// Returns x^a * exp(-x) / gamma(a + 1). For a large a the logarithms cancel, so it uses Stirling's series.
  static double density(double a, double x) {
    if (a < 20) return ::exp(a * ::log(x) - x) / factorial(a);
    const double r = 1 / (a * a);
    const double stirling = (1. / 12 - r * (1. / 360 - r * (1. / 1260 - r * (1. / 1680 - r / 1188)))) / a;
    return ::exp(-a * divergence(a, x) - stirling) / ::sqrt(two_pi * a);
  }

  static double lower_series(double a, double x) {
    double sum = 1;
    double term = 1;
    for (int step = 1; term > sum * tolerance; ++step) sum += term *= x / (a + step);
    const double lower = sum * density(a, x);
    return lower < 1 ? lower : 1;
  }

  /// Serves a small a, where the lower function is too near 1 to subtract. It expands log(gamma(a + 1)) in
  /// zeta values.
  static double small_upper(double a, double x) {
    constexpr double zetas[]{0.57721566490153286, 1.6449340668482264, 1.2020569031595943, 1.0823232337111382,
                             1.0369277551433699,  1.0173430619844491, 1.0083492773819228, 1.0040773561979443};
    double series = 0;
    for (int power = 8; power >= 1; --power) series = zetas[power - 1] / power - a * series;
    const double log_leading = a * (::log(x) + series);
    double sum = 0;
    double term = 1;
    for (int step = 1; step <= 20; ++step) sum += (term *= -x / step) / (a + step);
    return -::expm1(log_leading) - a * ::exp(log_leading) * sum;
  }

  /// Evaluates Legendre's continued fraction by Lentz's method.
  static double upper_fraction(double a, double x) {
    const double scale = a * density(a, x);
    if (scale == 0) return 0;
    double denominator = x + 1 - a;
    double fraction = denominator;
    double above = denominator;
    double below = 0;
    for (int step = 1; step < 10'000; ++step) {
      const double numerator = step * (a - step);
      denominator += 2;
      below = 1 / (denominator + numerator * below);
      above = denominator + numerator / above;
      fraction *= above * below;
      if (::fabs(above * below - 1) <= 4 * tolerance) break;
    }
    return scale / fraction;
  }

  /// Evaluates two terms of Temme's expansion. They matter only for a small eta, so their series will do.
  static double uniform_expansion(double a, double x) {
    const double half_square = divergence(a, x);
    const double eta = (x < a ? -1 : 1) * ::sqrt(2 * half_square);
    const double weight = ::exp(-a * half_square) / (::sqrt(two_pi) * ::sqrt(a));
    const double first =
        -1. / 3 +
        eta * (1. / 12 + eta * (-2. / 135 + eta * (1. / 864 + eta * (1. / 2835 - eta * 139 / 777600))));
    const double second = -1. / 540 + eta * (-1. / 288 + eta / 378);
    const double correction = weight == 0 ? 0 : weight * (first + second / a);
    const double distance = eta * ::sqrt(a / 2);
    return upper ? ::erfc(distance) / 2 + correction : ::erfc(-distance) / 2 - correction;
  }
};
