#include "eigen_kernels.hpp"

#include <benchmark/benchmark.h>

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <unsupported/Eigen/CXX11/Tensor>

namespace bench::eigen {
namespace {

using Eigen::Dynamic;
using Eigen::Index;
template <class T>
using Line = Eigen::Array<T, 1, Dynamic>;
template <class T, int columns = Dynamic>
using Table = Eigen::Array<T, Dynamic, columns, Eigen::RowMajor>;

template <class T = float>
auto line(const void* data, Index size) {
  return Line<T>::Map(static_cast<const T*>(data), size);
}

template <class T = float>
auto out_line(const Operands& o, Index size) {
  return Line<T>::Map(static_cast<T*>(o.out), size);
}

template <class T = float, int columns = Dynamic>
auto table(const Operands& o) {
  return Table<T, columns>::Map(static_cast<const T*>(o.x), o.rows, o.columns);
}

template <class T = float>
auto out_table(const Operands& o) {
  return Table<T>::Map(static_cast<T*>(o.out), o.rows, o.columns);
}

template <class Result>
void deliver(const Operands& o, const Result& result) {
  benchmark::DoNotOptimize(result.data());
  benchmark::ClobberMemory();
  if (o.keeps) std::copy_n(result.data(), result.size(), static_cast<typename Result::Scalar*>(o.out));
}

}  // namespace

const char* version() {
#ifdef EIGEN_VERSION_STRING
  return EIGEN_VERSION_STRING;
#else
  return EIGEN_MAKESTRING(EIGEN_WORLD_VERSION) "." EIGEN_MAKESTRING(EIGEN_MAJOR_VERSION) "." EIGEN_MAKESTRING(
      EIGEN_MINOR_VERSION);
#endif
}

void set_threads(int threads) { Eigen::setNbThreads(threads); }

void add(const Operands& o) { out_line(o, o.rows) = line(o.x, o.rows) + line(o.y, o.rows); }

void add_f16(const Operands& o) {
  out_line<Eigen::half>(o, o.rows) = line<Eigen::half>(o.x, o.rows) + line<Eigen::half>(o.y, o.rows);
}

void add_new(const Operands& o) { deliver(o, Line<float>(line(o.x, o.rows) + line(o.y, o.rows))); }
void exp(const Operands& o) { out_line(o, o.rows) = line(o.x, o.rows).exp(); }
void log(const Operands& o) { out_line(o, o.rows) = line(o.x, o.rows).log(); }
void tanh(const Operands& o) { out_line(o, o.rows) = line(o.x, o.rows).tanh(); }
void sum(const Operands& o) { out_line(o, 1)[0] = line(o.x, o.rows).sum(); }

void var(const Operands& o) {
  const auto x = line(o.x, o.rows);
  out_line(o, 1)[0] = (x - x.mean()).square().sum() / static_cast<float>(o.rows - 1);
}

/// maxCoeff is vectorised only if it isn't asked for the index.
void argmax(const Operands& o) {
  const auto x = line(o.x, o.rows);
  out_line<Index>(o, 1)[0] = std::find(x.begin(), x.end(), x.maxCoeff()) - x.begin();
}

void count(const Operands& o) { out_line<Index>(o, 1)[0] = (line(o.x, o.rows) > 0.5F).count(); }

void syrk(const Operands& o) {
  auto gram = Eigen::MatrixXd::Map(static_cast<double*>(o.out), o.rows, o.rows);
  gram.triangularView<Eigen::Lower>().setZero();
  gram.selfadjointView<Eigen::Lower>().rankUpdate(table<double>(o).matrix());
  gram.triangularView<Eigen::StrictlyUpper>() = gram.transpose();
}

void potrf(const Operands& o) {
  const auto symmetric = Eigen::MatrixXd::Map(static_cast<const double*>(o.x), o.rows, o.rows);
  const Eigen::LLT<Eigen::MatrixXd> factor(symmetric);
  // Only the comparison of results needs the factor in C order, with zeros, so timed calls skip this.
  if (o.keeps) out_table<double>(o).matrix() = factor.matrixL().toDenseMatrix();
  benchmark::DoNotOptimize(factor.matrixLLT().data());
}

void add_transposed(const Operands& o) {
  out_table(o) = table(o) + Table<float>::Map(static_cast<const float*>(o.y), o.rows, o.rows).transpose();
}

// colwise() walks down each column, which takes several times as long as adding whole rows.
void sum_axis0(const Operands& o) {
  auto totals = out_line(o, o.columns);
  totals.setZero();
  for (Index i = 0; i < o.rows; ++i) totals += table(o).row(i);
}

void sum_axis1(const Operands& o) { out_line(o, o.rows) = table(o).rowwise().sum().transpose(); }

/// This goes by rows too. Eigen 3.4 doesn't vectorise `select`, but the compiler vectorises this loop.
void argmax_axis0(const Operands& o) {
  Line<float> best = table(o).row(0);
  Line<int> rows = Line<int>::Zero(o.columns);
  for (int i = 1; i < o.rows; ++i) {
    const float* const row = table(o).row(i).data();
    for (Index j = 0; j < o.columns; ++j) rows[j] += (i - rows[j]) & (row[j] > best[j] ? -1 : 0);
    best = best.max(table(o).row(i));
  }
  out_line<Index>(o, o.columns) = rows.cast<Index>();
}

void var_axis0(const Operands& o) {
  sum_axis0(o);
  auto squares = out_line(o, o.columns);
  const Line<float> mean = squares / static_cast<float>(o.rows);
  squares.setZero();
  for (Index i = 0; i < o.rows; ++i) squares += (table(o).row(i) - mean).square();
  squares /= static_cast<float>(o.rows - 1);
}

void points_axis0(const Operands& o) {
  Eigen::Array<float, 1, 3> totals(0, 0, 0);
  for (Index i = 0; i < o.rows; ++i) totals += table<float, 3>(o).row(i);
  out_line(o, 3) = totals;
}

void points_axis1(const Operands& o) { out_line(o, o.rows) = table<float, 3>(o).rowwise().sum().transpose(); }

void rank_five(const Operands& o) {
  const Eigen::TensorMap<const Eigen::Tensor<float, 5>> x(static_cast<const float*>(o.x), 16, 32, 32, 32, 32);
  Eigen::TensorMap<Eigen::Tensor<float, 2>>(static_cast<float*>(o.out), 32, 32) =
      x.sum(std::array<int, 3>{0, 2, 4});
}

void arithmetic(const Operands& o) {
  const auto x = line(o.x, o.rows);
  const auto y = line(o.y, o.rows);
  out_line(o, o.rows) = (x * y + 1) * x - y;
}

void activation(const Operands& o) {
  const auto x = line(o.x, o.rows);
  out_line(o, o.rows) = (x * line(o.y, o.rows) + 1).tanh() * x;
}

void outliers(const Operands& o) {
  const auto x = table<double>(o);
  const auto freedom = static_cast<double>(o.rows - 1);
  Line<double> mean = Line<double>::Zero(o.columns);
  Line<double> squares = mean;
  for (Index i = 0; i < o.rows; ++i) mean += x.row(i);
  mean /= static_cast<double>(o.rows);
  for (Index i = 0; i < o.rows; ++i) squares += (x.row(i) - mean).square();
  const Line<double> deviation = (squares / freedom).sqrt();
  Eigen::MatrixXd z(o.columns, o.rows);
  for (Index i = 0; i < o.rows; ++i) z.col(i) = ((x.row(i) - mean) / deviation).transpose();
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(o.columns, o.columns);
  gram.selfadjointView<Eigen::Lower>().rankUpdate(z, 1 / freedom);
  gram.llt().matrixL().solveInPlace(z);
  const Line<double> distance = z.colwise().norm();
  Index farthest = 0;
  distance.maxCoeff(&farthest);
  out_line<double>(o, 2) << static_cast<double>(farthest), static_cast<double>((distance > 9).count());
}

void softmax(const Operands& o) {
  Table<float> z(o.rows, o.columns);
  for (Index i = 0; i < o.rows; ++i) {
    z.row(i) = (table(o).row(i) - table(o).row(i).maxCoeff()).exp();
    z.row(i) *= 1 / z.row(i).sum();
  }
  deliver(o, z);
}

void layer_norm(const Operands& o) {
  const auto weights = Table<float>::Map(static_cast<const float*>(o.y), 2, o.columns);
  const auto x = table(o);
  Table<float> z(o.rows, o.columns);
  for (Index i = 0; i < o.rows; ++i) {
    const float mean = x.row(i).mean();
    const float scale = 1 / std::sqrt((x.row(i) - mean).square().mean() + 1e-5F);
    z.row(i) = (x.row(i) - mean) * scale * weights.row(0) + weights.row(1);
  }
  deliver(o, z);
}

void k_means(const Operands& o) {
  const auto x = table(o);
  const auto centres = Table<float>::Map(static_cast<const float*>(o.y), o.y_rows, o.columns);
  const Eigen::VectorXf lengths = centres.square().rowwise().sum();
  const Eigen::MatrixXf products = centres.matrix() * x.matrix().transpose();
  Table<float> totals = Table<float>::Zero(o.y_rows, o.columns);
  Eigen::ArrayXf members = Eigen::ArrayXf::Zero(o.y_rows);
  for (Index i = 0; i < o.rows; ++i) {
    Index nearest = 0;
    (lengths - 2 * products.col(i)).minCoeff(&nearest);
    totals.row(nearest) += x.row(i);
    ++members[nearest];
  }
  totals.colwise() /= members;
  deliver(o, totals);
}

}  // namespace bench::eigen
