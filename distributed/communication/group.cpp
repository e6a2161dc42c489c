// A group's life. It hangs on the host's communicator as an attribute, and so learns when that is freed. A
// rank that leaves answers each header with its farewell until all have left, so that none waits for it in
// vain.

#include "distributed/communication/group.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "array/refusal.hpp"
#include "distributed/communication/round.hpp"
#include "support/process/lifetime.hpp"

namespace opx::mpi {
namespace {

struct Groups {
  std::mutex mutex;
  std::vector<std::shared_ptr<Group>> open;
};

/// All at once, since other ranks may be waiting in any of them.
void leave(const std::vector<std::shared_ptr<Group>>& groups) {
  if (groups.empty()) return;
  ThisRank& self = ThisRank::get();
  const bool is_last = self.open_groups == std::ssize(groups);
  const HeldPanic held = is_last ? self.take_held() : HeldPanic();
  ThisRank::end_job_if_unheard(held);

  std::list<std::pair<Group*, std::optional<Round>>> leaving;
  const auto say_farewell = [](Group& group, std::optional<Round>& round, const HeldPanic& panic) {
    Header farewell;
    farewell.first = Claim({"has ended"}, group.rank, {});
    round.emplace(group, farewell, panic, nullptr);
  };
  for (const std::shared_ptr<Group>& group : groups)
    say_farewell(*group, leaving.emplace_back(group.get(), std::nullopt).second, held);
  std::vector<Group*> reporting;
  for (; !leaving.empty(); std::this_thread::yield()) {
    for (auto next = leaving.begin(); next != leaving.end();) {
      auto& [group, round] = *next;
      int is_done = 0;
      MPI_Test(&round->request, &is_done, MPI_STATUS_IGNORE);
      if (is_done != 0 && round->header.dissent.rank < 0) {
        if ((round->header.flags & Header::wants_report) != 0) reporting.push_back(group);
        next = leaving.erase(next);
        continue;
      }
      if (is_done != 0) {
        static_cast<void>(round->conclude());
        say_farewell(*group, round, {});
      }
      ++next;
    }
  }
  // In the order of their making, which is the same on every rank.
  const auto reporter = std::ranges::find_if(groups, [&](const std::shared_ptr<Group>& group) {
    return group->size == self.ranks && std::ranges::count(reporting, group.get()) > 0;
  });
  if (reporter != groups.end()) (*reporter)->share_reports();
  for (const std::shared_ptr<Group>& group : groups) MPI_Comm_free(&group->communicator);
  self.open_groups -= static_cast<int>(groups.size());
}

/// Null stands for all groups.
int on_freed(MPI_Comm /*host*/, int /*key*/, void* group, void* /*unused*/) {
  auto& groups = process_wide<Groups>();
  std::vector<std::shared_ptr<Group>> left;
  {
    const std::lock_guard lock(groups.mutex);
    const auto is_left = [group](const std::shared_ptr<Group>& each) {
      return group == nullptr || each.get() == group;
    };
    std::ranges::copy_if(groups.open, std::back_inserter(left), is_left);
    std::erase_if(groups.open, is_left);
  }
  leave(left);
  return MPI_SUCCESS;
}

/// MPI_Finalize begins by freeing MPI_COMM_SELF's attributes, while all else still works.
int make_key() {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_freed, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_freed, &key, nullptr);
  return key;
}

}  // namespace

std::shared_ptr<Group> Group::of(MPI_Comm host, const Site& site) {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  if (has_started == 0 || has_ended != 0)
    refuse<ScopeError>("mpi::Communicator", site,
                       "MPI isn't running. Use it between MPI_Init and MPI_Finalize, or call mpi::world().");
  int joins_two = 0;
  if (host != MPI_COMM_NULL) MPI_Comm_test_inter(host, &joins_two);
  if (host == MPI_COMM_NULL || joins_two != 0)
    refuse<ConfigError>("mpi::Communicator", site,
                        "it is null or an intercommunicator. Pass one of a single group that has this rank.");

  static const int key = make_key();
  auto& groups = process_wide<Groups>();
  void* known = nullptr;
  int is_known = 0;
  MPI_Comm_get_attr(host, key, static_cast<void*>(&known), &is_known);
  const std::shared_ptr<Group> made = is_known != 0 ? nullptr : std::make_shared<Group>(host);
  const std::lock_guard lock(groups.mutex);
  if (is_known != 0) return *std::ranges::find(groups.open, known, &std::shared_ptr<Group>::get);
  MPI_Comm_set_attr(host, key, made.get());
  ++ThisRank::get().open_groups;
  return groups.open.emplace_back(made);
}

Group::Group(MPI_Comm host) {
  MPI_Comm_dup(host, &communicator);
  MPI_Comm_set_errhandler(communicator, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(communicator, &rank);
  MPI_Comm_size(communicator, &size);
}

}  // namespace opx::mpi
