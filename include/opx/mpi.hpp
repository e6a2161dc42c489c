#pragma once

// A sharded array's rows are shared out among MPI ranks. Link `opx::mpi`. docs/mpi.md has the rules.
//
// A sharded array is an `Array` with the whole shape, and takes the usual ops. What is *collective* must be
// called by every rank of the communicator, in the same order. Below MPI_THREAD_SERIALIZED, only the thread
// that started MPI may call it.

#include <mpi.h>

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>

#include "opx/opx.hpp"

namespace opx::mpi {

class Group;

/// opx's own duplicate of one of the program's communicators, which lasts until that is freed or MPI ends.
class OPX_API Communicator {
 public:
  /// Collective the first time for each communicator. MPI must be running.
  Communicator(MPI_Comm communicator, Site site = Site::here());

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

 private:
  friend const std::shared_ptr<Group>& group_of(const Communicator& communicator);
  std::shared_ptr<Group> group_;
};

/// Returns the communicator of all ranks. If the program hasn't started MPI, this does, and ends it at exit.
OPX_API Communicator world(Site site = Site::here());

/// Returns `stream` on rank 0 of the job, and on the others a stream that drops what it is given.
OPX_API std::ostream& on_first_rank(std::ostream& stream);

/// Collective. The ranks of each node take its GPUs in turn, as their default device.
OPX_API Device take_next_gpu(const Communicator& communicator, Site site = Site::here());

/// Collective. It only throws what any collective call would: a rank's panic, or a disagreement.
OPX_API void barrier(const Communicator& communicator, Site site = Site::here());

// These make a sharded array. `load` and `scatter` deal the rows out evenly, in the order of the ranks.

/// Collective. Each rank reads only its own rows of a plain .npy file, but the whole of any other file.
OPX_API Array load(const Communicator& communicator, const std::filesystem::path& path,
                   Site site = Site::here());

struct ScatterOptions {
  int root = 0;
};

/// Collective. Only the root's `whole` is read; the others may pass `{}`.
OPX_API Array scatter(const Communicator& communicator, const Array& whole,
                      const ScatterOptions& options = {}, Site site = Site::here());

/// Collective. Each rank gives its own rows, which may be any number or none. They aren't copied.
OPX_API Array from_rows(const Communicator& communicator, const Array& rows, Site site = Site::here());

/// Returns an array that is sharded like `model`, with `part` as this rank's part.
OPX_API Array with_rows(const Array& model, const Array& part, Site site = Site::here());

// These inspect a sharded array.

[[nodiscard]] OPX_API bool is_sharded(const Array& x);
/// This rank's part, with no copy.
[[nodiscard]] OPX_API Array local(const Array& x, Site site = Site::here());
/// Returns where this rank's part starts along the sharded axis, which is axis 0 unless x was transposed.
[[nodiscard]] OPX_API std::int64_t first_row(const Array& x, Site site = Site::here());

struct GatherOptions {
  /// By default, every rank gets the array. With a root, the other ranks get a null handle.
  std::optional<int> root{};
};

/// Collective. Returns all of x as a plain array.
OPX_API Array gather(const Array& x, const GatherOptions& options = {}, Site site = Site::here());

// Gradients are plain arrays of floats, of one shape on every rank.

/// Collective. The sum of each rank's x, by a dense all-reduce. It takes complex numbers too.
OPX_API Array sum_over_ranks(const Communicator& communicator, const Array& x, Site site = Site::here());

/// The encodings of opx/gradient.hpp. Under `shorter`, each rank chooses for itself.
enum class Encoding : std::uint8_t { shorter, threshold, bitmap };

struct ExchangeOptions {
  Encoding encoding = Encoding::shorter;
};

struct ExchangedGradient {
  /// The sum of the steps that all ranks took, with the same bits on each.
  Array sum;
  /// The size of this rank's message.
  std::int64_t sent_bytes = 0;
};

/// Collective. Takes a step from each element of `residual` that reaches the threshold, and leaves the rest
/// there. Add the next gradient to it before the next exchange.
OPX_API ExchangedGradient exchange_gradient(const Communicator& communicator, const Array& residual,
                                            const Scalar& threshold, const ExchangeOptions& options = {},
                                            Site site = Site::here());

}  // namespace opx::mpi
