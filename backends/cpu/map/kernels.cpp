// This file builds the table of kernels for each elementwise formula and dtype.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/map/kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <array>
#include <bit>
#include <complex>

#include "backends/cpu/map/map-inl.hpp"
#include "backends/formula_id.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

/// The size is a power of two, so that indexing the table is a shift.
using KernelsByDType = std::array<MapKernel, std::bit_ceil(storable_dtype_count)>;

template <class Formula, class T>
constexpr MapKernel float_kernel() {
  if constexpr (std::is_same_v<Formula, Gelu>) {
    return map_gelu<T>;
  } else if constexpr (std::is_same_v<Formula, Power>) {
    return map_power<T>;
  } else {
    return map_span<Formula, T>;
  }
}

template <class Formula, class... Integers>
constexpr KernelsByDType kernels_of() {
  KernelsByDType kernels{};
  if constexpr (Formula::has(floats)) {
    kernels[index_of(DType::f32)] = float_kernel<Formula, float>();
    kernels[index_of(DType::f64)] = float_kernel<Formula, double>();
  }
  // Only cheap formulas get 16-bit kernels, since the others spend little of their time on converting a tile.
  constexpr bool is_cheap =
      Formula::inputs == 2 || std::is_same_v<Formula, Abs> || std::is_same_v<Formula, Negative>;
  if constexpr (converts_halves && Formula::has(floats) && Formula::has(hot) && is_cheap) {
    kernels[index_of(DType::f16)] = map_span<Formula, Float16>;
    kernels[index_of(DType::bf16)] = map_span<Formula, BFloat16>;
  }
  if constexpr (Formula::has(complexes)) {
    kernels[index_of(DType::c64)] = map_span<Formula, std::complex<float>>;
    kernels[index_of(DType::c128)] = map_span<Formula, std::complex<double>>;
  }
  if constexpr (Formula::has(integers)) {
    ((kernels[index_of(dtype_of<Integers>)] =
          map_span<Formula,
                   std::conditional_t<Formula::has(ignores_sign), std::make_unsigned_t<Integers>, Integers>>),
     ...);
  }
  return kernels;
}

template <class... Formulas>
constexpr std::array<KernelsByDType, family_capacity> family_table(FormulaList<Formulas...> /*list*/) {
  return {kernels_of<Formulas, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::int8_t,
                     std::int16_t, std::int32_t, std::int64_t>()...};
}

template <class... Lists>
constexpr auto table_of(FormulaList<Lists...> /*families*/) {
  return std::array{family_table(Lists())...};
}

constexpr auto table = table_of(Families());

MapKernel find_formula(FormulaId formula, DType compute) {
  const std::size_t id = formula;
  return table[id / family_capacity][id % family_capacity][index_of(compute)];
}

const char* own_target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_formula);
HWY_EXPORT(own_target_name);

MapKernel formula_kernel(FormulaId formula, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_formula)(formula, compute);
}

MapKernel copy_kernel(DType dtype) {
  return formula_kernel(formula_id<formulas::Identity>, unsigned_twin(dtype));
}

const char* target_name() { return HWY_DYNAMIC_DISPATCH(own_target_name)(); }

}  // namespace opx::cpu
#endif
