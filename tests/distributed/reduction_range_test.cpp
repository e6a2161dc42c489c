// A rank's partial result may overflow or vanish, or be rounded, and the merged one must still be right.

#include "ranks.hpp"

namespace opx::test::reduction_range {
namespace {

Array sharded(const std::vector<double>& values, DType dtype = DType::f64) {
  return mpi::scatter(all_ranks(), array(values).astype(dtype));
}

/// Returns twelve of one value and then twelve of the other, so that on up to four ranks some hold only one.
std::vector<double> halves(double earlier, double later) {
  std::vector<double> values(12, earlier);
  values.resize(24, later);
  return values;
}

TEST(ShardedRange, AResultThatFitsSurvivesPartsThatDoNot) {
  const ModeScope scope(Mode::any_panic);
  for (const DType dtype : {DType::f32, DType::f64}) {
    const double big = dtype == DType::f32 ? 0x1p127 : 0x1p1023;
    const double tolerance = dtype == DType::f32 ? 1e-6 : 1e-14;
    std::vector<double> opposed = halves(big, -big);
    opposed.back() = 0;
    EXPECT_EQ(sum(sharded(opposed, dtype)).item<double>(), big);
    EXPECT_EQ(nansum(sharded(opposed, dtype)).item<double>(), big);
    EXPECT_EQ(prod(sharded(halves(big, 1 / big), dtype)).item<double>(), 1);
    EXPECT_EQ(prod(sharded(halves(big, 0), dtype)).item<double>(), 0);
    for (const double size : {big, 1 / big}) {
      EXPECT_NEAR(mean(sharded(halves(size, size / 2), dtype)).item<double>() / size, 0.75, tolerance);
      EXPECT_NEAR(nanmean(sharded(halves(size, size / 2), dtype)).item<double>() / size, 0.75, tolerance);
      EXPECT_NEAR(stddev(sharded(halves(size, -size), dtype), {.ddof = 0}).item<double>() / size, 1,
                  tolerance);
      EXPECT_NEAR(stddev(sharded({size, -size, size, -size}, dtype), {.ddof = 0}).item<double>() / size, 1,
                  tolerance);
      EXPECT_NEAR(norm_p(sharded(halves(size / 4, size / 4), dtype), 3).item<double>() / size,
                  std::cbrt(24) / 4, 4 * tolerance);
    }
  }
  std::vector<double> outliers = halves(0, 0);
  outliers[0] = 0x1p513;
  outliers[1] = -0x1p513;
  EXPECT_DOUBLE_EQ(var(sharded(outliers), {.ddof = 0}).item<double>(), 0x1p1023 / 1.5);
  const Array pairs = sharded(halves(0x1p1023, -0x1p1023), DType::c128) * std::complex<double>(1, -1);
  EXPECT_EQ(sum(pairs).item<std::complex<double>>(), std::complex<double>());
}

TEST(ShardedRange, AProductThatFitsSurvivesSharesThatDoNot) {
  for (const Mode mode : {Mode::disabled, Mode::any_panic}) {
    const ModeScope scope(mode);
    for (const DType dtype : {DType::f32, DType::f64, DType::c64}) {
      const double big = dtype == DType::f64 ? 0x1p1023 : 0x1p127;
      std::vector<double> opposed = halves(big, -big);
      opposed.back() = 0;
      const Array weights = ones({24, 1}, {.dtype = dtype});
      const Array column = array(opposed, {24, 1}).astype(dtype);
      const Array expected = full({1, 1}, big, {.dtype = dtype});
      const Array row = mpi::scatter(all_ranks(), column).transpose();
      EXPECT_TRUE(same(linalg::gemm(row, weights), expected));
      EXPECT_TRUE(same(linalg::gemm(row * (1 / big), weights, {.alpha = big}), expected));
      EXPECT_TRUE(same(linalg::gemv(row, weights.squeeze()), expected[0]));
      // The first half of the ranks cancels the second, and a middle rank adds nothing.
      const int sign = std::clamp(rank_count() - 1 - 2 * own_rank(), -1, 1);
      const Array terms = full({100}, sign * big, {.dtype = dtype});
      EXPECT_TRUE(same(mpi::sum_over_ranks(all_ranks(), terms), zeros_like(terms)));
    }
  }
}

TEST(ShardedRange, AProductThatDoesNotFitPanicsUnlessBetaCancelsIt) {
  const Array row = mpi::scatter(all_ranks(), full({24, 1}, 0x1p1023, {.dtype = DType::f64})).transpose();
  const Array weights = ones({24, 1}, {.dtype = DType::f64});
  EXPECT_EQ(linalg::gemm(row, weights).item<double>(), HUGE_VAL);
  const Array old = array<double>({0x1p1023}, {1, 1});
  EXPECT_EQ(linalg::gemm(row, weights, {.beta = -23, .out = old}).item<double>(), 0x1p1023);
  const ModeScope scope(Mode::any_panic);
  EXPECT_THROW(linalg::gemm(row, weights), Panic);
}

TEST(ShardedRange, AScatteredSumThatFitsSurvivesSharesThatDoNot) {
  for (const Mode mode : {Mode::disabled, Mode::any_panic}) {
    const ModeScope scope(mode);
    std::vector<double> opposed = halves(0x1p1023, -0x1p1023);
    opposed.back() = 0x1p-1000;
    std::vector<double> places = halves(0, 0);
    places.back() = 1;
    const Array target = array<double>({-0x1p1022, 0, 5});
    scatter_add(target, sharded(places, DType::i64), sharded(opposed));
    EXPECT_TRUE(same(target, array<double>({0x1p1022, 0x1p-1000, 5})));
  }
}

TEST(ShardedRange, TheMeanOfEqualValuesIsThatValue) {
  std::mt19937 engine(5);
  const Array constants = linspace(0.1, 7.3, 120, {.dtype = DType::f64});
  for (const std::int64_t rows : {7, 50}) {
    const Array x = unevenly(engine, constants.broadcast_to({rows, 120}));
    EXPECT_TRUE(same(mean(x, {.axes = {0}}), constants));
    EXPECT_TRUE(same(nanmean(x, {.axes = {0}}), constants));
    EXPECT_TRUE(same(var(x, {.axes = {0}}), zeros_like(constants)));
  }
}

TEST(ShardedRange, OnlyAMeanOfNoValuesOnAnyRankPanics) {
  const Array some = sharded(halves(NAN, 2));
  const Array none = sharded(halves(NAN, NAN));
  const ModeScope scope(Mode::nan_panic);
  EXPECT_EQ(nanmean(some).item<double>(), 2);
  EXPECT_THROW(nanmean(none), Panic);
}

TEST(ShardedRange, AnInfAmongTheElementsIsAPanicOfTheOpItself) {
  const Array x = sharded(halves(1, HUGE_VAL));
  const ModeScope scope(Mode::inf_panic);
  EXPECT_THAT(message_of<Panic>([&] { sum(x); }), testing::HasSubstr("op      sum(f64["));
}

}  // namespace
}  // namespace opx::test::reduction_range
