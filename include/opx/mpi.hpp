#pragma once

/// @file
/// Arrays whose rows are divided among the processes of an MPI job. Link `opx::mpi`. docs/guides/mpi.md is
/// the guide, and these are the further rules.
///
/// A *sharded* array is an `Array` with the whole shape, and any other array is *plain*. Every MPI rank of
/// the communicator must make each *collective* call, in the same order, from one thread at a time. If MPI
/// was started with less than `MPI_THREAD_SERIALIZED`, as by `MPI_Init`, that must be the thread that started
/// it. Any other thread gets a `ScopeError`, on its MPI rank alone.
///
/// **Ops that send no messages.** Each MPI rank runs these on its own rows, and every result is sharded, as
/// `out` must be. Where operands broadcast, a plain one must broadcast along the sharded axis or have all its
/// rows. An array in an option must be plain, apart from `out` and the mask of `attention`.
///
/// - Elementwise ops, `where`, `match`, `astype`, `copy`, `assign`, `to`, `zeros_like`, `full_like`,
///   `empty_like` and fused functions. A fused function with a reduction or with several results runs step by
///   step.
/// - Reductions of one operand, `softmax`, `median` and `quantile`, over other axes than the sharded one.
/// - `gemm` and `gemv` with a plain operand, and `trsm` with a plain triangle, on each row.
/// - `sort`, `argsort`, `top_k`, `cumsum`, `cumprod`, `diff`, `roll`, `repeat`, `take_along_axis`,
///   `put_along_axis` and `linalg::cross`, along another `axis`. Name `axis` if its default is all elements.
///   The target of `put_along_axis` must be sharded.
/// - `pad` and `tile`, with the widths `{0, 0}` or the count 1 for the sharded axis.
/// - `searchsorted` and `isin` of sharded values. The sorted vector and the candidates are plain.
/// - `take` from a plain array with sharded indices, as in an embedding lookup.
/// - `take` from, or `scatter_add` into, a sharded array along another `axis`. The indices are plain.
/// - `layer_norm`, `rms_norm` and `linear`, if the sharded axis isn't x's last. The weight, gain and bias are
///   plain.
/// - `attention` and its mask, `tril`, `triu`, `trace` and the `linalg` routines that take a batch, if the
///   sharded axis is a batch axis. That is one before the last two, or before the last one of `pivots` and of
///   `trsv`'s `b`.
///
/// **Views.** A view shares each MPI rank's memory, and is sharded along the axis that the rows have become.
///
/// - `transpose`, `permute`, `swapaxes`, `moveaxis` and `expand_dims` always work.
/// - `slice`, `select`, `x[i]`, `split`, `unstack`, `flip` and `squeeze` must act only on other axes.
/// - `diagonal` needs the sharded axis before the last two.
/// - `reshape` needs the sharded axis to be the first, and to keep its extent.
///
/// **Collective ops.** These give a plain result, which is the same on every MPI rank.
///
/// - Reductions of one operand over the sharded axis, `iamax` and `iamin`. Indices count in the whole array.
///   `var`, and `argmax` with several results, read their rows twice.
/// - `syrk`, `gemm`, `gemv` and `linalg::dot` that sum over the sharded axis. Like `sum_over_ranks`, they add
///   in the operands' own floats, as BLAS does.
/// - `scatter_add` into a plain target, where the indices or the values are sharded along an axis of the
///   indices. Every target becomes that of MPI rank 0 plus the values of all. The MPI ranks sum whole copies
///   of the target, at 8 bytes an element, however few elements the indices reach. Integers wrap around, and
///   floats are added in `f64` and rounded once. An intended Inf, such as a mask's, stays intended. A bad
///   index anywhere is a `ShapeError` on all, and nothing is written. Its message gives the MPI rank, and the
///   position among that one's indices.
///
/// One MPI rank's share of a product, of `sum_over_ranks` or of an `f64` `scatter_add` may overflow where the
/// whole sum fits. So if that sum has a NaN or Inf, scaled-down shares are added in a second round.
///
/// **Other ops** are a `ConfigError`. Among them are `unique`, `unique_all`, `histogram`, `bincount`, `diag`,
/// `tensordot`, `concatenate`, `stack`, `broadcast_to`, `broadcast_arrays`, `meshgrid` and `tad`.
///
/// **Failures.** A panic is held until the next collective call, which throws it on every MPI rank of its
/// communicator.
///
/// - An MPI rank that ends, or frees its last communicator, while it holds a panic prints it and aborts the
///   job. So does one that meets 50,000 more panics before the next collective call, as in a loop that the
///   NaN keeps from ending.
/// - If a factorisation fails on an MPI rank that holds a panic, it throws the panic in place of the
///   `LinalgError`, and still holds it for the others.
/// - If a matrix of a sharded batch can't be factorised, only its MPI rank throws a `LinalgError`, whose
///   `item()` is the index in the whole batch.
/// - Some panics are thrown on all under the op name `check`. That happens if only the merging makes a NaN or
///   Inf, as from `inf` and `-inf`, or if a `sum`, `prod`, `var`, `scatter_add` or product over the MPI ranks
///   overflows. It also happens if a `max`, `min` or `logsumexp` is Inf, or a `nanmean` is NaN.
/// - If MPI ranks disagree on an op, dtype, shape or option, all get a `ConfigError`, `DTypeError` or
///   `ShapeError`. So they do if they call a reduction or product from different lines. Conditions aren't
///   compared.
///
/// **Messages.** Each collective call begins with an all-reduce of a 2 KiB header, which holds the op, its
/// shape and any error. It also holds small results: 206 norms or counts, 103 sums, means or results of
/// `argmax`, or 29 of `var`. The table gives the cost for each of P MPI ranks, with L = ceil(log2 P) and the
/// usual algorithms of MPI libraries. Each row after the first is in addition to the header.
///
/// | call | messages | bytes |
/// |---|---|---|
/// | the header, and so all of `barrier` and `load` | L | 2048 L |
/// | a reduction with m larger results | up to 2L | up to 16 m L |
/// | the same for sums, means and `argmax` | up to 2L | up to 32 m L |
/// | the same for `var` | up to 2L | up to 112 m L |
/// | `syrk`, `gemm`, `scatter_add` or `sum_over_ranks` of B bytes | 2L to 2(P - 1) | 2B(P - 1)/P |
/// | `scatter`, or `gather` to a root, of B bytes | 1, but P - 1 at the root | B/P, but about B at the root |
/// | `gather` to all | L to P - 1 | about B |
/// | `exchange_gradient` with messages of M bytes | L to P - 1 | (P - 1) M |
/// | a panic or an error | two broadcasts | its message |
///
/// `scatter` and `exchange_gradient` take a second header, once every MPI rank has its memory. Above 206 MPI
/// ranks, `from_rows` and `exchange_gradient` also share their P lengths as a larger result.

#include <mpi.h>

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>

#include "opx/opx.hpp"

namespace opx::mpi {

class Group;

/// opx's own duplicate of one of the program's communicators. It lasts until the program frees its
/// communicator or ends MPI, and either of those then waits for all of its MPI ranks.
class OPX_API Communicator {
 public:
  /// This is collective the first time for each communicator. MPI must be running.
  Communicator(MPI_Comm communicator, Site site = Site::here());

  /// Returns this process's MPI rank.
  [[nodiscard]] int rank() const;
  /// Returns the number of MPI ranks.
  [[nodiscard]] int size() const;

 private:
  friend const std::shared_ptr<Group>& group_of(const Communicator& communicator);
  std::shared_ptr<Group> group_;
};

/// Returns the communicator of all MPI ranks. If the program hasn't started MPI, this does, and ends it at
/// exit.
OPX_API Communicator world(Site site = Site::here());

/// Returns `stream` on MPI rank 0 of the job, and on the others a stream that drops what it is given.
OPX_API std::ostream& on_first_rank(std::ostream& stream);

/// Has the MPI ranks of each node take its GPUs in turn, as their default device. It is collective. Messages
/// pass through the host's memory. Under a panic mode, each sharded op on a GPU waits for its kernel.
OPX_API Device take_next_gpu(const Communicator& communicator, Site site = Site::here());

/// Throws what any collective call would: a panic that an MPI rank holds, or a disagreement. It is
/// collective.
OPX_API void barrier(const Communicator& communicator, Site site = Site::here());

/// Loads a file, with its rows in even shares in the order of the MPI ranks. It is collective. Each MPI rank
/// reads only its own rows of an uncompressed .npy file, but briefly holds the whole of any other file.
OPX_API Array load(const Communicator& communicator, const std::filesystem::path& path,
                   Site site = Site::here());

/// The options of `scatter`.
struct ScatterOptions {
  /// The MPI rank that has the array.
  int root = 0;
};

/// Divides the rows of the root's `whole` into even shares, in the order of the MPI ranks. It is collective.
/// The other MPI ranks may pass `{}`.
OPX_API Array scatter(const Communicator& communicator, const Array& whole,
                      const ScatterOptions& options = {}, Site site = Site::here());

/// Makes a sharded array of each MPI rank's own rows, which may be any number or none. It is collective. The
/// rows aren't copied.
OPX_API Array from_rows(const Communicator& communicator, const Array& rows, Site site = Site::here());

/// Returns an array that is sharded like `model`, with `part` as this MPI rank's part.
OPX_API Array with_rows(const Array& model, const Array& part, Site site = Site::here());

/// Says whether x is sharded.
[[nodiscard]] OPX_API bool is_sharded(const Array& x);
/// Returns this MPI rank's part of x, with no copy.
[[nodiscard]] OPX_API Array local(const Array& x, Site site = Site::here());
/// Returns where this MPI rank's part starts along the sharded axis, which is axis 0 unless x was transposed.
[[nodiscard]] OPX_API std::int64_t first_row(const Array& x, Site site = Site::here());

/// The options of `gather`.
struct GatherOptions {
  /// By default, every MPI rank gets the array. With a root, the others get a null handle.
  std::optional<int> root{};
};

/// Returns all of x as a plain array. It is collective.
OPX_API Array gather(const Array& x, const GatherOptions& options = {}, Site site = Site::here());

/// Returns the sum of every MPI rank's x, by a dense all-reduce. It is collective. x is a plain array of
/// floats or complex numbers, with one shape on every MPI rank.
OPX_API Array sum_over_ranks(const Communicator& communicator, const Array& x, Site site = Site::here());

/// The encodings of opx/gradient.hpp. Under `shorter`, each MPI rank chooses for itself.
enum class Encoding : std::uint8_t { shorter, threshold, bitmap };

/// The options of `exchange_gradient`.
struct ExchangeOptions {
  /// The encoding of this MPI rank's message.
  Encoding encoding = Encoding::shorter;
};

/// The result of `exchange_gradient`.
struct ExchangedGradient {
  /// The sum of the steps that all MPI ranks took, with the same bits on each.
  Array sum;
  /// The size of this MPI rank's message.
  std::int64_t sent_bytes = 0;
};

/// Takes a step from each element of `residual` that reaches the threshold, and leaves the rest there. Add
/// the next gradient to it before the next exchange. Every MPI rank gets all the messages, and adds them up
/// in one order.
///
/// It is collective. `residual` is a plain array of floats, with one shape on every MPI rank. If any MPI rank
/// fails, no residual changes.
///
/// On P MPI ranks, a dense sum of n `f32` moves 8n(P - 1)/P bytes through each. The exchange moves P - 1
/// messages, of 4dn bytes at density d, or of n/4 bytes as bitmaps. So the dense sum moves less from P = 2/d
/// on, or from 32 with bitmaps.
OPX_API ExchangedGradient exchange_gradient(const Communicator& communicator, const Array& residual,
                                            const Scalar& threshold, const ExchangeOptions& options = {},
                                            Site site = Site::here());

}  // namespace opx::mpi
