#pragma once

#include <mpi.h>

#include <exception>

#include "distributed/communication/group.hpp"
#include "distributed/communication/header.hpp"
#include "distributed/communication/this_rank.hpp"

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
