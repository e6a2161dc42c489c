// The sweep judges a complex result by its magnitude. These tests judge each part, and know NumPy's answers.

#include <cmath>
#include <complex>

#include "ops/elementwise/formulas.hpp"
#include "opx/opx.hpp"
#include "support/sweep/binades.hpp"
#include "support/targets.hpp"

namespace opx::test::complex_math {
namespace {

OPX_SUITE_ON_EACH_TARGET(ComplexMath);

using C = std::complex<double>;

Array one(C value, DType dtype = DType::c128) { return array<C>({value}).astype(dtype); }

void expect_each_part(const char* op, const Tensor& x, Value (*definition)(const Value&)) {
  Trial trial(op, x.dtype);
  const Tensor z = read(trial.run({trial.place(x)}).at(0));
  const Tolerance tolerance{.ulps = by_device(4.0L, 8.0L), .signed_zeros = true};
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    const Value wanted = definition(x.values[i]);
    ASSERT_EQ(mismatch(part_of(x.dtype), z.values[i].real(), wanted.real(), tolerance) +
                  mismatch(part_of(x.dtype), z.values[i].imag(), wanted.imag(), tolerance),
              "")
        << op << std::hexfloat << x.values[i];
  }
}

Tensor rounded_to(DType dtype, std::vector<Value> values) {
  for (Value& value : values)
    value = {round_to(part_of(dtype), value.real()), round_to(part_of(dtype), value.imag())};
  return {dtype, {std::ssize(values)}, values};
}

Value log_of(const Value& x) { return std::log(x); }

TEST_P(ComplexMath, LogKeepsItsDigitsNearTheUnitCircle) {
  std::vector<Value> points;
  for (int i = 1; i < 1000; ++i) {
    points.push_back(std::polar(1.0L, i * 0.0137L));
    points.push_back(std::polar(1.0L, std::exp2(-i / 10.0L)));
    points.push_back(std::polar(0.4L + i / 400.0L, 1.0L * i));
  }
  for (const DType dtype : complexes.members()) expect_each_part("log", rounded_to(dtype, points), log_of);
}

TEST_P(ComplexMath, EachPartOfALogOrRootIsRightUpToTheEndsOfTheRange) {
  for (const DType dtype : complexes.members()) {
    const Real top = format_of(part_of(dtype)).highest;
    const Real least = ulp(part_of(dtype), 0);
    Trial trial("sqrt", dtype);
    std::vector<Value> points = from_all_binades(trial, 1000).values;
    for (const Real re : {top, -top, least, -3 * least, 0.0L, -4.0L}) {
      for (const Real im : {top, -least, 0.0L, -0.0L}) points.emplace_back(re, im);
    }
    expect_each_part("log", rounded_to(dtype, points), log_of);
    expect_each_part("sqrt", rounded_to(dtype, points), [](const Value& x) { return std::sqrt(x); });
  }
}

TEST_P(ComplexMath, APartOfExpFitsThoughTheMagnitudeDoesNot) {
  for (const DType dtype : complexes.members()) {
    const Real edge = std::log(format_of(part_of(dtype)).highest);
    const Real least = ulp(part_of(dtype), 0);
    expect_each_part("exp",
                     rounded_to(dtype, {{edge + 0.3L, 0.78L},
                                        {1, 2},
                                        {edge + 9, 1.5708L},
                                        {2 * edge, -least},
                                        {1e30L, -0.0L},
                                        {-edge - 9, 4}}),
                     [](const Value& x) { return std::exp(x); });
  }
}

TEST_P(ComplexMath, WholePowersAreExactAndHaveNumPysZeros) {
  struct Case {
    C x;
    int n;
    C power;
  };
  for (const DType dtype : complexes.members()) {
    for (const auto& [x, n, wanted] : {Case{{0, 1}, 2, {-1, 0}},
                                       {{2, 3}, 7, {6554, 4449}},
                                       {{2, -0.0}, 3, {8, -0.0}},
                                       {{2, -0.0}, 4, {16, 0}},
                                       {{-2, 0}, -1, {-0.5, -0.0}},
                                       {{1, 1}, -2, {0, -0.5}},
                                       {{1, 1}, 99, {-0x1p49, 0x1p49}},
                                       {{NAN, 0}, 0, {1, 0}}}) {
      EXPECT_EQ(
          mismatch(dtype, read(power(one(x, dtype), n)).values[0], Value(wanted), {.signed_zeros = true}), "")
          << x << n;
    }
  }
}

TEST_P(ComplexMath, NoStepOfAPowerLeavesTheRange) {
  const auto raised = [](C x, C y) { return power(one(x), one(y)).item<C>(); };
  EXPECT_EQ(raised({0x1p530, 0}, -2), C(0x1p-1060, 0));
  EXPECT_EQ(raised({0x1p600, 0x1p600}, 2), C(0, HUGE_VAL));
  EXPECT_EQ(raised({0x1p500, 0x1p-600}, 2), C(0x1p1000, 0x1p-99));
  EXPECT_EQ(raised({0x1p-1074, 0}, -99), C(HUGE_VAL, 0));
  EXPECT_EQ(raised({-1e-300, 1e-300}, {1e308, -1e308}), C(0, 0));
  EXPECT_NEAR(std::abs(raised(-1, 1e308)), 1, 1e-15);
  EXPECT_NEAR(raised(10, 300).real(), 1e300, 5e284);
}

TEST_P(ComplexMath, TheSignOfZeroPicksTheSideOfTheBranchCut) {
  for (const double side : {1.0, -1.0}) {
    const Array x = one({-4, std::copysign(0.0, side)});
    EXPECT_EQ(sqrt(x).item<C>(), C(0, 2 * side));
    EXPECT_DOUBLE_EQ(log(x).item<C>().imag(), M_PI * side);
    EXPECT_DOUBLE_EQ(power(x, 0.5).item<C>().imag(), 2 * side);
  }
}

TEST_P(ComplexMath, APanicGivesACauseThatIsTrueOfComplexNumbers) {
  const ModeScope scope(Mode::any_panic);
  const auto cause_of = [](const char* op, const std::vector<Array>& operands) -> std::string {
    try {
      execute(op, operands);
      synchronize();
    } catch (const Panic& panic) {
      return panic.cause();
    }
    return "none";
  };
  EXPECT_EQ(cause_of("sqrt", {one(-1)}), "none");
  EXPECT_EQ(cause_of("exp", {one({710, 0.78})}), "none");
  EXPECT_EQ(cause_of("log", {one(0)}), "log of 0");
  EXPECT_EQ(cause_of("power", {one(0), one(-1)}), "0 to a power whose real part isn't positive");
}

}  // namespace
}  // namespace opx::test::complex_math
