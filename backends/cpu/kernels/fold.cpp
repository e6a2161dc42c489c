// The reductions whose partial result is one number.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/fold.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include "backends/cpu/reduce/walk-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

template <class Fold, class T>
struct FoldKernel {
  static constexpr std::int64_t planes = 1;
  static constexpr bool takes_records = true;

  template <class Walk>
  static HWY_INLINE void reduce(const Walk& walk, const Block& /*block*/, const Partials& results,
                                std::int64_t place) {
    Walk::store(walk.fold(Fold()), results.plane<T>(0) + place);
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    const Tag<T> d;
    T* const left = into.plane<T>(0);
    const T* const right = later.plane<T>(0);
    for (std::int64_t i = 0; i < width; i += lanes_of<T>) {
      hn::Store(Fold::join(hn::Load(d, left + i), hn::Load(d, right + i)), d, left + i);
    }
  }
};

template <class T>
void finish_mean(const Partials& results, std::int64_t width, const Reducing& /*reducing*/) {
  T* const totals = results.plane<T>(0);
  const auto count = static_cast<double>(results.count);
  for (std::int64_t i = 0; i < width; ++i) totals[i] = static_cast<T>(totals[i] / count);
}

template <class Fold, class T>
Reducer reducer_of(DType answer, decltype(Reducer::finish) finish = nullptr) {
  return make_reducer<FoldKernel<Fold, T>, T>(answer, finish);
}

template <class T>
Reducer fold_in(Reduction reduction) {
  constexpr DType dtype = dtype_of<T>;
  if constexpr (std::is_floating_point_v<T>) {
    if (reduction == Reduction::mean) return reducer_of<SumFold, T>(dtype, finish_mean<T>);
    if (reduction == Reduction::norm_min) return reducer_of<MinMagnitudeFold, T>(dtype);
    if (reduction == Reduction::norm_max) return reducer_of<MaxMagnitudeFold, T>(dtype);
  }
  if constexpr (std::is_floating_point_v<T> || sizeof(T) == 8) {
    using Wrapped = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    if (reduction == Reduction::sum) return reducer_of<SumFold, Wrapped>(dtype);
    if (reduction == Reduction::norm1) return reducer_of<MagnitudeSumFold, T>(dtype);
    if (reduction == Reduction::prod) return reducer_of<ProductFold, Wrapped>(dtype);
  }
  return reduction == Reduction::max ? reducer_of<MaxFold, T>(dtype) : reducer_of<MinFold, T>(dtype);
}

Reducer find_fold(Reduction reduction, DType compute) {
  return visit_compute_dtype(compute, [reduction]<class T>(T /*type*/) { return fold_in<T>(reduction); });
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_fold);

Reducer fold_reducer(Reduction reduction, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_fold)(reduction, compute);
}

}  // namespace opx::cpu
#endif
