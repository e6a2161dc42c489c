#include "backends/cpu/runtime/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

#include "support/process/float_mode.hpp"

namespace opx::cpu {
namespace {

std::atomic<bool> team_taken{false};
std::atomic<int> blas_calls{0};
std::atomic<int> forks{0};

void pause_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

/// A forked child has none of the team's threads, and would wait for them for ever, as it would for what
/// OpenBLAS had locked. So a fork waits for both and ends the team; each process starts a new one when it
/// needs to.
void before_fork() {
  ++forks;
  while (blas_calls > 0 || team_taken.exchange(true)) pause_briefly();
  omp_pause_resource_all(omp_pause_soft);
}

void after_fork_in_parent() {
  team_taken = false;
  --forks;
}

void after_fork_in_child() {
  team_taken = false;
  blas_calls = forks = 0;
}

/// At first use, so that these run before the handlers that lock what the team's threads may still need.
void prepare_for_forks() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

bool Team::claim() {
  prepare_for_forks();
  return omp_in_parallel() == 0 && forks == 0 && !team_taken.exchange(true, std::memory_order_acquire);
}

void Team::release() { team_taken.store(false, std::memory_order_release); }

Findings Team::share_among_threads(std::int64_t tasks,
                                   const std::function<Findings(std::int64_t, std::int64_t)>& work) const {
  Findings findings;
  std::exception_ptr failure;
#pragma omp parallel num_threads(size_)
  {
    const DefaultFloatMode float_mode;
    const auto boundary = [tasks, threads = std::int64_t{omp_get_num_threads()}](std::int64_t thread) {
      return tasks / threads * thread + std::min(thread, tasks % threads);
    };
    const std::int64_t begin = boundary(omp_get_thread_num());
    const std::int64_t end = boundary(omp_get_thread_num() + 1);
    try {
      if (const Findings own = begin < end ? work(begin, end) : Findings(); own.any()) {
#pragma omp critical(opx_findings)
        findings.merge(own);
      }
    } catch (...) {
#pragma omp critical(opx_findings)
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return findings;
}

BlasThreads::InFlight::InFlight() {
  prepare_for_forks();
  for (++blas_calls; forks > 0; ++blas_calls) {
    --blas_calls;
    while (forks > 0) pause_briefly();
  }
}

BlasThreads::InFlight::~InFlight() { --blas_calls; }

// OpenBLAS's OpenMP build follows the caller's OpenMP count. openblas_set_num_threads would overwrite that
// for good.
BlasThreads::BlasThreads(int wanted) : team_(wanted), host_count_(omp_get_max_threads()) {
  omp_set_num_threads(team_.size());
}

BlasThreads::~BlasThreads() { omp_set_num_threads(host_count_); }

}  // namespace opx::cpu
