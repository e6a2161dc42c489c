#pragma once

#include <cstdint>

/// Eigen's side of each job in jobs.cpp and programs.cpp.
namespace bench::eigen {

const char* version();
void set_threads(int threads);

/// Matrices are row-major.
struct Operands {
  const void* x;
  const void* y;
  void* out;
  /// x's first extent, and the product of its others.
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t y_rows;
  /// Whether a job that makes a new array also copies it to `out`.
  bool keeps;
};

using Function = void(const Operands&);
using Kernel = Function*;

Function add, add_f16, add_new, exp, log, tanh, sum, var, argmax, count, syrk, potrf;
Function add_transposed, sum_axis0, sum_axis1, argmax_axis0, var_axis0, points_axis0, points_axis1, rank_five;
Function arithmetic, activation, outliers, softmax, layer_norm, k_means;

constexpr int kalman_steps = 100;
/// The first is the filter of one target with run-time sizes, and the second a loop of fixed-size ones. x
/// has the measurements, and y the deviation of each target's noise.
Function kalman, kalman_batch;

}  // namespace bench::eigen
