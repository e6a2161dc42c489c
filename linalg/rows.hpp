#pragma once

#include <vector>

#include "executioner/options/by_name.hpp"
#include "opx/lapack.hpp"

namespace opx::linalg {

inline constexpr DTypeSet blas_reals{DType::f32, DType::f64};
inline constexpr DTypeSet blas_dtypes = blas_reals | dtypes::complexes;

/// Completes the row of an op that cuBLAS or cuSOLVER runs on a GPU.
consteval Op library_routine(Op op, DTypeSet dtypes = blas_dtypes) {
  op.op_class = OpClass::linalg;
  op.dtypes = dtypes;
  op.needs_linalg_libraries = true;
  return op;
}

/// Completes the row of an op that opx's own kernels run.
consteval Op own_routine(Op op, DTypeSet dtypes = blas_dtypes) {
  op = library_routine(op, dtypes);
  op.needs_linalg_libraries = false;
  return op;
}

/// Leaves out the results that the caller didn't ask for.
inline std::vector<Array> present(std::vector<Array> arrays) {
  std::erase_if(arrays, [](const Array& array) { return !array.has_value(); });
  return arrays;
}

inline std::vector<Array> results_of(const Rotated& made) { return present({made.x, made.y}); }
inline std::vector<Array> results_of(const Lu& made) { return present({made.lu, made.pivots}); }
inline std::vector<Array> results_of(const Qr& made) { return present({made.q, made.r}); }
inline std::vector<Array> results_of(const Svd& made) { return present({made.u, made.s, made.vt}); }
inline std::vector<Array> results_of(const Eigensystem& made) { return present({made.values, made.vectors}); }
inline std::vector<Array> results_of(const LogDeterminant& made) { return {made.sign, made.log_abs}; }
inline std::vector<Array> results_of(const LeastSquares& made) {
  return {made.x, made.residuals, made.rank, made.s};
}

}  // namespace opx::linalg
