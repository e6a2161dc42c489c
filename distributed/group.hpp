#pragma once

#include <mpi.h>

#include <exception>
#include <memory>

#include "distributed/header.hpp"
#include "distributed/this_rank.hpp"
#include "opx/mpi.hpp"

namespace opx::mpi {

/// Polls, and yields between polls. Some libraries' own waits spin, which starves a rank on the same core.
void wait_for(MPI_Request& request);

/// A type of so many bytes, and maybe an op on it that takes ranks in their order.
class Records {
 public:
  explicit Records(int bytes, MPI_User_function* function = nullptr);
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;
  ~Records();

  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op op = MPI_OP_NULL;
};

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

/// One header's all-reduce, and the telling of any rank's trouble.
class Round {
 public:
  /// The trouble is a held panic or, failing that, `error`. Either may be null.
  Round(Group& group, const Header& own, const HeldPanic& held, const std::exception_ptr& error);
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;
  ~Round() = default;

  /// Once `request` is complete. Gives what all ranks are to throw, or null.
  std::exception_ptr conclude();

  Header header;
  MPI_Request request = MPI_REQUEST_NULL;

 private:
  Group& group_;
  std::exception_ptr trouble_;
  Records headers_;
};

}  // namespace opx::mpi
