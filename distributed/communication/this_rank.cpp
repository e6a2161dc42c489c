#include "distributed/communication/this_rank.hpp"

#include <fmt/core.h>
#include <mpi.h>
#include <sys/ioctl.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

namespace opx::mpi {
namespace {

constinit thread_local const PartScope* current_part = nullptr;

/// MPICH's launcher drops what it hasn't yet read from a rank that aborts.
void wait_for_stderr() {
  int unread = 0;
  for (int tries = 0; tries < 200 && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace

PartScope::PartScope(std::int64_t first, std::int64_t count, std::optional<std::size_t> axes_after)
    : first_(first), count_(count), axes_after_(axes_after), outer_(std::exchange(current_part, this)) {
  ++ThisRank::get().moment;
}

PartScope::~PartScope() {
  current_part = outer_;
  ++ThisRank::get().moment;
}

ThisRank::ThisRank() : host_(MPI_MAX_PROCESSOR_NAME, 0) {
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int length = 0;
  MPI_Get_processor_name(host_.data(), &length);
  host_.resize(length);
  set_rank_link(*this);
}

ThisRank& ThisRank::get() {
  static auto* const instance = new ThisRank;  // The last report is made after static objects have gone.
  return *instance;
}

Dims ThisRank::global_index(Dims index) const {
  if (current_part != nullptr && current_part->axes_after_ && *current_part->axes_after_ < index.size())
    index[index.size() - 1 - *current_part->axes_after_] += current_part->first_;
  return index;
}

std::string ThisRank::describe_rank() const {
  std::string text = fmt::format("rank {} of {} ({})", rank, ranks, host_);
  if (current_part == nullptr || current_part->count_ == 0) return text;
  return fmt::format("{}, which has rows {} to {}", text, current_part->first_,
                     current_part->first_ + current_part->count_ - 1);
}

bool ThisRank::hold(const Panic& panic) {
  if (open_groups == 0 || is_forked_child()) return false;
  const std::lock_guard lock(mutex_);
  if (held_.panic) return true;
  held_ = {std::make_exception_ptr(panic), moment};
  // The NaN may hang or crash the host before it gets there.
  std::fprintf(stderr, "opx: rank %d panicked in %s at %s. That waits for the next collective op.\n", rank,
               panic.op().c_str(), to_string(panic.where()).c_str());
  return true;
}

bool ThisRank::is_holding() const {
  if (is_forked_child()) return false;
  const std::lock_guard lock(mutex_);
  return held_.panic != nullptr;
}

void ThisRank::throw_held() {
  if (is_forked_child()) return;
  const std::lock_guard lock(mutex_);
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
  const std::lock_guard lock(mutex_);
  return std::exchange(held_, {});
}

}  // namespace opx::mpi
