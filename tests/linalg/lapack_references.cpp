// These references check LAPACK by the scaled residuals of its own test suite, in the 1-norm.

#include <limits>

#include "linalg/cases.hpp"

namespace opx::test::matrices {
namespace {

/// Expects `error` to be below 30 times `scale` roundings, which is LAPACK's own threshold.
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

/// Returns q a, for a unitary q made of the reflections in the columns of `normals`.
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
    std::tie(condition, scale) = one.trial.pick<std::pair<Real, Real>>(
        {{2, 1}, {std::sqrt(0.1L / epsilon), 1}, {0.05L / epsilon, 1}, {2, tiny}, {2, 1 / tiny}});
  }

  /// Makes a matrix whose singular values fall geometrically from `scale` to `scale / condition`.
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

/// Returns a matrix of any rank, including 0. In the broadcast form, a drawn one has rank 1.
Plain any_matrix(Case& one, int64_t rows, int64_t columns) {
  if (one.trial.below(8) == 0) return {rows, columns};
  return one.trial.coin() ? one.draw(rows, columns) : Kind(one).make(one, rows, columns);
}

/// Right-hand sides: a matrix or a vector.
struct Sides {
  Sides(Case& one, int64_t order, Real scale) {
    shape = one.trial.below(3) == 0 ? Shape{order} : Shape{order, std::min<int64_t>(one.extent(), 17)};
    b = one.rounded(one.draw(order, shape.size() == 1 ? 1 : shape[1]) * scale);
  }

  Shape shape;
  Plain b;
};

void check_potrf(Case& one) {
  const int64_t n = one.extent();
  const Kind kind(one);
  const Plain a = kind.make(one, n, n, true);
  const Uplo uplo = one.uplo();
  const Plain factor = one.take(one.run({one.place_updated(a.triangle(uplo, unread), {n, n})}).at(0), {n, n});
  const Plain cleaned =
      factor.triangle(uplo).with_diagonal([](Value value) { return std::abs(value.real()); });
  one.trial.expect(factor.values == cleaned.values, "the diagonal is positive, and the other triangle zeros");
  const Plain lower = uplo == Uplo::lower ? factor : factor.adjoint();
  const Plain product = lower * lower.adjoint();
  expect_product(one, product, a);
  if (kind.scale < 1) return;  // The bound for each element doesn't allow for underflow.
  const Plain bounds = lower.magnitudes() * lower.magnitudes().turned() * ((n + 4) * epsilon_of(one.dtype));
  const auto is_within = [](Value error, Value bound) { return std::abs(error) <= bound.real(); };
  one.trial.expect(std::ranges::equal((product - a).values, bounds.values, is_within),
                   "each element of the product is within the rounding of its terms");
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

/// Computes the values without vectors, which takes another method, and compares them by LAPACK's bound.
void expect_same_values(Case& one, const Array& a, const Plain& values) {
  one.attributes["vectors"] = false;
  const std::vector<Array> results = one.run({a});
  one.trial.expect(results.size() == 1, "there are no vectors");
  const Plain difference = one.take(results.at(0), {values.rows}, true) - values;
  expect_small(one, difference.turned().norm(), values.turned().norm() * values.rows, "the values alone");
}

void check_gesvd(Case& one) {
  const int64_t m = one.extent();
  const int64_t n = one.trial.below(4) == 0 ? m : one.extent();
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

/// Returns the determinant and the inverse of a regular matrix, by Gauss-Jordan elimination.
std::pair<Value, Plain> eliminate(Plain a) {
  const int64_t n = a.rows;
  Plain inverse = Plain::identity(n);
  Value determinant = 1;
  for (int64_t j = 0; j < n; ++j) {
    int64_t best = j;
    for (int64_t i = j + 1; i < n; ++i) best = std::norm(a(i, j)) > std::norm(a(best, j)) ? i : best;
    const Value pivot = a(best, j);
    determinant *= best == j ? pivot : -pivot;
    for (Plain* const matrix : {&inverse, &a}) {
      for (int64_t k = 0; k < n; ++k) {
        std::swap(matrix->values[j * n + k], matrix->values[best * n + k]);
        matrix->values[j * n + k] /= pivot;
      }
    }
    for (int64_t i = 0; i < n; ++i) {
      const Value factor = i == j ? 0 : a(i, j);
      for (Plain* const matrix : {&inverse, &a}) {
        for (int64_t k = 0; k < n; ++k) matrix->values[i * n + k] -= factor * (*matrix)(j, k);
      }
    }
  }
  return {determinant, inverse};
}

/// Returns a matrix whose condition number in the 2-norm is that given, and whose determinant has modulus 1.
Plain balanced(Case& one, int64_t order, Real condition) {
  Kind kind(one);
  kind.condition = condition;
  kind.scale = order > 1 ? std::sqrt(condition) : 1;
  return kind.make(one, order, order);
}

/// Offers an `out` of rank 0.
void offer_number(Case& one, DType dtype) {
  if (one.trial.coin()) one.attributes["out"] = one.trial.place_out(dtype, {});
}

void check_det(Case& one) {
  const int64_t n = one.extent();
  const Plain a = balanced(one, n, 8);
  offer_number(one, one.dtype);
  const Value wanted = eliminate(a).first;
  const Value got = one.take(one.run({one.place(a)}).at(0), {})(0, 0);
  expect_small(one, std::abs(got - wanted), std::abs(wanted) * n, "the determinant");
}

void check_slogdet(Case& one) {
  const int64_t n = one.extent();
  const Real scale = one.trial.pick({1.0L, 0x1p-100L, 0x1p100L});
  const Plain a = balanced(one, n, 8);
  const std::vector<Array> results = one.run({one.place(a * scale)});
  const Value unscaled = eliminate(a).first;
  const Real logarithm = std::log(std::abs(unscaled)) + n * std::log(scale);
  expect_small(one, std::abs(one.take(results.at(0), {})(0, 0) - unscaled / std::abs(unscaled)), n,
               "the sign");
  expect_small(one, std::abs(one.take(results.at(1), {}, true)(0, 0) - logarithm), n + std::abs(logarithm),
               "the logarithm");
}

void check_rcond(Case& one) {
  const int64_t n = one.extent();
  const Real condition = one.trial.pick({2, 1000});
  const Plain a = balanced(one, n, condition);
  offer_number(one, part_of(one.dtype));
  const Real wanted = n == 0 ? 1 : 1 / (a.norm() * eliminate(a).second.norm());
  const Value got = one.take(one.run({one.place(a)}).at(0), {}, true)(0, 0);
  expect_small(one, std::abs(got - wanted), wanted * condition * n, "the reciprocal condition");
}

/// A matrix of any shape and rank, made from its singular values and vectors.
struct KnownSvd {
  explicit KnownSvd(Case& one)
      : m(one.extent()),
        n(one.extent()),
        k(std::min(m, n)),
        rank(one.trial.coin() ? k : one.trial.between(0, k)) {
    const Real scale = one.trial.pick({1.0L, 0x1p-40L, 0x1p40L});
    s = Plain::from(k, 1,
                    [&](int64_t i, int64_t /*j*/) { return i < rank ? scale * (2 - Real(i) / rank) : 0; });
    const Plain left{m, 2, Plain::of(one.trial.draw({1, m * 2})).values};
    const Plain right{n, 2, Plain::of(one.trial.draw({1, n * 2})).values};
    const auto compose = [&](const Plain& values) {
      return reflected(reflected(diagonal_matrix(values, m, n), left).adjoint(), right).adjoint();
    };
    a = one.rounded(compose(s));
    pseudo_inverse =
        compose(s.each([](Value value) { return value == Value(0) ? 0 : 1 / value.real(); })).adjoint();
  }

  /// The default cutoff of a small matrix is too near its rounding errors for the rank to be sure.
  void choose_cutoff(Case& one) const {
    if (rank < k || one.trial.coin()) one.attributes["rcond"] = 0.001;
  }

  int64_t m;
  int64_t n;
  int64_t k;
  int64_t rank;
  Plain s;
  Plain a;
  Plain pseudo_inverse;
};

void check_lstsq(Case& one) {
  const KnownSvd known(one);
  known.choose_cutoff(one);
  const Sides sides(one, known.m, 1);
  const std::vector<Array> results = one.run({one.place(known.a), one.place(sides.b, sides.shape)});
  const bool is_vector = sides.shape.size() == 1;
  const Plain x = one.take(results.at(0), is_vector ? Shape{known.n} : Shape{known.n, sides.b.columns});
  const Plain residuals = one.take(results.at(1), is_vector ? Shape{} : Shape{sides.b.columns}, true);
  const int64_t longer = std::max(known.m, known.n);
  const Plain wanted = known.pseudo_inverse * sides.b;
  expect_small(one, (x - wanted).norm(), known.pseudo_inverse.norm() * sides.b.norm() * longer, "x");
  const Plain errors = sides.b - known.a * wanted;
  for (int64_t j = 0; j < errors.columns; ++j) {
    const Plain column = errors.block(0, errors.rows, j, 1);
    expect_small(one, std::abs(residuals(j, 0) - (column.adjoint() * column)(0, 0)),
                 std::pow(sides.b.norm(), 2) * longer, "a residual");
  }
  one.trial.expect(results.at(2), {DType::i64, {}, {Value(known.rank)}});
  expect_small(one, (one.take(results.at(3), {known.k}, true) - known.s).turned().norm(),
               known.s.turned().norm() * longer, "s");
}

void check_pinv(Case& one) {
  const KnownSvd known(one);
  known.choose_cutoff(one);
  one.offer_out({known.n, known.m});
  const Plain x = one.take(one.run({one.place(known.a)}).at(0), {known.n, known.m});
  expect_small(one, (x - known.pseudo_inverse).norm(),
               known.pseudo_inverse.norm() * std::max(known.m, known.n), "the pseudo-inverse");
}

void check_matrix_rank(Case& one) {
  const KnownSvd known(one);
  known.choose_cutoff(one);
  one.trial.expect(one.run({one.place(known.a)}).at(0), {DType::i64, {}, {Value(known.rank)}});
}

void check_matrix_norm(Case& one) {
  const KnownSvd known(one);
  const std::string ord = one.trial.pick<std::string>({"fro", "nuc", "1", "2", "inf", "-1", "-2", "-inf"});
  one.attributes["ord"] = ord;
  const Shape shape = one.flag("keep_dims") ? Shape{1, 1} : Shape{};
  const Plain moduli = (ord.ends_with("inf") ? known.a.turned() : known.a).magnitudes();
  const Plain sums = Plain::from(1, moduli.rows, [](int64_t, int64_t) { return 1; }) * moduli;
  const Plain& numbers = ord.ends_with('2') ? known.s : sums;
  const auto real = [](Value value) { return value.real(); };
  const Real wanted = known.k == 0    ? 0
                      : ord == "fro"  ? std::sqrt((known.s.turned() * known.s)(0, 0).real())
                      : ord == "nuc"  ? known.s.norm()
                      : ord[0] == '-' ? std::ranges::min(numbers.values, {}, real).real()
                                      : std::ranges::max(numbers.values, {}, real).real();
  const Value got = one.take(one.run({one.place(known.a)}).at(0), shape, true)(0, 0);
  expect_small(one, std::abs(got - wanted), known.s.norm() * std::max(known.m, known.n), "the norm " + ord);
}

void check_matrix_power(Case& one) {
  const int64_t n = one.extent();
  const int64_t power = one.trial.between(-3, 6);
  one.attributes["n"] = power;
  const Plain a = balanced(one, n, 1.5);
  const Plain base = power < 0 ? eliminate(a).second : a;
  Plain wanted = Plain::identity(n);
  for (int64_t i = 0; i < std::abs(power); ++i) wanted = wanted * base;
  const Plain got = one.take(one.run({one.place_updated(a, {n, n})}).at(0), {n, n});
  expect_small(one, (got - wanted).norm(), wanted.norm() * n * std::abs(power), "the power");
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

const std::vector<Routine>& numpy_routines() {
  static const std::vector<Routine> routines{
      {"linalg.det", blas_dtypes, 1, check_det},
      {"linalg.slogdet", blas_dtypes, 1, check_slogdet},
      {"linalg.rcond", blas_dtypes, 1, check_rcond},
      {"linalg.lstsq", blas_dtypes, 2, check_lstsq},
      {"linalg.pinv", blas_dtypes, 1, check_pinv},
      {"linalg.matrix_rank", blas_dtypes, 1, check_matrix_rank},
      {"linalg.matrix_norm", blas_dtypes, 1, check_matrix_norm},
      {"linalg.matrix_power", blas_dtypes, 1, check_matrix_power, {{"n", -2}}},
  };
  return routines;
}

const References lapack_references(references_of(lapack_routines()));
const References numpy_routine_references(references_of(numpy_routines(), 2));

}  // namespace opx::test::matrices
