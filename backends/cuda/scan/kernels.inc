// A thread scans a short run, a block scans its threads' totals, and further passes scan the blocks' totals.
// The layout alone fixes that tree, so the error grows as log n, and the bits repeat.

#pragma once

#ifdef OPX_DEVICE_CODE
namespace opx::formulas {
#include "backends/formulas/scans.inc"
}  // namespace opx::formulas
#endif

namespace opx::cuda {

/// One thread takes this many neighbouring items of a line, or flags of a mask.
inline constexpr int scan_run = 8;
/// No scan's tally is larger.
inline constexpr int scan_tally_bytes = 40;

/// The arguments of one pass. A block takes one chunk of each of its lines, with 2^lane_bits threads each.
struct ScanArguments {
  const void* x;
  void* z;
  /// These two are indices into `DType`.
  int x_dtype;
  int z_dtype;
  Space lines;
  std::int64_t first_index;
  /// The strides from one element of a line to the next.
  std::int64_t steps[offset_count];
  /// Whether neighbouring threads share a line. Otherwise they have neighbouring lines.
  bool along;

  /// If this isn't null, the pass scans these tallies in place instead of x's elements.
  void* tallies;
  std::int64_t items;
  std::uint32_t chunks;
  int lane_bits;
  /// A tally for each chunk, if there are several. The first pass writes only each chunk's total; the second
  /// reads their running totals.
  void* totals;
  bool writes_totals;
  Checker checker;
};

#ifdef OPX_DEVICE_CODE

template <class T>
struct LaneTotals {
  /// The total of the lanes before this one.
  T before;
  T all;
};

/// Every thread of the block must call this, once. A lane's neighbours are `gap` threads away.
template <class Scan>
__forceinline__ auto scan_lanes(typename Scan::Partial own, unsigned lane, unsigned lanes, unsigned gap) {
  using Partial = typename Scan::Partial;
  // Double buffering lets each step do with one barrier.
  __shared__ Partial running[2][block_threads];
  int side = 0;
  running[side][threadIdx.x] = own;
  __syncthreads();
#pragma unroll 1
  for (unsigned distance = 1; distance < lanes; distance *= 2) {
    if (lane >= distance) own = Scan::join(running[side][threadIdx.x - distance * gap], own);
    side = 1 - side;
    running[side][threadIdx.x] = own;
    __syncthreads();
  }
  return LaneTotals<Partial>{lane > 0 ? running[side][threadIdx.x - gap] : Scan::nothing(),
                             running[side][threadIdx.x + (lanes - 1 - lane) * gap]};
}

/// A scan that also tracks the NaNs and Infs among its elements, for the panic check.
template <class Scan>
struct WatchedScan {
  struct Partial {
    typename Scan::Partial partial;
    NonFiniteBits non_finites;
  };

  static Partial nothing() { return {Scan::nothing(), 0}; }
  static Partial join(Partial earlier, Partial later) {
    return {Scan::join(earlier.partial, later.partial), earlier.non_finites | later.non_finites};
  }
};

template <class T>
bool is_whole_run(const T* first, std::int64_t step, int count) {
  return step == 1 && count == scan_run && reinterpret_cast<std::uint64_t>(first) % pack_bytes == 0;
}

inline NonFiniteBits non_finites_of(formulas::ScannedComplex value) {
  return non_finites_of(value.re) | non_finites_of(value.im);
}

/// Whether a scan of such values can have an operand of type T.
template <class Value, class T>
inline constexpr bool scans_type = std::is_same_v<Value, formulas::ScannedComplex> ? ComplexElement<T>
                                   : std::is_same_v<Value, double>                 ? !ComplexElement<T>
                                                                                   : std::is_integral_v<T>;

template <class T, class Value>
__forceinline__ void load_scanned(const T* first, std::int64_t step, int count, Value (&values)[scan_run]) {
  if constexpr (scans_type<Value, T>) {
    Values<T, scan_run> loaded{};
    if (is_whole_run(first, step, count)) {
      loaded = *reinterpret_cast<const Values<T, scan_run>*>(first);
    } else {
#pragma unroll
      for (int i = 0; i < scan_run; ++i) {
        if (i < count) loaded.values[i] = first[i * step];
      }
    }
#pragma unroll
    for (int i = 0; i < scan_run; ++i) {
      if constexpr (ComplexElement<T>) {
        values[i] = {loaded.values[i].real(), loaded.values[i].imag()};
      } else {
        values[i] = convert<Value>(loaded.values[i]);
      }
    }
  }
}

/// Also fills `non_finites` for each element, after it is rounded to T.
template <class T, class Value>
__forceinline__ void store_scanned(T* first, std::int64_t step, int count, const Value (&values)[scan_run],
                                   NonFiniteBits (&non_finites)[scan_run]) {
  if constexpr (scans_type<Value, T> && std::is_integral_v<T> == std::is_integral_v<Value>) {
    Values<T, scan_run> results;
#pragma unroll
    for (int i = 0; i < scan_run; ++i) {
      if constexpr (ComplexElement<T>) {
        results.values[i] = convert<T>(values[i].re, values[i].im);
      } else {
        results.values[i] = convert<T>(values[i]);
      }
      non_finites[i] = non_finites_of(results.values[i]);
    }
    if (is_whole_run(first, step, count)) {
      *reinterpret_cast<Values<T, scan_run>*>(first) = results;
    } else {
#pragma unroll
      for (int i = 0; i < scan_run; ++i) {
        if (i < count) first[i * step] = results.values[i];
      }
    }
  }
}

template <class Scan>
__forceinline__ void scan(const ScanArguments& arguments) {
  using Watched = WatchedScan<Scan>;
  using ScanTally = typename Watched::Partial;
  static_assert(sizeof(ScanTally) <= scan_tally_bytes);
  const unsigned lanes = 1U << arguments.lane_bits;
  const unsigned lines = block_threads >> arguments.lane_bits;
  const unsigned groups = gridDim.x / arguments.chunks;
  // Neighbouring blocks, like neighbouring threads, follow the order of memory. So do tallies.
  const bool along = arguments.along;
  const unsigned lane = along ? threadIdx.x % lanes : threadIdx.x / lines;
  const std::int64_t chunk = along ? blockIdx.x % arguments.chunks : blockIdx.x / groups;
  const std::int64_t group = along ? blockIdx.x / arguments.chunks : blockIdx.x % groups;
  const std::int64_t line = group * lines + (along ? threadIdx.x / lanes : threadIdx.x % lines);
  const auto tally_at = [&](void* tallies, std::int64_t item, std::int64_t items) -> ScanTally& {
    return static_cast<ScanTally*>(tallies)[along ? line * items + item : item * arguments.lines.size + line];
  };

  const std::int64_t first = (chunk * lanes + lane) * scan_run;
  const bool has_items = line < arguments.lines.size && first < arguments.items;
  const int count = has_items ? available(first, arguments.items, scan_run) : 0;
  const bool of_elements = has_items && arguments.tallies == nullptr;
  const Place place = locate(arguments.lines, of_elements ? line : 0);
  const auto offset = [&](int slot) { return place.offsets[slot] + first * arguments.steps[slot]; };

  typename Scan::Value values[scan_run]{};
  if (of_elements) {
    visit_number(arguments.x_dtype, [&](auto type) {
      load_scanned(static_cast<const decltype(type)*>(arguments.x) + offset(0), arguments.steps[0], count,
                   values);
    });
  }
  ScanTally running[scan_run];
  ScanTally total = Watched::nothing();
#pragma unroll
  for (int i = 0; i < scan_run; ++i) {
    if (i < count) {
      total = of_elements ? ScanTally{Scan::step(total.partial, values[i]),
                                      total.non_finites | non_finites_of(values[i])}
                          : Watched::join(total, tally_at(arguments.tallies, first + i, arguments.items));
    }
    running[i] = total;
  }
  const auto totals = scan_lanes<Watched>(total, lane, lanes, along ? 1 : lines);
  if (!has_items) return;
  if (arguments.writes_totals) {
    if (lane == 0) tally_at(arguments.totals, chunk, arguments.chunks) = totals.all;
    return;
  }

  ScanTally before = totals.before;
  if (chunk > 0) before = Watched::join(tally_at(arguments.totals, chunk - 1, arguments.chunks), before);
#pragma unroll
  for (int i = 0; i < scan_run; ++i) {
    running[i] = Watched::join(before, running[i]);
    if (!of_elements && i < count) tally_at(arguments.tallies, first + i, arguments.items) = running[i];
    values[i] = Scan::value(running[i].partial);
  }
  if (!of_elements) return;
  NonFiniteBits non_finites[scan_run]{};
  visit_number(arguments.z_dtype, [&](auto type) {
    store_scanned(static_cast<decltype(type)*>(arguments.z) + offset(result_slot),
                  arguments.steps[result_slot], count, values, non_finites);
  });
  if (arguments.checker.evidence == nullptr) return;
#pragma unroll
  for (int i = 0; i < scan_run; ++i) {
    if (i >= count || non_finites[i] == 0) continue;
    Suspect suspect{};
    suspect.index = arguments.first_index + offset(index_slot) + i * arguments.steps[index_slot];
    suspect.value = non_finites[i];
    suspect.operands[0] = running[i].non_finites;
    report(arguments.checker, suspect);
  }
}

#endif

}  // namespace opx::cuda
