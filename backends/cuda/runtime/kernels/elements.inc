// This file defines the element types, and the primitives that array/elements/convert.inc builds on.

#ifdef __CUDACC_RTC__
inline float f16_to_f32(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

inline unsigned short f32_to_f16(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#if __CUDA_ARCH__ >= 800
#define OPX_NARROWS_TO_BF16
/// The instruction for a pair has a far higher throughput than the one for a single value.
inline unsigned short f32_to_bf16(float value) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(value), "f"(0.0F));
  return static_cast<unsigned short>(pair >> 16U);
}
#endif
#endif

/// NVRTC has no standard library, so `opx::std` supplies the few names that shared source takes from it.
// NOLINTBEGIN(readability-identifier-naming)
namespace opx::std {

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;

template <class Left, class Right>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;
template <class T>
inline constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;
template <class T>
inline constexpr bool is_integral_v = !is_floating_point_v<T> && !__is_class(T);
template <class T>
inline constexpr bool is_signed_v = T(-1) < T(1);

template <bool first, class First, class Second>
struct conditional {
  using type = First;
};
template <class First, class Second>
struct conditional<false, First, Second> {
  using type = Second;
};
template <bool first, class First, class Second>
using conditional_t = typename conditional<first, First, Second>::type;

/// A device's complex numbers are aligned as a whole.
template <class T>
class alignas(2 * sizeof(T)) complex {
 public:
  using value_type = T;

  complex() = default;
  complex(T real, T imaginary) : real_(real), imaginary_(imaginary) {}

  [[nodiscard]] T real() const { return real_; }
  [[nodiscard]] T imag() const { return imaginary_; }

 private:
  T real_;
  T imaginary_;
};

/// This covers only the integer types.
template <class T>
struct numeric_limits {
  static constexpr int digits = 8 * sizeof(T) - (is_signed_v<T> ? 1 : 0);
  static constexpr T max() { return static_cast<T>(~uint64_t{0} >> (64 - digits)); }
  static constexpr T min() { return static_cast<T>(~max()); }
};

template <class To, class From>
__forceinline__ To bit_cast(const From& value) {
  static_assert(sizeof(To) == sizeof(From));
  To same_bits;
  // NVRTC 12.0 has no __builtin_bit_cast.
  ::memcpy(static_cast<void*>(&same_bits), &value, sizeof same_bits);
  return same_bits;
}

__forceinline__ float abs(float x) { return ::fabsf(x); }
__forceinline__ double abs(double x) { return ::fabs(x); }

}  // namespace opx::std
// NOLINTEND(readability-identifier-naming)

namespace opx {

struct Float16 {
  std::uint16_t bits;
};

struct BFloat16 {
  std::uint16_t bits;
};

template <class T>
concept Half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class T>
concept ComplexElement = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

__forceinline__ float widen(Float16 value) { return ::f16_to_f32(value.bits); }
__forceinline__ Float16 narrow_to_f16(float value) { return {::f32_to_f16(value)}; }

}  // namespace opx
