// These tests cover the layouts that pricing tries and the advice that it gives, without timing anything.

#include "executioner/pricing/layout_fixes.hpp"

#include <gmock/gmock.h>

#include <cfenv>

#include <opx/opx.hpp>

namespace opx {
namespace {

struct Advised {
  Advised(const char* op, const Samples& arrays, AxisMask tad_axes = 0)
      : replayable({.call = {find_op(op), {}, {}}, .tad_axes = tad_axes}), given(arrays) {}

  [[nodiscard]] std::vector<std::string> advice(Copying copying = Copying::each_call) const {
    std::vector<std::string> all;
    for (const LayoutFix& fix : layout_fixes_for(replayable, given))
      all.push_back(advice_for(fix, replayable, given, std::vector(given.size(), copying)));
    return all;
  }

  ReplayableCall replayable;
  Samples given;
};

TEST(LayoutFixes, NameTheOperandAndTheChange) {
  const Advised add("add", {{"x", DType::f32, {3, 4}, {4, 1}}, {"y", DType::f32, {3, 4}, {1, 3}}});
  EXPECT_THAT(add.advice(), testing::ElementsAre("y is in F order: pass `y.copy()` instead.",
                                                 "x is in C order: pass `x.copy(opx::Order::f)` instead."));
  EXPECT_THAT(Advised("exp", {{"x", DType::f32, {5}, {2}}}).advice(Copying::once),
              testing::ElementsAre(
                  "x has gaps, and doesn't change between calls: make `x.copy()` once, and pass that."));
  EXPECT_THAT(Advised("exp", {{"x", DType::f32, {5, 5}, {0, 1}}}).advice(), testing::IsEmpty());
}

TEST(LayoutFixes, ChangeAnOutOnlyIfItIsAnArrayOfItsOwn) {
  Advised exp("exp", {{"x", DType::f32, {3, 4}, {4, 1}}, {"z", DType::f32, {3, 4}, {1, 3}}});
  exp.replayable.has_out = true;
  EXPECT_EQ(exp.advice().at(0), "out is in F order: make it in C order from the start.");
  exp.replayable.out_is_fixed = true;
  EXPECT_THAT(exp.advice(), testing::ElementsAre("x is in C order: pass `x.copy(opx::Order::f)` instead."));
}

TEST(LayoutFixes, ForATadAreWhatTheirCodeGives) {
  const Array x = zeros({2, 3, 4}, {.device = Device::cpu()});
  const Advised sum("sum", {{"x", DType::f32, x.shape(), x.strides()}}, 0b001);
  EXPECT_THAT(sum.advice().back(), testing::HasSubstr("`x.permute({1, 2, 0}).copy().permute({2, 0, 1})`"));
  const Array mended = x.permute({1, 2, 0}).copy().permute({2, 0, 1});
  EXPECT_EQ(layout_fixes_for(sum.replayable, sum.given).back().arrays[0].strides, mended.strides());
  EXPECT_THAT(profiler::tad_penalties(mended, {0}), testing::IsEmpty());
}

TEST(LayoutFixes, NameAListsArrayAndNoCopyForACopy) {
  EXPECT_THAT(
      Advised("stack", {{"arrays", DType::f32, {5}, {1}}, {"arrays", DType::f32, {5}, {2}}}).advice().at(0),
      testing::HasSubstr("`arrays[1].copy()`"));
  for (const char* const op : {"assign", "roll", "pad", "tile", "repeat", "tril", "triu", "diag"}) {
    EXPECT_THAT(Advised(op, {{"x", DType::f32, {5}, {2}}}).advice(), testing::IsEmpty()) << op;
  }
  // x += x.transpose()
  Advised add("add", {{"x", DType::f32, {3, 3}, {3, 1}},
                      {"y", DType::f32, {3, 3}, {1, 3}},
                      {"z", DType::f32, {3, 3}, {3, 1}}});
  add.replayable.has_out = add.replayable.reads_out_twice = true;
  add.replayable.in_place = 0;
  EXPECT_THAT(add.advice(), testing::ElementsAre(testing::HasSubstr("`y.copy()`")));
}

TEST(SiteSamples, AreOfTheCallsThatTookTheTimeForEachSetOfPenalties) {
  const auto record = [](Penalty penalty, std::int64_t bytes, std::int64_t ticks, int calls) {
    profiler::CallRecord call{{"add", "pairwise"}, {"app.cpp", 1, ""}, ticks, bytes};
    call.penalties.add(penalty);
    call.describe = [](const void* /*subject*/, profiler::Sample& /*sample*/) {};
    for (int i = 0; i < calls; ++i) profiler::record_call(call);
  };
  profiler::reset();
  record(Penalty::mixed_order, 9000, 500, 1);
  record(Penalty::mixed_order, 100, 10, 1000);
  record(Penalty::mixed_order, 9999, 500, 1);
  record(Penalty::strided_access, 50000, 70, 1);
  const profiler::SiteTotals site = profiler::collect_totals().sites.begin()->second;
  profiler::reset();
  EXPECT_EQ(site.layouts.size(), 2U);
  EXPECT_EQ(site.leading().ticks, 11000);
  EXPECT_EQ(site.leading().sample.bytes, 100);
}

TEST(SiteSamples, LeaveAPauseOutOfTheTimeThatIsPriced) {
  constexpr std::int64_t usual = 2'000'000;
  profiler::reset();
  std::feclearexcept(FE_ALL_EXCEPT);
  for (const std::int64_t ticks : {usual, usual, 20 * usual, 2 * usual, usual + 1, usual}) {
    profiler::CallRecord call{{"add", "pairwise"}, {"app.cpp", 1, ""}, ticks, 100};
    call.describe = [](const void* /*subject*/, profiler::Sample& /*sample*/) {};
    profiler::record_call(call);
  }
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
  EXPECT_EQ(profiler::collect_totals().sites.begin()->second.leading().paused_ticks, 19 * usual);
  profiler::reset();
}

TEST(LayoutFixes, ShrinkingKeepsOrderAndGaps) {
  Samples arrays{{"x", DType::f32, {100, 100}, {100, 1}},
                 {"y", DType::f32, {100, 100}, {-2, 200}},
                 {"w", DType::f32, {7, 100}, {0, 1}},
                 {"z", DType::f32, {7, 100}, {103, 1}}};
  ASSERT_TRUE(shrink(arrays));
  EXPECT_EQ(arrays[0].shape, (Dims{50, 50}));
  EXPECT_EQ(arrays[0].strides, (Dims{50, 1}));
  EXPECT_EQ(arrays[1].strides, (Dims{-2, 100}));
  EXPECT_EQ(arrays[2].strides, (Dims{0, 1}));
  EXPECT_EQ(arrays[3].strides, (Dims{53, 1}));
  Samples tiny{{"x", DType::f32, {2, 2}, {1 << 30, 1}}};
  EXPECT_FALSE(shrink(tiny));
}

}  // namespace
}  // namespace opx
