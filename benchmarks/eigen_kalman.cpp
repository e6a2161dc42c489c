// This is the filter of examples/kalman.hpp in Eigen, written so that a step allocates nothing.

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <vector>

#include "eigen_kernels.hpp"

namespace bench::eigen {
namespace {

using Eigen::Index;

/// `n` and `m` are 6 and 3, or both `Eigen::Dynamic`.
template <int n, int m>
class Filter {
 public:
  template <int rows, int columns>
  using Matrix = Eigen::Matrix<double, rows, columns>;

  struct State {
    Matrix<n, 1> x = Matrix<n, 1>::Zero(6);
    Matrix<n, n> p = 100 * Matrix<n, n>::Identity(6, 6);
  };

  Filter() {
    constexpr double dt = 0.1;
    Matrix<6, 3> g;
    g << dt * dt / 2 * Matrix<3, 3>::Identity(), dt * Matrix<3, 3>::Identity();
    q_ = g * g.transpose();
    f_.topRightCorner(3, 3).diagonal().setConstant(dt);
  }

  void step(State& state, const double* measurement, double noise) {
    auto& [x, p] = state;
    moved_.noalias() = f_ * x;
    fp_.noalias() = f_ * p;
    p = q_;
    p.noalias() += fp_ * f_.transpose();
    hp_.noalias() = h_ * p;
    s_.noalias() = hp_ * h_.transpose();
    s_.diagonal().array() += noise * noise;
    solve();
    surprise_ = Matrix<m, 1>::Map(measurement, 3);
    surprise_.noalias() -= h_ * moved_;
    x = moved_;
    x.noalias() += solved_.transpose() * surprise_;
    p.noalias() -= solved_.transpose() * hp_;
  }

 private:
  void solve() {
    factor_.compute(s_);
    if constexpr (n == Eigen::Dynamic) {
      solved_ = factor_.solve(hp_);
    } else {
      // Eigen unrolls the solve of one fixed-size column, and packs a matrix as if it were large.
      for (Index j = 0; j < n; ++j) solved_.col(j) = factor_.solve(hp_.col(j));
    }
  }

  Matrix<n, n> f_ = Matrix<n, n>::Identity(6, 6);
  Matrix<m, n> h_ = Matrix<m, n>::Identity(3, 6);
  Matrix<n, n> q_;
  Matrix<n, n> fp_;
  Matrix<n, 1> moved_;
  Matrix<m, 1> surprise_;
  Matrix<m, m> s_;
  Matrix<m, n> hp_;
  Matrix<m, n> solved_;
  Eigen::LLT<Matrix<m, m>> factor_;
};

template <class Kind>
void track(const Operands& o, Index first, Index last) {
  Kind filter;
  std::vector<typename Kind::State> states(last - first);
  const auto* const noise = static_cast<const double*>(o.y);
  for (Index step = 0; step < o.rows; ++step) {
    const double* const measurements = static_cast<const double*>(o.x) + step * o.columns;
    for (Index i = first; i < last; ++i) filter.step(states[i - first], measurements + 3 * i, noise[i]);
  }
  for (Index i = first; i < last; ++i)
    Eigen::Vector<double, 6>::Map(static_cast<double*>(o.out) + 6 * i) = states[i - first].x;
}

}  // namespace

void kalman(const Operands& o) { track<Filter<Eigen::Dynamic, Eigen::Dynamic>>(o, 0, 1); }

void kalman_batch(const Operands& o) {
  const int threads = Eigen::nbThreads();
#pragma omp parallel for num_threads(threads)
  for (int i = 0; i < threads; ++i)
    track<Filter<6, 3>>(o, o.y_rows * i / threads, o.y_rows * (i + 1) / threads);
}

}  // namespace bench::eigen
