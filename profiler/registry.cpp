// The registry lists every thread's table, and keeps the counts that belong to no running thread.

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "backends/device_backend.hpp"
#include "profiler/speed_probe.hpp"
#include "profiler/thread_table.hpp"
#include "support/lasting_text.hpp"
#include "support/process/lifetime.hpp"

namespace opx::profiler {
namespace {

constexpr std::size_t most_stacks = 4096;
constexpr std::size_t most_regions = 1024;
constexpr std::size_t most_events = 65536;

std::atomic<std::uint64_t> epoch{0};

/// The CPU's gauge comes first, and then one for each GPU.
std::array<MemoryGauge, 1 + max_devices> gauges;

void reset_gauges() {
  forget_probes();
  for (MemoryGauge& gauge : gauges) {
    gauge.allocations = 0;
    gauge.peak = gauge.held.load();
  }
}

struct Registry {
  std::mutex mutex;
  std::vector<ThreadTable*> tables;
  /// The counts of ended threads, and all panics, stacks, regions, ranges and events.
  Totals settled;
};

struct RegisteredTable {
  RegisteredTable() {
    auto& registry = process_wide<Registry>();
    const std::lock_guard lock(registry.mutex);
    registry.tables.push_back(&table);
  }
  RegisteredTable(const RegisteredTable&) = delete;
  RegisteredTable& operator=(const RegisteredTable&) = delete;
  ~RegisteredTable() {
    auto& registry = process_wide<Registry>();
    const std::lock_guard lock(registry.mutex);
    table.add_to(registry.settled, epoch);
    std::erase(registry.tables, &table);
  }

  ThreadTable table;
};

/// A forked child starts empty, and has only the thread that forked.
void start_child() {
  auto& registry = process_wide<Registry>();
  registry.tables.clear();
  if (RegisteredTable* const own = PerThread<RegisteredTable>::existing())
    registry.tables.push_back(&own->table);
  registry.settled = {};
  reset_gauges();
  ++epoch;
}

const LockedAcrossFork<Registry> registry_fork_lock;
[[maybe_unused]] const int child_handler = pthread_atfork(nullptr, nullptr, start_child);

template <class Change>
void change_settled(Change change) {
  auto& registry = process_wide<Registry>();
  const std::lock_guard lock(registry.mutex);
  change(registry.settled);
}

void add_event(Totals& totals, Event event) {
  totals.events.push_back(std::move(event));
  if (totals.events.size() <= most_events) return;
  totals.events.pop_front();
  ++totals.dropped_events;
}

}  // namespace

bool record_call(const CallRecord& call) {
  return PerThread<RegisteredTable>::get().table.record(call, epoch.load(std::memory_order_relaxed));
}

void record_blas(const BlasCall& call, std::int64_t ticks, std::int64_t copied_bytes) {
  PerThread<RegisteredTable>::get().table.record(call, {1, ticks, copied_bytes},
                                                 epoch.load(std::memory_order_relaxed));
}

void record_caller(const CallRecord& call, const StackSample& sample) {
  PerThread<RegisteredTable>::get().table.record(call, sample);
}

void record_delays(const Delays& delays) { PerThread<RegisteredTable>::get().table.record(delays); }

void record_stack(const CallRecord& call, const CallStack& stack) {
  StackKey key{stack, call.op.name, call.op.op_class, call.penalties.members()};
  change_settled([&](Totals& totals) {
    if (totals.stacks.size() >= most_stacks && !totals.stacks.contains(key)) key.frames.clear();
    totals.stacks[std::move(key)] += {1, call.ticks};
  });
}

void record_event(const CallRecord& call, std::int64_t started_at, int thread) {
  Event event{call.op.name, call.op.op_class, lasting_text(call.site.file), call.site.line, thread,
              started_at,   call.ticks};
  change_settled([&](Totals& totals) { add_event(totals, std::move(event)); });
}

void record_span(OpName op, const Site& site, int thread, const StreamSpan& span) {
  Event event{op.name, op.op_class, lasting_text(site.file), site.line, thread, 0, 0, span};
  change_settled([&](Totals& totals) { add_event(totals, std::move(event)); });
}

void record_region(const std::vector<std::string>& path, std::int64_t started_at, std::int64_t ticks,
                   Counts ops) {
  change_settled([&](Totals& totals) {
    const bool fits = totals.regions.size() < most_regions || totals.regions.contains(path);
    RegionTotals& region = fits ? totals.regions[path] : totals.regions[{"(others)"}];
    region.own += {1, ticks};
    region.ops += ops;
    if (is_tracing) add_event(totals, {path.back(), "region", nullptr, 0, gettid(), started_at, ticks});
  });
}

void record_range(std::string_view op, const Site& site, Caller caller, const RangeReading& reading) {
  CallerKey key{.site = {site.file, site.line, std::string(op)}, .caller = std::move(caller)};
  change_settled([&](Totals& totals) {
    for (RangeTotals* const row : {&totals.ranges[key.site], &caller_row(totals.caller_ranges, key)}) {
      row->function = site.function;
      row->add(reading);
    }
  });
}

void record_panic(std::string_view op, const Site& site, PanicTotals panic) {
  change_settled([&](Totals& totals) {
    ++totals.panics.try_emplace({site.file, site.line, std::string(op)}, std::move(panic))
          .first->second.count;
  });
}

MemoryGauge& memory_gauge(Device device) {
  return gauges[device == Device::cpu() ? 0 : 1 + static_cast<std::size_t>(device.index())];
}

Counts own_op_counts() { return PerThread<RegisteredTable>::get().table.running_total(); }

Totals collect_totals() {
  auto& registry = process_wide<Registry>();
  const std::lock_guard lock(registry.mutex);
  Totals totals = registry.settled;
  totals.until_ns = Clock::nanoseconds();
  for (ThreadTable* const table : registry.tables) table->add_to(totals, epoch);
  return totals;
}

void forget_all() {
  reset_host_pool_statistics();
  if (cuda_backend != nullptr) cuda_backend->reset_caches();
  auto& registry = process_wide<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.settled = {};
  reset_gauges();
  ++epoch;
}

}  // namespace opx::profiler
