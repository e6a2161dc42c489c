// These kernels run two steps of a fused chain in one loop, which saves storing the intermediate result.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/fusion/paired.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include "backends/cpu/map/map-inl.hpp"
#include "backends/formula_id.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

/// `Outer` must pass on a NaN or Inf, so that one check of the result covers both steps.
template <class Inner, class Outer, bool inner_leads>
struct Paired : Ternary<floats | hot> {
  template <class V>
  static V apply(V x, V y, V w) {
    return inner_leads ? Outer::apply(Inner::apply(x, y), w) : Outer::apply(w, Inner::apply(x, y));
  }
};

template <class Inner, class T>
MapKernel around(FormulaId outer, bool inner_leads) {
  switch (outer) {
    case formula_id<formulas::Add>: return map_span<Paired<Inner, Add, true>, T>;
    case formula_id<formulas::Multiply>: return map_span<Paired<Inner, Multiply, true>, T>;
    case formula_id<formulas::Subtract>:
      return inner_leads ? map_span<Paired<Inner, Subtract, true>, T>
                         : map_span<Paired<Inner, Subtract, false>, T>;
    case formula_id<formulas::Divide>:
      return inner_leads ? map_span<Paired<Inner, Divide, true>, T> : nullptr;
    default: return nullptr;
  }
}

template <class T>
MapKernel paired_in(FormulaId inner, FormulaId outer, bool inner_leads) {
  switch (inner) {
    case formula_id<formulas::Add>: return around<Add, T>(outer, inner_leads);
    case formula_id<formulas::Subtract>: return around<Subtract, T>(outer, inner_leads);
    case formula_id<formulas::Multiply>: return around<Multiply, T>(outer, inner_leads);
    default: return nullptr;
  }
}

MapKernel find_paired(FormulaId inner, FormulaId outer, bool inner_leads, DType dtype) {
  if (dtype == DType::f32) return paired_in<float>(inner, outer, inner_leads);
  return dtype == DType::f64 ? paired_in<double>(inner, outer, inner_leads) : nullptr;
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_paired);

MapKernel paired_kernel(FormulaId inner, FormulaId outer, bool inner_leads, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_paired)(inner, outer, inner_leads, dtype);
}

}  // namespace opx::cpu
#endif
