#include <cstdlib>
#include <mutex>
#include <ostream>

#include "array/refusal.hpp"
#include "distributed/communication/collective.hpp"
#include "executioner/profiling/report_files.hpp"

namespace opx::mpi {
namespace {

/// A rank that fails alone doesn't wait for the others, so that the launcher ends them.
void end_mpi(int status, void* /*unused*/) {
  if (!is_running() || ThisRank::get().is_forked_child()) return;
  if ((status == 0 || ThisRank::get().all_have_failed) && may_call_mpi()) {
    MPI_Finalize();
  } else {
    ThisRank::end_job_if_unheard(ThisRank::get().take_held());
  }
}

}  // namespace

Communicator::Communicator(MPI_Comm communicator, Site site) : group_(Group::of(communicator, site)) {}

int Communicator::rank() const { return group_->rank; }

int Communicator::size() const { return group_->size; }

const std::shared_ptr<Group>& group_of(const Communicator& communicator) { return communicator.group_; }

Communicator world(Site site) {
  static std::once_flag once;
  std::call_once(once, [] {
    int has_started = 0;
    MPI_Initialized(&has_started);
    if (has_started != 0) return;
    int granted = 0;  // `may_call_mpi` queries the level itself, since the program may have started MPI.
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    on_exit(end_mpi, nullptr);
  });
  return {MPI_COMM_WORLD, site};
}

std::ostream& on_first_rank(std::ostream& stream) {
  thread_local std::ostream nowhere(nullptr);
  const bool knows_rank = ThisRank::existing() != nullptr || (is_running() && may_call_mpi());
  const bool is_first = knows_rank ? ThisRank::get().rank == 0 : expand_report_pattern("%r") == "0";
  return is_first ? stream : nowhere;
}

Device take_next_gpu(const Communicator& communicator, Site site) {
  Group& group = *group_of(communicator);
  const Collective collective(group, "mpi.take_next_gpu", site, [&](Offer& /*offer*/) {
    if (cuda::device_count() == 0)
      refuse<DeviceError>("mpi::take_next_gpu", site, cuda::problem().value_or("the node has no GPU."));
  });
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(group.communicator, MPI_COMM_TYPE_SHARED, group.rank, MPI_INFO_NULL, &node);
  int place = 0;
  MPI_Comm_rank(node, &place);
  MPI_Comm_free(&node);
  const Device device = Device::cuda(place % cuda::device_count());
  set_default_device(device);
  return device;
}

void barrier(const Communicator& communicator, Site site) {
  const Collective collective(*group_of(communicator), "mpi.barrier", site, [](Offer& /*offer*/) {});
}

}  // namespace opx::mpi
