// These functions emulate PTX's cvt.f32.f16, cvt.rn.f16.f32 and cvt.rn.bf16x2.f32.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "kernel_interface.hpp"

namespace {

constexpr int fraction_bits = 10;
constexpr int least_exponent = -14;
constexpr unsigned sign_bit = 0x8000;
constexpr unsigned infinity_bits = 0x7C00;
/// A GPU keeps neither the sign nor the payload of a NaN.
constexpr unsigned nan_bits = 0x7FFF;

}  // namespace

float opx_fake_cuda_widen(unsigned short half) {
  const unsigned bits = half & ~sign_bit;
  if (bits > infinity_bits) return std::numeric_limits<float>::quiet_NaN();
  // Subnormals and the first binade share a step.
  const int doublings = std::max(static_cast<int>(bits >> fraction_bits) - 1, 0);
  const float steps = bits - (doublings << fraction_bits);
  const float magnitude = bits == infinity_bits
                              ? std::numeric_limits<float>::infinity()
                              : std::ldexp(steps, least_exponent - fraction_bits + doublings);
  return (half & sign_bit) != 0 ? -magnitude : magnitude;
}

unsigned short opx_fake_cuda_narrow(float value) {
  if (std::isnan(value)) return nan_bits;
  const unsigned sign = std::signbit(value) ? sign_bit : 0;
  const float magnitude = std::abs(value);
  if (magnitude >= 0x1p16F) return sign | infinity_bits;
  const int exponent = magnitude == 0 ? least_exponent : std::max(std::ilogb(magnitude), least_exponent);
  // Rounding up to the next binade, or to infinity, carries into the exponent.
  const long steps = std::lrint(std::ldexp(magnitude, fraction_bits - exponent));
  return sign | (((exponent - least_exponent) << fraction_bits) + steps);
}

unsigned short opx_fake_cuda_narrow_to_bf16(float value) {
  if (std::isnan(value)) return nan_bits;
  const auto bits = std::bit_cast<unsigned>(value);
  return (bits + 0x7FFF + (bits >> 16U & 1U)) >> 16U;
}
