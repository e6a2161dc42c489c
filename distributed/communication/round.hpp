#pragma once

#include <mpi.h>

#include <exception>

#include "distributed/communication/group.hpp"
#include "distributed/communication/header.hpp"
#include "distributed/communication/this_rank.hpp"

namespace opx::mpi {

/// Polls, and yields between polls. Some libraries' own waits spin, which starves a rank on the same core.
void wait_for(MPI_Request& request);

/// An MPI datatype of `bytes` bytes and, given a function, an MPI op that merges in the order of the ranks.
class Records {
 public:
  explicit Records(int bytes, MPI_User_function* function = nullptr);
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;
  ~Records();

  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op op = MPI_OP_NULL;
};

/// One all-reduce of a header, and the broadcast of the error if any rank has failed.
class Round {
 public:
  /// This rank fails with the held panic or, if there is none, with `error`. Either may be null.
  Round(Group& group, const Header& own, const HeldPanic& held, const std::exception_ptr& error);
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  /// Returns what all ranks are to throw, or null. `request` must be complete.
  std::exception_ptr conclude();

  Header header;
  MPI_Request request = MPI_REQUEST_NULL;

 private:
  Group& group_;
  std::exception_ptr remote_error_;
  Records headers_;
};

}  // namespace opx::mpi
