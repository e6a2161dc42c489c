#pragma once

#include <mpi.h>

#include <memory>

#include "opx/mpi.hpp"

namespace opx::mpi {

/// The ranks of one communicator. MPI's own errors end the job, so no call's status needs checking.
class Group {
 public:
  /// The first call for a communicator is collective.
  static std::shared_ptr<Group> of(MPI_Comm original, const Site& site);
  Group(MPI_Comm given, const Site& site);

  /// Has rank 0 write one report for all, if the group is the whole job. This call is collective.
  void share_reports() const;

  /// The communicator that the program gave, and opx's duplicate of it.
  MPI_Comm original;
  MPI_Comm communicator = MPI_COMM_NULL;
  int rank = 0;
  int size = 1;
  bool has_panicked = false;
};

const std::shared_ptr<Group>& group_of(const Communicator& communicator);

}  // namespace opx::mpi
