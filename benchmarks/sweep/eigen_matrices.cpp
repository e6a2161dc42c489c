#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <Eigen/LU>

#include "eigen_calls.hpp"

namespace sweep::eigen {
namespace {

using Eigen::ColMajor;
using Eigen::Dynamic;
using Eigen::Index;
using Eigen::RowMajor;
template <class T, int order = RowMajor, int size = Dynamic>
using MatrixMap = Eigen::Map<Eigen::Matrix<T, size, size, order>>;

template <class T, int order = RowMajor, int size = Dynamic>
MatrixMap<T, order, size> item(const Matrices& x, Index i = 0) {
  return {static_cast<T*>(x.data) + i * x.rows * x.columns, x.rows, x.columns};
}

template <class T>
Eigen::Map<Eigen::VectorX<T>> column(void* data, Index size, Index i = 0) {
  return {static_cast<T*>(data) + i * size, size};
}

Matrices result(const Arguments& a, Index rows, Index columns) { return {a.out, a.x.count, rows, columns}; }

bool is_batch_of(const Matrices& x, Index size) { return x.count > 1 && x.rows == size && x.columns == size; }

template <class T, int x_order, int y_order, int size = Dynamic>
void gemm(const Arguments& a) {
  const Matrices out = result(a, a.x.rows, a.y.columns);
  for (Index i = 0; i < out.count; ++i)
    item<T, RowMajor, size>(out, i).noalias() =
        item<T, x_order, size>(a.x, i) * item<T, y_order, size>(a.y, i);
}

template <class T>
void gemm_of_any_size(const Arguments& a) {
  if (is_batch_of(a.x, 3) && is_batch_of(a.y, 3)) return gemm<T, RowMajor, RowMajor, 3>(a);
  if (is_batch_of(a.x, 4) && is_batch_of(a.y, 4)) return gemm<T, RowMajor, RowMajor, 4>(a);
  gemm<T, RowMajor, RowMajor>(a);
}

template <class T, int order>
void gemv(const Arguments& a) {
  column<T>(a.out, a.x.rows).noalias() = item<T, order>(a.x) * column<T>(a.y.data, a.x.columns);
}

/// Returns x times the transpose of y.
template <class T>
MatrixMap<T> all_dots(const Arguments& a) {
  gemm<T, RowMajor, ColMajor>({a.x, {a.y.data, 1, a.y.columns, a.y.rows}, {}, a.out});
  return item<T>(result(a, a.x.rows, a.y.rows));
}

template <class T>
void linear(const Arguments& a) {
  all_dots<T>(a).rowwise() += column<T>(a.z.data, a.z.columns).transpose();
}

template <class T>
void all_distances(const Arguments& a) {
  MatrixMap<T> out = all_dots<T>(a);
  const Eigen::RowVectorX<T> squares = item<T>(a.y).rowwise().squaredNorm().transpose();
  for (Index i = 0; i < out.rows(); ++i) {
    const T own = item<T>(a.x).row(i).squaredNorm();
    out.row(i) = ((squares - 2 * out.row(i)).array() + own).max(T(0)).sqrt();
  }
}

template <class T>
void syrk(const Arguments& a) {
  auto gram = item<T, ColMajor>(result(a, a.x.columns, a.x.columns));
  gram.setZero();
  gram.template selfadjointView<Eigen::Lower>().rankUpdate(item<T>(a.x).transpose());
  gram.template triangularView<Eigen::StrictlyUpper>() = gram.transpose();
}

/// The factor is left in F order, in which Eigen computes it fastest.
template <class T>
void potrf(const Arguments& a) {
  for (Index i = 0; i < a.x.count; ++i) {
    auto factor = item<T, ColMajor>(result(a, a.x.rows, a.x.rows), i);
    factor = item<T, ColMajor>(a.x, i);
    const Eigen::LLT<Eigen::Ref<Eigen::MatrixX<T>>> in_place(factor);
    factor.template triangularView<Eigen::StrictlyUpper>().setZero();
  }
}

/// The solution has y's order.
template <class T, int order, bool also_transposed = false>
void solve_triangle(const Arguments& a) {
  for (Index i = 0; i < a.x.count; ++i) {
    const auto factor = item<T>(a.x, i);
    auto out = item<T, order>(result(a, a.y.rows, a.y.columns), i);
    out = item<T, order>(a.y, i);
    factor.template triangularView<Eigen::Lower>().solveInPlace(out);
    if constexpr (also_transposed)
      factor.transpose().template triangularView<Eigen::Upper>().solveInPlace(out);
  }
}

/// The factors keep their memory from call to call.
template <class T>
const Eigen::PartialPivLU<Eigen::MatrixX<T>>& factors(const Matrices& x, Index i) {
  static Eigen::PartialPivLU<Eigen::MatrixX<T>> lu;
  return lu.compute(item<T>(x, i));
}

template <class T>
void solve(const Arguments& a) {
  for (Index i = 0; i < a.x.count; ++i)
    column<T>(a.out, a.x.rows, i) = factors<T>(a.x, i).solve(column<T>(a.y.data, a.x.rows, i));
}

template <class T, int size = Dynamic>
void inverse(const Arguments& a) {
  const Matrices out = result(a, a.x.rows, a.x.rows);
  for (Index i = 0; i < a.x.count; ++i) {
    if constexpr (size == Dynamic) {
      item<T>(out, i) = factors<T>(a.x, i).inverse();
    } else {
      item<T, RowMajor, size>(out, i) = item<T, RowMajor, size>(a.x, i).inverse();
    }
  }
}

template <class T>
void inverse_of_any_size(const Arguments& a) {
  if (is_batch_of(a.x, 3)) return inverse<T, 3>(a);
  if (is_batch_of(a.x, 4)) return inverse<T, 4>(a);
  inverse<T>(a);
}

template <class T>
void det(const Arguments& a) {
  for (Index i = 0; i < a.x.count; ++i) {
    T& out = static_cast<T*>(a.out)[i];
    if (is_batch_of(a.x, 3)) {
      out = item<T, RowMajor, 3>(a.x, i).determinant();
    } else if (is_batch_of(a.x, 4)) {
      out = item<T, RowMajor, 4>(a.x, i).determinant();
    } else {
      out = factors<T>(a.x, i).determinant();
    }
  }
}

}  // namespace

template <class T>
Calls matrix_calls() {
  return {{"linalg.gemm: contiguous", gemm_of_any_size<T>},
          {"linalg.gemm: transposed", gemm<T, RowMajor, ColMajor>},
          {"linalg.gemm: first transposed", gemm<T, ColMajor, RowMajor>},
          {"linalg.gemv: contiguous", gemv<T, RowMajor>},
          {"linalg.gemv: first transposed", gemv<T, ColMajor>},
          {"linalg.syrk: contiguous", syrk<T>},
          {"linalg.potrf: contiguous", potrf<T>},
          {"linalg.trsm: contiguous", solve_triangle<T, RowMajor>},
          {"linalg.trsm: transposed", solve_triangle<T, ColMajor>},
          {"linalg.potrs: contiguous", solve_triangle<T, RowMajor, true>},
          {"linalg.solve: contiguous", solve<T>},
          {"linalg.inverse: contiguous", inverse_of_any_size<T>},
          {"linalg.det: contiguous", det<T>},
          {"linear: contiguous", linear<T>},
          {"dot, all pairs: contiguous", [](const Arguments& a) { all_dots<T>(a); }},
          {"euclidean_distance, all pairs: contiguous", all_distances<T>}};
}

template Calls matrix_calls<float>();
template Calls matrix_calls<double>();

void set_threads(int threads) { Eigen::setNbThreads(threads); }

}  // namespace sweep::eigen
