#pragma once

// The plain loops of scans, for what kernels/scan.cpp has no vectors for, and the choice among them all.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/scan/kernels.hpp"
#include "backends/plans/scan.hpp"

namespace opx::cpu {

#include "backends/formulas/scans.inc"

inline bool exceeds(std::uint64_t /*value*/, double /*limit*/) { return false; }
inline bool exceeds(double value, double limit) { return !(std::abs(value) <= limit); }
inline bool exceeds(ScannedComplex value, double limit) { return exceeds(scanned_size(value), limit); }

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

struct Scanner {
  /// What the kernels read and write.
  DType dtype;
  ScanKernels kernels;
  void (*clear)(std::byte* partials, std::int64_t count);
  /// `joined` may be `earlier`.
  void (*join)(const std::byte* earlier, const std::byte* later, std::byte* joined, std::int64_t count);
  std::int64_t partial_bytes;
};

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

inline Scanner plain_scanner(const ScanPlan& plan, bool across) {
  const bool sums = plan.scan == Scan::sum;
  if (plan.compute() != DType::i64)
    return sums ? inexact_scanner<SumScan>(plan, across) : inexact_scanner<ProductScan>(plan, across);
  const DType dtype = plan.z.dtype == DType::u64 ? DType::u64 : DType::i64;
  return sums ? scanner_of<SumScan<std::uint64_t>>(dtype, across)
              : scanner_of<IntegerProductScan>(dtype, across);
}

inline Scanner find_scanner(const ScanPlan& plan, bool across) {
  Scanner scanner = plain_scanner(plan, across);
  const auto contiguous = [&](const View& view, Slot slot) {
    return plan.along.strides[slot] == 1 || view.dtype != scanner.dtype;  // Converting makes it so.
  };
  const bool long_rows =
      plan.along.extent >= scan_leaf && contiguous(plan.x, x_slot) && contiguous(plan.z, z_slot);
  if (plan.scan == Scan::sum && scanner.dtype != DType::c128 && (across || long_rows)) {
    if (const ScanKernels vectors = vector_sum_kernels(scanner.dtype, across); vectors.write != nullptr)
      scanner.kernels = vectors;
  }
  return scanner;
}

}  // namespace opx::cpu
