// Random draws are made of these functions. A library's would differ between devices in their last bits, so
// these use only operations that are correctly rounded everywhere. They have no branch that a compiler can't
// turn into a select. Changing any of them changes every stream that users have seeds for.

namespace draws {

template <class T>
inline constexpr bool is_single = sizeof(T) == 4;

template <class T>
struct Encoding {
  using Bits = std::uint64_t;
  static constexpr int fraction_bits = 52;
  static constexpr int bias = 1023;
};

template <>
struct Encoding<float> {
  using Bits = std::uint32_t;
  static constexpr int fraction_bits = 23;
  static constexpr int bias = 127;
};

/// The first part has so few bits that its product with any exponent is exact.
template <class T>
inline constexpr T ln2_high = static_cast<T>(is_single<T> ? 0x1.62e4p-1 : 0x1.62e42feep-1);
template <class T>
inline constexpr T ln2_low = static_cast<T>(is_single<T> ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33);

template <int n>
inline constexpr double factorial = n* factorial<n - 1>;
template <>
inline constexpr double factorial<0> = 1;

__attribute__((always_inline)) inline float root(float x) { return ::sqrtf(x); }
__attribute__((always_inline)) inline double root(double x) { return ::sqrt(x); }

/// The coefficients start with the constant.
template <class T, class... Higher>
__attribute__((always_inline)) inline T polynomial(T x, double first, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return static_cast<T>(first);
  } else {
    return static_cast<T>(first) + x * polynomial(x, higher...);
  }
}

/// 1 / first! + x / (first + step)! + ..., up to the term with last!.
template <int first, int step, int last, class T>
__attribute__((always_inline)) inline T factorial_series([[maybe_unused]] T x) {
  if constexpr (first == last) {
    return static_cast<T>(1 / factorial<last>);
  } else {
    return static_cast<T>(1 / factorial<first>) + x * factorial_series<first + step, step, last>(x);
  }
}

/// 1 / first + x / (first + 2) + ..., up to the term with last.
template <int first, int last, class T>
__attribute__((always_inline)) inline T odd_series([[maybe_unused]] T x) {
  if constexpr (first == last) {
    return static_cast<T>(1.0 / last);
  } else {
    return static_cast<T>(1.0 / first) + x * odd_series<first + 2, last>(x);
  }
}

/// x must be positive and normal.
template <class T>
__attribute__((always_inline)) inline T logarithm(T x) {
  using Bits = typename Encoding<T>::Bits;
  constexpr int shift = Encoding<T>::fraction_bits;
  const auto root_of_half = std::bit_cast<Bits>(static_cast<T>(0.7071067811865476));
  const Bits moved = std::bit_cast<Bits>(x) + (std::bit_cast<Bits>(T{1}) - root_of_half);
  const auto exponent = static_cast<T>(static_cast<int>(moved >> shift) - Encoding<T>::bias);
  const auto near_one = std::bit_cast<T>((moved & ((Bits{1} << shift) - 1)) + root_of_half);
  const T s = (near_one - 1) / (near_one + 1);  // The logarithm is 2 artanh(s).
  const T beyond_first = 2 * s * (s * s) * odd_series<3, (is_single<T> ? 9 : 21)>(s * s);
  return exponent * ln2_high<T> + (2 * s + (beyond_first + exponent * ln2_low<T>));
}

/// log(1 + x), for x above -1. The quotient undoes the rounding of the sum.
inline double logarithm_above_one(double x) {
  const double sum = 1 + x;
  return sum == 1 ? x : logarithm(sum) * (x / (sum - 1));
}

template <class T>
__attribute__((always_inline)) inline T power_of_two(int exponent) {
  using Bits = typename Encoding<T>::Bits;
  return std::bit_cast<T>(static_cast<Bits>(exponent + Encoding<T>::bias) << Encoding<T>::fraction_bits);
}

/// x must not be NaN.
template <class T>
__attribute__((always_inline)) inline T power_of_e(T x) {
  constexpr T reach = is_single<T> ? 110 : 760;
  constexpr T no_fraction = is_single<T> ? 0x1.8p23 : 0x1.8p52;
  x = x < -reach ? -reach : x;
  x = x > reach ? reach : x;
  const T whole = (x * static_cast<T>(1.4426950408889634) + no_fraction) - no_fraction;
  const T rest = (x - whole * ln2_high<T>)-whole * ln2_low<T>;
  const auto exponent = static_cast<int>(whole);
  // Scaling takes two steps, so that only the last one overflows, or rounds to a subnormal.
  return factorial_series<0, 1, (is_single<T> ? 7 : 13)>(rest) * power_of_two<T>(exponent >> 1) *
         power_of_two<T>(exponent - (exponent >> 1));
}

template <class T>
struct Pair {
  T first;
  T second;
};

/// Returns the cosine and the sine of a fraction of a whole turn, from 0 to 1.
template <class T>
__attribute__((always_inline)) inline Pair<T> on_circle(T turn) {
  const auto quarters = static_cast<int>(4 * turn + T{0.5});
  const T angle = (4 * turn - static_cast<T>(quarters)) * static_cast<T>(1.5707963267948966);
  const T cosine = factorial_series<0, 2, (is_single<T> ? 10 : 16)>(-(angle * angle));
  const T sine = angle * factorial_series<1, 2, (is_single<T> ? 9 : 17)>(-(angle * angle));
  const T across = (quarters & 1) != 0 ? -sine : cosine;
  const T up = (quarters & 1) != 0 ? cosine : sine;
  return {(quarters & 2) != 0 ? -across : across, (quarters & 2) != 0 ? -up : up};
}

/// The quantile at u of the standard normal distribution cut to [-2, 2]. That is sqrt(2) erfinv(y), whose
/// ratio to y is nearly a line in log(1 - y^2). The coefficients are Chebyshev fits of that ratio.
template <class T>
__attribute__((always_inline)) inline T cut_normal_quantile(T u) {
  const T y = (2 * u - 1) * static_cast<T>(0.9544997361036416);
  const T t = T{-1.25} - logarithm((1 - y) * (1 + y));
  T x = y;
  if constexpr (is_single<T>) {
    x *= polynomial(t, 1.68229411, 0.352873887, 3.55222661e-3, -3.18645910e-3, 2.02501471e-4, 4.29041567e-5,
                    -6.55786845e-6);
  } else {
    x *= polynomial(t, 1.6822941156675835, 0.35287404952729406, 3.552059302571986e-3, -3.1873242845281546e-3,
                    2.0306789101992597e-4, 4.4061092113848264e-5, -7.134998250441735e-6,
                    -4.4208200011466825e-7, 1.804108282578992e-7, -1.758931525427318e-9,
                    -3.848347841064799e-9, 2.7466079860420283e-10, 6.91390624634865e-11,
                    -1.0261811350267836e-11, -9.089886633766055e-13, 2.4969213913107606e-13);
  }
  x = x < -2 ? -2 : x;
  return x > 2 ? 2 : x;
}

}  // namespace draws
