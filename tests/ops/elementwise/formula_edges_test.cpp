// At these inputs, one step of an elementwise formula or a draw could leave the range or round the wrong way.

#include <algorithm>
#include <cmath>
#include <complex>

#include "ops/elementwise/formulas.hpp"
#include "opx/opx.hpp"
#include "support/targets.hpp"

namespace opx::test::formula_edges {
namespace {

OPX_SUITE_ON(all_targets(), FormulaEdges, OnEachTarget);

using Complex = std::complex<double>;

Array one(double value) { return array<double>({value}); }
Array one(Complex value) { return array<Complex>({value}); }

TEST_P(FormulaEdges, EachPartOfAComplexResultThatFitsIsRight) {
  EXPECT_EQ(square(one({1e200, 1e200})).item<Complex>(), Complex(0, HUGE_VAL));
  EXPECT_EQ(cube(one({1e200, 0})).item<Complex>(), Complex(HUGE_VAL, 0));
  // These are the hard cases of Baudin and Smith, "A robust complex division in Scilab".
  EXPECT_EQ((one({1, 1}) / one({1, 0x1p1023})).item<Complex>(), Complex(0x1p-1023, -0x1p-1023));
  EXPECT_EQ((one({0x1p1023, 0x1p-1023}) / one({0x1p677, 0x1p-677})).item<Complex>(),
            Complex(0x1p346, -0x1p-1008));
  EXPECT_EQ((one({0x1p1023, 0x1p1023}) / one({1, 1})).item<Complex>(), Complex(0x1p1023, 0));
  EXPECT_EQ((one({0x1p1015, 0x1p-989}) / one({0x1p1023, 0x1p1023})).item<Complex>(),
            Complex(0x1p-9, -0x1p-9));
  EXPECT_EQ((one({0x1p-1074, 0x1p-1074}) / one({0x1p-1073, 0x1p-1074})).item<Complex>(), Complex(0.6, 0.2));
  EXPECT_FALSE(isclose(one({1, 0}), one({1.5e308, 1.5e308})).item<bool>());
}

TEST_P(FormulaEdges, AStepThatOverflowsOnTheWayToAResultThatFitsDoesNotPanic) {
  const ModeScope scope(Mode::any_panic);
  EXPECT_EQ(affine(one(0x1p1023), 3, -0x1.8p1023).item<double>(), 0x1.8p1023);
  EXPECT_EQ(sxe_logits_smoother(one(1.25), 0x1.cp1023).item<double>(), -0x1.5p1023);
  EXPECT_EQ(set_range(one(20), -0x1p1023, -0x1.cp1022).item<double>(), 0x1.8p1023);
  const auto loss = static_cast<double>(std::exp(710.0L) - 2e305L * 710);
  EXPECT_NEAR(log_poisson_loss(one(2e305), 710).item<double>(), loss, 1e-14 * loss);
  EXPECT_THROW(affine(one(0x1p1023), 4, -0x1.8p1023), Panic);
}

TEST_P(FormulaEdges, AStepThatVanishesLeavesTheResultItsDigits) {
  EXPECT_EQ(scaled_tanh(one(0x1p-600), 0x1p1000, 0x1.8p-600).item<double>(), 0x1.8p-200);
  EXPECT_EQ(set_range(one(-1e-200), 1e-200, 2e-200).item<double>(), -1);
}

TEST_P(FormulaEdges, TheSigmoidFormOfGeluKeepsItsLimitDownToWhereItVanishes) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    Values inputs;
    for (int eighths = -3600; eighths < 80; eighths += 3) inputs.push_back(eighths / 8.0L);
    const Values results = values_of(gelu(vector_of(dtype, inputs).array(), {.approximate = Gelu::sigmoid}));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Real u = 1.702L * inputs[i];
      const Real ulps = by_device(5, 9) + 2 * std::max(-u, 0.0L);
      EXPECT_EQ(mismatch(dtype, results[i], inputs[i] / (1 + std::exp(-u)), {.ulps = ulps}), "") << inputs[i];
    }
  }
}

TEST_P(FormulaEdges, TheFullPoissonLossAddsNothingForCountsUpToOne) {
  // The expected values are those of PyTorch's poisson_nll_loss(0, x, full=True).
  const Array loss = log_poisson_loss_full(array<double>({0, 0.5, 1, 2}), 0);
  EXPECT_EQ(values_of(loss.slice(0, {.stop = 3})), (Values{1, 1, 1}));
  EXPECT_NEAR(loss.at<double>({3}), 1 + 2 * std::log(2) - 2 + std::log(4 * M_PI) / 2, 1e-14);
}

TEST_P(FormulaEdges, TheLogarithmOfAnExactPowerIsWhole) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const Real base : {2, 3, 5, 7, 10}) {
      Values powers;
      Values exponents;
      Real power = 1;
      while (round_to(dtype, power) == power && powers.size() < 60) {
        exponents.push_back(static_cast<Real>(powers.size()));
        powers.push_back(power);
        power *= base;
      }
      EXPECT_EQ(values_of(log_x(vector_of(dtype, powers).array(), base)), exponents) << dtype << ' ' << base;
    }
  }
}

TEST_P(FormulaEdges, NextafterFindsBothNeighboursInEveryBinade) {
  for (const DType dtype : floats.members()) {
    Tensor x{dtype};
    for (int power = std::ilogb(ulp(dtype, 0)); power <= std::ilogb(format_of(dtype).highest); ++power) {
      const Real start = std::ldexp(1.0L, power);
      const Real gap = ulp(dtype, start);
      for (const Real value : {start, start + gap, 1.5L * start, 2 * start - gap})
        x.values.emplace_back(round_to(dtype, x.values.size() % 3 == 0 ? -value : value));
    }
    x.shape = {std::ssize(x.values)};
    for (const Real toward : {infinity, -infinity}) {
      Trial trial("nextafter", dtype);
      check_on(trial, elementwise::formula_of("nextafter"), {x, {dtype, {}, {toward}}}, {.number = 1});
    }
  }
  EXPECT_EQ(nextafter(one(1), 2).item<double>(), std::nextafter(1.0, 2.0));
}

TEST_P(FormulaEdges, TheIncompleteGammaOfASmallParameterKeepsItsDigits) {
  // For a small x, igamma is x^a / gamma(a + 1) * (1 - a * x / (a + 1) + ...).
  Values parameters;
  for (int i = 1; i < 80; ++i) parameters.push_back(i / 4.0L - 0x1p-6L * (i % 3));
  const Values results = values_of(igamma(vector_of(DType::f64, parameters).array(), 0x1p-30));
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Real a = parameters[i];
    const Real wanted = std::pow(0x1p-30L, a) / std::tgamma(a + 1) * (1 - a * 0x1p-30L / (a + 1));
    EXPECT_LT(std::abs(results[i] / wanted - 1), 1e-15 * (1 + 6 * a)) << a;
  }
}

TEST_P(FormulaEdges, TheUpperGammaOfASmallParameterKeepsItsDigits) {
  // As a nears 0, igammac nears a times the exponential integral.
  for (const double x : {1e-8, 0.5, 0.999}) {
    const double wanted = -std::expint(-x);
    EXPECT_NEAR(igammac(1e-20, array<double>({x})).item<double>() / 1e-20, wanted, 1e-13 * wanted);
  }
}

TEST_P(FormulaEdges, AnElementsBitsDoNotDependOnItsNeighbours) {
  const Array angles = linspace(-3, 3, 4096, {.dtype = DType::f64});
  const Array among_huge = angles.copy();
  among_huge.slice(0, {.step = 2}).assign(1e20);
  for (const char* const op : {"sin", "cos", "tan"}) {
    const auto odd_ones = [&](const Array& x) {
      return execute(op, {x})[0].slice(0, {.start = 1, .step = 2}).to_vector<double>();
    };
    EXPECT_EQ(odd_ones(among_huge), odd_ones(angles)) << op;
  }
}

TEST_P(FormulaEdges, ALargeScaleBringsAGammaDrawBackIntoRange) {
  constexpr double alpha = 0.001;
  const Array x =
      gamma({4000}, {.alpha = alpha, .scale = 0x1p1000, .generator = Generator(1), .dtype = DType::f64});
  // A draw is below a small t with the probability (t / scale)^alpha / gamma(alpha + 1).
  const auto zeros = std::ranges::count(values_of(x), 0);
  EXPECT_NEAR(static_cast<double>(zeros) / 4000, std::exp2(-2075 * alpha) / std::tgamma(alpha + 1), 0.03);
}

TEST_P(FormulaEdges, AlphaDropoutKeepsAVarianceOfOneForAHugeAlphaPrime) {
  const Array x =
      alpha_dropout(zeros({64}, {.dtype = DType::f64}), {.alpha_prime = -1e200, .generator = Generator(1)});
  for (const Real value : values_of(x)) EXPECT_NEAR(static_cast<double>(std::abs(value)), 1, 1e-15);
}

}  // namespace
}  // namespace opx::test::formula_edges
