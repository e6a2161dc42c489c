#include "distributed/communication/this_rank.hpp"

#include <fmt/format.h>
#include <mpi.h>
#include <sys/ioctl.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "array/refusal.hpp"
#include "support/process/lifetime.hpp"

namespace opx::mpi {
namespace {

constinit thread_local const PartScope* current_part = nullptr;

/// This many panics with no collective op between them mean a loop that the NaN keeps from ending.
constexpr std::int64_t most_repeats = 50'000;

/// The lock guards the creation of the instance, and its held panic.
struct RankState {
  std::mutex mutex;
  /// It is never deleted, since the last report is made after static objects have gone.
  std::atomic<ThisRank*> instance = nullptr;
};

const LockedAcrossFork<RankState> rank_fork_lock;

std::mutex& rank_mutex() { return process_wide<RankState>().mutex; }

/// MPICH's launcher drops what it hasn't yet read from a rank that aborts.
void wait_for_stderr() {
  int unread = 0;
  for (int tries = 0; tries < 200 && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace

bool is_running() {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return has_started != 0 && has_ended == 0;
}

// Any thread may make these two calls, at any level.
bool may_call_mpi() {
  int level = MPI_THREAD_SINGLE;
  int is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  return level >= MPI_THREAD_SERIALIZED || is_main != 0;
}

void require_mpi_thread(std::string_view asked, const Site& site) {
  if (may_call_mpi()) return;
  refuse<ScopeError>(
      asked, site,
      "MPI's level of thread support lets only the thread that started it make this call. Make it "
      "on that thread, or start MPI by MPI_Init_thread with MPI_THREAD_SERIALIZED.");
}

PartScope::PartScope(std::int64_t first, std::int64_t count, std::optional<std::int64_t> axis,
                     unsigned whole_operands)
    : first_(first),
      count_(count),
      axis_(axis),
      whole_operands_(whole_operands),
      outer_(std::exchange(current_part, this)) {
  ++ThisRank::get().call_time;
}

PartScope::~PartScope() {
  current_part = outer_;
  ++ThisRank::get().call_time;
}

ThisRank::ThisRank() : node_name_(MPI_MAX_PROCESSOR_NAME, 0) {
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int length = 0;
  MPI_Get_processor_name(node_name_.data(), &length);
  node_name_.resize(length);
  set_rank_link(*this);
}

ThisRank& ThisRank::get() {
  if (existing() == nullptr) {
    const std::lock_guard lock(rank_mutex());
    if (existing() == nullptr) process_wide<RankState>().instance = new ThisRank;
  }
  return *existing();
}

ThisRank* ThisRank::existing() { return process_wide<RankState>().instance; }

Dims ThisRank::global_index(Dims index) const {
  if (current_part == nullptr || !current_part->axis_) return index;
  const std::int64_t axis = *current_part->axis_;
  const auto rank_of_index = static_cast<std::int64_t>(index.size());
  if (axis >= -rank_of_index && axis < rank_of_index) index[axis] += current_part->first_;
  return index;
}

bool ThisRank::has_whole_operand(std::size_t place) const {
  return current_part != nullptr && ((current_part->whole_operands_ >> place) & 1U) != 0;
}

std::string ThisRank::describe_rank() const {
  std::string text = fmt::format("rank {} of {} ({})", rank, ranks, node_name_);
  if (current_part == nullptr || current_part->count_ == 0) return text;
  return fmt::format("{}, which has rows {} to {}", text, current_part->first_,
                     current_part->first_ + current_part->count_ - 1);
}

bool ThisRank::hold(const Panic& panic) {
  if (open_groups == 0 || is_forked_child()) return false;
  const std::lock_guard lock(rank_mutex());
  if (held_.panic) return held_.repeats < most_repeats;
  held_ = {std::make_exception_ptr(panic), call_time};
  // The panic is announced now, since the NaN may hang or crash the program before its next collective op.
  std::fprintf(stderr, "opx: rank %d panicked in %s at %s. That waits for the next collective op.\n", rank,
               panic.op().c_str(), to_string(panic.where()).c_str());
  return true;
}

bool ThisRank::is_holding() const {
  if (is_forked_child()) return false;
  const std::lock_guard lock(rank_mutex());
  return held_.panic != nullptr && ++held_.repeats < most_repeats;
}

void ThisRank::throw_held() {
  if (is_forked_child()) return;
  const std::lock_guard lock(rank_mutex());
  if (!held_.panic) return;
  held_.was_thrown = true;
  std::rethrow_exception(held_.panic);
}

void ThisRank::throw_shared_panic() {
  const HeldPanic held = take_held();
  if (!held.panic) return;
  all_have_failed = true;
  std::rethrow_exception(held.panic);
}

void ThisRank::end_job_if_unheard(const HeldPanic& held) {
  if (!held.panic || held.was_thrown) return;
  try {
    std::rethrow_exception(held.panic);
  } catch (const Panic& panic) {
    std::fprintf(stderr, "%s\nopx: the rank has no collective op left to throw this.\n", panic.what());
  }
  if (wants_reports()) {
    const profiler::Report own = profiler::report();
    write_rank_reports(&own);
  }
  wait_for_stderr();
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

HeldPanic ThisRank::take_held() {
  const std::lock_guard lock(rank_mutex());
  return std::exchange(held_, {});
}

}  // namespace opx::mpi
