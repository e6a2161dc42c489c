// LAPACK by the scaled residuals of its own test suite, in the 1-norm.

#include <limits>

#include "catalogue/linalg_cases.hpp"

namespace opx::test::matrices {
namespace {

/// `error` in units of `scale` roundings.
void expect_small(Case& one, Real error, Real scale, const std::string& what) {
  const Real ratio = error == 0 ? 0 : error / (scale * epsilon_of(one.dtype) / 2);
  Real& worst = worst_residuals()[one.trial.op];
  worst = std::max(worst, ratio);
  one.trial.expect(ratio < 30, what + " has a scaled residual of " + std::to_string(ratio));
}

void expect_product(Case& one, const Plain& product, const Plain& a) {
  expect_small(one, (product - a).norm(), a.norm() * std::max(a.rows, a.columns),
               "the product of the factors");
}

void expect_orthonormal_columns(Case& one, const Plain& q) {
  expect_small(one, (q.adjoint() * q - Plain::identity(q.columns)).norm(), q.rows, "orthogonality");
}

void expect_solution(Case& one, const Plain& a, const Plain& x, const Plain& b) {
  for (int64_t j = 0; j < b.columns; ++j) {
    const Plain column = x.block(0, x.rows, j, 1);
    expect_small(one, (b.block(0, b.rows, j, 1) - a * column).norm(), a.norm() * column.norm(),
                 "the solution");
  }
}

void expect_in_order(Case& one, const Plain& values, Real sign) {
  one.trial.expect(
      std::ranges::is_sorted(values.values, {}, [&](Value value) { return sign * value.real(); }),
      "the values are in order");
}

Plain diagonal_matrix(const Plain& values, int64_t rows, int64_t columns) {
  return Plain::from(rows, columns, [&](int64_t i, int64_t j) { return i == j ? values(i, 0) : 0; });
}

/// q a, for a unitary q made of the reflections in the columns of `normals`.
Plain reflected(Plain a, const Plain& normals) {
  for (int64_t j = 0; j < normals.columns && a.rows > 0; ++j) {
    const Plain v = normals.block(0, a.rows, j, 1);
    a = a - v * (v.adjoint() * a) * (Value(2) / (v.adjoint() * v)(0, 0));
  }
  return a;
}

/// The kinds of matrix that LAPACK's tests use: ill conditioned, or near underflow or overflow.
struct Kind {
  explicit Kind(Case& one) {
    const Real epsilon = epsilon_of(one.dtype);
    const Real tiny = (part_of(one.dtype) == DType::f32 ? std::numeric_limits<float>::min()
                                                        : std::numeric_limits<double>::min()) /
                      epsilon;
    std::tie(condition, scale) = one.pick<std::pair<Real, Real>>(
        {{2, 1}, {std::sqrt(0.1L / epsilon), 1}, {0.05L / epsilon, 1}, {2, tiny}, {2, 1 / tiny}});
  }

  /// Its singular values fall evenly, in their logarithms, from `scale` to `scale / condition`.
  [[nodiscard]] Plain make(Case& one, int64_t rows, int64_t columns, bool positive_definite = false) const {
    const Real steps = std::max<int64_t>(std::min(rows, columns) - 1, 1);
    const Plain values = Plain::from(rows, columns, [&](int64_t i, int64_t j) {
      return i == j ? scale * std::pow(condition, -i / steps) : 0;
    });
    const Plain left = Plain::of(one.trial.draw({1, rows * 3}));
    const Plain right = positive_definite ? left : Plain::of(one.trial.draw({1, columns * 3}));
    const Plain a =
        reflected(reflected(values, {rows, 3, left.values}).adjoint(), {columns, 3, right.values}).adjoint();
    return one.rounded(positive_definite ? (a + a.adjoint()) * 0.5 : a);
  }

  Real condition;
  Real scale;
};

/// Of any rank: in the broadcast form, a drawn one has rank 1.
Plain any_matrix(Case& one, int64_t rows, int64_t columns) {
  if (one.below(8) == 0) return {rows, columns};
  return one.coin() ? one.draw(rows, columns) : Kind(one).make(one, rows, columns);
}

/// Right-hand sides: a matrix or a vector.
struct Sides {
  Sides(Case& one, int64_t order, Real scale) {
    shape = one.below(3) == 0 ? Shape{order} : Shape{order, std::min<int64_t>(one.extent(), 17)};
    b = one.rounded(one.draw(order, shape.size() == 1 ? 1 : shape[1]) * scale);
  }

  Shape shape;
  Plain b;
};

void check_potrf(Case& one) {
  const int64_t n = one.extent();
  const Plain a = Kind(one).make(one, n, n, true);
  const Uplo uplo = one.uplo();
  const Plain factor = one.take(one.run({one.place_updated(a.triangle(uplo, unread), {n, n})}).at(0), {n, n});
  const Plain cleaned =
      factor.triangle(uplo).with_diagonal([](Value value) { return std::abs(value.real()); });
  one.trial.expect(factor.values == cleaned.values, "the diagonal is positive, and the other triangle zeros");
  expect_product(one, uplo == Uplo::lower ? factor * factor.adjoint() : factor.adjoint() * factor, a);
}

void check_potrs(Case& one) {
  const int64_t n = one.extent();
  const Kind kind(one);
  const Plain a = kind.make(one, n, n, true);
  const Uplo uplo = one.uplo();
  const Plain factor = Plain::of(linalg::potrf(one.place(a), {.uplo = uplo})).triangle(uplo, unread);
  const Sides sides(one, n, kind.scale);
  const Array x = one.run({one.place(factor), one.place_updated(sides.b, sides.shape)}).at(0);
  expect_solution(one, a, one.take(x, sides.shape), sides.b);
}

void check_getrf(Case& one) {
  const int64_t m = one.extent();
  const int64_t n = one.extent();
  const int64_t k = std::min(m, n);
  Plain a = Kind(one).make(one, m, n);
  const std::vector<Array> results = one.run({one.place_updated(a, {m, n})});
  const Plain lu = one.take(results.at(0), {m, n});
  const Tensor pivots = read(results.at(1));
  if (!one.trial.expect(pivots.dtype == DType::i64 && pivots.shape == Shape{k}, "there are k pivots")) return;
  for (int64_t i = 0; i < k; ++i) {
    const auto other = static_cast<int64_t>(pivots.values[i].real());
    if (!one.trial.expect(i <= other && other < m, "a pivot is a later row")) return;
    for (int64_t j = 0; j < n; ++j) std::swap(a.values[i * n + j], a.values[other * n + j]);
  }
  const Plain lower = lu.block(0, m, 0, k).triangle(Uplo::lower).with_diagonal([](Value) { return 1; });
  // LAPACK compares complex numbers by |re| + |im|.
  one.trial.expect(
      std::ranges::all_of(lower.values,
                          [&](Value value) { return std::abs(value) < (one.complex ? 1.42 : 1.001); }),
      "each pivot was the largest of its column");
  expect_small(one, (lower * lu.block(0, k, 0, n).triangle(Uplo::upper) - a).norm(), a.norm() * n, "L U");
}

void check_getrs(Case& one) {
  const int64_t n = one.extent();
  const Kind kind(one);
  const Plain a = kind.make(one, n, n);
  const auto [lu, pivots] = linalg::getrf(one.place(a));
  const bool trans = one.flag("trans");
  const Plain taken = a.turned(trans, one.flag("conjugate"));
  const Sides sides(one, n, kind.scale);
  const Array x = one.run({one.place(Plain::of(lu)), one.trial.place(read(pivots)),
                           one.place_updated(sides.b, sides.shape)})
                      .at(0);
  expect_solution(one, taken, one.take(x, sides.shape), sides.b);
}

void check_solve(Case& one) {
  const int64_t n = one.extent();
  const Kind kind(one);
  const Plain a = kind.make(one, n, n);
  const Sides sides(one, n, kind.scale);
  const Array x = one.run({one.place(a), one.place_updated(sides.b, sides.shape)}).at(0);
  expect_solution(one, a, one.take(x, sides.shape), sides.b);
}

void check_inverse(Case& one) {
  const int64_t n = one.extent();
  const Plain a = Kind(one).make(one, n, n);
  const Plain inverse = one.take(one.run({one.place_updated(a, {n, n})}).at(0), {n, n});
  expect_small(one, (Plain::identity(n) - a * inverse).norm(), a.norm() * inverse.norm() * n, "the inverse");
}

void check_geqrf(Case& one) {
  const int64_t m = one.extent();
  const int64_t n = one.extent();
  const int64_t inner = one.flag("full") ? m : std::min(m, n);
  const Plain a = any_matrix(one, m, n);
  const std::vector<Array> results = one.run({one.place(a)});
  const Plain q = one.take(results.at(0), {m, inner});
  const Plain r = one.take(results.at(1), {inner, n});
  one.trial.expect(r.values == r.triangle(Uplo::upper).values, "r has zeros below its diagonal");
  expect_small(one, (q * r - a).norm(), a.norm() * m, "q r");
  expect_orthonormal_columns(one, q);
}

/// The values alone, which another method finds, are as close as LAPACK's tests want them.
void expect_same_values(Case& one, const Array& a, const Plain& values) {
  one.attributes["vectors"] = false;
  const std::vector<Array> results = one.run({a});
  one.trial.expect(results.size() == 1, "there are no vectors");
  const Plain difference = one.take(results.at(0), {values.rows}, true) - values;
  expect_small(one, difference.turned().norm(), values.turned().norm() * values.rows, "the values alone");
}

void check_gesvd(Case& one) {
  const int64_t m = one.extent();
  const int64_t n = one.below(4) == 0 ? m : one.extent();
  const int64_t k = std::min(m, n);
  const bool full = one.flag("full");
  const Plain a = any_matrix(one, m, n);
  const Array given = one.place(a);
  const std::vector<Array> results = one.run({given});
  const Plain u = one.take(results.at(0), {m, full ? m : k});
  const Plain s = one.take(results.at(1), {k}, true);
  const Plain vt = one.take(results.at(2), {full ? n : k, n});
  expect_in_order(one, s, -1);
  one.trial.expect(k == 0 || s.values.back().real() >= 0, "no singular value is negative");
  expect_product(one, u * diagonal_matrix(s, u.columns, vt.rows) * vt, a);
  expect_orthonormal_columns(one, u);
  expect_orthonormal_columns(one, vt.adjoint());
  expect_same_values(one, given, s);
}

void check_eigensystem(Case& one) {
  const int64_t n = one.extent();
  const Plain half = any_matrix(one, n, n);
  const Plain a = one.rounded(half + half.adjoint());
  const Array given = one.place(a.triangle(one.uplo(), unread));
  const std::vector<Array> results = one.run({given});
  const Plain values = one.take(results.at(0), {n}, true);
  const Plain vectors = one.take(results.at(1), {n, n});
  expect_in_order(one, values, 1);
  expect_product(one, vectors * diagonal_matrix(values, n, n) * vectors.adjoint(), a);
  expect_orthonormal_columns(one, vectors);
  expect_same_values(one, given, values);
}

}  // namespace

std::map<std::string, Real>& worst_residuals() {
  static std::map<std::string, Real> worst;
  return worst;
}

const std::vector<Routine>& lapack_routines() {
  static const std::vector<Routine> routines{
      {"linalg.potrf", blas_dtypes, 1, check_potrf},     {"linalg.potrs", blas_dtypes, 2, check_potrs},
      {"linalg.getrf", blas_dtypes, 1, check_getrf},     {"linalg.getrs", blas_dtypes, 3, check_getrs},
      {"linalg.solve", blas_dtypes, 2, check_solve},     {"linalg.inverse", blas_dtypes, 1, check_inverse},
      {"linalg.geqrf", blas_dtypes, 1, check_geqrf},     {"linalg.gesvd", blas_dtypes, 1, check_gesvd},
      {"linalg.syev", blas_reals, 1, check_eigensystem}, {"linalg.heev", complexes, 1, check_eigensystem},
  };
  return routines;
}

const References lapack_references(references_of(lapack_routines()));

}  // namespace opx::test::matrices
