// In these reductions, the naive steps would overflow, vanish or round an identity away.

#include <cmath>
#include <complex>
#include <vector>

#include "opx/opx.hpp"
#include "support/numbers.hpp"
#include "support/random.hpp"
#include "support/targets.hpp"

namespace opx::test::reduction_range {
namespace {

OPX_SUITE_ON_EACH_TARGET(ReductionRange);

using Pair = std::complex<double>;

double number(const Array& x) { return x.item<double>(); }

TEST_P(ReductionRange, AMeanFitsThoughItsSumDoesNot) {
  const ModeScope scope(Mode::any_panic);
  EXPECT_DOUBLE_EQ(number(mean(array<double>({1e308, 1.2e308, 1.4e308}))), 1.2e308);
  EXPECT_EQ(mean(full({1000000}, 1e33F, {.dtype = DType::f32})).item<float>(), 1e33F);
  EXPECT_DOUBLE_EQ(number(nanmean(array<double>({1e308, NAN, 1.4e308}))), 1.2e308);
  EXPECT_EQ(number(mean(array<float>({0x1p127F, 0x1.8p127F}).astype(DType::bf16))), 0x1.4p127);
  const Array pairs = array<Pair>({{0x1p1023, -0x1p1023}, {0x1.8p1023, -0x1p1022}, {-0x1p1023, -0x1.8p1023}});
  EXPECT_EQ(mean(pairs).item<Pair>(), Pair(0x1p1022, -0x1p1023));
}

TEST_P(ReductionRange, ASumFitsThoughItsPartsDoNot) {
  constexpr double big = 0x1p1023;
  std::vector<Pair> values(200, {big, -big});
  values.resize(399, {-big, big});
  const Array x = array(values);
  EXPECT_EQ(sum(x).item<Pair>(), Pair(big, -big));
  EXPECT_EQ(cumsum(x).to_vector<Pair>().back(), Pair(big, -big));
  const Array in_place = real(x).copy();
  EXPECT_EQ(cumsum(in_place, {.out = in_place}).to_vector<double>().back(), big);
  EXPECT_EQ(number(sum(array<double>({-big, -big, -big, -big, HUGE_VAL}))), HUGE_VAL);
}

TEST_P(ReductionRange, AnOverflowOfTheResultItselfStillPanics) {
  const ModeScope scope(Mode::inf_panic);
  const Array x = array<double>({1e308, 1e308, -1e308});
  EXPECT_THROW((sum(abs(x)), synchronize()), Panic);
  EXPECT_THROW((var(x), synchronize()), Panic);
  EXPECT_THROW((prod(x), synchronize()), Panic);
  EXPECT_THROW((cumsum(x), synchronize()), Panic);
  EXPECT_NO_THROW((sum(x), stddev(x), synchronize()));
}

TEST_P(ReductionRange, ADeviationFitsThoughItsSquaresDoNot) {
  EXPECT_FLOAT_EQ(stddev(array<float>({1e20, 2e20, 3e20})).item<float>(), 1e20F);
  const Array faint = array<float>({1e-24, 2e-24, 3e-24});
  EXPECT_FLOAT_EQ(stddev(faint).item<float>(), 1e-24F);
  EXPECT_EQ(number(var(faint)), 0);
  EXPECT_FALSE(std::signbit(number(var(faint))));
}

TEST_P(ReductionRange, AProductFitsThoughItsPartsDoNot) {
  EXPECT_EQ(number(prod(arange(0, 100, 1, {.dtype = DType::f32}))), 0);
  std::vector<float> pairs;
  for (int i = 0; i < 200; ++i) pairs.insert(pairs.end(), {10, 0.1F});
  EXPECT_NEAR(number(prod(array(pairs))), 1, 1e-4);
  // In whichever order two of these meet, some partial product is a subnormal.
  for (const std::vector<float>& factors :
       {std::vector<float>{1e-22, 1e-22, 1e22, 1e22}, std::vector<float>{1e-22, 1e22, 1e-22, 1e22}})
    EXPECT_NEAR(number(prod(array(factors))), 1, 1e-6);
}

TEST_P(ReductionRange, ANormOfAnyOrderLiesBetweenTheGreatestMagnitudeAndItsMultiple) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const double p : {0.25, 40.0, 5000.0, 1e12, 1e300}) {
      for (const double size : {0.125, 24.0}) {
        const double wanted = size * std::pow(5, 1 / p);
        EXPECT_NEAR(number(norm_p(full({5}, size, {.dtype = dtype}), p)), wanted,
                    wanted * (dtype == DType::f32 ? 1e-6 : 1e-13))
            << dtype << " " << p;
      }
    }
  }
}

TEST_P(ReductionRange, AnEntropyLeavesZerosOut) {
  const Array shares = array<double>({0.25, 0.5, 0, 0.25});
  EXPECT_EQ(number(shannon_entropy(shares)), 1.5);
  EXPECT_DOUBLE_EQ(number(entropy(shares)), 1.5 * std::log(2));
  EXPECT_NEAR(number(log_entropy(shares)), std::log(1.5 * std::log(2)), 1e-15);
}

TEST_P(ReductionRange, ACosineTakesOperandsOfAnyTwoScales) {
  for (const float left : {0x1p-149F, 0x1p-70F, 1.0F, 0x1p120F}) {
    for (const float right : {0x1p-149F, 1.0F, 0x1p120F}) {
      EXPECT_NEAR(
          number(cosine_similarity(array<float>({3 * left, 4 * left}), array<float>({4 * right, 3 * right}))),
          0.96, 2e-7);
    }
    EXPECT_EQ(number(cosine_similarity(array<float>({left, left}), array<float>({0, 0}))), 0);
  }
}

TEST_P(ReductionRange, ACosineStaysWithinOne) {
  const Array x = normal({500, 7}, {.generator = Generator(1), .dtype = DType::f32});
  EXPECT_EQ(max(cosine_similarity(x, x, {.axes = {1}})).item<float>(), 1);
  EXPECT_EQ(min(cosine_similarity(x, -x, {.axes = {1}})).item<float>(), -1);
  EXPECT_EQ(min(cosine_distance(x, x, {.axes = {1}})).item<float>(), 0);
}

TEST_P(ReductionRange, AConstantColumnHasNoOutliers) {
  const Array x = full({50, 1}, 0.1, {.dtype = DType::f64});
  const Array centre = mean(x, {.axes = {0}});
  EXPECT_EQ(number(centre), 0.1);
  EXPECT_EQ(number(var(x, {.axes = {0}})), 0);
  EXPECT_EQ(number(count(abs((x - centre) / stddev(x, {.axes = {0}})), cond::greater(6.0))), 0);
}

TEST_P(ReductionRange, TheMeanOfEqualValuesIsThatValueInAnyLayoutAndDType) {
  Random random(3);
  for (const DType dtype : {DType::f16, DType::f32, DType::f64, DType::i64, DType::c64, DType::c128}) {
    for (const Dims& shape :
         std::vector<Dims>{{7, 3, 1}, {1201, 1, 5}, {37, 41, 3}, {3, 70, 33}, {1, 70001, 1}}) {
      const double drawn = random.uniform(0.1, 9);
      const bool is_complex = dtype == DType::c64 || dtype == DType::c128;
      const Array value = is_complex
                              ? array<Pair>({{drawn, -1 / drawn}}).astype(dtype)
                              : array<double>({dtype == DType::i64 ? drawn * 1e18 : drawn}).astype(dtype);
      const Pair wanted = value.item<Pair>();
      const Array x = value.broadcast_to(shape).copy();
      for (const Array& view : {x, x.slice(1, {.step = -2}), value.broadcast_to(shape)}) {
        for (const Axes& axes : {Axes{}, Axes{0}, Axes{2}, Axes{0, 2}}) {
          if (shape[1] > 100 && axes.listed()) continue;
          for (const Pair actual : mean(view, {.axes = axes}).to_vector<Pair>())
            ASSERT_EQ(actual - wanted, Pair()) << dtype << view.shape() << view.strides();
        }
      }
    }
  }
}

TEST_P(ReductionRange, TheMeanOfEqualValuesAmongNansIsThatValue) {
  for (const Order order : {Order::c, Order::f}) {
    const Array x = full({20, 150}, NAN, {.dtype = DType::f64, .order = order});
    const Array constants = linspace(0.1, 7.3, 20, {.dtype = DType::f64});
    x.slice(1, {.start = 70, .stop = 120}).assign(constants.reshape({20, 1}));
    EXPECT_EQ(nanmean(x, {.axes = {1}}).to_vector<double>(), constants.to_vector<double>());
  }
}

TEST_P(ReductionRange, OnePointAmongManyIsCorrected) {
  for (const std::int64_t place : {0, 17, 98}) {
    const Array points = array<double>({1, 2, 3}).broadcast_to({99, 3}).copy();
    const Array point = points.slice(0, {place, place + 1});
    point.assign(array<double>({1e308, 1e308, -1e308}));
    EXPECT_EQ(sum(points, {.axes = {1}}).at<double>({place}), 1e308);
    point.assign(0.1);
    EXPECT_EQ(mean(points, {.axes = {1}}).at<double>({place}), 0.1);
  }
}

TEST_P(ReductionRange, NearlyEqualValuesKeepTheirOwnMean) {
  EXPECT_EQ(number(mean(array<double>({1, 1 + 0x1p-48, 1 + 0x1p-48, 1}))), 1 + 0x1p-49);
}

/// Each column has its own scale, from where squares vanish to where sums overflow. The last is constant.
Array columns_of_all_scales(std::int64_t rows) {
  const Array x = uniform({rows, 6}, {.generator = Generator(4), .dtype = DType::f32}) + 0.5;
  x.slice(1, {.start = 5}).assign(0.1F);
  return x * array<float>({0x1p-130F, 0x1p-70F, 1, 0x1p70F, 0x1p125F, 1});
}

TEST_P(ReductionRange, AFusedReductionHasTheBitsOfTheUnfusedOne) {
  const Array x = columns_of_all_scales(90);
  for (const char* const op : {"mean", "stddev", "amean"}) {
    const auto chain = [op](const Array& values) { return execute(op, {values * 2}, {{"axes", 0}})[0]; };
    const std::vector<float> unfused = chain(x).to_vector<float>();
    for (const float value : unfused) EXPECT_TRUE(std::isfinite(value)) << op;
    profiler::reset();
    const ModeScope scope(Mode::operations);
    EXPECT_EQ(fuse(chain)(x).to_vector<float>(), unfused) << op;
    EXPECT_EQ(profiler::report().json().find("\"multiply\""), std::string::npos) << "It ran step by step.";
  }
}

OPX_SUITE_ON_EACH_CPU_TARGET(ReductionRangeOnThreads);

TEST_P(ReductionRangeOnThreads, TheBitsDoNotDependOnTheirNumber) {
  const Array x = columns_of_all_scales(22000);
  const Array wide = x.astype(DType::f64) * 0x1p897;
  const auto results = [&](int count) {
    set_threads(count);
    return std::vector{
        mean(x, {.axes = {0}}).to_vector<double>(), stddev(x, {.axes = {0}}).to_vector<double>(),
        cumsum(concatenate({wide, -wide}).reshape({-1})).slice(0, {.start = -6}).to_vector<double>()};
  };
  const auto alone = results(1);
  EXPECT_TRUE(std::isfinite(alone[2].back()));
  EXPECT_EQ(results(2), alone);
}

}  // namespace
}  // namespace opx::test::reduction_range
