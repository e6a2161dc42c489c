// Formulas are written in these functions, here for one element at a time. See backends/formulas/traits.inc.

template <class V>
using Lane = V;

template <class V>
V constant(double value) {
  return static_cast<V>(value);
}

template <class Holds, class V>
V select(Holds condition, V yes, V no) {
  return condition ? yes : no;
}

inline bool both(bool left, bool right) { return left && right; }
inline bool either(bool left, bool right) { return left || right; }
inline bool differ(bool left, bool right) { return left != right; }
inline bool invert(bool holds) { return !holds; }

template <class V>
bool at_most(V x, V y) {
  return x <= y;
}

template <class Function, class V, class... More>
V each(V x, More... more) {
  return Function::apply(x, more...);
}

template <class V>
bool either_anywhere(bool left, bool right) {
  return left || right;
}

template <class V>
int lane_count(V /*x*/) {
  return 1;
}

template <class V>
V lane_of(V x, int /*lane*/) {
  return x;
}

template <class V>
V with_lane(V /*x*/, int /*lane*/, V value) {
  return value;
}

/// Integers wrap only if they are unsigned, and no narrower than `int`.
template <class V>
auto wrapping(V x) {
  if constexpr (std::is_floating_point_v<V>) {
    return x;
  } else if constexpr (sizeof(V) == 8) {
    return static_cast<std::uint64_t>(x);
  } else {
    return static_cast<std::uint32_t>(x);
  }
}

template <class V>
V plus(V x, V y) {
  return static_cast<V>(wrapping(x) + wrapping(y));
}

template <class V>
V minus(V x, V y) {
  return static_cast<V>(wrapping(x) - wrapping(y));
}

template <class V>
V bit_and(V x, V y) {
  return static_cast<V>(x & y);
}

template <class V>
V bit_or(V x, V y) {
  return static_cast<V>(x | y);
}

template <class V>
V bit_xor(V x, V y) {
  return static_cast<V>(x ^ y);
}

template <bool leftwards, class V>
V shifted(V x, V places) {
  return leftwards ? static_cast<V>(wrapping(x) << places) : static_cast<V>(x >> places);
}

template <class V>
V negate(V x) {
  return static_cast<V>(-wrapping(x));
}

template <class V>
V abs(V x) {
  if constexpr (std::is_floating_point_v<V>) {
    return std::abs(x);
  } else if constexpr (std::is_signed_v<V>) {
    return x < 0 ? negate(x) : x;
  } else {
    return x;
  }
}

template <class V>
V multiply(V x, V y) {
  return static_cast<V>(wrapping(x) * wrapping(y));
}

/// The executioner has refused an integer divisor of zero.
template <class V>
V divide(V x, V y) {
  if constexpr (std::is_integral_v<V> && std::is_signed_v<V>) {
    if (y == -1) return negate(x);
  }
  return static_cast<V>(x / y);
}

template <class V>
bool is_nan(V x) {
  return !(x == x);  // NOLINT(misc-redundant-expression)
}

template <class V>
V maximum(V x, V y) {
  return x > y || is_nan(x) ? x : y;
}

template <class V>
V minimum(V x, V y) {
  return x < y || is_nan(x) ? x : y;
}

inline float mul_add(float x, float y, float addend) { return ::fmaf(x, y, addend); }
inline double mul_add(double x, double y, double addend) { return ::fma(x, y, addend); }
inline float sqrt(float x) { return ::sqrtf(x); }
inline double sqrt(double x) { return ::sqrt(x); }
inline float exp(float x) { return ::expf(x); }
inline double exp(double x) { return ::exp(x); }
inline float log(float x) { return ::logf(x); }
inline double log(double x) { return ::log(x); }
inline float tanh(float x) { return ::tanhf(x); }
inline double tanh(double x) { return ::tanh(x); }
inline double copy_sign(double x, double y) { return ::copysign(x, y); }
inline float copy_sign(float x, float y) { return ::copysignf(x, y); }
inline double floor(double x) { return ::floor(x); }
inline float floor(float x) { return ::floorf(x); }
inline double ceil(double x) { return ::ceil(x); }
inline float ceil(float x) { return ::ceilf(x); }
inline double trunc(double x) { return ::trunc(x); }
inline float trunc(float x) { return ::truncf(x); }
inline double rint(double x) { return ::rint(x); }
inline float rint(float x) { return ::rintf(x); }

/// Evaluates a polynomial by Horner's rule. The coefficients start with the constant term.
template <class V, class... Higher>
V polynomial(V x, double coefficient, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant<V>(coefficient);
  } else {
    return mul_add(polynomial(x, higher...), x, constant<V>(coefficient));
  }
}

// The long functions aren't inlined, which keeps a kernel that has many formulas quick to compile.
__noinline__ inline double expm1(double x) { return ::expm1(x); }
__noinline__ inline float expm1(float x) { return ::expm1f(x); }
__noinline__ inline double log1p(double x) { return ::log1p(x); }
__noinline__ inline float log1p(float x) { return ::log1pf(x); }
__noinline__ inline double log2(double x) { return ::log2(x); }
__noinline__ inline float log2(float x) { return ::log2f(x); }
__noinline__ inline double log10(double x) { return ::log10(x); }
__noinline__ inline float log10(float x) { return ::log10f(x); }
__noinline__ inline double sin(double x) { return ::sin(x); }
__noinline__ inline float sin(float x) { return ::sinf(x); }
__noinline__ inline double cos(double x) { return ::cos(x); }
__noinline__ inline float cos(float x) { return ::cosf(x); }
__noinline__ inline double asin(double x) { return ::asin(x); }
__noinline__ inline float asin(float x) { return ::asinf(x); }
__noinline__ inline double acos(double x) { return ::acos(x); }
__noinline__ inline float acos(float x) { return ::acosf(x); }
__noinline__ inline double atan(double x) { return ::atan(x); }
__noinline__ inline float atan(float x) { return ::atanf(x); }
__noinline__ inline double cosh(double x) { return ::cosh(x); }
__noinline__ inline float cosh(float x) { return ::coshf(x); }
__noinline__ inline double erf(double x) { return ::erf(x); }
__noinline__ inline float erf(float x) { return ::erff(x); }
__noinline__ inline double fmod(double x, double y) { return ::fmod(x, y); }
__noinline__ inline float fmod(float x, float y) { return ::fmodf(x, y); }
__noinline__ inline double remainder(double x, double y) { return ::remainder(x, y); }
__noinline__ inline float remainder(float x, float y) { return ::remainderf(x, y); }

// NVIDIA's f32 versions of these may be off by more than 2 ULP, so they are computed in f64.
__noinline__ inline double tan(double x) { return ::tan(x); }
inline float tan(float x) { return static_cast<float>(tan(double{x})); }
__noinline__ inline double sinh(double x) { return ::sinh(x); }
inline float sinh(float x) { return static_cast<float>(sinh(double{x})); }
__noinline__ inline double asinh(double x) { return ::asinh(x); }
inline float asinh(float x) { return static_cast<float>(asinh(double{x})); }
__noinline__ inline double acosh(double x) { return ::acosh(x); }
inline float acosh(float x) { return static_cast<float>(acosh(double{x})); }
__noinline__ inline double atanh(double x) { return ::atanh(x); }
inline float atanh(float x) { return static_cast<float>(atanh(double{x})); }
__noinline__ inline double erfc(double x) { return ::erfc(x); }
inline float erfc(float x) { return static_cast<float>(erfc(double{x})); }
__noinline__ inline double atan2(double x, double y) { return ::atan2(x, y); }
inline float atan2(float x, float y) { return static_cast<float>(atan2(double{x}, double{y})); }
__noinline__ inline double hypot(double x, double y) { return ::hypot(x, y); }
inline float hypot(float x, float y) { return static_cast<float>(hypot(double{x}, double{y})); }
__noinline__ inline double pow(double x, double y) { return ::pow(x, y); }
inline float pow(float x, float y) { return static_cast<float>(pow(double{x}, double{y})); }
