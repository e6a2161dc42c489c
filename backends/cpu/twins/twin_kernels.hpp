#pragma once

// These kernels read f32 and compute in f64, for the mode `shadow`.

#include <cstdint>

namespace opx::cpu {

/// z += x * weight^T. The rows of x and z are contiguous.
struct TwinProduct {
  const double* x;
  const float* weight;
  double* z;
  std::int64_t rows;
  std::int64_t inputs;
  std::int64_t outputs;
  /// The weight's strides, of which one is 1.
  std::int64_t output_stride;
  std::int64_t input_stride;
  /// The distances between the rows of x, and of z.
  std::int64_t x_stride;
  std::int64_t z_stride;
};

/// It reads the weight once, where it lies.
void add_twin_product(const TwinProduct& product, int threads);

struct SquareSums {
  double of_errors = 0;
  double of_twins = 0;
};

/// Adds up the squares of `values - twins`, and of `twins`.
SquareSums twin_square_sums(const float* values, const double* twins, std::int64_t count);

}  // namespace opx::cpu
