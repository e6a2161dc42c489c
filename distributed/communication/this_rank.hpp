#pragma once

#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "distributed/communication/comm_stats.hpp"
#include "executioner/rank_link.hpp"

namespace opx::mpi {

/// While this lasts, the thread's ops work on one rank's part of a sharded array.
class PartScope {
 public:
  /// `axis` is the result's sharded axis, if it has one. A negative one counts from the end. Bit i of
  /// `whole_operands` is set if operand i isn't divided among the ranks.
  PartScope(std::int64_t first, std::int64_t count, std::optional<std::int64_t> axis = {},
            unsigned whole_operands = 0);
  PartScope(const PartScope&) = delete;
  PartScope& operator=(const PartScope&) = delete;
  ~PartScope();

 private:
  friend class ThisRank;
  std::int64_t first_;
  std::int64_t count_;
  std::optional<std::int64_t> axis_;
  unsigned whole_operands_;
  const PartScope* outer_;
};

struct HeldPanic {
  std::exception_ptr panic;
  /// Ranks run the same sharded ops, so their number orders the ranks' panics.
  std::int64_t call_time = 0;
  bool was_thrown = false;
  /// The number of further ops that have panicked since.
  mutable std::int64_t repeats = 0;
};

/// Whether MPI has been initialised and not yet finalised.
bool is_running();
/// Whether MPI's level of thread support lets this thread call it. MPI must be running.
bool may_call_mpi();
/// Throws `ScopeError` unless `may_call_mpi()` holds.
void require_mpi_thread(std::string_view asked, const Site& site);

/// The process, as one rank of the job. Any thread may use it.
class ThisRank final : public RankLink {
 public:
  /// At the first call, MPI must be running, and `may_call_mpi()` must hold.
  static ThisRank& get();
  /// Returns null until `get` has been called.
  static ThisRank* existing();

  [[nodiscard]] Dims global_index(Dims index) const override;
  [[nodiscard]] bool has_whole_operand(std::size_t place) const override;
  [[nodiscard]] std::string describe_rank() const override;
  bool hold(const Panic& panic) override;
  [[nodiscard]] bool is_holding() const override;
  void throw_held() override;
  [[nodiscard]] std::string annotated(const std::string& report) const override {
    return is_forked_child() ? report : comm_stats.annotated(report, rank, node_name_);
  }
  void forget_counts() override { comm_stats.clear(); }

  /// The result's `panic` is null if none is held.
  HeldPanic take_held();
  /// Throws the held panic, if any. Call it only where all ranks would hold the same one.
  void throw_shared_panic();
  static void end_job_if_unheard(const HeldPanic& held);
  [[nodiscard]] bool is_forked_child() const { return getpid() != process_; }

  /// The rank and the size in MPI_COMM_WORLD.
  int rank = 0;
  int ranks = 1;
  std::atomic<int> open_groups = 0;
  std::atomic<std::int64_t> call_time = 0;
  /// The last collective op threw on all of its ranks.
  std::atomic<bool> all_have_failed = false;
  CommStats comm_stats;

 private:
  ThisRank();

  pid_t process_ = getpid();
  std::string node_name_;
  HeldPanic held_;
};

}  // namespace opx::mpi
