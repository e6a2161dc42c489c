// BLAS and LAPACK against plain loops: products by their values, solves and factors by their residuals.

#include <algorithm>
#include <cmath>

#include "engine/matrices.hpp"

namespace opx_test {
namespace {

using opx::Array;
using opx::Dims;
using opx::DType;
using opx::Side;
using opx::Uplo;
using testing::ElementsAre;
namespace linalg = opx::linalg;

bool in_triangle(Uplo uplo, std::int64_t i, std::int64_t j) { return uplo == Uplo::lower ? i >= j : i <= j; }

bool same(long double left, long double right) {
  return left == right || (std::isnan(left) && std::isnan(right));
}

/// An input must come out as it went in.
void expect_unchanged(const Array& x, const Matrix& before) {
  const Matrix after = Matrix::of(x);
  EXPECT_TRUE(std::equal(before.values.begin(), before.values.end(), after.values.begin(), same));
}

/// Expects `actual = alpha * left * right + beta * old`, over one triangle if `uplo` is given. A sum of k
/// products is off by at most about k roundings of the sum of their magnitudes, in whatever order it is
/// taken.
void expect_product(const Matrix& actual, DType dtype, const Matrix& left, const Matrix& right,
                    double alpha = 1, double beta = 0, const Matrix& old = {},
                    std::optional<Uplo> uplo = {}) {
  ASSERT_EQ((Dims{actual.rows, actual.columns}), (Dims{left.rows, right.columns}));
  const long double epsilon = dtype == DType::f32 ? 0x1p-23L : 0x1p-52L;
  const Matrix product = left * right;
  const Matrix scale = left.magnitudes() * right.magnitudes();
  for (std::int64_t i = 0; i < actual.rows; ++i) {
    for (std::int64_t j = 0; j < actual.columns; ++j) {
      if (uplo && !in_triangle(*uplo, i, j)) continue;
      const long double kept = beta == 0 ? 0 : beta * old(i, j);
      const long double expected = alpha * product(i, j) + kept;
      const long double bound =
          (left.columns + 4) * epsilon * (std::abs(alpha) * scale(i, j) + std::abs(kept));
      ASSERT_LE(std::abs(actual(i, j) - expected), bound)
          << actual(i, j) << " at " << i << ", " << j << " should be " << expected;
    }
  }
}

void expect_result(const Array& result, const Array& out, DType dtype) {
  EXPECT_EQ(result.dtype(), dtype);
  if (!out.has_value()) return;
  EXPECT_EQ(result.strides(), out.strides());
  expect_unchanged(out, Matrix::of(result));
}

void check_gemm(const Array& a, const Array& b, double alpha, double beta, const Array& out) {
  const Matrix left = Matrix::of(a);
  const Matrix right = Matrix::of(b);
  const Matrix old = out.has_value() ? Matrix::of(out) : Matrix{};
  const Array z = linalg::gemm(a, b, {.alpha = alpha, .beta = beta, .out = out});
  expect_result(z, out, a.dtype());
  expect_product(Matrix::of(z), a.dtype(), left, right, alpha, beta, old);
}

void check_syrk(const Array& a, Uplo uplo, bool trans, double alpha, double beta, const Array& out) {
  const Matrix left = trans ? Matrix::of(a).transposed() : Matrix::of(a);
  const Matrix old = out.has_value() ? Matrix::of(out) : Matrix{};
  const Array z = linalg::syrk(a, {.uplo = uplo, .trans = trans, .alpha = alpha, .beta = beta, .out = out});
  expect_result(z, out, a.dtype());
  const Matrix actual = Matrix::of(z);
  expect_product(actual, a.dtype(), left, left.transposed(), alpha, beta, old, uplo);
  expect_unchanged(z, Matrix::from(actual.rows, actual.columns, [&](std::int64_t i, std::int64_t j) {
                     if (in_triangle(uplo, i, j)) return actual(i, j);
                     return out.has_value() ? old(i, j) : actual(j, i);
                   }));
}

void check_potrf(const Array& a, Uplo uplo, const Array& out) {
  const Matrix input = Matrix::of(a);
  const Array z = linalg::potrf(a, {.uplo = uplo, .out = out});
  expect_result(z, out, a.dtype());
  ASSERT_EQ(z.shape(), a.shape());
  const Matrix lower = uplo == Uplo::lower ? Matrix::of(z) : Matrix::of(z).transposed();
  for (std::int64_t i = 0; i < lower.rows; ++i) {
    ASSERT_GT(lower(i, i), 0);
    for (std::int64_t j = i + 1; j < lower.rows; ++j) ASSERT_EQ(lower(i, j), 0) << i << ", " << j;
  }
  expect_product(input, a.dtype(), lower, lower.transposed(), 1, 0, {}, uplo);
}

void check_trsm(const Array& a, const Array& b, linalg::TrsmOptions options, double alpha) {
  const Matrix stored = Matrix::of(a);
  Matrix triangle = Matrix::from(stored.rows, stored.rows, [&](std::int64_t i, std::int64_t j) {
    if (i == j && options.unit_diagonal) return 1.0L;
    return in_triangle(options.uplo, i, j) ? stored(i, j) : 0;
  });
  if (options.trans) triangle = triangle.transposed();
  Matrix target = Matrix::of(b);
  for (long double& value : target.values) value *= alpha;
  options.alpha = alpha;
  const Array z = linalg::trsm(a, b, options);
  expect_result(z, options.out, a.dtype());
  ASSERT_EQ(z.shape(), b.shape());
  const Matrix x = Matrix::of(z);
  const bool left = options.side == Side::left;
  expect_product(target, a.dtype(), left ? triangle : x, left ? x : triangle);
}

/// The random choices of one case.
class Case : public Random {
 public:
  explicit Case(std::uint64_t seed)
      : Random(seed), trace_(__FILE__, __LINE__, "seed " + std::to_string(seed)) {}

  /// Mostly tiny, since extents of 0 and 1 are where leading dimensions go wrong; now and then past a block.
  std::int64_t extent() { return between(0, 19) == 0 ? between(30, 70) : pick({0, 1, 1, 2, 3, 4, 5, 9, 17}); }
  double alpha() { return pick({1.0, 1.0, -2.0, 0.375, 0.0}); }
  double beta() { return pick({0.0, 0.0, 1.0, -0.5}); }
  Uplo uplo() { return coin() ? Uplo::lower : Uplo::upper; }
  linalg::TrsmOptions trsm_options() {
    return {
        .side = coin() ? Side::left : Side::right, .uplo = uplo(), .trans = coin(), .unit_diagonal = coin()};
  }

  Matrix matrix(std::int64_t rows, std::int64_t columns) {
    return Matrix::from(rows, columns, [&](std::int64_t, std::int64_t) { return real(); });
  }
  /// One triangle of a diagonally dominant matrix, so positive definite and well conditioned. NaN elsewhere.
  Matrix dominant(std::int64_t n, Uplo uplo, bool unit_diagonal = false) {
    return Matrix::from(n, n, [&](std::int64_t i, std::int64_t j) {
      if (i == j) return unit_diagonal ? nan : 3 + real();
      return in_triangle(uplo, i, j) ? real() / static_cast<double>(n) : nan;
    });
  }

  Array input(const Matrix& values) {
    return Placed(values, dtype, any_placing(*this), nan, staged()).array();
  }
  Array writable(const Matrix& values) {
    return Placed(values, dtype, writable_placing(*this), nan, staged()).array();
  }

  /// An `out` in any layout, or none. Where `beta` is 0, it holds NaNs that must not be read.
  Array out(std::int64_t rows, std::int64_t columns, double beta = 0) {
    if (beta == 0 && between(0, 2) == 0) return {};
    const Matrix old = Matrix::from(
        rows, columns, [&](std::int64_t, std::int64_t) { return beta == 0 && coin() ? nan : real(); });
    return out_.emplace(old, dtype, writable_placing(*this), 777, staged()).array();
  }
  [[nodiscard]] bool wrote_only_out() const { return !out_ || out_->gaps_are_untouched(); }

  /// Some window of a square matrix, maybe transposed or reversed.
  Array window(const Array& whole, std::int64_t rows, std::int64_t columns) {
    const Array turned = coin() ? whole : whole.transpose();
    const std::int64_t top = between(0, whole.shape()[0] - rows);
    const std::int64_t left = between(0, whole.shape()[0] - columns);
    return turned.slice(0, {top, top + rows})
        .slice(1, {left, left + columns})
        .slice(0, {.step = pick({1, 1, -1})});
  }

  const DType dtype = coin() ? DType::f32 : DType::f64;

 private:
  bool staged() { return on_gpu() && between(0, 5) == 0; }

  std::optional<Placed> out_;
  testing::ScopedTrace trace_;
};

/// Clean data must not panic either, whatever lies in padding, in the other triangle and in `out`.
template <class Check>
void for_each_case(const Check& check) {
  for (std::uint64_t seed = 0; seed < by_device(1500U, 400U) && !testing::Test::HasFailure(); ++seed) {
    Case random(seed);
    const opx::ModeScope scope(random.coin() ? opx::Mode::any_panic | opx::Mode::all : opx::Mode::disabled);
    opx::cuda::set_sync(seed % 2 == 0);
    EXPECT_NO_THROW(check(random));
    EXPECT_TRUE(random.wrote_only_out());
  }
}

OPX_SUITE_ON_EACH_DEVICE(Gemm);

TEST_P(Gemm, AgreesWithPlainLoopsInEveryLayout) {
  for_each_case([](Case& random) {
    const std::int64_t m = random.extent();
    const std::int64_t n = random.extent();
    const std::int64_t k = random.extent();
    const Array a = random.input(random.matrix(m, k));
    const Array b = random.input(random.matrix(k, n));
    const double alpha = random.alpha();
    const double beta = random.beta();
    check_gemm(a, b, alpha, beta, random.out(m, n, beta));
  });
}

TEST_P(Gemm, AgreesWithPlainLoopsWhereOneExtentIsLong) {
  const int before = opx::threads();
  for (std::uint64_t seed = 0; seed < by_device(120U, 12U) && !HasFailure(); ++seed) {
    Case random(seed);
    opx::set_threads(random.pick({1, 3}));
    const opx::ModeScope scope(opx::Mode::any_panic);
    Dims sizes;
    for (int i = 0; i < 3; ++i) sizes.push_back(random.pick({2, 3, 8, 13, 16, 24, 32}));
    sizes[seed % 3] = random.pick({1024, 1283, 4099});
    const auto direct = [&](std::int64_t rows, std::int64_t columns) {
      return Placed(random.matrix(rows, columns), random.dtype, direct_placings.at(random.between(0, 3)))
          .array();
    };
    const Array a = direct(sizes[0], sizes[2]);
    const Array b = direct(sizes[2], sizes[1]);
    check_gemm(a, b, random.pick({1.0, -0.375}), 0, random.out(sizes[0], sizes[1]));
    EXPECT_TRUE(random.wrote_only_out());
  }
  opx::set_threads(before);
}

TEST_P(Gemm, TakesAnOutThatOverlapsItsInputs) {
  for_each_case([](Case& random) {
    const Array whole = random.writable(random.matrix(7, 7));
    const std::int64_t m = random.between(1, 7);
    const std::int64_t n = random.between(1, 7);
    const std::int64_t k = random.between(1, 7);
    const Array a = random.window(whole, m, k);
    const Array b = random.window(whole, k, n);
    const Array out = random.window(whole, m, n);
    check_gemm(a, b, 2, random.beta(), out);
  });
}

TEST_P(Gemm, OverAnEmptyInnerExtentGivesZerosAndKeepsBeta) {
  const Array a = opx::ones({2, 0});
  const Array b = opx::ones({0, 3});
  EXPECT_EQ(values_of(linalg::gemm(a, b)), Values(6, 0));
  EXPECT_EQ(values_of(linalg::gemm(a, b, {.beta = 0.5, .out = opx::full({2, 3}, 6)})), Values(6, 3));
}

TEST_P(Gemm, DoesNotReadOutWhenBetaIsZero) {
  const Array a = opx::array<double>({1, 2, 3, 4}, {2, 2});
  const Array out = opx::array<double>(Values(4, nan), {2, 2});
  opx::set_mode(opx::Mode::any_panic);
  linalg::gemm(a, a, {.beta = 0, .out = out});
  EXPECT_THAT(values_of(out), ElementsAre(7, 10, 15, 22));
}

TEST_P(Gemm, TakesAStrideThatDoesNotFitBlassIntegers) {
  // No memory lies behind the stride of an axis of extent 1.
  const std::array<double, 3> memory{1, 2, 3};
  const Array row = opx::wrap(memory.data(), {1, 3}, {std::int64_t{1} << 32, 1});
  EXPECT_THAT(values_of(linalg::gemm(row, row.transpose())), ElementsAre(14));
  EXPECT_THAT(values_of(linalg::syrk(row)), ElementsAre(14));
}

OPX_SUITE_ON_EACH_DEVICE(Syrk);

TEST_P(Syrk, AgreesWithPlainLoopsInEveryLayout) {
  for_each_case([](Case& random) {
    const std::int64_t n = random.extent();
    const std::int64_t k = random.extent();
    const bool trans = random.coin();
    const Array a = random.input(trans ? random.matrix(k, n) : random.matrix(n, k));
    const Uplo uplo = random.uplo();
    const double alpha = random.alpha();
    const double beta = random.beta();
    check_syrk(a, uplo, trans, alpha, beta, random.out(n, n, beta));
  });
}

TEST_P(Syrk, TakesAnOutThatOverlapsItsInput) {
  for_each_case([](Case& random) {
    const Array whole = random.writable(random.matrix(7, 7));
    const std::int64_t n = random.between(1, 7);
    const Array a = random.window(whole, n, random.between(1, 7));
    const Array out = random.window(whole, n, n);
    const Uplo uplo = random.uplo();
    check_syrk(a, uplo, false, 2, random.beta(), out);
  });
}

TEST_P(Syrk, TakesAnInnerExtentFarAboveItsOrder) {
  const Array tall = opx::ones({100000, 3});
  EXPECT_EQ(values_of(linalg::syrk(tall, {.trans = true})), Values(9, 100000));
}

TEST_P(Syrk, NeitherReadsNorJudgesTheOtherTriangleOfOut) {
  const Array a = opx::array<double>({1, 2, 3, 4}, {2, 2});
  const Array out = opx::array<double>(Values(4, nan), {2, 2});
  opx::set_mode(opx::Mode::any_panic);
  linalg::syrk(a, {.uplo = Uplo::lower, .beta = 0, .out = out});
  EXPECT_THAT(values_of(out), same_values({5, nan, 11, 25}));
  linalg::syrk(a, {.uplo = Uplo::lower, .beta = 1, .out = out});
  EXPECT_THAT(values_of(out), same_values({10, nan, 22, 50}));
}

OPX_SUITE_ON_EACH_DEVICE(Potrf);

std::int64_t failing_minor(const Array& a, Uplo uplo = Uplo::lower) {
  const auto error = thrown_by<opx::LinalgError>([&] { linalg::potrf(a, {.uplo = uplo}); });
  return error ? error->info() : 0;
}

TEST_P(Potrf, LeavesASmallResidualInEveryLayout) {
  for_each_case([](Case& random) {
    const std::int64_t n = random.extent();
    const Uplo uplo = random.uplo();
    const Array a = random.writable(random.dominant(n, uplo));
    const Matrix before = Matrix::of(a);
    check_potrf(a, uplo, random.out(n, n));
    expect_unchanged(a, before);
  });
}

TEST_P(Potrf, TakesAnOutThatOverlapsItsInput) {
  for_each_case([](Case& random) {
    const Array whole = random.writable(random.matrix(7, 7));
    const std::int64_t n = random.between(1, 7);
    const Uplo uplo = random.uplo();
    const Array a = random.window(whole, n, n);
    a.assign(random.writable(random.dominant(n, uplo)));
    check_potrf(a, uplo, random.coin() ? a : random.window(whole, n, n));
  });
}

TEST_P(Potrf, TakesABroadcastMatrix) {
  // The triangle holds min(i, j) + 1, whose factor is all ones.
  const Array a = opx::array<double>({1, 2, 3}).broadcast_to({3, 3});
  EXPECT_THAT(values_of(linalg::potrf(a)), ElementsAre(1, 0, 0, 1, 1, 0, 1, 1, 1));
  EXPECT_THAT(values_of(linalg::potrf(a.transpose(), {.uplo = Uplo::upper})),
              ElementsAre(1, 1, 1, 0, 1, 1, 0, 0, 1));
}

TEST_P(Potrf, FailsOnANanPivotOrASingularMatrix) {
  EXPECT_EQ(failing_minor(opx::array<double>({4, 2, 2, 2, nan, 3, 2, 3, 6}, {3, 3})), 2);
  EXPECT_EQ(failing_minor(opx::array<double>({4, 2, 6, 2, 5, 7, 6, 7, 13}, {3, 3})), 3);
  EXPECT_THAT(values_of(linalg::potrf(opx::array<double>({4, nan, 2, 10}, {2, 2}))), ElementsAre(2, 0, 1, 3));
}

TEST_P(Potrf, NamesTheFirstBadMinorWhereverItLies) {
  for_each_case([](Case& random) {
    const std::int64_t n = random.extent() + 1;
    const Uplo uplo = random.uplo();
    Matrix values = random.dominant(n, Uplo::lower);
    const std::int64_t row = random.between(0, n - 1);
    // A later failure, which LAPACK itself notices, must not hide a NaN before it.
    if (random.coin()) values.values.back() = -1;
    if (random.coin()) {
      values.values[row * n + random.between(0, row)] = nan;
    } else {
      values.values[row * n + row] = random.pick({0.0, -1.0, -inf});
    }
    EXPECT_EQ(failing_minor(random.writable(uplo == Uplo::lower ? values : values.transposed()), uplo),
              row + 1);
  });
}

OPX_SUITE_ON_EACH_DEVICE(Trsm);

TEST_P(Trsm, LeavesASmallResidualInEveryLayout) {
  for_each_case([](Case& random) {
    const std::int64_t m = random.extent();
    const std::int64_t n = random.extent();
    linalg::TrsmOptions options = random.trsm_options();
    const std::int64_t order = options.side == Side::left ? m : n;
    const Array a = random.writable(random.dominant(order, options.uplo, options.unit_diagonal));
    const Array b = random.input(random.matrix(m, n));
    const Matrix before = Matrix::of(b);
    options.out = random.out(m, n);
    check_trsm(a, b, options, random.alpha());
    expect_unchanged(b, before);
  });
}

TEST_P(Trsm, TakesAnOutThatOverlapsItsInputs) {
  for_each_case([](Case& random) {
    const Array whole = random.writable(random.matrix(7, 7));
    whole += 2;  // Keeps every diagonal away from 0.
    const std::int64_t m = random.between(1, 7);
    const std::int64_t n = random.between(1, 7);
    linalg::TrsmOptions options = random.trsm_options();
    const std::int64_t order = options.side == Side::left ? m : n;
    const Array a = random.window(whole, order, order);
    const Array b = random.window(whole, m, n);
    options.out = random.coin() ? b : random.window(whole, m, n);
    check_trsm(a, b, options, 2);
  });
}

TEST_P(Trsm, TakesABroadcastTriangle) {
  const Array a = opx::array<double>({2}).broadcast_to({3, 3});
  EXPECT_THAT(values_of(linalg::trsm(a, opx::array<double>({2, 6, 12}))), ElementsAre(1, 2, 3));
}

TEST_P(Trsm, SolvesForOneVectorOnEitherSide) {
  const Array a = opx::array<double>({2, nan, 1, 4}, {2, 2});
  const Array b = opx::array<double>({8, nan, 4}).slice(0, {.step = -2});
  const Array x = linalg::trsm(a, b);
  EXPECT_EQ(x.shape(), (Dims{2}));
  EXPECT_THAT(values_of(x), ElementsAre(2, 1.5));
  linalg::trsm(a, b, {.side = Side::right, .out = b});
  EXPECT_THAT(values_of(b), ElementsAre(1, 2));
}

OPX_SUITE_ON_EACH_DEVICE(Iamax);

std::int64_t plain_iamax(const Values& values) {
  std::int64_t best = 0;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (std::isnan(values[i])) return i;
    if (std::abs(values[i]) > std::abs(values[best])) best = i;
  }
  return best;
}

TEST_P(Iamax, AgreesWithAPlainLoopInEveryLayout) {
  for_each_case([](Case& random) {
    const std::int64_t rows = random.extent() + 1;
    const std::int64_t columns = random.extent() + 1;
    // Few values, so that ties are common.
    Matrix values =
        Matrix::from(rows, columns, [&](std::int64_t, std::int64_t) { return random.between(-20, 20); });
    for (std::int64_t planted = random.between(-2, 2); planted > 0; --planted) {
      const std::int64_t position = random.between(0, rows * columns - 1);
      values.values[position] = random.pick({nan, -nan, inf, -inf});
    }
    const Array x = random.input(values);
    const Array line = x.tad(0, {random.between(0, 1)});
    EXPECT_EQ(linalg::iamax(x), plain_iamax(values_of(x)));
    EXPECT_EQ(linalg::iamax(line), plain_iamax(values_of(line)));
    const Array half = x.astype(DType::f16).slice(1, {.step = random.pick({1, 2, -1})});
    EXPECT_EQ(linalg::iamax(half), plain_iamax(values_of(half)));
  });
}

TEST_P(Iamax, GivesTheFirstNanElseTheFirstOfEqualMagnitudes) {
  Values ties(67, 1);
  ties[21] = -6;
  ties[40] = ties[64] = 6;
  for (const DType dtype : {DType::f16, DType::f32, DType::f64}) {
    SCOPED_TRACE(dtype);
    EXPECT_EQ(linalg::iamax(opx::array<double>({2, -inf, 7, nan, 1, nan}).astype(dtype)), 3);
    EXPECT_EQ(linalg::iamax(opx::array<double>(ties).astype(dtype)), 21);
    EXPECT_EQ(linalg::iamax(opx::full({9}, nan, {.dtype = dtype})), 0);
    EXPECT_EQ(linalg::iamax(opx::zeros({9}, {.dtype = dtype})), 0);
    EXPECT_EQ(linalg::iamax(opx::ones({}, {.dtype = dtype})), 0);
  }
}

TEST_P(Iamax, KeepsItsRulesAcrossThreadsAndBlocks) {
  std::vector<float> values(3000001, 1);
  const Array x = opx::wrap(values.data(), {values.size()});
  values[1700003] = -2;
  values[2900000] = 2;
  EXPECT_EQ(linalg::iamax(x), 1700003);
  values.back() = std::nanf("");
  EXPECT_EQ(linalg::iamax(x), 3000000);
}

OPX_SUITE_ON_EACH_DEVICE(Linalg);

TEST_P(Linalg, HoldsAtSizesThatAreBlockedAndThreaded) {
  constexpr std::int64_t n = 203;
  Case random(1);
  const Array a = random.writable(random.matrix(n, n));
  const Array triangle = random.writable(random.dominant(n, Uplo::upper));
  check_gemm(a, a.transpose(), 1, 0, {});
  check_syrk(a, Uplo::upper, true, 1, 0, {});
  check_trsm(triangle, a, {.uplo = Uplo::upper}, 1);
  check_potrf(triangle, Uplo::upper, triangle);
}

TEST_P(Linalg, GivesAnFResultOnlyForFOperands) {
  const Array c = opx::eye(3);
  const Array f = opx::eye(3, {.order = opx::Order::f});
  for (const Array& z : {linalg::gemm(f, f), linalg::syrk(f), linalg::potrf(f), linalg::trsm(f, f)}) {
    EXPECT_EQ(z.strides(), (Dims{1, 3}));
  }
  for (const Array& z : {linalg::gemm(f, c), linalg::syrk(c), linalg::potrf(c), linalg::trsm(f, c)}) {
    EXPECT_EQ(z.strides(), (Dims{3, 1}));
  }
}

}  // namespace
}  // namespace opx_test
