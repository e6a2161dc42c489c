#include "eigen_kernels.hpp"

#include <Eigen/Core>

namespace bench::eigen {
namespace {

using Vector = Eigen::ArrayXf;
using Matrix = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

}  // namespace

const char* version() {
#ifdef EIGEN_VERSION_STRING
  return EIGEN_VERSION_STRING;
#else
  return EIGEN_MAKESTRING(EIGEN_WORLD_VERSION) "." EIGEN_MAKESTRING(EIGEN_MAJOR_VERSION) "." EIGEN_MAKESTRING(
      EIGEN_MINOR_VERSION);
#endif
}

void add(const float* x, const float* y, float* out, std::int64_t size) {
  Vector::Map(out, size) = Vector::Map(x, size) + Vector::Map(y, size);
}

void exp(const float* x, float* out, std::int64_t size) {
  Vector::Map(out, size) = Vector::Map(x, size).exp();
}

void sum(const float* x, float* out, std::int64_t size) { *out = Vector::Map(x, size).sum(); }

void var(const float* x, float* out, std::int64_t size) {
  const auto values = Vector::Map(x, size);
  *out = (values - values.mean()).square().sum() / static_cast<float>(size - 1);
}

void add_transposed(const float* x, const float* y, float* out, std::int64_t side) {
  Matrix::Map(out, side, side) = Matrix::Map(x, side, side) + Matrix::Map(y, side, side).transpose();
}

void argmax_axis0(const float* x, std::int64_t* out, std::int64_t side) {
  const auto matrix = Matrix::Map(x, side, side);
  for (std::int64_t column = 0; column < side; ++column) matrix.col(column).maxCoeff(&out[column]);
}

}  // namespace bench::eigen
