#pragma once

// These kernels read f32 and compute in f64, for the mode `shadow`.

#include <cstddef>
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

struct ErrorSums {
  ErrorSums& operator+=(const ErrorSums& more) {
    squared_errors += more.squared_errors;
    squared_twins += more.squared_twins;
    relative_errors += more.relative_errors;
    count += more.count;
    return *this;
  }

  double squared_errors = 0;
  double squared_twins = 0;
  /// Each element adds at most 1, and nothing if its twin is as good as 0.
  double relative_errors = 0;
  /// The number of elements that were summed.
  double count = 0;
};

/// Past this, a twin is only its own rounding error, and the true value is 0.
inline constexpr double greatest_relative_error = 1e6;

/// Adds up the errors `values - twins`. A NaN or Inf in either shows in the sums of squares.
ErrorSums twin_error_sums(const float* values, const double* twins, std::int64_t count, bool with_relative);
/// Does the same for the elements whose twins are smaller than `limit`, with no relative errors.
ErrorSums twin_error_sums_below(const float* values, const double* twins, std::int64_t count, double limit);

void widen_to_twins(const float* values, double* twins, std::int64_t count);

/// Returns a checksum that depends on each byte and on its place. It is the same on every target. The
/// checksums of pieces add up to that of the whole, if each is given its `offset` in that, a multiple of 8.
std::uint64_t twin_checksum(const std::byte* bytes, std::size_t count, std::size_t offset = 0);

}  // namespace opx::cpu
