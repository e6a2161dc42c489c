// A probe is a vector in which a kernel notes, with no branch, whether any of its values isn't finite.
#if defined(OPX_PROBE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_PROBE_INL
#undef OPX_PROBE_INL
#else
#define OPX_PROBE_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

/// Returns a vector that has a NaN if `probe` has one, or if `value` isn't finite.
template <class V>
HWY_INLINE V probe_with(V probe, V value) {
  namespace hn = hwy::HWY_NAMESPACE;
  return hn::Or(probe, hn::Sub(value, value));
}

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
