// SLEEF provides C's math functions on vectors. The guard toggles, since this is compiled once per target.
#if defined(OPX_LIBRARY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_LIBRARY_INL
#undef OPX_LIBRARY_INL
#else
#define OPX_LIBRARY_INL
#endif

#include <hwy/highway.h>

#include <cmath>

#include "backends/cpu/runtime/math-inl.hpp"
#include "support/process/float_mode.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

// sleef.h declares its wide functions only where the whole file is compiled for their instruction set, so
// they are declared here. `grade` is the part of a name that gives the error bound, if it has one. Unlike the
// usual ones, the `finz` versions give a lane the same bits whatever its neighbours hold.
#undef OPX_SLEEF_F32
#undef OPX_SLEEF_F64
#if HWY_TARGET == HWY_AVX3
using SleefF32 = __m512;
using SleefF64 = __m512d;
#define OPX_SLEEF_F32(name, grade, scalar_grade) Sleef_finz_##name##f16_##grade##avx512f
#define OPX_SLEEF_F64(name, grade, scalar_grade) Sleef_finz_##name##d8_##grade##avx512f
#elif HWY_TARGET == HWY_AVX2
using SleefF32 = __m256;
using SleefF64 = __m256d;
#define OPX_SLEEF_F32(name, grade, scalar_grade) Sleef_finz_##name##f8_##grade##avx2
#define OPX_SLEEF_F64(name, grade, scalar_grade) Sleef_finz_##name##d4_##grade##avx2
#else
using SleefF32 = float;
using SleefF64 = double;
#define OPX_SLEEF_F32(name, grade, scalar_grade) Sleef_##name##f##scalar_grade
#define OPX_SLEEF_F64(name, grade, scalar_grade) Sleef_##name##scalar_grade
#endif

inline constexpr bool has_wide_sleef = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2;

template <class Single, class Double, class V, class... More>
HWY_INLINE V call_sleef(Single single, Double twice, V x, More... more) {
  const auto call = [&](auto function) HWY_ATTR {
    if constexpr (has_wide_sleef) {
      return V{function(x.raw, more.raw...)};
    } else {
      return lanewise(function, x, more...);
    }
  };
  if constexpr (sizeof(Lane<V>) == 4) {
    return call(single);
  } else {
    return call(twice);
  }
}

/// SLEEF keeps its bounds only within some range. Lanes outside it take the C library's f64 function.
template <class Mask, class Exact, class V, class... More>
HWY_INLINE V mended(Mask outside, V fast, Exact exact, V x, More... more) {
  if (HWY_LIKELY(hn::AllFalse(hn::DFromV<V>(), outside))) return fast;
  return hn::IfThenElse(outside, lanewise(exact, x, more...), fast);
}

/// Marks the lanes where x is finite, and its magnitude is above the limit for its type.
template <class V>
HWY_INLINE auto beyond(V x, double f32_limit, double f64_limit) {
  return hn::And(hn::Abs(x) > constant<V>(sizeof(Lane<V>) == 4 ? f32_limit : f64_limit), hn::IsFinite(x));
}

/// Marks the lanes where x is nearly 0, but isn't 0.
template <class V>
HWY_INLINE auto tiny(V x) {
  return hn::AndNot(x == constant<V>(0), hn::Abs(x) < constant<V>(sizeof(Lane<V>) == 4 ? 0x1p-50 : 0x1p-480));
}

template <class V>
HWY_INLINE auto nowhere(V /*x*/) {
  return hn::FirstN(hn::DFromV<V>(), 0);
}

/// Marks the lanes that are too large or too small for SLEEF. It works in pairs of floats, which overflow or
/// lose their low half near the ends of the range.
template <class V>
HWY_INLINE auto extreme(V x) {
  return hn::Or(beyond(x, 0x1p50, 0x1p480), tiny(x));
}

template <class V>
HWY_INLINE auto extreme(V x, V y) {
  return hn::Or(extreme(x), extreme(y));
}

// `outside` is an expression in the arguments x and y, and in SLEEF's result z.
#define OPX_UNARY(name, function, grade, outside)                                                          \
  extern "C" SleefF32 OPX_SLEEF_F32(function, grade, _##grade)(SleefF32);                                  \
  extern "C" SleefF64 OPX_SLEEF_F64(function, grade, _##grade)(SleefF64);                                  \
  template <class V>                                                                                       \
  HWY_NOINLINE V name(V x) {                                                                               \
    const V z =                                                                                            \
        call_sleef(OPX_SLEEF_F32(function, grade, _##grade), OPX_SLEEF_F64(function, grade, _##grade), x); \
    return mended(outside, z, static_cast<double (*)(double)>(std::function), x);                          \
  }
#define OPX_BINARY(name, function, grade, scalar_grade, outside)                             \
  extern "C" SleefF32 OPX_SLEEF_F32(function, grade, scalar_grade)(SleefF32, SleefF32);      \
  extern "C" SleefF64 OPX_SLEEF_F64(function, grade, scalar_grade)(SleefF64, SleefF64);      \
  template <class V>                                                                         \
  HWY_NOINLINE V name(V x, V y) {                                                            \
    const V z = call_sleef(OPX_SLEEF_F32(function, grade, scalar_grade),                     \
                           OPX_SLEEF_F64(function, grade, scalar_grade), x, y);              \
    return mended(outside, z, static_cast<double (*)(double, double)>(std::function), x, y); \
  }

// NOLINTBEGIN(readability-identifier-naming)
OPX_UNARY(library_log, log, u10, nowhere(x))
OPX_UNARY(library_tanh, tanh, u10, extreme(x))
OPX_UNARY(log2, log2, u10, nowhere(x))
OPX_UNARY(log10, log10, u10, nowhere(x))
OPX_UNARY(log1p, log1p, u10, extreme(x))
OPX_UNARY(expm1, expm1, u10, hn::Or(x > constant<V>(sizeof(Lane<V>) == 4 ? 88 : 709), extreme(x)))
OPX_UNARY(library_sin, sin, u10, tiny(x))
OPX_UNARY(library_cos, cos, u10, nowhere(x))
OPX_UNARY(library_tan, tan, u10, tiny(x))
OPX_UNARY(asin, asin, u10, nowhere(x))
OPX_UNARY(acos, acos, u10, nowhere(x))
OPX_UNARY(atan, atan, u10, extreme(x))
OPX_UNARY(sinh, sinh, u10, hn::Or(beyond(x, 88, 709), extreme(x)))
OPX_UNARY(cosh, cosh, u10, beyond(x, 88, 709))
OPX_UNARY(asinh, asinh, u10, extreme(x))
OPX_UNARY(acosh, acosh, u10, extreme(x))
OPX_UNARY(atanh, atanh, u10, extreme(x))
OPX_UNARY(erf, erf, u10, extreme(x))
OPX_UNARY(erfc, erfc, u15, x > constant<V>(sizeof(Lane<V>) == 4 ? 8 : 25))
OPX_BINARY(atan2, atan2, u10, _u10, extreme(x, y))
OPX_BINARY(pow, pow, u10, _u10, hn::Or(extreme(x, y), hn::Or(extreme(z), hn::Not(hn::IsFinite(z)))))
OPX_BINARY(library_fmod, fmod, , , hn::Or(extreme(x, y), hn::Not(hn::IsFinite(x + y + z))))
OPX_BINARY(remainder, remainder, , ,
           hn::Or(hn::Or(extreme(x, y), z == constant<V>(0)), hn::Not(hn::IsFinite(x + y + z))))
// NOLINTEND(readability-identifier-naming)
#undef OPX_UNARY
#undef OPX_BINARY

/// While the floats around the quotient are at most 1 apart, its whole part is right or 1 too large, and a
/// fused multiply-add leaves the exact remainder for either.
template <class V>
HWY_INLINE V fmod(V x, V y) {
#if HWY_NATIVE_FMA
  const hn::DFromV<V> d;
  const V divisor = hn::Abs(y);
  const V quotient = hn::Abs(x) / divisor;
  const V limit = constant<V>(sizeof(Lane<V>) == 4 ? 0x1p24 : 0x1p53);
  if (HWY_LIKELY(hn::AllTrue(d, hn::And(quotient < limit, divisor < hn::Inf(d))))) {
    const V rest = hn::NegMulAdd(hn::Trunc(quotient), divisor, hn::Abs(x));
    return hn::CopySignToAbs(rest + hn::IfThenElseZero(rest < hn::Zero(d), divisor), x);
  }
#endif
  return library_fmod(x, y);
}

template <class V>
HWY_NOINLINE V hypot(V x, V y) {
  const V z = hn::Sqrt(hn::MulAdd(x, x, y * y));
  return mended(hn::Or(extreme(x, y), hn::Not(hn::IsFinite(z))), z,
                static_cast<double (*)(double, double)>(std::hypot), x, y);
}

/// Near a multiple of pi / 2, a large f64 angle is reduced too coarsely by SLEEF, and by glibc's f64
/// functions too.
template <class V>
HWY_INLINE V mended_near_axes(V x, V z, long double (*exact)(long double)) {
  if constexpr (sizeof(Lane<V>) == 4) {
    return z;
  } else {
    const auto near_axis = hn::Or(hn::Abs(z) < constant<V>(1e-6), hn::Abs(z) > constant<V>(1e6));
    const auto in_long_double = [exact](double angle) {
      const DefaultLongDoubleMode float_mode;
      // It rounds before the mode is restored.
      const volatile auto rounded = static_cast<double>(exact(angle));
      return rounded;
    };
    return mended(hn::And(hn::Abs(x) > constant<V>(1e6), near_axis), z, in_long_double, x);
  }
}

template <class V>
HWY_NOINLINE V sin(V x) {
  return mended_near_axes(x, library_sin(x), std::sin);
}

template <class V>
HWY_NOINLINE V cos(V x) {
  return mended_near_axes(x, library_cos(x), std::cos);
}

template <class V>
HWY_NOINLINE V tan(V x) {
  return mended_near_axes(x, library_tan(x), std::tan);
}

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
