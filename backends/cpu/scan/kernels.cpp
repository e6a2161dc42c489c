// Running sums of contiguous rows, in vectors of 64-bit lanes.

#include "backends/cpu/scan/kernels.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/scan/kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
// Plain loops are as fast here, and Highway's narrowing to f32 would saturate.
ScanKernels find_sum_kernels(DType /*dtype*/, bool /*across*/) { return {}; }
#else

namespace hn = hwy::HWY_NAMESPACE;

/// Vectors of up to `most` lanes of what `Stored` is added up in.
template <class Stored, std::size_t most>
struct SumLanes {
  using Sum = std::conditional_t<std::is_integral_v<Stored>, Stored, double>;
  using D = hn::CappedTag<Sum, most>;
  using V = hn::Vec<D>;
  static constexpr std::int64_t count = hn::MaxLanes(D());
  /// -0, since adding +0 would turn a -0 round.
  static constexpr Sum nothing = -Sum{};

  static HWY_INLINE V load(const Stored* x) {
    if constexpr (std::is_same_v<Stored, Sum>) {
      return hn::LoadU(D(), x);
    } else {
      return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<Stored, D>(), x));
    }
  }

  HWY_INLINE void store(V sums, Stored* z) {
    if constexpr (std::is_same_v<Stored, Sum>) {
      hn::StoreU(sums, D(), z);
    } else {
      hn::StoreU(hn::DemoteTo(hn::Rebind<Stored, D>(), sums), hn::Rebind<Stored, D>(), z);
    }
    if constexpr (std::is_floating_point_v<Sum>)
      fit = hn::And(fit, hn::Le(hn::Abs(sums), hn::Set(D(), limit)));
  }

  /// Lane i gets the sum of lanes 0 to i.
  template <std::int64_t distance = 1>
  static HWY_INLINE V running(V x) {
    if constexpr (distance >= count) {
      return x;
    } else {
      static constexpr auto sources = [] {
        std::array<std::int64_t, count> lanes{};
        for (std::int64_t lane = distance; lane < count; ++lane) lanes[lane] = lane - distance;
        return lanes;
      }();
      const V earlier = hn::TableLookupLanes(x, hn::SetTableIndices(D(), sources.data()));
      return running<2 * distance>(hn::IfThenElse(hn::FirstN(D(), distance), x, x + earlier));
    }
  }

  static HWY_INLINE V last_everywhere(V x) {
    return hn::TableLookupLanes(x, hn::IndicesFromVec(D(), hn::Set(hn::RebindToSigned<D>(), count - 1)));
  }

  [[nodiscard]] HWY_INLINE bool exceeded() const { return !hn::AllTrue(D(), fit); }

  double limit;
  hn::Mask<D> fit = hn::FirstN(D(), count);
};

template <class Stored>
using WholeLanes = SumLanes<Stored, HWY_LANES(double)>;

template <class Stored, bool writes>
bool sum_along(const ScanTile& given) {
  using Lanes = WholeLanes<Stored>;
  using Sum = typename Lanes::Sum;
  const ScanTile tile = given;  // A copy, which the stores can't be suspected of changing.
  const typename Lanes::D d;
  const std::int64_t whole = tile.columns / Lanes::count * Lanes::count;
  Lanes lanes{tile.limit};
  SumLanes<Stored, 1> lone{tile.limit};
  for (std::int64_t line = 0; line < tile.rows; ++line) {
    const Stored* const x = reinterpret_cast<const Stored*>(tile.x) + line * tile.x_strides.row;
    Stored* const z = reinterpret_cast<Stored*>(tile.z) + line * tile.z_strides.row;
    const Sum carry = writes ? reinterpret_cast<const Sum*>(tile.carries)[line] : Lanes::nothing;
    Sum total = Lanes::nothing;
    std::int64_t i = 0;
    while (i < whole) {
      const auto before = hn::Set(d, carry + total);
      auto leaf = hn::Set(d, Lanes::nothing);
      for (const std::int64_t end = std::min(i + scan_leaf * Lanes::count, whole); i < end;
           i += Lanes::count) {
        const auto sums = Lanes::running(Lanes::load(x + i));
        if constexpr (writes) lanes.store(before + (leaf + sums), z + i);
        leaf = leaf + Lanes::last_everywhere(sums);
      }
      total += hn::GetLane(leaf);
    }
    for (; i < tile.columns; ++i) {
      total += x[i];
      if constexpr (writes) lone.store(hn::Set(hn::CappedTag<Sum, 1>(), carry + total), z + i);
    }
    reinterpret_cast<Sum*>(tile.totals)[line] = total;
  }
  return lanes.exceeded() || lone.exceeded();
}

template <bool writes, class Lanes, class Stored, class Sum>
HWY_INLINE void add_across(Lanes& lanes, const Stored* x, Stored* z, const Sum* carries, Sum* totals,
                           std::int64_t line) {
  const typename Lanes::D d;
  const auto total = hn::LoadU(d, totals + line) + Lanes::load(x + line);
  hn::StoreU(total, d, totals + line);
  if constexpr (writes) lanes.store(hn::LoadU(d, carries + line) + total, z + line);
}

template <class Stored, bool writes>
bool sum_across(const ScanTile& given) {
  using Lanes = WholeLanes<Stored>;
  using Sum = typename Lanes::Sum;
  const ScanTile tile = given;
  const auto* const carries = reinterpret_cast<const Sum*>(tile.carries);
  auto* const totals = reinterpret_cast<Sum*>(tile.totals);
  std::fill_n(totals, tile.columns, Lanes::nothing);
  Lanes lanes{tile.limit};
  SumLanes<Stored, 1> lone{tile.limit};
  for (std::int64_t position = 0; position < tile.rows; ++position) {
    const Stored* const x = reinterpret_cast<const Stored*>(tile.x) + position * tile.x_strides.row;
    Stored* const z = reinterpret_cast<Stored*>(tile.z) + position * tile.z_strides.row;
    std::int64_t line = 0;
    for (; line + Lanes::count <= tile.columns; line += Lanes::count)
      add_across<writes>(lanes, x, z, carries, totals, line);
    for (; line < tile.columns; ++line) add_across<writes>(lone, x, z, carries, totals, line);
  }
  return lanes.exceeded() || lone.exceeded();
}

template <class Stored>
ScanKernels sum_kernels(bool across) {
  if (across) return {sum_across<Stored, false>, sum_across<Stored, true>};
  return {sum_along<Stored, false>, sum_along<Stored, true>};
}

ScanKernels find_sum_kernels(DType dtype, bool across) {
  if (dtype == DType::f32) return sum_kernels<float>(across);
  return dtype == DType::f64 ? sum_kernels<double>(across) : sum_kernels<std::uint64_t>(across);
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_sum_kernels);

ScanKernels vector_sum_kernels(DType dtype, bool across) {
  return HWY_DYNAMIC_DISPATCH(find_sum_kernels)(dtype, across);
}

}  // namespace opx::cpu
#endif
