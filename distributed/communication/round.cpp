#include <thread>
#include <utility>

#include "distributed/communication/remote_error.hpp"
#include "distributed/communication/round.hpp"

namespace opx::mpi {
namespace {

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's own signature.
void merge_headers(void* earlier, void* later, int* count, MPI_Datatype* /*type*/) {
  for (int i = 0; i < *count; ++i)
    Header::merge(static_cast<const Header*>(earlier)[i], static_cast<Header*>(later)[i]);
}

}  // namespace

void wait_for(MPI_Request& request) {
  for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), is_done == 0;)
    std::this_thread::yield();
}

Records::Records(int bytes, MPI_User_function* function) {
  // The type is made of words if it can be, so that MPI aligns what it hands to the function.
  const bool in_words = bytes % sizeof(Word) == 0;
  MPI_Type_contiguous(in_words ? bytes / static_cast<int>(sizeof(Word)) : bytes,
                      in_words ? MPI_UINT64_T : MPI_BYTE, &type);
  MPI_Type_commit(&type);
  if (function != nullptr) MPI_Op_create(function, 0, &op);
}

Records::~Records() {
  MPI_Type_free(&type);
  if (op != MPI_OP_NULL) MPI_Op_free(&op);
}

Round::Round(Group& group, const Header& own, const HeldPanic& held, const std::exception_ptr& error)
    : header(own),
      group_(group),
      remote_error_(held.panic ? held.panic : error),
      headers_(sizeof(Header), merge_headers) {
  if (remote_error_) header.remote_error = held.panic ? held.call_time : Header::error;
  header.failed_rank = group.rank;
  if (wants_reports()) header.flags |= Header::wants_report;
  MPI_Iallreduce(MPI_IN_PLACE, &header, 1, headers_.type, headers_.op, group.communicator, &request);
}

std::exception_ptr Round::conclude() {
  if (header.remote_error == Header::no_failed_rank) return nullptr;
  std::vector<std::uint8_t> bytes;
  if (header.failed_rank == group_.rank) bytes = pack_remote_error(remote_error_, ThisRank::get().rank);
  int size = static_cast<int>(bytes.size());
  MPI_Bcast(&size, 1, MPI_INT, header.failed_rank, group_.communicator);
  bytes.resize(size);
  MPI_Bcast(bytes.data(), size, MPI_BYTE, header.failed_rank, group_.communicator);
  // The reports are written now, since the job ends if nothing catches the panic.
  const bool is_first_panic =
      header.remote_error != Header::error && !std::exchange(group_.has_panicked, true);
  if (is_first_panic && (header.flags & Header::wants_report) != 0) group_.share_reports();
  return unpack_remote_error(bytes);
}

}  // namespace opx::mpi
