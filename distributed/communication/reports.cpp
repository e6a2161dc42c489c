#include <cstdio>
#include <string>
#include <utility>

#include "distributed/communication/group.hpp"
#include "distributed/communication/this_rank.hpp"
#include "executioner/profiling/report_files.hpp"

namespace opx::mpi {

void Group::share_reports() const {
  if (size != ThisRank::get().ranks) return write_reports();
  profiler::Report merged = profiler::report();
  // The ranks form a binomial tree, so that none merges more than log2(size) others.
  for (int step = 1; step < size; step *= 2) {
    if (rank % (2 * step) != 0) {
      const std::string text = merged.json();
      MPI_Send(text.data(), static_cast<int>(text.size()), MPI_CHAR, rank - step, 0, communicator);
      break;
    }
    if (rank + step >= size) continue;
    MPI_Status status;
    MPI_Probe(rank + step, 0, communicator, &status);
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    std::string text(length, 0);
    MPI_Recv(text.data(), length, MPI_CHAR, rank + step, 0, communicator, MPI_STATUS_IGNORE);
    try {
      merged = profiler::Report::merge({merged, profiler::Report::from_json(std::move(text))});
    } catch (const FormatError& error) {
      std::fprintf(stderr, "opx: the report of rank %d and its followers is left out: %s\n", rank + step,
                   error.what());
    }
  }
  write_rank_reports(rank == 0 ? &merged : nullptr);
  MPI_Barrier(communicator);  // A rank that aborted now would have the writer killed.
}

}  // namespace opx::mpi
