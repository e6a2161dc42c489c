#pragma once

// These records tell the profiler of calls. Their strings, except a site's, must be literals.

#include <algorithm>
#include <array>
#include <atomic>
#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/state.hpp"
#include "backends/stream_span.hpp"
#include "opx/site.hpp"
#include "profiler/caller.hpp"
#include "profiler/penalties.hpp"
#include "profiler/ranges.hpp"
#include "support/process/call_stack.hpp"

namespace opx {
/// How to run a call again. The profiler only keeps it.
struct ReplayableCall;
}  // namespace opx

namespace opx::profiler {

/// The class of transfers and waits, which are counted like ops but reported separately.
inline constexpr const char* transfer_class = "transfer";
/// The class of reads and writes of single elements, which are also reported separately.
inline constexpr const char* element_class = "element";

struct OpName {
  const char* name;
  const char* op_class;
};

/// What one row of the BLAS table stands for.
struct BlasCall {
  /// BLAS's full name.
  std::string_view routine;
  /// The sizes m, n and k, with -1 for one that the routine doesn't have.
  std::array<std::int64_t, 3> sizes{-1, -1, -1};
  /// 'C' or 'F' for each input and then the result, and 0 after the last.
  std::array<char, 4> orders{};
  /// The number of items in a batch.
  std::int64_t items = 1;
  /// This is the count for one call, with all its items.
  double flops = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0 that this implies.
  friend auto operator<=>(const BlasCall&, const BlasCall&) = default;
};

struct OperandSample {
  const char* name = "";
  DType dtype = DType::f32;
  Dims shape;
  Dims strides;
};

/// One call of a site.
struct Sample {
  std::int64_t bytes = -1;
  std::int64_t ticks = 0;
  Device device = Device::cpu();
  /// The inputs, and then the result.
  std::vector<OperandSample> arrays;
  /// This is set only for a call that has penalties or is large.
  std::shared_ptr<const ReplayableCall> replayable;
};

/// Which of an op's operands is the result of the thread's last op.
enum class Link : std::uint8_t { none, x, y, other };

/// What an op could be in a fused chain.
enum class Fuses : std::uint8_t { never, last, anywhere };

/// A site's calls of different kinds are counted, sampled and priced apart.
struct CallKind {
  /// This is `PenaltySet::bits()`.
  std::uint8_t penalties = 0;
  std::uint8_t size_class = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0 that this implies.
  friend auto operator<=>(const CallKind&, const CallKind&) = default;
};

struct CallRecord {
  [[nodiscard]] CallKind kind() const { return {penalties.bits(), size_class}; }

  OpName op;
  Site site;
  std::int64_t ticks = 0;
  std::int64_t bytes = 0;
  std::int64_t copied_bytes = 0;
  PenaltySet penalties{};
  /// It is 0 for a small call. Large calls of like shapes have the same class.
  std::uint8_t size_class = 0;
  /// Bit i is set if the site has had its input array i before, with the same values.
  std::uint8_t repeats = 0;
  Link link = Link::none;
  Fuses fuses = Fuses::never;
  /// Fills in a sample's device, arrays and replayable call. It is null for a transfer or an element access.
  void (*describe)(const void* subject, Sample& sample) = nullptr;
  const void* subject = nullptr;
};

/// These two neither lock nor allocate, except for the first call of a row or pair, and for a new sample.
/// `record_call` returns whether the call's stack is wanted, for `record_caller`.
bool record_call(const CallRecord& call);
void record_blas(const BlasCall& call, std::int64_t ticks, std::int64_t copied_bytes);

// The rest take a lock.

/// The caller of the call that this thread has just recorded.
struct StackSample {
  std::span<void* const> stack;
  /// This is null if no region is open.
  std::shared_ptr<const std::vector<std::string>> regions{};
  /// If this isn't 0, the call was picked before its time was known, as one of this many.
  std::int64_t one_in = 0;
};

/// It allocates nothing, and its lock is the thread's own.
void record_caller(const CallRecord& call, const StackSample& sample);

void record_stack(const CallRecord& call, const CallStack& stack);

/// Whether `record_event` is wanted.
inline constinit std::atomic<bool> is_tracing{false};
void record_event(const CallRecord& call, std::int64_t started_at, int thread);
/// Records work that `thread` queued on a device.
void record_span(OpName op, const Site& site, int thread, const StreamSpan& span);

void record_range(std::string_view op, const Site& site, Caller caller, const RangeReading& reading);

/// Every field but `count` describes the site's first panic.
struct PanicTotals {
  std::int64_t count = 0;
  std::int64_t nan_count = 0;
  std::int64_t inf_count = 0;
  std::int64_t negative_inf_count = 0;
  std::string function;
  std::string label;
  std::string cause;
  std::string value_source;
  Caller caller{};
};

void record_panic(std::string_view op, const Site& site, PanicTotals panic);

MemoryGauge& memory_gauge(Device device);

}  // namespace opx::profiler
