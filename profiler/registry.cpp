// Knows every thread's table, and keeps the counts of threads that have ended.

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "backends/device_backend.hpp"
#include "profiler/thread_table.hpp"
#include "support/lifetime.hpp"

namespace opx::profiler {
namespace {

std::atomic<std::uint64_t> epoch{0};

struct Registry {
  std::mutex mutex;
  std::vector<ThreadTable*> tables;
  /// Those of ended threads, and all panics.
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
  ++epoch;
}

const LockedAcrossFork<Registry> registry_fork_lock;
[[maybe_unused]] const int child_handler = pthread_atfork(nullptr, nullptr, start_child);

}  // namespace

void record_call(const CallRecord& call) {
  PerThread<RegisteredTable>::get().table.record(call, epoch.load(std::memory_order_relaxed));
}

void record_blas(const BlasCall& call, std::int64_t ticks, std::int64_t copied_bytes) {
  PerThread<RegisteredTable>::get().table.record(call, {1, ticks, copied_bytes},
                                                 epoch.load(std::memory_order_relaxed));
}

void record_panic(std::string_view op, std::string_view label, const Site& site, std::int64_t nan_count,
                  std::int64_t inf_count) {
  auto& registry = process_wide<Registry>();
  const std::lock_guard lock(registry.mutex);
  const SiteKey key{site.file, site.line, std::string(op)};
  ++registry.settled.panics.try_emplace(key, PanicTotals{0, nan_count, inf_count, std::string(label)})
        .first->second.count;
}

Totals collect_totals() {
  auto& registry = process_wide<Registry>();
  const std::lock_guard lock(registry.mutex);
  Totals totals = registry.settled;
  for (ThreadTable* const table : registry.tables) table->add_to(totals, epoch);
  return totals;
}

void forget_all() {
  reset_host_pool_statistics();
  if (cuda_backend != nullptr) cuda_backend->reset_caches();
  auto& registry = process_wide<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.settled = {};
  ++epoch;
}

}  // namespace opx::profiler
