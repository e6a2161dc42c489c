// A group is an attribute of the program's communicator, and so learns when that is freed. A rank that leaves
// answers each header with a farewell until all have left, so that no rank waits for it in vain.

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
  /// The key of opx's attribute on the program's communicators.
  int key = MPI_KEYVAL_INVALID;
};

const LockedAcrossFork<Groups> groups_fork_lock;

/// Leaves all the groups at once, since other ranks may be waiting in any of them.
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
  // The groups are in the order of their creation, which is the same on every rank.
  const auto reporter = std::ranges::find_if(groups, [&](const std::shared_ptr<Group>& group) {
    return group->size == self.ranks && std::ranges::count(reporting, group.get()) > 0;
  });
  if (reporter != groups.end()) (*reporter)->share_reports();
  for (const std::shared_ptr<Group>& group : groups) MPI_Comm_free(&group->communicator);
  self.open_groups -= static_cast<int>(groups.size());
}

/// A null `group` means all groups.
int on_freed(MPI_Comm /*original*/, int /*key*/, void* group, void* /*unused*/) {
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

std::shared_ptr<Group> Group::of(MPI_Comm original, const Site& site) {
  auto& groups = process_wide<Groups>();
  {
    // This takes no call of MPI, so any thread may ask for a rank.
    const std::lock_guard lock(groups.mutex);
    const auto known = std::ranges::find(groups.open, original, &Group::original);
    if (known != groups.open.end()) return *known;
  }
  if (!is_running())
    refuse<ScopeError>("mpi::Communicator", site,
                       "MPI isn't running. Use it between MPI_Init and MPI_Finalize, or call mpi::world().");
  if (ThisRank::existing() != nullptr && ThisRank::get().is_forked_child())
    refuse<ScopeError>("mpi::Communicator", site,
                       "this is a forked child, which can't call MPI. Make it before the fork.");
  require_mpi_thread("mpi::Communicator", site);
  int joins_two = 0;
  if (original != MPI_COMM_NULL) MPI_Comm_test_inter(original, &joins_two);
  if (original == MPI_COMM_NULL || joins_two != 0)
    refuse<ConfigError>("mpi::Communicator", site,
                        "it is null or an intercommunicator. Pass one of a single group that has this rank.");

  ThisRank& self = ThisRank::get();
  const auto made = std::make_shared<Group>(original, site);
  const std::lock_guard lock(groups.mutex);
  if (groups.key == MPI_KEYVAL_INVALID) groups.key = make_key();
  MPI_Comm_set_attr(original, groups.key, made.get());
  ++self.open_groups;
  return groups.open.emplace_back(made);
}

Group::Group(MPI_Comm given, const Site& site) : original(given) {
  // The program's communicator may have a handler that lets errors return.
  if (MPI_Comm_dup(original, &communicator) != MPI_SUCCESS)
    refuse<ScopeError>(
        "mpi::Communicator", site,
        "MPI_Comm_dup failed, as it does when no communicator is left. Free those that you no longer use.");
  MPI_Comm_set_errhandler(communicator, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(communicator, &rank);
  MPI_Comm_size(communicator, &size);
}

}  // namespace opx::mpi
