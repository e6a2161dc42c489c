#pragma once

#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <string>

#include "distributed/communication/comm_stats.hpp"
#include "executioner/rank_link.hpp"

namespace opx::mpi {

/// While this lasts, the thread's ops work on one rank's part of a sharded array.
class PartScope {
 public:
  /// Left out, `axes_after` says that the result has no sharded axis.
  PartScope(std::int64_t first, std::int64_t count, std::optional<std::size_t> axes_after = {});
  PartScope(const PartScope&) = delete;
  PartScope& operator=(const PartScope&) = delete;
  ~PartScope();

 private:
  friend class ThisRank;
  std::int64_t first_;
  std::int64_t count_;
  std::optional<std::size_t> axes_after_;
  const PartScope* outer_;
};

struct HeldPanic {
  std::exception_ptr panic;
  /// Ranks run the same sharded ops, so their number orders the ranks' panics.
  std::int64_t moment = 0;
  bool was_thrown = false;
};

/// The process, as one rank of the job. Any thread may use it.
class ThisRank final : public RankLink {
 public:
  /// MPI must be running at the first call.
  static ThisRank& get();

  [[nodiscard]] Dims global_index(Dims index) const override;
  [[nodiscard]] std::string describe_rank() const override;
  bool hold(const Panic& panic) override;
  [[nodiscard]] bool is_holding() const override;
  void throw_held() override;
  [[nodiscard]] std::string annotated(const std::string& report) const override {
    return ledger.annotated(report, rank, host_);
  }
  void forget_counts() override { ledger.clear(); }

  /// Its `panic` is null if none is held.
  HeldPanic take_held();
  /// For a panic that every rank holds, if any does.
  void throw_shared_panic();
  static void end_job_if_unheard(const HeldPanic& held);
  [[nodiscard]] bool is_forked_child() const { return getpid() != process_; }

  /// In MPI_COMM_WORLD.
  int rank = 0;
  int ranks = 1;
  std::atomic<int> open_groups = 0;
  std::atomic<std::int64_t> moment = 0;
  /// The last collective op threw on all of its ranks.
  std::atomic<bool> all_have_failed = false;
  Ledger ledger;

 private:
  ThisRank();

  pid_t process_ = getpid();
  std::string host_;
  mutable std::mutex mutex_;
  HeldPanic held_;
};

}  // namespace opx::mpi
