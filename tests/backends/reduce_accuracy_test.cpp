#include <cmath>

#include "opx/opx.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

// The error that each reduction is allowed is in its formula. These are the inputs that strain it.

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(ReduceAccuracy);

// Reduces each row, first as the fast axis and then as the slow one.
testing::AssertionResult agrees_along_rows(const char* op, DType dtype, const Values& values,
                                           std::int64_t rows) {
  const Shape shape{rows, std::ssize(values) / rows};
  for (const Order order : {Order::c, Order::f}) {
    const View x = view_of(dtype, values, shape, strides_of(shape, order));
    testing::AssertionResult result = agrees({.op = op, .inputs = {x}, .axes = Shape{1}});
    if (!result) return result;
  }
  return testing::AssertionSuccess();
}

// With equal terms the roundings of a running total don't cancel.
TEST_P(ReduceAccuracy, SumsOfEqualTermsDoNotDriftAlongAnyAxis) {
  const std::int64_t size = by_device(1 << 22, 1 << 19);
  for (const DType dtype : wide_floats) {
    const Real term = round_to(dtype, 0.1L);
    const Array x = dtype == DType::f32 ? array(std::vector(size, 0.1F)) : array(std::vector(size, 0.1));
    const auto expect_accurate = [&](const Array& view, const Axes& axes) {
      const Array total = sum(view, {.axes = axes});
      const std::int64_t terms = view.size() / total.size();
      const Real exact = term * terms;
      for (const Real value : values_of(total)) {
        ASSERT_LE(std::abs(value - exact), 60 * ulp(dtype, 1) * exact)
            << dtype << view.shape() << " with strides " << view.strides() << " to " << total.shape();
      }
    };
    expect_accurate(x, {});
    expect_accurate(x.slice(0, {.step = -3}), {});
    expect_accurate(x.slice(0, {.stop = 1}).broadcast_to({size}), {});
    for (const std::int64_t width : {2, 4, 8, 64, 512}) {
      const Array table = x.reshape({-1, width});
      expect_accurate(table, {0});
      expect_accurate(table.slice(1, {.start = 1}), {});
      expect_accurate(x.reshape({-1, 2, width}), {0, 2});
      expect_accurate(x.reshape({-1, 2, 2, width}), {0, 2});
    }
  }
}

TEST_P(ReduceAccuracy, VarianceSurvivesALargeMean) {
  Random random;
  for (const DType dtype : wide_floats) {
    const Real mean = dtype == DType::f32 ? 1e4 : 1e12;
    for (const std::int64_t length : {3, 100, 5000, 70001}) {
      Values values(3 * length);
      for (Real& value : values) value = mean + random.uniform(-1, 1);
      EXPECT_TRUE(agrees_along_rows("var", dtype, values, 3));
      EXPECT_TRUE(agrees_along_rows("stddev", dtype, values, 3));
    }
  }
}

// A method that shifts by the first value has a large mean again.
TEST_P(ReduceAccuracy, VarianceSurvivesAnOutlierInFirstPlace) {
  Random random;
  for (const DType dtype : wide_floats) {
    Values values(200000);
    for (Real& value : values) value = random.uniform(-1, 1);
    values[0] = values[100000] = 3000;
    EXPECT_TRUE(agrees_along_rows("var", dtype, values, 2));
  }
}

// A method that shifts by the mean of an evenly spaced sample may meet only outliers.
TEST_P(ReduceAccuracy, VarianceSurvivesOutliersAtEvenSpaces) {
  Random random;
  for (const DType dtype : wide_floats) {
    Values values(65536);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = random.uniform(-1, 1) + (i % 1024 < 16 ? 3000 : 0);
    EXPECT_TRUE(agrees_along_rows("var", dtype, values, 1));
  }
}

TEST_P(ReduceAccuracy, Norm2NeitherOverflowsNorVanishesAtAnyScale) {
  Random random;
  for (const DType dtype : float_dtypes) {
    const Format& format = format_of(dtype);
    const auto lowest = static_cast<double>(std::log2(ulp(dtype, 0)));
    const auto highest = static_cast<double>(std::log2(format.highest));
    for (const std::int64_t length : {1, 2, 3, 67, 2500}) {
      // Each row has a scale of its own, from the least subnormal to where the norm itself overflows.
      constexpr std::int64_t rows = 41;
      Values values;
      for (std::int64_t row = 0; row < rows; ++row) {
        const Real scale = std::exp2(lowest + (highest - lowest) * static_cast<Real>(row) / (rows - 1));
        for (std::int64_t i = 0; i < length; ++i) values.push_back(scale * random.uniform(-0.99, 0.99));
      }
      EXPECT_TRUE(agrees_along_rows("norm2", dtype, values, rows));
      EXPECT_TRUE(agrees_along_rows("norm2", dtype, values, 1));
    }
  }
}

TEST_P(ReduceAccuracy, AMeanDownTheSlowAxisDoesNotDrift) {
  std::vector<float> values(4'000'000, 0.1F);
  for (std::size_t i = 1; i < values.size(); i += 2) values[i] = 300.7F;
  const Array x = wrap(values.data(), {2'000'000, 2});
  set_threads(1);
  const Array alone = mean(x, {.axes = {0}});
  EXPECT_NEAR(alone.at<double>({0}), 0.1, 0.1e-5);
  EXPECT_NEAR(alone.at<double>({1}), 300.7, 300.7e-5);
  for (const int count : {2, 7}) {
    set_threads(count);
    EXPECT_EQ(bytes_of(mean(x, {.axes = {0}})), bytes_of(alone)) << count << " threads";
  }
}

TEST_P(ReduceAccuracy, A16BitTotalNeitherOverflowsNorStalls) {
  const ModeScope scope(Mode::any_panic);
  Values values(90000, 3);
  for (std::size_t i = 1; i < values.size(); i += 2) values[i] = 5;
  const Array x = vector_of(DType::f16, values).array();
  EXPECT_TRUE(holds(mean(x), DType::f16, {4}));
  EXPECT_TRUE(holds(var(x), DType::f16, {1}));
  EXPECT_TRUE(holds(sum(vector_of(DType::bf16, Values(1024, 1)).array()), DType::bf16, {1024}));
}

TEST_P(ReduceAccuracy, TheSquaresInANormNeitherOverflowNorVanish) {
  EXPECT_NEAR(norm2(array<double>({5e180, -12e180})).item<double>(), 13e180, 13e166);
  EXPECT_NEAR(norm2(array<double>({5e-180, 12e-180})).item<double>(), 13e-180, 13e-194);
  const Array norms = norm2(array<float>({8e25F, 15e25F, 8e-30F, 15e-30F}, {2, 2}), {.axes = {1}});
  EXPECT_NEAR(norms.at<double>({0}), 17e25, 17e19);
  EXPECT_NEAR(norms.at<double>({1}), 17e-30, 17e-36);
  EXPECT_TRUE(holds(norm2(vector_of(DType::f16, {300, 400}).array()), DType::f16, {500}));
}

}  // namespace
}  // namespace opx::test
