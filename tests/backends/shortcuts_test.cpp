// The CPU has quicker ways to the common functions, for most arguments. The others take the general formula.

#include <cmath>
#include <functional>
#include <numbers>

#include "opx/opx.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_CPU_TARGET(Shortcuts);

bool has_fma(std::int64_t target) { return target != HWY_SCALAR && target != HWY_EMU128; }

/// Half of the values are spread evenly up to `middle`, and the others over the exponents up to `top`.
Values spread_values(Random& random, DType dtype, Real middle, Real top, bool is_signed = true) {
  Values values(4001);
  for (Real& value : values) {
    const Real size =
        random.coin() ? random.uniform(0, middle) : std::exp2(random.uniform(-60, std::log2(top)));
    value = round_to(dtype, is_signed && random.coin() ? -size : size);
  }
  return values;
}

template <class Exact>
Real worst_ulps(const Array& result, const Exact& exact) {
  const Values found = values_of(result);
  Real worst = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Real wanted = exact(i);
    const Real error = std::abs(found[i] - wanted) / ulp(result.dtype(), wanted);
    if (std::isnan(error) || error > worst) worst = error;
  }
  return worst;
}

// The general formulas are outside most of these bounds, so they also show that the shortcuts ran.
TEST_P(Shortcuts, AreWithinAboutOneUlp) {
  if (!has_fma(GetParam())) GTEST_SKIP() << "This target has only the general formulas.";
  struct Example {
    const char* op;
    Real (*exact)(Real);
    DType dtype;
    Real middle;
    Real top;
    Real ulps;
  };
  Random random;
  for (const Example& each : {Example{"sin", sinl, DType::f32, 7, 0x1p31, 0.6},
                              {"cos", cosl, DType::f32, 7, 0x1p31, 0.6},
                              {"sin", sinl, DType::f64, 7, 1e6, 0.8},
                              {"cos", cosl, DType::f64, 7, 1e6, 0.8},
                              {"erf", erfl, DType::f32, 4.1, 1e30, 0.76},
                              {"erf", erfl, DType::f64, 6.1, 1e300, 0.76},
                              {"tanh", tanhl, DType::f64, 2, 30, 0.85},
                              {"log", logl, DType::f64, 2, 1e300, 0.57},
                              {"log2", log2l, DType::f32, 2, 1e30, 0.6},
                              {"log2", log2l, DType::f64, 2, 1e300, 0.56},
                              {"expm1", expm1l, DType::f64, 2, 36, 0.9},
                              {"erfc", erfcl, DType::f32, 10.6, 1e30, 0.56},
                              {"erfc", erfcl, DType::f64, 26, 26, 1.4}}) {
    const bool is_signed = each.exact != logl && each.exact != log2l;
    const Values x = spread_values(random, each.dtype, each.middle, each.top, is_signed);
    const Array z = execute(each.op, {vector_of(each.dtype, x).array()}).at(0);
    EXPECT_LE(worst_ulps(z, [&](std::size_t i) { return each.exact(x[i]); }), each.ulps)
        << each.op << " of " << each.dtype;
  }
}

TEST_P(Shortcuts, Log1pLosesNoBitOfItsArgument) {
  if (!has_fma(GetParam())) GTEST_SKIP() << "This target has only the general formulas.";
  Random random;
  for (const DType dtype : {DType::f32, DType::f64}) {
    Values x = spread_values(random, dtype, 0.99, 0.99);
    for (const Real each : spread_values(random, dtype, 6, 0x1p23, false)) x.push_back(each);
    // Around these, the reduction of the argument changes, or the argument's own last place does.
    for (const Real edge : {-0.5, -0.2929, -0.25, 0.5, 2.0}) {
      for (int i = 0; i < 200; ++i) x.push_back(round_to(dtype, edge + random.uniform(-1e-3, 1e-3)));
    }
    const Array z = opx::log1p(vector_of(dtype, x).array());
    EXPECT_LE(worst_ulps(z, [&](std::size_t i) { return std::log1p(x[i]); }), 0.57) << dtype;
  }
}

TEST_P(Shortcuts, FmodIsExactBesideEveryMultipleOfTheDivisor) {
  Random random;
  for (const DType dtype : {DType::f32, DType::f64}) {
    Values x;
    Values y;
    // The quotients rise, so that whole vectors are on each side of the limit.
    for (int step = 0; std::pow(1.1, step) < 0x1p56; ++step) {
      const Real quotient = std::pow(Real{1.1}, step);
      for (int i = 0; i < 9; ++i) {
        const Real scale = i % 4 == 0 ? std::exp2(Real{-3} + format_of(dtype).min_exponent) : 1;
        y.push_back(round_to(dtype, random.pick({-1, 1}) * random.uniform(1, 9) * scale));
        const Real multiple = round_to(dtype, random.pick({-1, 1}) * std::trunc(quotient) * y.back());
        x.push_back(round_to(dtype, multiple + (i % 3 - 1) * ulp(dtype, multiple)));
      }
    }
    const Values found = values_of(opx::fmod(vector_of(dtype, x).array(), vector_of(dtype, y).array()));
    for (std::size_t i = 0; i < x.size(); ++i) {
      ASSERT_EQ(found[i], std::fmod(x[i], y[i])) << x[i] << " by " << y[i] << " in " << dtype;
      ASSERT_EQ(std::signbit(found[i]), std::signbit(x[i]));
    }
  }
}

TEST_P(Shortcuts, SineAndCosineKeepTheirDigitsBesideTheirZeros) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    Values angles;
    for (int turns = 1; turns < 3'000'000; turns += turns / 200 + 1)
      angles.push_back(round_to(dtype, turns * std::numbers::pi_v<Real> / 2));
    const Array x = vector_of(dtype, angles).array();
    EXPECT_LE(worst_ulps(opx::sin(x), [&](std::size_t i) { return std::sin(angles[i]); }), 2) << dtype;
    EXPECT_LE(worst_ulps(opx::cos(x), [&](std::size_t i) { return std::cos(angles[i]); }), 2) << dtype;
  }
}

TEST_P(Shortcuts, PowersAreWithinOneUlpUpToTheEndsOfTheRange) {
  Random random;
  for (const DType dtype : {DType::f32, DType::f64}) {
    Values x = spread_values(random, dtype, 3, 1e15, false);
    Values y;
    for (Real& base : x) {
      const Real most = -format_of(dtype).min_exponent / (std::abs(std::log2(base)) + 1);
      const Real exponent = round_to(dtype, random.uniform(-most, most));
      // A negative number has only whole powers.
      if (random.one_in(3)) base = -base;
      y.push_back(base < 0 ? std::trunc(exponent) : exponent);
    }
    const Array z = power(vector_of(dtype, x).array(), vector_of(dtype, y).array());
    EXPECT_LE(worst_ulps(z, [&](std::size_t i) { return std::pow(x[i], y[i]); }), 1) << dtype;
  }
}

/// Replaces each NaN, whose sign and payload are free.
Bytes bytes_but_nans(const Array& x) { return bytes_of(where(opx::isnan(x), 7, x)); }

TEST_P(Shortcuts, ACommonExponentGivesTheSameBitsAsANumberAndInAnArray) {
  Random random;
  const Values exponents{2, 3, 0.5, -1, 1.5};
  for (const DType dtype : {DType::f32, DType::f64}) {
    Values bases = edge_values(dtype);
    // Cubes of these lie all over the range, and beyond it.
    const Real reach = -format_of(dtype).min_exponent / 2.5L;
    for (int i = 0; i < 300; ++i)
      bases.push_back(round_to(dtype, random.pick({-1, 1}) * std::exp2(random.uniform(-reach, reach))));
    const View x = vector_of(dtype, bases);
    const Array table = power(x.array().expand_dims(1), vector_of(dtype, exponents).array());
    for (std::size_t column = 0; column < exponents.size(); ++column) {
      const Array z = power(x.array(), static_cast<double>(exponents[column]));
      EXPECT_TRUE(bytes_but_nans(z) == bytes_but_nans(table.select(1, static_cast<std::int64_t>(column))))
          << dtype << " to the power of " << exponents[column];
      const Values found = values_of(z);
      for (std::size_t i = 0; i < bases.size(); ++i) {
        const Real exact = std::pow(bases[i], exponents[column]);
        const bool is_near =
            found[i] == round_to(dtype, exact) || std::abs(found[i] - exact) < ulp(dtype, exact);
        ASSERT_TRUE(std::isnan(exact) ? std::isnan(found[i])
                                      : is_near && std::signbit(found[i]) == std::signbit(exact))
            << bases[i] << " to the power of " << exponents[column] << " in " << dtype << " is " << found[i];
      }
    }
  }
}

TEST_P(Shortcuts, BitsIgnoreTheNeighbours) {
  std::vector<std::function<Array(const Array&)>> functions{
      [](const Array& x) { return gelu(x, {.approximate = Gelu::tanh}); },
      [](const Array& x) { return gelu(x, {.approximate = Gelu::sigmoid}); },
      [](const Array& x) { return power(x, x); }, [](const Array& x) { return power(x, 3); }};
  for (const char* op : {"exp", "log", "tanh", "erf", "sin", "cos", "sigmoid", "swish", "softplus", "gelu",
                         "log2", "log1p", "expm1", "erfc"})
    functions.emplace_back([op](const Array& x) { return execute(op, {x}).at(0); });
  Random random;
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const bool is_signed : {false, true}) {
      const Array usual = vector_of(dtype, spread_values(random, dtype, 9, 9, is_signed)).array();
      // No shortcut covers a NaN, so one of them in each vector leaves none with the loop over whole groups.
      const Array mixed = full({usual.size(), 2}, std::nan(""), {.dtype = dtype});
      mixed.select(1, 1).assign(usual);
      for (std::size_t i = 0; i < functions.size(); ++i) {
        EXPECT_TRUE(bytes_but_nans(functions[i](usual)) == bytes_but_nans(functions[i](mixed).select(1, 1)))
            << "function " << i << " of " << dtype;
      }
    }
  }
}

}  // namespace
}  // namespace opx::test
