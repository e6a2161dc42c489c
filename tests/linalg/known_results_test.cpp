// These calls of gemm, syrk, potrf, trsm and iamax have exactly known results.

#include <array>
#include <cmath>

#include "support/checks.hpp"

namespace opx_test {
namespace {

using opx::Side;
using opx::Uplo;
namespace linalg = opx::linalg;

OPX_SUITE_ON_EACH_DEVICE(Gemm);

TEST_P(Gemm, TakesAStrideThatDoesNotFitBlassIntegers) {
  // No memory lies behind the stride of an axis of extent 1.
  const std::array<double, 3> memory{1, 2, 3};
  const Array row = opx::wrap(memory.data(), {1, 3}, {std::int64_t{1} << 32, 1});
  EXPECT_THAT(values_of(linalg::gemm(row, row.transpose())), ElementsAre(14));
  EXPECT_THAT(values_of(linalg::syrk(row)), ElementsAre(14));
}

OPX_SUITE_ON_EACH_DEVICE(Syrk);

TEST_P(Syrk, TakesAnInnerExtentFarAboveItsOrder) {
  const Array tall = opx::ones({100000, 3});
  EXPECT_EQ(values_of(linalg::syrk(tall, {.trans = true})), Values(9, 100000));
}

TEST_P(Syrk, NeitherReadsNorChecksTheOtherTriangleOfOut) {
  const Array a = opx::array<double>({1, 2, 3, 4}, {2, 2});
  const Array out = opx::array<double>(Values(4, nan), {2, 2});
  opx::set_mode(opx::Mode::any_panic);
  linalg::syrk(a, {.uplo = Uplo::lower, .beta = 0, .out = out});
  EXPECT_THAT(values_of(out), same_values({5, nan, 11, 25}));
  linalg::syrk(a, {.uplo = Uplo::lower, .beta = 1, .out = out});
  EXPECT_THAT(values_of(out), same_values({10, nan, 22, 50}));
}

OPX_SUITE_ON_EACH_DEVICE(Potrf);

std::int64_t failing_minor(const Array& a) {
  const auto error = thrown_by<opx::LinalgError>([&] { linalg::potrf(a); });
  return error ? error->info() : 0;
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

OPX_SUITE_ON_EACH_DEVICE(Trsm);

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

OPX_SUITE_ON_EACH_DEVICE(KnownResults);

TEST_P(KnownResults, GivesAnFResultOnlyForFOperands) {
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
