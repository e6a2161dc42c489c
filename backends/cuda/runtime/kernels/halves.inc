// A GPU narrows to 16 bits in one instruction, which takes the place of convert.inc's integer arithmetic.
// Both round to nearest even and keep subnormals. A NaN stays a NaN, though its sign may be lost.

/// A float needs no rounding first, but the compiler can't see that the general steps leave a NaN one.
template <>
__forceinline__ float round_to_odd(float value) {
  return value;
}

#ifdef OPX_NARROWS_TO_BF16
template <>
__forceinline__ BFloat16 narrow<BFloat16>(float value) {
  return {::f32_to_bf16(value)};
}
#endif
