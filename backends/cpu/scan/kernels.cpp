// Running sums of contiguous rows, running products across them, and short lines use vectors of 64-bit lanes.
// The other scans use plain loops.

#include "backends/cpu/scan/kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "backends/cpu/runtime/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/scan/kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE bool are_moderate_in(D d, const hn::TFromD<D>* x, std::int64_t count) {
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  const auto test = [&](std::int64_t position) HWY_ATTR {
    const auto size = hn::Abs(hn::LoadU(d, x + position));
    return hn::And(hn::Le(size, hn::Set(d, moderate_factor)),
                   hn::Or(hn::Ge(size, hn::Set(d, 1 / moderate_factor)), hn::Eq(size, hn::Zero(d))));
  };
  auto all = test(count - lanes);
  for (std::int64_t i = 0; i + lanes < count; i += lanes) all = hn::And(all, test(i));
  return hn::AllTrue(d, all);
}

/// The run must fill the widest vector.
bool is_moderate_run(const std::byte* x, std::int64_t count, DType dtype) {
  if (dtype == DType::f32)
    return are_moderate_in(hn::ScalableTag<float>(), reinterpret_cast<const float*>(x), count);
  return are_moderate_in(hn::ScalableTag<double>(), reinterpret_cast<const double*>(x), count);
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
// Plain loops are as fast here, and Highway's narrowing to f32 would saturate.
ScanKernels find_sum_kernels(DType /*dtype*/, bool /*across*/) { return {}; }
ScanKernels find_plain_products(DType /*dtype*/) { return {}; }
ScanKernels find_short_scans(Scan /*scan*/, DType /*dtype*/) { return {}; }
#else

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

/// Takes one more element into the totals of the lines that start at `line`. A product is in plain doubles.
/// Its carries are three rows of factors, by which each result is multiplied in turn.
template <Scan scan, bool writes, class Lanes, class Stored>
HWY_INLINE void step_across(Lanes& lanes, const ScanTile& tile, const Stored* x, Stored* z,
                            std::int64_t line) {
  using Sum = typename Lanes::Sum;
  const typename Lanes::D d;
  Sum* const totals = reinterpret_cast<Sum*>(tile.totals) + line;
  const Sum* const carries = reinterpret_cast<const Sum*>(tile.carries);
  if constexpr (scan == Scan::sum) {
    const auto total = hn::LoadU(d, totals) + Lanes::load(x + line);
    hn::StoreU(total, d, totals);
    if constexpr (writes) lanes.store(hn::LoadU(d, carries + line) + total, z + line);
  } else {
    const auto total = hn::LoadU(d, totals) * Lanes::load(x + line);
    hn::StoreU(total, d, totals);
    if constexpr (writes) {
      const double* const factors = carries + line;
      lanes.store(total * hn::LoadU(d, factors) * hn::LoadU(d, factors + tile.columns) *
                      hn::LoadU(d, factors + 2 * tile.columns),
                  z + line);
    }
  }
}

/// Scans lines that lie side by side, with one in each lane.
template <Scan scan, class Stored, bool writes>
bool scan_across(const ScanTile& given) {
  using Lanes = WholeLanes<Stored>;
  using Sum = typename Lanes::Sum;
  const ScanTile tile = given;
  std::fill_n(reinterpret_cast<Sum*>(tile.totals), tile.columns, scan == Scan::sum ? Lanes::nothing : Sum{1});
  Lanes lanes{tile.limit};
  SumLanes<Stored, 1> lone{tile.limit};
  for (std::int64_t position = 0; position < tile.rows; ++position) {
    const Stored* const x = reinterpret_cast<const Stored*>(tile.x) + position * tile.x_strides.row;
    Stored* const z = reinterpret_cast<Stored*>(tile.z) + position * tile.z_strides.row;
    std::int64_t line = 0;
    for (; line + Lanes::count <= tile.columns; line += Lanes::count)
      step_across<scan, writes>(lanes, tile, x, z, line);
    for (; line < tile.columns; ++line) step_across<scan, writes>(lone, tile, x, z, line);
  }
  return lanes.exceeded() || lone.exceeded();
}

template <Scan scan, class Stored>
ScanKernels kernels_across() {
  return {scan_across<scan, Stored, false>, scan_across<scan, Stored, true>};
}

template <class Stored>
ScanKernels sum_kernels(bool across) {
  if (across) return kernels_across<Scan::sum, Stored>();
  return {sum_along<Stored, false>, sum_along<Stored, true>};
}

ScanKernels find_sum_kernels(DType dtype, bool across) {
  if (dtype == DType::f32) return sum_kernels<float>(across);
  return dtype == DType::f64 ? sum_kernels<double>(across) : sum_kernels<std::uint64_t>(across);
}

ScanKernels find_plain_products(DType dtype) {
  return dtype == DType::f32 ? kernels_across<Scan::product, float>()
                             : kernels_across<Scan::product, double>();
}

/// Scans two lines at a time. Each is one leaf, so it has no carry and needs no total.
template <Scan scan, class Stored>
bool scan_short_lines(const ScanTile& given) {
  const ScanTile tile = given;
  const hn::FixedTag<double, 2> d;
  const hn::FixedTag<Stored, 2> stored;
  auto greatest = hn::Zero(d);
  auto nans = hn::FirstN(d, 0);
  for (std::int64_t line = 0; line < tile.rows; line += 2) {
    const Stored* const x = reinterpret_cast<const Stored*>(tile.x) + line * tile.x_strides.row;
    Stored* const z = reinterpret_cast<Stored*>(tile.z) + line * tile.z_strides.row;
    // A last line on its own takes both lanes.
    const Stored* const next_x = line + 1 < tile.rows ? x + tile.x_strides.row : x;
    Stored* const next_z = line + 1 < tile.rows ? z + tile.z_strides.row : z;
    auto totals = hn::Set(d, scan == Scan::sum ? -0.0 : 1.0);
    for (std::int64_t i = 0; i < tile.columns; ++i) {
      const std::int64_t from = i * tile.x_strides.column;
      auto pair = hn::InterleaveLower(stored, hn::Set(stored, x[from]), hn::Set(stored, next_x[from]));
      if constexpr (std::is_same_v<Stored, double>) {
        pair = totals = scan == Scan::sum ? totals + pair : totals * pair;
      } else {
        totals = scan == Scan::sum ? totals + hn::PromoteTo(d, pair) : totals * hn::PromoteTo(d, pair);
        pair = hn::DemoteTo(stored, totals);
      }
      greatest = hn::Max(greatest, hn::Abs(totals));
      z[i * tile.z_strides.column] = hn::GetLane(pair);
      next_z[i * tile.z_strides.column] = hn::ExtractLane(pair, 1);
    }
    nans = hn::Or(nans, hn::IsNaN(totals));  // Every value after a NaN is NaN too.
  }
  return !hn::AllFalse(d, hn::Or(nans, hn::Gt(greatest, hn::Set(d, tile.limit))));
}

/// Gives only the kernel that writes. A product's factors must be moderate.
ScanKernels find_short_scans(Scan scan, DType dtype) {
  if (scan == Scan::sum)
    return {nullptr,
            dtype == DType::f32 ? scan_short_lines<Scan::sum, float> : scan_short_lines<Scan::sum, double>};
  return {nullptr, dtype == DType::f32 ? scan_short_lines<Scan::product, float>
                                       : scan_short_lines<Scan::product, double>};
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

namespace {

HWY_EXPORT(find_sum_kernels);
HWY_EXPORT(find_plain_products);
HWY_EXPORT(find_short_scans);
HWY_EXPORT(is_moderate_run);

#include "backends/formulas/scans.inc"

bool exceeds(std::uint64_t /*value*/, double /*limit*/) { return false; }
bool exceeds(double value, double limit) { return !(std::abs(value) <= limit); }
bool exceeds(ScannedComplex value, double limit) { return exceeds(scanned_size(value), limit); }

using RealProduct = ProductScan<double>;
static_assert(scan_leaf == 16 && moderate_factor == 0x1p31F && 0x1p496 <= RealProduct::base);

/// A partial product as three doubles. Multiplying a leaf's plain product by each in turn gives the bits that
/// `RealProduct` gives, since the last two are powers of two.
struct CarriedFactors {
  explicit CarriedFactors(RealProduct::Partial carry) : digits(carry.digits) {
    constexpr double base = RealProduct::base;
    static constexpr std::array<double, 11> firsts{
        0,    1 / base / base, 1 / base / base, 1 / base / base, 1 / base,   1,
        base, base * base,     base * base,     base * base,     base * base};
    static constexpr std::array<double, 11> seconds{1,    1 / base / base, 1 / base,   1, 1, 1, 1, 1,
                                                    base, base * base,     base * base};
    if (carry.exponent == 0 || !std::isfinite(digits)) return;
    // Beyond these exponents, every product with a leaf is 0 or Inf.
    const std::int64_t exponent = std::clamp<std::int64_t>(carry.exponent, -5, 5);
    if (exponent == 5) digits *= base;
    first = firsts[exponent + 5];
    second = seconds[exponent + 5];
  }

  [[nodiscard]] double times(double leaf) const { return leaf * digits * first * second; }

  double digits;
  double first = 1;
  double second = 1;
};

/// Multiplies a leaf of moderate factors, to the digits that `RealProduct` gives.
struct PlainProduct {
  using Value = double;
  using Partial = double;

  static double nothing() { return 1; }
  static double step(double product, double x) { return product * x; }
};

template <class Stored>
bool has_moderate_factors(const ScanTile& tile) {
  std::int64_t runs = tile.rows;
  std::int64_t length = tile.columns;
  auto [pitch, stride] = tile.x_strides;
  if (stride != 1 && pitch == 1) {
    std::swap(runs, length);
    std::swap(pitch, stride);
  }
  if (pitch == length * stride) length *= std::exchange(runs, 1);
  for (std::int64_t run = 0; run < runs; ++run) {
    const Stored* const x = reinterpret_cast<const Stored*>(tile.x) + run * pitch;
    if (stride == 1 && length >= max_vector_bytes / std::int64_t{sizeof(Stored)}) {
      if (!HWY_DYNAMIC_DISPATCH(is_moderate_run)(reinterpret_cast<const std::byte*>(x), length,
                                                 dtype_of<Stored>))
        return false;
      continue;
    }
    for (std::int64_t i = 0; i < length; ++i) {
      const Stored size = std::abs(x[i * stride]);
      if (!(size <= moderate_factor && (size >= 1 / moderate_factor || size == 0))) return false;
    }
  }
  return true;
}

/// Scans the leaves of a tile in which a row is a line, with any stride.
template <class Stored, bool writes>
struct LeafScanner {
  /// Returns the leaf's total. `result(total)` gives the value that is written for a total so far.
  template <class Scan, class Result>
  [[gnu::always_inline]] typename Scan::Partial scan(std::int64_t line, std::int64_t first,
                                                     const Result& result) {
    const Stored* x = reinterpret_cast<const Stored*>(tile.x) + line * tile.x_strides.row;
    Stored* z = reinterpret_cast<Stored*>(tile.z) + line * tile.z_strides.row;
    typename Scan::Partial total = Scan::nothing();
    typename Scan::Value value{};
    double greatest = 0;
    const std::int64_t end = std::min(first + scan_leaf, tile.columns);
#pragma GCC unroll 2
    for (std::int64_t i = first; i < end; ++i) {
      total = Scan::step(total, x[i * tile.x_strides.column]);
      if constexpr (writes) {
        value = result(total);
        z[i * tile.z_strides.column] = static_cast<Stored>(value);
        if constexpr (std::is_same_v<typename Scan::Value, double>) {
          greatest = std::max(greatest, std::abs(value));
        } else {
          exceeded |= exceeds(value, tile.limit);
        }
      }
    }
    // The greatest may miss a NaN, but every value after one is NaN too.
    if (writes && (exceeds(greatest, tile.limit) || exceeds(value, tile.limit))) exceeded = true;
    return total;
  }

  /// A copy, which the stores can't be suspected of changing.
  ScanTile tile;
  bool exceeded = false;
};

/// `scan_leaf_at(line, first, before)` scans a leaf that follows a partial result, and returns its total.
template <class Scan, bool writes, class ScanLeaf>
[[gnu::always_inline]] inline void join_leaves(const ScanTile& tile, const ScanLeaf& scan_leaf_at) {
  using Partial = typename Scan::Partial;
  for (std::int64_t line = 0; line < tile.rows; ++line) {
    const Partial carry = writes ? reinterpret_cast<const Partial*>(tile.carries)[line] : Scan::nothing();
    Partial total = Scan::nothing();
    for (std::int64_t first = 0; first < tile.columns; first += scan_leaf)
      total = Scan::join(total, scan_leaf_at(line, first, Scan::join(carry, total)));
    reinterpret_cast<Partial*>(tile.totals)[line] = total;
  }
}

/// A row is a line.
template <class Scan, class Stored, bool writes>
bool scan_along(const ScanTile& tile) {
  using Partial = typename Scan::Partial;
  LeafScanner<Stored, writes> leaves{tile};
  join_leaves<Scan, writes>(leaves.tile, [&](std::int64_t line, std::int64_t first, Partial before) {
    return leaves.template scan<Scan>(line, first,
                                      [&](Partial leaf) { return Scan::value(Scan::join(before, leaf)); });
  });
  return leaves.exceeded;
}

/// Has the bits of `scan_along`.
template <class Stored, bool writes>
bool multiply_along(const ScanTile& tile) {
  if (!has_moderate_factors<Stored>(tile)) return scan_along<RealProduct, Stored, writes>(tile);
  LeafScanner<Stored, writes> leaves{tile};
  join_leaves<RealProduct, writes>(
      leaves.tile,
      [&](std::int64_t line, std::int64_t first, RealProduct::Partial before) -> RealProduct::Partial {
        if (before.exponent == 0)
          return {leaves.template scan<PlainProduct>(line, first,
                                                     [&](double leaf) { return leaf * before.digits; }),
                  0};
        const CarriedFactors factors(before);
        return {
            leaves.template scan<PlainProduct>(line, first, [&](double leaf) { return factors.times(leaf); }),
            0};
      });
  return leaves.exceeded;
}

template <class Stored>
bool multiply_short_lines(const ScanTile& tile) {
  if (!has_moderate_factors<Stored>(tile)) return scan_along<RealProduct, Stored, true>(tile);
  return HWY_DYNAMIC_DISPATCH(find_short_scans)(Scan::product, dtype_of<Stored>).write(tile);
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

/// Has the bits of `scan_across`, so they don't depend on which lines share a tile.
template <class Stored, bool writes>
bool multiply_across(const ScanTile& tile) {
  const ScanKernels plain = HWY_DYNAMIC_DISPATCH(find_plain_products)(dtype_of<Stored>);
  if (plain.write == nullptr || !has_moderate_factors<Stored>(tile))
    return scan_across<RealProduct, Stored, writes>(tile);
  const std::int64_t lines = tile.columns;
  auto* const factors =
      reinterpret_cast<double*>(scratch(Scratch::w_tile, 4 * lines * std::int64_t{sizeof(double)}));
  double* const totals = factors + 3 * lines;
  for (std::int64_t line = 0; writes && line < lines; ++line) {
    const CarriedFactors carried(reinterpret_cast<const RealProduct::Partial*>(tile.carries)[line]);
    factors[line] = carried.digits;
    factors[lines + line] = carried.first;
    factors[2 * lines + line] = carried.second;
  }
  ScanTile in_doubles = tile;
  in_doubles.carries = reinterpret_cast<const std::byte*>(factors);
  in_doubles.totals = reinterpret_cast<std::byte*>(totals);
  const bool exceeded = (writes ? plain.write : plain.total)(in_doubles);
  for (std::int64_t line = 0; line < lines; ++line)
    reinterpret_cast<RealProduct::Partial*>(tile.totals)[line] = {totals[line], 0};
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

/// Puts in the kernels that only real floats have.
template <class Stored>
void use_float_kernels(ScanKernels& kernels, const ScanPlan& plan, bool across) {
  const bool sums = plan.scan == Scan::sum;
  if (!sums && across) kernels = {multiply_across<Stored, false>, multiply_across<Stored, true>};
  if (!sums && !across) kernels = {multiply_along<Stored, false>, multiply_along<Stored, true>};
  if (across || plan.along.extent > scan_leaf) return;
  if (const ScanKernels pairs = HWY_DYNAMIC_DISPATCH(find_short_scans)(plan.scan, dtype_of<Stored>);
      pairs.write != nullptr)
    kernels.write = sums ? pairs.write : multiply_short_lines<Stored>;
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
  if (scanner.dtype == DType::f32) use_float_kernels<float>(scanner.kernels, plan, across);
  if (scanner.dtype == DType::f64) use_float_kernels<double>(scanner.kernels, plan, across);
  return scanner;
}

}  // namespace opx::cpu
#endif
