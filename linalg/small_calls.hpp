#pragma once

// A routine offers its call to the CPU's kernels for small matrices once its result is prepared. If they
// decline or give up, it goes on as if it had never asked.

#include <cstdint>

#include "backends/cpu/linalg/small_matrices.hpp"
#include "linalg/batch_axes.hpp"

namespace opx::linalg {

constexpr bool has_small_kernels(DType dtype) { return dtype == DType::f32 || dtype == DType::f64; }

inline bool has_small_kernels(const Execution& execution, DType dtype) {
  return is_cpu(execution.device()) && has_small_kernels(dtype);
}

/// A call's product of its first operand with another, or with itself. They have at most one batch axis.
struct ProductCall {
  const Array& b;
  bool transposes_a = false;
  bool transposes_b = false;
  double alpha = 1;
  double beta = 0;
  cpu::SmallPart part = cpu::SmallPart::whole;
};

constexpr cpu::SmallPart small_part(Uplo uplo) {
  return uplo == Uplo::lower ? cpu::SmallPart::lower : cpu::SmallPart::upper;
}

/// Returns whether the job's result is written. It is then finite, and needs no panic check.
bool try_small_product(BlasJob& job, const ProductCall& call);
/// Does the same for a plan of gemm, whose c overlaps no operand.
bool try_small_product(BlasJob& job, const BlasPlan& plan);

/// A call's system. The job's first operand is its matrix, and a second one its right-hand sides.
struct SystemCall {
  cpu::SmallRoutine routine;
  bool transposes_a = false;
  /// This applies to the result too.
  bool transposes_b = false;
  /// The triangle of a, after any transposition.
  Uplo uplo = Uplo::lower;
  bool unit_diagonal = false;
  double alpha = 1;
  double rcond = 0;
};

/// Returns whether the run's result is written, and so finite. If the kernels give up on a long run of
/// different matrices, it starts again in pieces, so that a few unusual items don't slow all the others.
bool try_small_system(BlasJob& run, const SystemCall& call);

/// Calls `general(run)` for each run that the small kernels leave undone. Returns whether there was one.
template <class Body>
bool solve_each_run(const BatchAxes& batch, const SystemCall& call, const Body& general) {
  bool took_general_path = false;
  batch.for_each_run([&](BlasJob& run) {
    if (try_small_system(run, call)) return;
    took_general_path = true;
    general(run);
  });
  return took_general_path;
}

}  // namespace opx::linalg
