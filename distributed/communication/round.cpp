#include <thread>
#include <utility>

#include "distributed/communication/round.hpp"
#include "distributed/trouble.hpp"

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
  // In words where it can be, so that the library aligns what it hands to the function.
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
      trouble_(held.panic ? held.panic : error),
      headers_(sizeof(Header), merge_headers) {
  if (trouble_) header.trouble = held.panic ? held.moment : Header::error;
  header.troubled_rank = group.rank;
  if (wants_reports()) header.flags |= Header::wants_report;
  MPI_Iallreduce(MPI_IN_PLACE, &header, 1, headers_.type, headers_.op, group.communicator, &request);
}

std::exception_ptr Round::conclude() {
  if (header.trouble == Header::no_trouble) return nullptr;
  std::vector<std::uint8_t> bytes;
  if (header.troubled_rank == group_.rank) bytes = packed_trouble(trouble_, ThisRank::get().rank);
  int size = static_cast<int>(bytes.size());
  MPI_Bcast(&size, 1, MPI_INT, header.troubled_rank, group_.communicator);
  bytes.resize(size);
  MPI_Bcast(bytes.data(), size, MPI_BYTE, header.troubled_rank, group_.communicator);
  // If nothing catches it, this is the last chance.
  const bool is_first_panic = header.trouble != Header::error && !std::exchange(group_.has_panicked, true);
  if (is_first_panic && (header.flags & Header::wants_report) != 0) group_.share_reports();
  return unpacked_trouble(bytes);
}

}  // namespace opx::mpi
