#pragma once

#include <mpi.h>

#include <memory>

#include "opx/mpi.hpp"

namespace opx::mpi {

/// The ranks of one communicator. MPI's own errors end the job, so no call's status needs a look.
class Group {
 public:
  /// Collective the first time.
  static std::shared_ptr<Group> of(MPI_Comm host, const Site& site);
  explicit Group(MPI_Comm host);

  /// Collective. Rank 0 writes one report for all, if the whole job is here.
  void share_reports() const;

  MPI_Comm communicator = MPI_COMM_NULL;
  int rank = 0;
  int size = 1;
  bool has_panicked = false;
};

const std::shared_ptr<Group>& group_of(const Communicator& communicator);

}  // namespace opx::mpi
