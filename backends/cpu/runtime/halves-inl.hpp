// These convert vectors of 16-bit floats to and from f32, with the same bits as array/elements/convert.hpp.
//
// Highway 1.0.3's own narrowing to bf16 is of no use, since it truncates.
#if defined(OPX_HALVES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_HALVES_INL
#undef OPX_HALVES_INL
#else
#define OPX_HALVES_INL
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>
#include <type_traits>

#include "array/elements/dtypes.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Without F16C, Highway's conversions of f16 lose Inf and NaN.
inline constexpr bool converts_halves = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

template <Half T, class D, class Narrow>
HWY_INLINE hn::Vec<D> widen_lanes(D d, Narrow narrow) {
  if constexpr (std::is_same_v<T, Float16>) {
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), narrow));
  } else {
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), narrow)));
  }
}

template <Half T, class V>
HWY_INLINE auto narrow_lanes(V wide) {
  const hn::DFromV<V> d;
  const hn::Rebind<std::uint16_t, decltype(d)> narrow;
  // Rounding would keep part of a NaN's payload.
  const V plain = hn::IfThenElse(
      hn::IsNaN(wide), hn::CopySignToAbs(hn::Set(d, std::numeric_limits<float>::quiet_NaN()), wide), wide);
  if constexpr (std::is_same_v<T, Float16>) {
    return hn::BitCast(narrow, hn::DemoteTo(hn::Rebind<hwy::float16_t, decltype(d)>(), plain));
  } else {
    const hn::RebindToUnsigned<decltype(d)> whole;
    const auto bits = hn::BitCast(whole, plain);
    const auto to_nearest_even =
        bits + hn::Set(whole, 0x7FFF) + hn::And(hn::ShiftRight<16>(bits), hn::Set(whole, 1));
    return hn::TruncateTo(narrow, hn::ShiftRight<16>(to_nearest_even));
  }
}

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
