// Results and messages at the edges, where the plain formula would mislead.

#include <cmath>
#include <complex>
#include <limits>

#include "ops/support/targets.hpp"
#include "opx/opx.hpp"

namespace opx::test::limits {
namespace {

OPX_SUITE_ON(all_targets(), Limits, OnEachTarget);

template <class ErrorType, class Action>
std::string message_of(Action action) {
  try {
    action();
    synchronize();
  } catch (const ErrorType& error) {
    return error.what();
  }
  return "";
}

TEST_P(Limits, ACosineStaysWithinOneOrIsNan) {
  const Array x = normal({500, 7}, {.generator = Generator(1), .dtype = DType::f32});
  EXPECT_EQ(max(cosine_similarity(x, x, {.axes = {1}})).item<float>(), 1);
  EXPECT_EQ(min(cosine_similarity(x, -x, {.axes = {1}})).item<float>(), -1);
  EXPECT_EQ(min(cosine_distance(x, x, {.axes = {1}})).item<float>(), 0);
  const Array faint = array<float>({1e-23, 2e-23, 3e-23});
  EXPECT_TRUE(std::isnan(cosine_similarity(faint, faint.slice(0, {.step = -1})).item<float>()));
  for (const float size : {1e-25F, 1e20F}) {
    const Array far = array<float>({size, size});
    EXPECT_TRUE(std::isnan(cosine_similarity(far, array<float>({1, 1})).item<float>()));
    EXPECT_NEAR(cosine_similarity(far, array<float>({1, 1}), {.dtype = DType::f64}).item<double>(), 1, 1e-15);
  }
}

TEST_P(Limits, TheUpperGammaOfASmallParameterKeepsItsDigits) {
  // As a nears 0, it nears a times the exponential integral.
  for (const double x : {1e-8, 0.5, 0.999}) {
    const double wanted = -std::expint(-x);
    EXPECT_NEAR(igammac(1e-20, array<double>({x})).item<double>() / 1e-20, wanted, 1e-13 * wanted);
  }
}

TEST_P(Limits, ASkippedNanExcusesNothing) {
  constexpr float gap = std::numeric_limits<float>::quiet_NaN();
  set_panic({.on = PanicOn::new_values});
  const ModeScope scope(Mode::any_panic);
  for (const auto reduce : {nansum, nanmean}) {
    const auto panics = [&](float first, float second) {
      return !message_of<Panic>([&] {
                reduce(array<float>({gap, first, second}), {}, Site::here());
              }).empty();
    };
    EXPECT_TRUE(panics(3e38F, 3e38F));
    EXPECT_TRUE(panics(HUGE_VALF, -HUGE_VALF));
    EXPECT_FALSE(panics(HUGE_VALF, 1));
    EXPECT_FALSE(panics(1, 2));
  }
}

TEST_P(Limits, AnElementsBitsDoNotDependOnItsNeighbours) {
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

TEST(Advice, NamesOnlyConversionsThatWorkAndLoseNoPart) {
  const auto of = [](DType dtype) { return ones({2}, {.dtype = dtype, .device = Device::cpu()}); };
  EXPECT_TRUE(message_of<DTypeError>([&] {
                of(DType::f32) * of(DType::boolean);
              }).ends_with(": y.astype(DType::f32)."));
  EXPECT_TRUE(
      message_of<DTypeError>([&] { of(DType::c64) + of(DType::f32); }).ends_with(": y.astype(DType::c64)."));
  EXPECT_NE(message_of<DTypeError>([&] { norm2(of(DType::c64)); }).find("Take abs(x)"), std::string::npos);
  EXPECT_NE(message_of<DTypeError>([&] {
              concatenate({of(DType::f32), of(DType::f64)});
            }).find("arrays[1] is f64"),
            std::string::npos);
}

TEST(Advice, NamesTheOpsThatMayHaveBeenMeant) {
  for (const auto& [typed, meant] :
       {std::pair{"gemm", "linalg.gemm"}, {"IndexMax", "argmax"}, {"std", "stddev"}, {"summ", "sum"}}) {
    const std::string message = message_of<ConfigError>([name = typed] { execute(name, {}); });
    EXPECT_NE(message.find(std::string("Did you mean ") + meant), std::string::npos) << message;
  }
  EXPECT_TRUE(
      message_of<ConfigError>([] { execute("qqq", {}); }).ends_with("op. opx::ops() lists them all."));
}

}  // namespace
}  // namespace opx::test::limits
