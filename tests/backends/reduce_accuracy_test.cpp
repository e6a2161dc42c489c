#include <cmath>

#include "ops/support/random.hpp"
#include "ops/support/targets.hpp"
#include "ops/support/verdict.hpp"
#include "opx/opx.hpp"

// The error that each op is allowed is in support/formulas.cpp. These are the inputs that strain it.

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Accuracy);

constexpr std::array functions{"sqrt", "exp", "log", "tanh", "sigmoid"};
constexpr std::array wide_floats{DType::f32, DType::f64};

// Reduces each row, first as the fast axis and then as the slow one.
testing::AssertionResult agrees_along_rows(const char* op, DType dtype, const Values& values,
                                           std::int64_t rows) {
  const Shape shape{rows, std::ssize(values) / rows};
  for (const Order order : {Order::c, Order::f}) {
    const View x = view_of(dtype, values, shape, strides_of(shape, order));
    testing::AssertionResult result = agrees({.op = op_named(op), .inputs = {x}, .axes = Shape{1}});
    if (!result) return result;
  }
  return testing::AssertionSuccess();
}

TEST_P(Accuracy, FunctionsKeepTheirUlpsAcrossTheirRange) {
  Random random;
  for (const DType dtype : wide_floats) {
    const auto reach = static_cast<double>(-1.02 * std::log(ulp(dtype, 0)));
    // One kind after another, so that whole vectors take a fast path, or whole vectors leave it.
    Values values = random_values(random, dtype, 20000, Data::wild);
    for (const double limit : {1e-3, 1.0, 20.0, reach}) {
      for (int i = 0; i < 20000; ++i) values.push_back(random.between(-limit, limit));
    }
    for (int i = 0; i < 20000; ++i) values.push_back(random.between(0.6, 1.5));
    const View x = vector_of(dtype, values);
    for (const char* name : functions) EXPECT_TRUE(agrees(call_on(op_named(name), {x}))) << dtype;
  }
}

TEST_P(Accuracy, FunctionsKeepTheirUlpsWhereTheyOverflowVanishOrSaturate) {
  for (const DType dtype : wide_floats) {
    const Format& format = format_of(dtype);
    const Real least = ulp(dtype, 0);
    const Real normal = std::ldexp(1.0L, format.min_exponent);
    const Real saturation = std::log(ulp(dtype, 0.5L) / 2);
    Values values;
    for (const Real point :
         {std::log(format.highest), std::log(format.highest / 2), std::log(normal), std::log(least),
          std::log(least / 2), saturation, saturation / 2, std::log(2.0L) / 2, std::sqrt(0.5L),
          std::sqrt(2.0L), 1.0L, 0.0L, normal, format.highest}) {
      for (const Real sign : {1, -1}) {
        for (int step = -100; step <= 100; ++step) values.push_back(sign * point + step * ulp(dtype, point));
      }
    }
    const View x = vector_of(dtype, values);
    for (const char* name : functions) EXPECT_TRUE(agrees(call_on(op_named(name), {x}))) << dtype;
  }
}

TEST_P(Accuracy, AnEdgeValueIsRightAmongOrdinaryOnesAndLeavesThemAlone) {
  constexpr std::int64_t length = 79;
  for (const DType dtype : wide_floats) {
    for (const char* name : functions) {
      for (const Real edge : edge_values(dtype)) {
        for (const std::int64_t position : {0, 13, 38, 63, 78}) {
          Values values(length, 1.25);
          values[position] = edge;
          ASSERT_TRUE(agrees(call_on(op_named(name), {vector_of(dtype, values)})));
        }
      }
    }
  }
}

TEST_P(Accuracy, TransformsAreRightForEvery16BitFloat) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    Values values;
    for (std::uint64_t bits = 0; bits < 65536; ++bits) values.push_back(from_bits(dtype, bits));
    const View x = vector_of(dtype, values);
    for (const Op& op : elementwise_ops()) {
      if (op.arity() == 1) {
        EXPECT_TRUE(agrees(call_on(op, {x})));
      }
    }
  }
}

// With equal terms the roundings of a running total don't cancel.
TEST_P(Accuracy, SumsOfEqualTermsDoNotDriftAlongAnyAxis) {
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

TEST_P(Accuracy, VarianceSurvivesALargeMean) {
  Random random;
  for (const DType dtype : wide_floats) {
    const Real mean = dtype == DType::f32 ? 1e4 : 1e12;
    for (const std::int64_t length : {3, 100, 5000, 70001}) {
      Values values(3 * length);
      for (Real& value : values) value = mean + random.between(-1, 1);
      EXPECT_TRUE(agrees_along_rows("var", dtype, values, 3));
      EXPECT_TRUE(agrees_along_rows("stddev", dtype, values, 3));
    }
  }
}

// A method that shifts by the first value has a large mean again.
TEST_P(Accuracy, VarianceSurvivesAnOutlierInFirstPlace) {
  Random random;
  for (const DType dtype : wide_floats) {
    Values values(200000);
    for (Real& value : values) value = random.between(-1, 1);
    values[0] = values[100000] = 3000;
    EXPECT_TRUE(agrees_along_rows("var", dtype, values, 2));
  }
}

// A method that shifts by the mean of an evenly spaced sample may meet only outliers.
TEST_P(Accuracy, VarianceSurvivesOutliersAtEvenSpaces) {
  Random random;
  for (const DType dtype : wide_floats) {
    Values values(65536);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = random.between(-1, 1) + (i % 1024 < 16 ? 3000 : 0);
    EXPECT_TRUE(agrees_along_rows("var", dtype, values, 1));
  }
}

TEST_P(Accuracy, Norm2NeitherOverflowsNorVanishesAtAnyScale) {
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
        for (std::int64_t i = 0; i < length; ++i) values.push_back(scale * random.between(-0.99, 0.99));
      }
      EXPECT_TRUE(agrees_along_rows("norm2", dtype, values, rows));
      EXPECT_TRUE(agrees_along_rows("norm2", dtype, values, 1));
    }
  }
}

}  // namespace
}  // namespace opx::test
