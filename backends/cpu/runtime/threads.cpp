#include "backends/cpu/runtime/threads.hpp"

#include <cblas.h>
#include <omp.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <limits>
#include <thread>

#include "support/process/float_mode.hpp"

/// OpenBLAS's constructor, which does nothing unless its destructor has run.
extern "C" [[gnu::weak]] void gotoblas_init();

namespace opx::cpu {
namespace {

std::atomic<bool> team_taken{false};
std::atomic<int> blas_calls{0};
/// The forks and exits that are under way. No BLAS call starts during one, and no op takes the team.
std::atomic<int> pauses{0};
std::atomic<bool> has_process_handlers{false};
/// Threads that race to register the handlers may each do so, and only one set is to act.
thread_local int fork_handlers_entered = 0;

constexpr int no_status = std::numeric_limits<int>::min();
std::atomic<int> exit_status{no_status};
std::atomic<bool> is_paused_for_exit{false};
constexpr std::chrono::seconds time_for_exit{1};

void pause_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

/// A forked child has none of the team's threads, and would wait for them for ever, as it would for what
/// OpenBLAS had locked. So a fork waits for both and ends the team; each process starts a new one when it
/// needs to.
void before_fork() {
  if (fork_handlers_entered++ > 0) return;
  ++pauses;
  while (blas_calls > 0 || team_taken.exchange(true)) pause_briefly();
  omp_pause_resource_all(omp_pause_soft);
}

void after_fork_in_parent() {
  if (--fork_handlers_entered > 0) return;
  team_taken = false;
  --pauses;
}

void after_fork_in_child() {
  team_taken = false;
  fork_handlers_entered = blas_calls = pauses = 0;
}

/// Runs at first use, so that the fork handlers run before those that lock what the team's threads may still
/// need. It takes no lock, not even a static variable's, since a child might inherit that.
void register_process_handlers() {
  if (has_process_handlers) return;
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  on_exit([](int status, void* /*unused*/) { exit_status = status; }, nullptr);
  has_process_handlers = true;
}

/// OpenBLAS's destructor, which runs after this last one of opx's, would crash the calls of threads that are
/// still running. So those stop before their next call, and the exit waits for the present ones.
[[gnu::destructor(101)]] void end_blas_calls() {
  ++pauses;
  // A call may take hours, or never end if the exit came from within it, as from a signal's handler. The
  // program's own handlers and destructors have run by now, so the process can end without the rest.
  const auto deadline = std::chrono::steady_clock::now() + time_for_exit;
  while (blas_calls > 0) {
    if (exit_status != no_status && std::chrono::steady_clock::now() > deadline) {
      std::cout.flush();
      std::clog.flush();
      fcloseall();
      _exit(exit_status);
    }
    pause_briefly();
  }
  is_paused_for_exit = true;
}

void wait_while_paused() {
  auto deadline = std::chrono::steady_clock::now() + time_for_exit;
  for (; pauses > 0; pause_briefly()) {
    if (!is_paused_for_exit) {
      deadline = std::chrono::steady_clock::now() + time_for_exit;
    } else if (std::chrono::steady_clock::now() > deadline && is_paused_for_exit.exchange(false)) {
      // The process hasn't ended, so a later library's destructor is waiting for this thread.
      if (gotoblas_init != nullptr) gotoblas_init();
      --pauses;
    }
  }
}

}  // namespace

bool Team::claim() {
  register_process_handlers();
  return omp_in_parallel() == 0 && pauses == 0 && !team_taken.exchange(true, std::memory_order_acquire);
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
  register_process_handlers();
  for (++blas_calls; pauses > 0; ++blas_calls) {
    --blas_calls;
    wait_while_paused();
  }
}

BlasThreads::InFlight::~InFlight() { --blas_calls; }

// OpenBLAS's OpenMP build follows the caller's OpenMP count. openblas_set_num_threads would overwrite that
// for good.
BlasThreads::BlasThreads(int wanted, int callers)
    : buffers_(wanted, callers), team_(buffers_.threads()), callers_count_(omp_get_max_threads()) {
  omp_set_num_threads(team_.size());
}

BlasThreads::~BlasThreads() { omp_set_num_threads(callers_count_); }

RangeFlags BlasThreads::take_range_flags() const {
  // The pthread build's threads can't be asked, so its results are always examined.
  if (openblas_get_parallel() == OPENBLAS_THREAD) return all_range_flags;
  if (team_.size() == 1) return cpu::take_range_flags();
  std::atomic<RangeFlags> flags{0};
#pragma omp parallel num_threads(team_.size())
  if (const RangeFlags own = cpu::take_range_flags(); own != 0) flags |= own;
  return flags;
}

}  // namespace opx::cpu
