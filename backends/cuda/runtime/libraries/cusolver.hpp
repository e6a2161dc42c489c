#pragma once

// opx relies on these rules of cuSOLVER, which are from its header, excerpts of its manual, and the rules of
// LAPACK.
//
// - Both workspaces are sized for each call, and must last until its work is done. `info` is in device
//   memory.
// - potrf may overwrite the other triangle, and may give an `info` of 0 after a NaN pivot.
// - getrf's pivots have 64 bits, and count from 1.
// - geqrf stores its reflectors as LAPACK does. orgqr and ungqr need m >= n >= k, and count their workspace
//   in elements.
// - gesvd needs m >= n. It and syevd give real values, and promise nothing for a NaN or Inf, so opx looks for
//   those first.

#include <cusolverDn.h>

#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

template <>
[[noreturn]] void throw_failure(const char* entry_point, cusolverStatus_t status);

struct Cusolver {
  /// cuSOLVER's major version is one behind the toolkit's.
  Library library = toolkit_library("cuSOLVER", "libcusolver.so.12", "libcusolver.so.11");

  OPX_ENTRY_POINT(create, cusolverDnCreate);
  OPX_ENTRY_POINT(create_params, cusolverDnCreateParams);
  OPX_ENTRY_POINT(set_stream, cusolverDnSetStream);

  OPX_ENTRY_POINT(potrf_workspace, cusolverDnXpotrf_bufferSize);
  OPX_ENTRY_POINT(potrf, cusolverDnXpotrf);
  OPX_ENTRY_POINT(getrf_workspace, cusolverDnXgetrf_bufferSize);
  OPX_ENTRY_POINT(getrf, cusolverDnXgetrf);
  OPX_ENTRY_POINT(geqrf_workspace, cusolverDnXgeqrf_bufferSize);
  OPX_ENTRY_POINT(geqrf, cusolverDnXgeqrf);
  OPX_ENTRY_POINT(gesvd_workspace, cusolverDnXgesvd_bufferSize);
  OPX_ENTRY_POINT(gesvd, cusolverDnXgesvd);
  OPX_ENTRY_POINT(syevd_workspace, cusolverDnXsyevd_bufferSize);
  OPX_ENTRY_POINT(syevd, cusolverDnXsyevd);

  OPX_ENTRY_POINT(spotrf_batched, cusolverDnSpotrfBatched);
  OPX_ENTRY_POINT(dpotrf_batched, cusolverDnDpotrfBatched);
  OPX_ENTRY_POINT(cpotrf_batched, cusolverDnCpotrfBatched);
  OPX_ENTRY_POINT(zpotrf_batched, cusolverDnZpotrfBatched);

  OPX_ENTRY_POINT(sorgqr_workspace, cusolverDnSorgqr_bufferSize);
  OPX_ENTRY_POINT(sorgqr, cusolverDnSorgqr);
  OPX_ENTRY_POINT(dorgqr_workspace, cusolverDnDorgqr_bufferSize);
  OPX_ENTRY_POINT(dorgqr, cusolverDnDorgqr);
  OPX_ENTRY_POINT(cungqr_workspace, cusolverDnCungqr_bufferSize);
  OPX_ENTRY_POINT(cungqr, cusolverDnCungqr);
  OPX_ENTRY_POINT(zungqr_workspace, cusolverDnZungqr_bufferSize);
  OPX_ENTRY_POINT(zungqr, cusolverDnZungqr);
};

}  // namespace opx::cuda
