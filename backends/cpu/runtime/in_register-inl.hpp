// g++ loads a vector from memory again for each of its uses, which makes the loads a kernel's bottleneck.
#if defined(OPX_IN_REGISTER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_IN_REGISTER_INL
#undef OPX_IN_REGISTER_INL
#else
#define OPX_IN_REGISTER_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

/// Returns the same vector, which the compiler then loads only once.
template <class V>
HWY_INLINE V in_register(V vector) {
#if !defined(__clang__) && (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)
  asm("" : "+v"(vector.raw));
#endif
  return vector;
}

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
