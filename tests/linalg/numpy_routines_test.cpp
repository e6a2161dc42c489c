// The ops of linalg that have NumPy's names. The expected values are NumPy's.

#include <cmath>
#include <complex>
#include <tuple>

#include "support/checks.hpp"

namespace opx_test::numpy_routines {
namespace {

namespace linalg = opx::linalg;
using opx::ShapeError;
using std::int64_t;

auto near(const Values& expected) { return testing::Pointwise(DoubleNear(1e-13), expected); }

Array regular() { return opx::array<double>({2, -1, 0, 1, 3, 4, 0, 5, -2}, {3, 3}); }
Array of_rank_two() { return opx::array<double>({1, 2, 3, 2, 4, 6, 1, 0, 1, 3, 2, 5}, {4, 3}); }

OPX_SUITE_ON_EACH_DEVICE(NumpyRoutines);

TEST_P(NumpyRoutines, GiveNumpysValues) {
  const Array a = regular();
  EXPECT_THAT(values_of(linalg::det(a)), near({-54}));
  const auto [sign, log_abs] = linalg::slogdet(a);
  EXPECT_THAT(values_of(sign), ElementsAre(-1));
  EXPECT_THAT(values_of(log_abs), near({3.9889840465642745}));
  EXPECT_THAT(values_of(linalg::rcond(a)), near({0.18181818181818182}));
  EXPECT_THAT(values_of(linalg::matrix_norm(a)), near({7.745966692414834}));
  for (const auto& [ord, norm] : {std::pair{"nuc", 12.489005535547708},
                                  {"1", 9},
                                  {"2", 5.944727053749946},
                                  {"inf", 8},
                                  {"-1", 3},
                                  {"-2", 1.9980847222944274},
                                  {"-inf", 3}})
    EXPECT_THAT(values_of(linalg::matrix_norm(a, {.ord = ord})), near({norm})) << ord;
  const Array fibonacci = opx::array<double>({1, 1, 1, 0}, {2, 2});
  EXPECT_THAT(values_of(linalg::matrix_power(fibonacci, 10)), ElementsAre(89, 55, 55, 34));
  const Array exchange = opx::array<double>({0, 1, 1, 0}, {2, 2});
  EXPECT_THAT(values_of(linalg::matrix_power(exchange, INT64_MIN)), ElementsAre(1, 0, 0, 1));
  EXPECT_THAT(values_of(linalg::cross(a[0], a[1])), ElementsAre(-4, -8, 7));
  EXPECT_THAT(values_of(linalg::tensordot(a, a)), ElementsAre(60));
  EXPECT_THAT(values_of(linalg::tensordot(a, a[0], {.a_axes = {0}, .b_axes = {0}})), ElementsAre(3, -5, -4));
}

TEST_P(NumpyRoutines, APowerThatFitsSurvivesLowerOnesThatDoNot) {
  const opx::ModeScope scope(Mode::any_panic);
  for (const DType dtype : {DType::f32, DType::f64, DType::c64, DType::c128}) {
    const double big = dtype == DType::f32 || dtype == DType::c64 ? 0x1p100 : 0x1p800;
    const double root = std::sqrt(big);
    // The fourth power of such a chain has one element, which is the product of the links.
    for (const auto& [links, product] : {std::pair{Values{big, big, 1 / big, 1 / big}, 1.0},
                                         {Values{1 / big, 1 / big, root, root}, 1 / big},
                                         {Values{big, big, big, 0}, 0.0}}) {
      const Array chain = opx::diag(opx::array(links), {.k = 1}).astype(dtype);
      const Array power = linalg::matrix_power(opx::stack({opx::zeros_like(chain), chain}), 4);
      std::vector<std::complex<double>> expected(50);
      expected[25 + 4] = product;
      EXPECT_EQ(power.to_vector<std::complex<double>>(), expected) << dtype;
    }
  }
  // The corner of the nth power is n * x^(n - 1) * 2^1023, which overflows for n = 4.
  const std::complex<double> x(0, 0.875);
  const Array jordan = opx::array<std::complex<double>>({x, 0x1p1023, 0, x}, {2, 2});
  const auto corner = linalg::matrix_power(jordan, 102).at<std::complex<double>>({0, 1}) / 0x1p1023;
  EXPECT_EQ(corner.real(), 0);
  EXPECT_NEAR(corner.imag() / (102 * std::pow(0.875, 101)), 1, 1e-13);
}

TEST_P(NumpyRoutines, APowerThatOverflowsKeepsTheElementsThatFit) {
  const Array a = opx::array<double>({0x1p1000, 0, 0, -1}, {2, 2});
  EXPECT_THAT(values_of(linalg::matrix_power(a, INT64_MAX)), ElementsAre(HUGE_VAL, 0, 0, -1));
}

TEST_P(NumpyRoutines, LstsqGivesTheShortestSolutionOfADeficientSystem) {
  const auto [x, residuals, rank, s] = linalg::lstsq(of_rank_two(), opx::array<double>({1, 2, 3, 4}));
  EXPECT_THAT(values_of(x), near({1.3910256410256414, -0.9358974358974367, 0.4551282051282057}));
  EXPECT_THAT(values_of(residuals), near({1.7307692307692315}));
  EXPECT_EQ(rank.item<int64_t>(), 2);
  EXPECT_THAT(values_of(s), near({10.34825910829554, 1.706907562692933, 0}));
  EXPECT_THAT(values_of(linalg::matrix_rank(of_rank_two())), ElementsAre(2));
  EXPECT_THAT(values_of(linalg::matrix_rank(of_rank_two(), {.rcond = 0.2})), ElementsAre(1));
}

TEST_P(NumpyRoutines, LstsqAndPinvKeepSmallElements) {
  for (const auto& [dtype, big, small] : {std::tuple{DType::f32, 0x1p33, 0x1p-100},
                                          {DType::c64, 0x1p33, 0x1p-100},
                                          {DType::f64, 0x1p400, 0x1p-1000},
                                          {DType::f64, 0x1p1000, 0x1p-500}}) {
    SCOPED_TRACE(big);
    const auto real_values = [](const Array& x) { return values_of(opx::real(x.astype(DType::c128))); };
    const Array diagonal = opx::array<double>({big, small}).astype(dtype);
    const Array a = opx::diag(diagonal);
    EXPECT_THAT(real_values(linalg::pinv(a, {.rcond = 0})), ElementsAre(1 / big, 0, 0, 1 / small));
    EXPECT_THAT(real_values(linalg::lstsq(a, opx::ones_like(diagonal), {.rcond = 0}).x),
                ElementsAre(1 / big, 1 / small));
    EXPECT_THAT(real_values(linalg::lstsq(opx::eye(2, {.dtype = dtype}), diagonal).x),
                ElementsAre(big, small));
    EXPECT_THAT(values_of(linalg::matrix_rank(a, {.rcond = 0})), ElementsAre(2));
  }
}

TEST_P(NumpyRoutines, SinglePrecisionIsFittedInDouble) {
  const Array t = opx::linspace(0, 1000, 50, {.dtype = DType::f32});
  const Array design = opx::stack({opx::ones_like(t), t, t * t, t * t * t}).transpose();
  const Array y = t * t + 5;
  const linalg::LeastSquares fit = linalg::lstsq(design, y);
  EXPECT_EQ(fit.rank.item<int64_t>(), 4);
  EXPECT_NEAR(values_of(fit.x)[0], 5, 0.01);
  EXPECT_NEAR(values_of(linalg::gemv(linalg::pinv(design), y))[0], 5, 0.1);
  EXPECT_THAT(values_of(linalg::matrix_rank(design)), ElementsAre(2));
}

TEST_P(NumpyRoutines, EachResultOfLstsqIsChecked) {
  const Array column = opx::ones({2, 1}, {.dtype = DType::f32});
  const Array sides = opx::array<float>({1, 1e30F, 1, -1e30F}, {2, 2});
  opx::set_mode(Mode::any_panic);
  const opx::Panic panic = panic_of([&] { return values_of(linalg::lstsq(column, sides).x); });
  EXPECT_EQ(panic.op(), "linalg.lstsq");
  EXPECT_THAT(panic.what(), mentions({"residuals[1] = inf", "made by this op"}));
  EXPECT_THAT(panic_of([&] { return values_of(linalg::lstsq(column * 3e38, column).x); }).what(),
              HasSubstr(" s[0] = inf"));
  EXPECT_THAT(values_of(linalg::lstsq(regular(), opx::array<double>({1e200, 3e200, 7e200})).residuals),
              ElementsAre(0));
}

TEST_P(NumpyRoutines, ASingularMatrixIsNoError) {
  const Array a = opx::array<double>({1, 2, 2, 4, 0, 0, 0, 0, 2, 0, 0, 4}, {3, 2, 2});
  const auto [sign, log_abs] = linalg::slogdet(a);
  EXPECT_THAT(values_of(sign), ElementsAre(0, 0, 1));
  EXPECT_THAT(values_of(log_abs), same_values({-inf, -inf, std::log(8.0)}));
  opx::set_mode(Mode::any_panic);
  EXPECT_THAT(values_of(linalg::det(a)), ElementsAre(0, 0, 8));
  EXPECT_THAT(values_of(linalg::rcond(a)), ElementsAre(0, 0, 0.5));
  EXPECT_THAT(values_of(linalg::rcond(a.astype(DType::c64))), ElementsAre(0, 0, 0.5));
  EXPECT_THAT(values_of(linalg::matrix_rank(a)), ElementsAre(1, 0, 2));
  EXPECT_THAT(values_of(linalg::pinv(a)), near({0.04, 0.08, 0.08, 0.16, 0, 0, 0, 0, 0.5, 0, 0, 0.25}));
}

TEST_P(NumpyRoutines, APanicSaysWhetherTheOpMadeIt) {
  const Array huge = opx::array<double>({1e308, 0, 1e308, 1e308}, {2, 2});
  const Array missing = opx::array<double>({1, nan, 1});
  const Array x = opx::array<double>({1e200, 0, 0});
  const Array y = x.flip();
  opx::set_mode(Mode::any_panic);
  const auto message = [](const auto& action) { return message_of<opx::Panic>(action); };
  EXPECT_THAT(message([&] { linalg::det(huge); }), mentions({"linalg.det", "made by this op", "slogdet"}));
  EXPECT_THAT(message([&] { linalg::matrix_norm(huge, {.ord = "1"}); }), HasSubstr("made by this op"));
  EXPECT_THAT(message([&] { linalg::matrix_power(huge, 2); }), HasSubstr("made by this op"));
  EXPECT_THAT(message([&] { linalg::cross(x, y); }), mentions({"linalg.cross", "z[1]", "made by this op"}));
  EXPECT_THAT(message([&] { linalg::cross(x, missing); }), HasSubstr("inherited: y"));
  EXPECT_THAT(message([&] { linalg::tensordot(missing, x, {.axes = 0}); }),
              mentions({"z[1, 0]", "inherited: a"}));
}

TEST_P(NumpyRoutines, ABadCallIsRefused) {
  const Array a = regular();
  const Array tall = of_rank_two();
  EXPECT_REFUSED(ShapeError, linalg::det(tall), "square");
  EXPECT_REFUSED(ShapeError, linalg::rcond(a[0]), "rank 1");
  EXPECT_REFUSED(ShapeError, linalg::matrix_power(tall, 2), "square");
  EXPECT_REFUSED(ShapeError, linalg::lstsq(tall, a), "4 rows", "b has 3");
  EXPECT_REFUSED(ShapeError, linalg::lstsq(tall.broadcast_to({3, 4, 3}), tall.transpose()),
                 "b.expand_dims(-1)");
  EXPECT_REFUSED(ShapeError, linalg::trsv(a, tall), "use trsm");
  EXPECT_REFUSED(ShapeError, linalg::pinv(a[0][0].broadcast_to({40000, 40000})), "32 bits");
  EXPECT_REFUSED(opx::ConfigError, linalg::pinv(a, {.rcond = -1}), "from 0 to 1");
  EXPECT_REFUSED(opx::ConfigError, linalg::matrix_norm(a, {.ord = "3"}), "\"nuc\"");
  EXPECT_REFUSED(ShapeError, linalg::cross(tall, tall, {.axis = 0}), "x must have 3 elements");
  EXPECT_REFUSED(ShapeError, linalg::cross(a, a[0].slice(0, {0, 1})), "y must have 3 elements");
  EXPECT_REFUSED(ShapeError, linalg::tensordot(a, tall), "[3, 3] in a and [4, 3] in b");
  EXPECT_REFUSED(ShapeError, linalg::tensordot(a, a, {.axes = 3}), "from 0 to 2");
  EXPECT_REFUSED(ShapeError, linalg::tensordot(a, a, {.a_axes = {0, -2}, .b_axes = {0, 1}}), "twice");
}

}  // namespace
}  // namespace opx_test::numpy_routines
