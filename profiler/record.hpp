#pragma once

// How the profiler is told of calls. The strings in these records, but for a site's, must be literals.

#include <array>
#include <compare>
#include <cstdint>
#include <string_view>

#include "array/state.hpp"
#include "opx/site.hpp"
#include "profiler/penalties.hpp"

namespace opx::profiler {

/// The class of transfers and waits. They are counted like ops, and reported apart.
inline constexpr const char* transfer_class = "transfer";

struct OpName {
  const char* name;
  const char* op_class;
};

/// What one row of the BLAS table stands for.
struct BlasCall {
  /// BLAS's full name.
  std::string_view routine;
  /// m, n and k; -1 for one that the routine doesn't have.
  std::array<std::int64_t, 3> sizes{-1, -1, -1};
  /// 'C' or 'F' for each input and then the result, and 0 after the last.
  std::array<char, 4> orders{};

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0 that this implies.
  friend auto operator<=>(const BlasCall&, const BlasCall&) = default;
};

struct CallRecord {
  OpName op;
  Site site;
  /// The inputs and then the result. Null where there is no array.
  std::array<const ArrayState*, 4> arrays{};
  PenaltySet penalties{};
  std::int64_t ticks = 0;
  /// Besides those of the arrays.
  std::int64_t bytes = 0;
};

/// These two take no lock and no memory, except for a row's first call and its costliest so far.
void record_call(const CallRecord& call);
void record_blas(const BlasCall& call, std::int64_t ticks, std::int64_t copied_bytes);

/// `label` is copied, and may be empty.
void record_panic(std::string_view op, std::string_view label, const Site& site, std::int64_t nan_count,
                  std::int64_t inf_count);

}  // namespace opx::profiler
