#include <cfenv>
#include <cmath>
#include <functional>

#include "ops/support/targets.hpp"
#include "ops/support/verdict.hpp"
#include "ops/support/view.hpp"
#include "opx/opx.hpp"

// Faults that users have met in other array libraries, each cut down to a small input.

namespace opx::test {
namespace {

OPX_SUITE_ON(all_targets(), FieldFault, OnEachTarget);

constexpr float nan = std::numeric_limits<float>::quiet_NaN();
constexpr float inf = std::numeric_limits<float>::infinity();

bool too_slow_for_billions(std::int64_t target) {
  if (target == cuda_target) return opx_test::gpu_is_stand_in();
  return sanitized() || target == HWY_SCALAR || target == HWY_EMU128;
}

void expect_panic(const std::function<void()>& op, const char* name, std::int64_t nans, std::int64_t infs,
                  const Dims& index) {
  try {
    op();
    ADD_FAILURE() << "no panic";
  } catch (const Panic& panic) {
    EXPECT_EQ(panic.op(), name);
    EXPECT_EQ(panic.nan_count(), nans);
    EXPECT_EQ(panic.inf_count(), infs);
    EXPECT_EQ(panic.index(), index);
  }
}

TEST_P(FieldFault, AnInPlaceOpDoesNotReadWhatItHasWritten) {
  const Array a = array<double>({1, 2, 3, 4, 5, 6, 7, 8, 9}, {3, 3});
  a -= a.transpose();
  EXPECT_TRUE(holds(a, DType::f64, {0, -2, -4, 2, 0, -2, 4, 2, 0}));

  const Array v = array<double>({1, 2, 6, 24, 120});
  divide(v.slice(0, {.start = 1}), v.slice(0, {.stop = -1}), {.out = v.slice(0, {.start = 1})});
  EXPECT_TRUE(holds(v, DType::f64, {1, 2, 3, 4, 5}));

  const Array s = array<float>({2});
  const Array b = s.broadcast_to({4});
  EXPECT_THROW(opx::exp(b, {.out = b}), ShapeError);
  EXPECT_TRUE(holds(s, DType::f32, {2}));
}

TEST_P(FieldFault, AMeanDownTheSlowAxisDoesNotDrift) {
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

TEST_P(FieldFault, A16BitTotalNeitherOverflowsNorStalls) {
  const ModeScope scope(Mode::any_panic);
  Values values(90000, 3);
  for (std::size_t i = 1; i < values.size(); i += 2) values[i] = 5;
  const Array x = vector_of(DType::f16, values).array();
  EXPECT_TRUE(holds(mean(x), DType::f16, {4}));
  EXPECT_TRUE(holds(var(x), DType::f16, {1}));
  EXPECT_TRUE(holds(sum(vector_of(DType::bf16, Values(1024, 1)).array()), DType::bf16, {1024}));
}

TEST_P(FieldFault, MaxAndArgmaxAgreeAboutANanAtEveryPosition) {
  for (std::size_t position = 0; position < 70; ++position) {
    Values values(70);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = i;
    values[position] = nan;
    const Array x = vector_of(DType::f32, values).array();
    EXPECT_TRUE(holds(max(x), DType::f32, {nan})) << position;
    EXPECT_TRUE(holds(min(x), DType::f32, {nan})) << position;
    EXPECT_TRUE(holds(argmax(x), DType::i64, {static_cast<Real>(position)}));
    EXPECT_TRUE(holds(argmin(x), DType::i64, {static_cast<Real>(position)}));
  }
  const Array table = array<float>({4, nan, 1, nan, 2, 8, 6, nan, 3}, {3, 3});
  EXPECT_TRUE(holds(max(table, {.axes = {0}}), DType::f32, {nan, nan, 8}));
  EXPECT_TRUE(holds(argmax(table, {.axes = {0}}), DType::i64, {1, 0, 1}));
}

TEST_P(FieldFault, TheSquaresInANormNeitherOverflowNorVanish) {
  EXPECT_NEAR(norm2(array<double>({5e180, -12e180})).item<double>(), 13e180, 13e166);
  EXPECT_NEAR(norm2(array<double>({5e-180, 12e-180})).item<double>(), 13e-180, 13e-194);
  const Array norms = norm2(array<float>({8e25F, 15e25F, 8e-30F, 15e-30F}, {2, 2}), {.axes = {1}});
  EXPECT_NEAR(norms.at<double>({0}), 17e25, 17e19);
  EXPECT_NEAR(norms.at<double>({1}), 17e-30, 17e-36);
  EXPECT_TRUE(holds(norm2(vector_of(DType::f16, {300, 400}).array()), DType::f16, {500}));
}

TEST_P(FieldFault, ACountIsNotKeptIn32Bits) {
  if (too_slow_for_billions(GetParam()))
    GTEST_SKIP() << "Billions of elements need a real GPU, or vectors and no sanitizer.";
  const Array x = array<std::uint8_t>({3}).broadcast_to({4'294'967'301});
  EXPECT_TRUE(holds(sum(x), DType::u64, {12'884'901'903}));
  EXPECT_TRUE(holds(count(x, cond::greater(2)), DType::i64, {4'294'967'301}));
}

TEST_P(FieldFault, AnIndexIsNotKeptIn32Bits) {
  if (too_slow_for_billions(GetParam()))
    GTEST_SKIP() << "Billions of elements need a real GPU, or vectors and no sanitizer.";
  const Array x = array<std::uint8_t>({0, 0, 9}, {3, 1}).broadcast_to({3, 1'100'000'000});
  EXPECT_TRUE(holds(max(x), DType::u8, {9}));
  EXPECT_TRUE(holds(argmax(x), DType::i64, {2'200'000'000}));
}

TEST_P(FieldFault, AnEmptyReducedAxisLeavesNothingUnwritten) {
  const Array x = allocate(DType::f32, {0, 3}).array();
  const Array out = array<float>({6, 6, 6});
  EXPECT_TRUE(holds(sum(x, {.axes = {0}, .out = out}), DType::f32, {0, 0, 0}));
  EXPECT_TRUE(holds(mean(x, {.axes = {0}, .out = out}), DType::f32, {nan, nan, nan}));
  EXPECT_THROW(max(x, {.axes = {0}}), ShapeError);
  EXPECT_THROW(argmax(x, {.axes = {0}}), ShapeError);
}

TEST_P(FieldFault, AMaskPanicsOnlyIfInheritedValuesAreWatched) {
  const ModeScope scope(Mode::any_panic);
  const Array x = array<float>({1, 2, 3});
  const Array mask = array<float>({0, -inf, 0});
  expect_panic([&] { add(x, mask); }, "add", 0, 1, {1});
  set_panic({.on = PanicOn::new_values});
  EXPECT_TRUE(holds(x + mask, DType::f32, {1, -inf, 3}));
}

TEST_P(FieldFault, IntegersEmptyArraysAndRaisedFlagsDoNotPanic) {
  const ModeScope scope(Mode::any_panic);
  EXPECT_TRUE(holds(array<std::int32_t>({2143289344, 2139095040}) + 0, DType::i32, {2143289344, 2139095040}));
  EXPECT_TRUE(holds(opx::exp(allocate(DType::f32, {0}).array()), DType::f32, {}));
  std::feraiseexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
  EXPECT_TRUE(holds(sum(array<float>({1, 2}) + 1), DType::f32, {5}));
  std::feclearexcept(FE_ALL_EXCEPT);
}

TEST_P(FieldFault, NoWayIntoAnOpSkipsTheCheck) {
  const ModeScope scope(Mode::nan_panic);
  const Array x = array<float>({4, -1, 9, -2});
  const Array y = array<float>({0, 0, 0, 0});
  expect_panic([&] { opx::log(x); }, "log", 2, 0, {1});
  expect_panic([&] { execute("log", {x}, {}); }, "log", 2, 0, {1});
  for (const Array& out : {y, x}) {
    expect_panic([&] { opx::log(x, {.out = out}); }, "log", 2, 0, {1});
    EXPECT_FLOAT_EQ(out.at<float>({0}), std::log(4.0F));
    EXPECT_FLOAT_EQ(out.at<float>({2}), std::log(9.0F));
    EXPECT_TRUE(holds(out.slice(0, {.start = 1, .step = 2}), DType::f32, {nan, nan}));
  }
}

TEST_P(FieldFault, FloatToIntegerTruncatesAndSaturates) {
  EXPECT_TRUE(holds(array<float>({nan, inf, -inf, 2147483648.0F, -2.9F, 2147483520.0F}).astype(DType::i32),
                    DType::i32, {0, 2147483647, -2147483648, 2147483647, -2, 2147483520}));
  EXPECT_TRUE(holds(array<float>({256, -1, 254.9F, nan}).astype(DType::u8), DType::u8, {255, 0, 254, 0}));
}

}  // namespace
}  // namespace opx::test
