// These tests give solve, inverse and potrf matrices that are singular but for rounding.

#include <cmath>
#include <functional>
#include <regex>

#include "support/checks.hpp"

namespace opx_test::conditioning {
namespace {

namespace linalg = opx::linalg;
using opx::Array;
using opx::DType;
using opx::LinalgError;
using std::int64_t;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

Array square(int64_t n, const std::function<double(int64_t, int64_t)>& element) {
  Values values;
  for (int64_t i = 0; i < n * n; ++i) values.push_back(element(i / n, i % n));
  return opx::array<double>(values, {n, n});
}

/// Returns the kernel matrix of n points from 0 to 1. Its eigenvalues fall below 1e-30.
Array gaussian_kernel(int64_t n) {
  return square(n, [&](int64_t i, int64_t j) {
    return std::exp(-std::pow(static_cast<double>(i - j) / static_cast<double>(n - 1), 2) * 2);
  });
}

Array f64_ones(int64_t n) { return opx::array<double>(Values(n, 1)); }

double number_after(const std::string& message, const std::string& words) {
  std::smatch found;
  return std::regex_search(message, found, std::regex(words + " (-?[0-9][0-9.e+-]*)")) ? std::stod(found[1])
                                                                                       : nan;
}

OPX_SUITE_ON_EACH_DEVICE(Conditioning);

TEST_P(Conditioning, ANumericallySingularMatrixIsRefusedWithItsCondition) {
  // The third row is the sum of the others.
  for (const DType dtype : {DType::f32, DType::f64, DType::c64, DType::c128}) {
    const Array a = opx::array<double>({3, 1, 7, 2, 9, 4, 5, 10, 11}, {3, 3}).astype(dtype);
    EXPECT_REFUSED(LinalgError, linalg::inverse(a), "singular", "reciprocal condition number");
  }
  const auto error = thrown_by<LinalgError>([] { linalg::solve(gaussian_kernel(30), f64_ones(30)); });
  ASSERT_TRUE(error);
  EXPECT_EQ(error->info(), 31);
  EXPECT_LT(number_after(error->what(), "is about"), 1e-16) << error->what();
  EXPECT_THAT(error->what(), HasSubstr("rcond = 0"));
}

TEST_P(Conditioning, AProductOfLowerRankIsRefused) {
  for_all("a product", by_device(200, 10), [](Random& random) {
    const int64_t n = random.between(2, 24);
    const DType dtype = random.pick({DType::f64, DType::f32});
    Random bulk = random.for_bulk_data();
    // The factors are whole numbers, so the rank is exactly below n.
    const Values left =
        values_of(square(n, [&](int64_t /*i*/, int64_t j) { return j == 0 ? 0 : bulk.between(-9, 9); }));
    const Values right =
        values_of(square(n, [&](int64_t /*i*/, int64_t /*j*/) { return bulk.between(-9, 9); }));
    const Array a = square(n, [&](int64_t i, int64_t j) {
      double sum = 0;
      for (int64_t k = 0; k < n; ++k) sum += left[i * n + k] * right[k * n + j];
      return sum;
    });
    EXPECT_THROW(linalg::solve(a.astype(dtype), f64_ones(n).astype(dtype)), LinalgError) << a;
  });
}

TEST_P(Conditioning, TheEstimateIsThatOfTheOneNorm) {
  // The inverse of [[1, 1], [1, 1 + d]] is [[1 + d, -1], [-1, 1]] / d.
  const double d = 0x1p-20;
  const double exact = d / ((2 + d) * (2 + d));
  for (const DType dtype : {DType::f64, DType::c128}) {
    const Array a = opx::array<double>({1, 1, 1, 1 + d}, {2, 2}).astype(dtype);
    EXPECT_NO_THROW(linalg::inverse(a, {.rcond = exact * 0.9}));
    const std::string message = message_of<LinalgError>([&] { linalg::inverse(a, {.rcond = exact * 1.1}); });
    EXPECT_NEAR(number_after(message, "is about") / exact, 1, 0.05) << message;
  }
}

TEST_P(Conditioning, ABadlyScaledMatrixIsSolved) {
  const Array diagonal = opx::array<double>({1, 0, 0, 1e-20}, {2, 2});
  EXPECT_THAT(values_of(linalg::solve(diagonal, f64_ones(2))), same_values({1, 1e20}));
  EXPECT_THAT(values_of(linalg::inverse(diagonal)), same_values({1, 0, 0, 1e20}));

  // The matrix is dominant, dense or tridiagonal, with its rows rotated and both sides scaled.
  for_all("a scaled matrix", by_device(60, 8), [](Random& random) {
    const int64_t n = random.between(2, 30);
    const int64_t band = random.coin() ? n : 1;
    const int64_t shift = random.between(0, n - 1);
    const auto dominant = [&](int64_t i, int64_t j) {
      const int64_t distance = std::abs((i + shift) % n - j);
      return distance == 0 ? 4.0 * static_cast<double>(band) : distance <= band ? -1.0 : 0.0;
    };
    std::vector<int> rows;
    std::vector<int> columns;
    Values b;
    for (int64_t i = 0; i < n; ++i) {
      rows.push_back(static_cast<int>(random.between(-300, 300)));
      columns.push_back(static_cast<int>(random.between(-300, 300)));
      double sum = 0;
      for (int64_t j = 0; j < n; ++j) sum += dominant(i, j);
      b.push_back(std::ldexp(sum, rows[i]));
    }
    const Array a =
        square(n, [&](int64_t i, int64_t j) { return std::ldexp(dominant(i, j), rows[i] + columns[j]); });
    Values x = values_of(linalg::solve(a, opx::array<double>(b)));
    for (int64_t j = 0; j < n; ++j) x[j] = std::ldexp(x[j], columns[j]);
    EXPECT_THAT(x, Pointwise(DoubleNear(1e-12), Values(n, 1))) << a;
  });
}

TEST_P(Conditioning, AnRcondOfZeroTurnsTheTestOff) {
  const Array a = opx::array<double>({1, 1, 1, 1 + 0x1p-52}, {2, 2});
  const Values inverse{0x1p52 + 1, -0x1p52, -0x1p52, 0x1p52};
  EXPECT_THROW(linalg::inverse(a), LinalgError);
  EXPECT_EQ(values_of(linalg::inverse(a, {.rcond = 0})), inverse);
  EXPECT_EQ(values_of(opx::execute("linalg.inverse", {a}, {{"rcond", 0}}).at(0)), inverse);
  EXPECT_REFUSED(LinalgError, linalg::inverse(opx::array<double>({1, 2, 2, 4}, {2, 2}), {.rcond = 0}),
                 "pivot 2");
  for (const double bad : {-1.0, 2.0, nan})
    EXPECT_REFUSED(opx::ConfigError, linalg::inverse(a, {.rcond = bad}), "rcond");
  for (const opx::OpInfo& op : opx::ops()) {
    if (op.name == "linalg.solve" || op.name == "linalg.inverse") {
      EXPECT_THAT(op.options, testing::ElementsAre("out", "rcond"));
    }
  }
}

TEST_P(Conditioning, ADumpKeepsRcond) {
  const std::filesystem::path folder = new_folder();
  opx::set_panic({.dump = folder});
  {
    const opx::ModeScope scope(opx::Mode::any_panic);
    const Array a = opx::array<double>({1, 1, 1, 1 + 0x1p-52}, {2, 2});
    EXPECT_THROW(linalg::solve(a, opx::array<double>({1e300, 0}), {.rcond = 0}), opx::Panic);
  }
  opx::set_panic({});
  // Without the option, this would be a LinalgError.
  const opx::Replay again = opx::replay(std::filesystem::directory_iterator(folder)->path());
  EXPECT_TRUE(again.panic);
  std::filesystem::remove_all(folder);
}

/// [[1, 1 + depth], [1 + depth, 1]], beside a 1, has the least eigenvalue -depth.
Array with_least_eigenvalue(double least) {
  return opx::array<double>({1, 1 - least, 0, 1 - least, 1, 0, 0, 0, 1}, {3, 3});
}

void for_each_potrf_failure(const Array& a, const std::function<void(const std::string&)>& check) {
  for (const opx::Uplo uplo : {opx::Uplo::lower, opx::Uplo::upper}) {
    for (const bool in_place : {false, true}) {
      const Array copy = a.copy();
      const std::string message = message_of<LinalgError>(
          [&] { linalg::potrf(copy, {.uplo = uplo, .out = in_place ? copy : Array()}); });
      SCOPED_TRACE(message);
      check(message);
    }
  }
}

TEST_P(Conditioning, PotrfSaysHowMuchJitterMendsRounding) {
  for_each_potrf_failure(with_least_eigenvalue(-9e-15), [](const std::string& message) {
    EXPECT_NEAR(number_after(message, "pivot of"), -1.8e-14, 1e-15);
    EXPECT_EQ(number_after(message, "diagonal of up to"), 1);
    EXPECT_THAT(number_after(message, "jitter of"), testing::AllOf(testing::Gt(9e-15), testing::Le(1e-12)));
    EXPECT_THAT(message, Not(HasSubstr("NaN")));
  });
  const Array kernel = gaussian_kernel(40);
  const double jitter = number_after(message_of<LinalgError>([&] { linalg::potrf(kernel); }), "jitter of");
  EXPECT_LT(jitter, 1e-12);
  const auto throws_jitter = [](double advised) {
    return testing::Throws<LinalgError>(testing::Property(&LinalgError::jitter, testing::DoubleEq(advised)));
  };
  EXPECT_THAT([&] { linalg::potrf(kernel); }, throws_jitter(jitter));
  EXPECT_THAT([&] { linalg::potrf(-kernel); }, throws_jitter(0));
  EXPECT_NO_THROW(linalg::potrf(kernel + opx::eye(40, {.dtype = DType::f64}) * jitter));
}

TEST_P(Conditioning, TheJitterThatPotrfAdvisesFitsAGaussianProcess) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const bool in_place : {false, true}) {
      const int64_t n = by_device(300, 60);
      const Array kernel = gaussian_kernel(n).astype(dtype);
      const Array tried = kernel.copy();
      const std::string message =
          message_of<LinalgError>([&] { linalg::potrf(tried, {.out = in_place ? tried : Array()}); });
      EXPECT_EQ(message.find("Make a again") != std::string::npos, in_place) << message;
      const Array k = kernel.copy();
      k.diagonal() += number_after(message, R"(a\.diagonal\(\) \+=)");
      const Array y = opx::sin(opx::linspace(0, 3, n, {.dtype = dtype}));
      const Array fitted = linalg::gemv(kernel, linalg::potrs(linalg::potrf(k), y));
      EXPECT_LT(opx::norm_max(fitted - y).item<double>(), dtype == DType::f32 ? 2e-2 : 1e-6) << message;
    }
  }
}

TEST_P(Conditioning, APivotThatIsARoundingErrorIsRefusedUnlessRcondIsZero) {
  // The second pivot is exactly 2^-51, or two epsilons, at any even power of two.
  for (const double scale : {1.0, 0x1p-600, 0x1p600}) {
    const Array a = opx::array<double>({1, 1, 1, 1 + 0x1p-51}, {2, 2}) * scale;
    for_each_potrf_failure(a, [](const std::string& message) {
      EXPECT_THAT(message, mentions({"order 2", "singular to within rounding"}));
    });
    EXPECT_REFUSED(LinalgError, linalg::getrf(a), "numerically singular", "pivot 2", "rcond = 0");
    EXPECT_DOUBLE_EQ(linalg::potrf(a, {.rcond = 0}).at<double>({1, 1}), std::sqrt(0x1p-51 * scale));
    EXPECT_EQ(linalg::getrf(a, {.rcond = 0}).lu.at<double>({1, 1}), 0x1p-51 * scale);
  }
  EXPECT_THROW(linalg::potrf(opx::array<double>({2, 2, 2, 2}, {2, 2})), LinalgError);
  EXPECT_THROW(linalg::getrf(opx::array<double>({3, 1, 7, 2, 9, 4, 5, 10, 11}, {3, 3})), LinalgError);
  const Array badly_scaled = opx::array<double>({1, 1e-21, 1e-21, 1e-40}, {2, 2});
  EXPECT_DOUBLE_EQ(linalg::potrf(badly_scaled).at<double>({1, 1}), std::sqrt(0.99e-40));
  EXPECT_DOUBLE_EQ(linalg::getrf(badly_scaled).lu.at<double>({1, 1}), 0.99e-40);
}

TEST_P(Conditioning, PotrfSaysThatAMatrixIsIndefinite) {
  for (const DType dtype : {DType::f64, DType::c64}) {
    for_each_potrf_failure(with_least_eigenvalue(-0.3).astype(dtype), [](const std::string& message) {
      EXPECT_EQ(number_after(message, "pivot of"), -0.69);
      EXPECT_THAT(message, HasSubstr("indefinite"));
      EXPECT_THAT(message, Not(testing::ContainsRegex("jitter|NaN")));
    });
  }
  // The first minor that fails is only singular.
  EXPECT_REFUSED(LinalgError, linalg::potrf(opx::array<double>({1, 1, 0, 1, 1, 0, 0, 0, -0.3}, {3, 3})),
                 "order 2", "indefinite");
}

TEST_P(Conditioning, PotrfSaysWhereANanIs) {
  const Array a = opx::array<double>({4, 1, nan, 1, 4, 1, nan, 1, 4}, {3, 3});
  for_each_potrf_failure(a, [](const std::string& message) {
    EXPECT_THAT(message, mentions({"order 3", "is NaN", "any_panic"}));
    EXPECT_THAT(message, Not(testing::ContainsRegex("jitter|indefinite")));
  });
  EXPECT_REFUSED(LinalgError, linalg::potrf(a), "a[2, 0] is NaN");
  EXPECT_REFUSED(LinalgError, linalg::potrf(a, {.uplo = opx::Uplo::upper}), "a[0, 2] is NaN");
}

}  // namespace
}  // namespace opx_test::conditioning
