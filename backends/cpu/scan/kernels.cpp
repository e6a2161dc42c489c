// Running sums of contiguous rows use vectors of 64-bit lanes, and the other scans use plain loops.

#include "backends/cpu/scan/kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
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

/// Vectors of up to `most` lanes, of the type in which `Stored` is added up.
template <class Stored, std::size_t most>
struct SumLanes {
  using Sum = std::conditional_t<std::is_integral_v<Stored>, Stored, double>;
  using D = hn::CappedTag<Sum, most>;
  using V = hn::Vec<D>;
  static constexpr std::int64_t count = hn::MaxLanes(D());
  /// The identity is -0, since adding +0 would turn -0 into +0.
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
  const ScanTile tile = given;  // A local copy can't alias the stores.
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

namespace {

HWY_EXPORT(find_sum_kernels);

#include "backends/formulas/scans.inc"

bool exceeds(std::uint64_t /*value*/, double /*limit*/) { return false; }
bool exceeds(double value, double limit) { return !(std::abs(value) <= limit); }
bool exceeds(ScannedComplex value, double limit) { return exceeds(scanned_size(value), limit); }

/// A row is a line, and may have any stride.
template <class Scan, class Stored, bool writes>
bool scan_along(const ScanTile& given) {
  using Partial = typename Scan::Partial;
  const ScanTile tile = given;  // A copy, which the stores can't be suspected of changing.
  bool exceeded = false;
  for (std::int64_t line = 0; line < tile.rows; ++line) {
    const Stored* const x = reinterpret_cast<const Stored*>(tile.x) + line * tile.x_strides.row;
    Stored* const z = reinterpret_cast<Stored*>(tile.z) + line * tile.z_strides.row;
    const Partial carry = writes ? reinterpret_cast<const Partial*>(tile.carries)[line] : Scan::nothing();
    Partial total = Scan::nothing();
    for (std::int64_t first = 0; first < tile.columns; first += scan_leaf) {
      const Partial before = Scan::join(carry, total);
      Partial leaf = Scan::nothing();
      for (std::int64_t i = first; i < std::min(first + scan_leaf, tile.columns); ++i) {
        leaf = Scan::step(leaf, x[i * tile.x_strides.column]);
        if constexpr (writes) {
          const auto value = Scan::value(Scan::join(before, leaf));
          z[i * tile.z_strides.column] = static_cast<Stored>(value);
          exceeded |= exceeds(value, tile.limit);
        }
      }
      total = Scan::join(total, leaf);
    }
    reinterpret_cast<Partial*>(tile.totals)[line] = total;
  }
  return exceeded;
}

/// A column is a line, and rows are contiguous.
template <class Scan, class Stored, bool writes>
bool scan_across(const ScanTile& given) {
  using Partial = typename Scan::Partial;
  const ScanTile tile = given;
  const auto* __restrict const carries = reinterpret_cast<const Partial*>(tile.carries);
  auto* __restrict const totals = reinterpret_cast<Partial*>(tile.totals);
  std::fill_n(totals, tile.columns, Scan::nothing());
  bool exceeded = false;
  for (std::int64_t position = 0; position < tile.rows; ++position) {
    const Stored* const x = reinterpret_cast<const Stored*>(tile.x) + position * tile.x_strides.row;
    Stored* const z = reinterpret_cast<Stored*>(tile.z) + position * tile.z_strides.row;
    for (std::int64_t line = 0; line < tile.columns; ++line) {
      const Partial total = totals[line] = Scan::step(totals[line], x[line]);
      if constexpr (writes) {
        const auto value = Scan::value(Scan::join(carries[line], total));
        z[line] = static_cast<Stored>(value);
        exceeded |= exceeds(value, tile.limit);
      }
    }
  }
  return exceeded;
}

template <class Scan, class Stored = typename Scan::Value>
Scanner scanner_of(DType dtype, bool across) {
  using Partial = typename Scan::Partial;
  return {dtype,
          {across ? scan_across<Scan, Stored, false> : scan_along<Scan, Stored, false>,
           across ? scan_across<Scan, Stored, true> : scan_along<Scan, Stored, true>},
          [](std::byte* partials, std::int64_t count) {
            std::fill_n(reinterpret_cast<Partial*>(partials), count, Scan::nothing());
          },
          [](const std::byte* earlier, const std::byte* later, std::byte* joined, std::int64_t count) {
            for (std::int64_t i = 0; i < count; ++i) {
              reinterpret_cast<Partial*>(joined)[i] = Scan::join(reinterpret_cast<const Partial*>(earlier)[i],
                                                                 reinterpret_cast<const Partial*>(later)[i]);
            }
          },
          sizeof(Partial)};
}

template <template <class> class Scan>
Scanner inexact_scanner(const ScanPlan& plan, bool across) {
  if (plan.compute() == DType::c128) return scanner_of<Scan<ScannedComplex>>(DType::c128, across);
  // The commonest dtype is converted in registers.
  if (plan.x.dtype == DType::f32 && plan.z.dtype == DType::f32)
    return scanner_of<Scan<double>, float>(DType::f32, across);
  return scanner_of<Scan<double>>(DType::f64, across);
}

Scanner plain_scanner(const ScanPlan& plan, bool across) {
  const bool sums = plan.scan == Scan::sum;
  if (plan.compute() != DType::i64)
    return sums ? inexact_scanner<SumScan>(plan, across) : inexact_scanner<ProductScan>(plan, across);
  const DType dtype = plan.z.dtype == DType::u64 ? DType::u64 : DType::i64;
  return sums ? scanner_of<SumScan<std::uint64_t>>(dtype, across)
              : scanner_of<IntegerProductScan>(dtype, across);
}

}  // namespace

constinit const double greatest_plain_term =
    std::numeric_limits<double>::max() * ScaledSumScan<double>::shrink;

Scanner scaled_scanner(const ScanPlan& plan, bool across) {
  return plan.compute() == DType::c128 ? scanner_of<ScaledSumScan<ScannedComplex>>(DType::c128, across)
                                       : scanner_of<ScaledSumScan<double>>(DType::f64, across);
}

Scanner find_scanner(const ScanPlan& plan, bool across) {
  Scanner scanner = plain_scanner(plan, across);
  const auto contiguous = [&](const View& view, Slot slot) {
    return plan.along.strides[slot] == 1 || view.dtype != scanner.dtype;  // Converting makes it so.
  };
  const bool long_rows =
      plan.along.extent >= scan_leaf && contiguous(plan.x, x_slot) && contiguous(plan.z, z_slot);
  if (plan.scan == Scan::sum && scanner.dtype != DType::c128 && (across || long_rows)) {
    if (const ScanKernels vectors = HWY_DYNAMIC_DISPATCH(find_sum_kernels)(scanner.dtype, across);
        vectors.write != nullptr)
      scanner.kernels = vectors;
  }
  return scanner;
}

}  // namespace opx::cpu
#endif
