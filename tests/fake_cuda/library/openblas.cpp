#include "openblas.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>

namespace fake_cuda {
namespace {

constinit std::mutex blas_mutex;
bool blas_is_closed = false;

[[gnu::constructor]] void hold_blas_across_forks() {
  const auto unlock = [] { blas_mutex.unlock(); };
  pthread_atfork([] { blas_mutex.lock(); }, unlock, unlock);
}

/// OpenBLAS's destructor runs after this one, and would crash a call that another thread is making.
[[gnu::destructor]] void close_blas() {
  const std::lock_guard lock(blas_mutex);
  blas_is_closed = true;
}

double rounded_to_tf32(double value) {
  if (!std::isfinite(value)) return value;
  return std::bit_cast<float>((std::bit_cast<unsigned>(static_cast<float>(value)) + 0x1000) & ~0x1FFFU);
}

}  // namespace

// The copy has a spare column, since OpenBLAS's complex gemv reads one element past the end of its vector.
Dense::Dense(const Matrix& matrix, bool tf32)
    : leading_dimension(std::max<int>(matrix.rows, 1)),
      parts_(leading_dimension * (matrix.columns + 1) * (is_complex(matrix.type) ? 2 : 1)) {
  matrix.for_each([&](std::int64_t row, std::int64_t column) {
    const Number value = matrix.get(row, column);
    const std::int64_t i = row + column * leading_dimension;
    parts_[is_complex(matrix.type) ? 2 * i : i] = value.real();
    if (is_complex(matrix.type)) parts_[2 * i + 1] = value.imag();
  });
  if (tf32 && part_of(matrix.type) == CUDA_R_32F)
    std::ranges::transform(parts_, parts_.begin(), rounded_to_tf32);
}

void Dense::store(const Matrix& matrix) const {
  matrix.for_each([&](std::int64_t row, std::int64_t column) {
    const std::int64_t i = row + column * leading_dimension;
    matrix.set(row, column, is_complex(matrix.type) ? Number(parts_[2 * i], parts_[2 * i + 1]) : parts_[i]);
  });
}

bool Dense::is_finite() const {
  return std::ranges::all_of(parts_, [](double part) { return std::isfinite(part); });
}

SerialBlas::SerialBlas() : fork_lock_(blas_mutex), callers_threads_(omp_get_max_threads()) {
  require(!blas_is_closed, CUDA_ERROR_DEINITIALIZED, "OpenBLAS has shut down");
  omp_set_num_threads(1);
}

SerialBlas::~SerialBlas() { omp_set_num_threads(callers_threads_); }

}  // namespace fake_cuda
