#pragma once

#include <cstdint>

/// Eigen's side of each op. Matrices are square and row-major.
namespace bench::eigen {

const char* version();

void add(const float* x, const float* y, float* out, std::int64_t size);
void exp(const float* x, float* out, std::int64_t size);
void sum(const float* x, float* out, std::int64_t size);
void var(const float* x, float* out, std::int64_t size);
void add_transposed(const float* x, const float* y, float* out, std::int64_t side);
void argmax_axis0(const float* x, std::int64_t* out, std::int64_t side);

}  // namespace bench::eigen
