// These kernels convert between dtypes, and scan stored floats for NaN and Inf.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/map/cast.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <limits>

#include "array/elements/convert.hpp"
#include "backends/cpu/runtime/fetch.hpp"
#include "backends/cpu/runtime/halves-inl.hpp"
#include "backends/cpu/runtime/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

template <class To, class From>
HWY_NOINLINE void convert_run(const From* HWY_RESTRICT from, To* HWY_RESTRICT to, std::int64_t count) {
  std::int64_t i = 0;
  if constexpr (converts_halves && (std::is_same_v<From, Float16> || std::is_same_v<To, Float16>)) {
    const hn::ScalableTag<std::conditional_t<Half<From>, To, From>> wide;
    const hn::Rebind<std::uint16_t, decltype(wide)> half;
    constexpr std::int64_t lanes = hn::MaxLanes(decltype(wide)());
    for (; i + lanes <= count; i += lanes) {
      if constexpr (Half<From>) {
        hn::StoreU(widen_lanes<From>(wide, hn::LoadU(half, &from[i].bits)), wide, to + i);
      } else {
        hn::StoreU(narrow_lanes<To>(hn::LoadU(wide, from + i)), half, &to[i].bits);
      }
    }
  }
  // AVX2 has no instruction for this, but a few others do it exactly.
  if constexpr (HWY_TARGET == HWY_AVX2 && std::is_same_v<From, std::int64_t> && std::is_same_v<To, double>) {
    const hn::ScalableTag<To> d;
    constexpr std::int64_t lanes = hn::MaxLanes(decltype(d)());
    for (; i + lanes <= count; i += lanes)
      hn::StoreU(hn::ConvertTo(d, hn::LoadU(hn::Rebind<From, decltype(d)>(), from + i)), d, to + i);
  }
  for (; i < count; ++i) {
    if constexpr (Half<To>) {
      to[i].bits = narrow<To>(from[i]).bits;
    } else {
      to[i] = convert<To>(from[i]);
    }
  }
}

/// Saturating takes most of a conversion's time, and most runs have no need of it.
template <class To, class From>
HWY_NOINLINE void truncate_run(const From* HWY_RESTRICT from, To* HWY_RESTRICT to, std::int64_t count) {
  // Processors have instructions that convert to these two types.
  using Whole = std::conditional_t<sizeof(To) == 8, std::int64_t, std::int32_t>;
  constexpr int digits = std::min(std::numeric_limits<To>::digits, std::numeric_limits<Whole>::digits);
  constexpr auto past_highest = static_cast<From>(std::uint64_t{1} << digits);
  constexpr From past_lowest = std::is_signed_v<To> ? -past_highest : -1;
  constexpr std::int64_t piece = 256;
  for (std::int64_t first = 0; first < count; first += piece) {
    const std::int64_t end = std::min(first + piece, count);
    hwy::MakeSigned<From> fits = -1;
    for (std::int64_t i = first; i < end; ++i)
      fits &= from[i] > past_lowest && from[i] < past_highest ? -1 : 0;
    if (fits == 0) {
      convert_run(from + first, to + first, end - first);
      continue;
    }
#pragma GCC unroll 4
    for (std::int64_t i = first; i < end; ++i) to[i] = static_cast<To>(static_cast<Whole>(from[i]));
  }
}

#if HWY_TARGET == HWY_AVX2
/// Converts eight floats to i32, and saturates them from above for `To`. What is too low for an i32 gives the
/// lowest one, and so does a NaN that gets as far as the conversion.
template <class To, class From>
HWY_INLINE __m256i capped_integers(const From* from) {
  const hn::ScalableTag<From> d;
  const auto capped = [&](const From* first) HWY_ATTR {
    const auto x = hn::LoadU(d, first);
    // If either is NaN, x86 returns the second operand.
    return hn::Min(hn::Set(d, std::numeric_limits<To>::max()),
                   std::is_signed_v<To> ? hn::IfThenZeroElse(hn::IsNaN(x), x) : x);
  };
  if constexpr (std::is_same_v<From, float>) {
    return _mm256_cvttps_epi32(capped(from).raw);
  } else {
    return _mm256_set_m128i(_mm256_cvttpd_epi32(capped(from + 4).raw), _mm256_cvttpd_epi32(capped(from).raw));
  }
}

/// Returns a whole vector of `To`. Packing saturates from below. It keeps each half of a vector apart, and
/// Highway would put them in order after every step, not just the last.
template <class To, class From>
HWY_INLINE __m256i packed_integers(const From* from) {
  const auto part = [from](std::int64_t i) HWY_ATTR { return capped_integers<To>(from + 8 * i); };
  if constexpr (sizeof(To) == 4) {
    return part(0);
  } else if constexpr (sizeof(To) == 2) {
    const __m256i words =
        std::is_signed_v<To> ? _mm256_packs_epi32(part(0), part(1)) : _mm256_packus_epi32(part(0), part(1));
    return _mm256_permute4x64_epi64(words, _MM_SHUFFLE(3, 1, 2, 0));
  } else {
    const __m256i low = _mm256_packs_epi32(part(0), part(1));
    const __m256i high = _mm256_packs_epi32(part(2), part(3));
    const __m256i bytes =
        std::is_signed_v<To> ? _mm256_packs_epi16(low, high) : _mm256_packus_epi16(low, high);
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  }
}

template <class To, class From>
HWY_NOINLINE void truncate_by_packing(const From* from, To* to, std::int64_t count) {
  constexpr std::int64_t lanes = sizeof(__m256i) / sizeof(To);
  if (count < lanes) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
    return;
  }
  const auto step = [&](std::int64_t i) HWY_ATTR {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), packed_integers<To>(from + i));
  };
  for (std::int64_t i = 0; i + lanes < count; i += lanes) {
    fetch_ahead<lanes * sizeof(From)>(from + i);
    step(i);
  }
  step(count - lanes);  // It may overlap the vector before.
}
#endif

template <class To, class From>
void integers_from_floats(const From* from, To* to, std::int64_t count) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (sizeof(To) < sizeof(From) && !std::is_same_v<To, std::uint32_t>) {
    truncate_by_packing(from, to, count);
  } else {
    truncate_run(from, to, count);
  }
#else
  truncate_run(from, to, count);
#endif
}

template <class From>
HWY_NOINLINE void round_run_to_odd(const From* HWY_RESTRICT from, float* HWY_RESTRICT to,
                                   std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) to[i] = round_to_odd(from[i]);
}

template <class T>
concept PlainInteger = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class To, class From>
std::int64_t cast(const MapSpan& span) {
  const auto* const from = reinterpret_cast<const From*>(span.x);
  auto* const to = reinterpret_cast<To*>(span.z);
  constexpr std::int64_t piece = 512;
  if constexpr (ComplexElement<From> && PlainInteger<To>) {
    std::array<typename From::value_type, piece> reals;
    for (std::int64_t first = 0; first < span.count; first += piece) {
      const std::int64_t count = std::min(piece, span.count - first);
      for (std::int64_t i = 0; i < count; ++i) reals[i] = from[first + i].real();
      integers_from_floats(reals.data(), to + first, count);
    }
  } else if constexpr (std::is_floating_point_v<From> && PlainInteger<To>) {
    integers_from_floats(from, to, span.count);
  } else if constexpr (ComplexElement<From> || ComplexElement<To>) {
    for (std::int64_t i = 0; i < span.count; ++i) to[i] = convert<To>(from[i]);
  } else if constexpr ((Half<From> || Half<To>)&&!std::is_same_v<From, float> && !std::is_same_v<To, float>) {
    // Going through f32 gives a 16-bit float two loops, rather than one for each other dtype.
    std::array<float, piece> wide;
    for (std::int64_t i = 0; i < span.count; i += piece) {
      const std::int64_t count = std::min(piece, span.count - i);
      if constexpr (Half<From>) {
        convert_run(from + i, wide.data(), count);
      } else {
        round_run_to_odd(from + i, wide.data(), count);
      }
      convert_run(wide.data(), to + i, count);
    }
  } else {
    convert_run(from, to, span.count);
  }
  return span.count;
}

/// Drops signedness where it can't matter, so that more pairs of dtypes share a loop.
template <class To, class From>
constexpr MapKernel shared_cast() {
  if constexpr (std::is_same_v<From, bool>) {
    return shared_cast<To, std::uint8_t>();
  } else if constexpr (PlainInteger<From> && PlainInteger<To> && std::is_signed_v<To>) {
    return shared_cast<std::make_unsigned_t<To>, From>();
  } else if constexpr (PlainInteger<From> && std::is_integral_v<To> && sizeof(To) <= sizeof(From)) {
    return cast<To, std::make_unsigned_t<From>>;
  } else {
    return cast<To, From>;
  }
}

MapKernel find_cast(DType from, DType to) {
  return visit_dtype(from, [to]<class From>(From /*type*/) {
    return visit_dtype(to, []<class To>(To /*type*/) { return shared_cast<To, From>(); });
  });
}

/// Whether any element has all of its exponent's bits set.
template <class Bits>
bool any_full_exponent(const std::byte* elements, std::int64_t count, Bits exponent) {
  const hn::ScalableTag<Bits> d;
  constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<Bits>());
  const auto mask = hn::Set(d, exponent);
  auto found = hn::FirstN(d, 0);
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    found = hn::Or(found, hn::And(hn::LoadU(d, reinterpret_cast<const Bits*>(elements) + i), mask) == mask);
  }
  for (; i < count; ++i) {
    Bits element = 0;
    hwy::CopyBytes<sizeof(Bits)>(elements + i * std::int64_t{sizeof(Bits)}, &element);
    if ((element & exponent) == exponent) return true;
  }
  return !hn::AllFalse(d, found);
}

bool find_nonfinite(const std::byte* elements, std::int64_t count, DType dtype) {
  switch (dtype) {
    case DType::f16: return any_full_exponent<std::uint16_t>(elements, count, 0x7C00);
    case DType::bf16: return any_full_exponent<std::uint16_t>(elements, count, 0x7F80);
    case DType::f32: return any_full_exponent<std::uint32_t>(elements, count, 0x7F800000);
    case DType::f64: return any_full_exponent<std::uint64_t>(elements, count, 0x7FF0000000000000);
    case DType::c64:
    case DType::c128: return find_nonfinite(elements, 2 * count, part_dtype(dtype));
    default: return false;
  }
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_cast);
HWY_EXPORT(find_nonfinite);

MapKernel cast_kernel(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(find_cast)(from, to); }

bool has_nonfinite(const std::byte* elements, std::int64_t count, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_nonfinite)(elements, count, dtype);
}

}  // namespace opx::cpu
#endif
