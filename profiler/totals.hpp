#pragma once

// The counts of any number of threads, merged.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "profiler/record.hpp"

namespace opx::profiler {

/// Past so many BLAS rows, each routine's further sizes share one.
inline constexpr std::size_t max_blas_rows = 1024;

struct Counts {
  std::int64_t calls = 0;
  std::int64_t ticks = 0;
  std::int64_t bytes = 0;

  Counts& operator+=(const Counts& other) {
    calls += other.calls;
    ticks += other.ticks;
    // A broadcast view can count for any number of bytes.
    if (__builtin_add_overflow(bytes, other.bytes, &bytes)) bytes = INT64_MAX;
    return *this;
  }
};

struct OperandSample {
  DType dtype = DType::f32;
  Dims shape;
  Dims strides;
};

/// The arrays of a site's costliest call.
struct Sample {
  std::int64_t ticks = -1;
  std::vector<OperandSample> arrays;
};

struct SiteKey {
  std::string file;
  int line = 0;
  std::string op;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0 that this implies.
  friend auto operator<=>(const SiteKey&, const SiteKey&) = default;
};

struct SiteTotals {
  std::string function;
  std::string op_class;
  Counts counts;
  /// How many of the calls had each penalty.
  std::map<Penalty, std::int64_t> penalties;
  Sample sample;
};

struct PanicTotals {
  std::int64_t count = 0;
  /// Of the first panic.
  std::int64_t nan_count = 0;
  std::int64_t inf_count = 0;
  std::string label;
};

/// The row that `call` is counted in.
template <class Rows>
auto& blas_row(Rows& rows, const BlasCall& call) {
  return rows[rows.size() < max_blas_rows || rows.contains(call) ? call : BlasCall{.routine = call.routine}];
}

struct Totals {
  std::map<SiteKey, SiteTotals> sites;
  /// `bytes` are those that were copied. An overflow row has no sizes.
  std::map<BlasCall, Counts> blas;
  std::map<SiteKey, PanicTotals> panics;
};

/// All threads' counts at this moment.
Totals collect_totals();
/// The same, as the text of a report.
std::string json_report();
void forget_all();

}  // namespace opx::profiler
