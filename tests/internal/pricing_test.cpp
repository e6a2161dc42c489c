// These tests cover what pricing notices and decides. Where they need times, they make them up.

#include <gmock/gmock.h>

#include <opx/opx.hpp>

#include "executioner/pricing/layout_prices.hpp"
#include "executioner/pricing/measurements.hpp"
#include "executioner/pricing/replacements.hpp"
#include "executioner/pricing/rewrite_prices.hpp"

namespace opx::pricing {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// The first way takes 100 ns, and the second the given times in turn. Returns the rounds that it took.
int settle(const std::vector<double>& after_ns, Saving& saving, double budget_ns = 1e9) {
  std::size_t rounds = 0;
  saving = settled_saving([&] { return Round{100, after_ns[rounds++ % after_ns.size()], 200}; }, budget_ns);
  return static_cast<int>(rounds);
}

TEST(SettledSaving, IsSureOfASteadyGainDespiteAPause) {
  Saving saving;
  EXPECT_EQ(settle({60}, saving, 2000), 7);
  EXPECT_TRUE(saving.is_sure());
  EXPECT_GT(settle({60, 60, 9000, 60, 60, 60, 60, 60, 60, 60}, saving, 2000), 7);
  EXPECT_TRUE(saving.is_sure());
  EXPECT_EQ(saving.ns, 40);
}

TEST(SettledSaving, OutlastsASlowSpellAndLeavesItOut) {
  int rounds = 0;
  const auto play = [&] { return ++rounds <= 40 ? Round{170, 80, 1} : Round{100, 50, 1}; };
  const Saving saving = settled_saving(play, 100);
  EXPECT_EQ(saving.before_ns, 100);
  EXPECT_EQ(saving.ns, 50);
}

TEST(SettledSaving, IsNotSureOfNoiseOrOfATinyGain) {
  Saving saving;
  for (const std::vector<double>& times : {std::vector{50.0, 150.0}, {99}, {130}}) {
    settle(times, saving);
    EXPECT_FALSE(saving.is_sure()) << times[0];
  }
  EXPECT_EQ(settle({50, 50, 150}, saving, 2000), 11) << "the budget ends it";
  EXPECT_FALSE(saving.is_sure());
}

class Pricing : public testing::Test {
 protected:
  void SetUp() override { profiler::reset(); }
  void TearDown() override {
    injected_timer = nullptr;
    profiler::reset();
  }

  static Array values(const Dims& shape) { return uniform(shape, {.low = 0.5, .device = Device::cpu()}); }

  template <class Program>
  void run(const Program& program) {
    profiler::reset();
    const ModeScope recorded(Mode::operations);
    program();
    totals = profiler::collect_totals();
  }

  /// Prices the one group as if each call took 100 us, of which each fix saved 40.
  profiler::Price price_with_copies_of(double copy_ns) {
    auto& calls = totals.sites.begin()->second.layouts.begin()->second;
    const double ns = 100e3 * static_cast<double>(calls.calls);
    calls.ticks = static_cast<std::int64_t>(2 * ns / Clock::nanoseconds_per_tick());
    calls.paused_ticks = 0;
    const LayoutGroup group = layout_groups(totals).at(0);
    const ReplayableCall& replayable = *calls.sample.replayable;
    LayoutTimings timings{.given = calls.sample.arrays};
    if (!replayable.has_out) timings.given.pop_back();
    for (const LayoutFix& fix : layout_fixes_for(replayable, timings.given)) {
      const double per_byte = copy_ns / bytes_of(timings.given[0]);
      timings.fixes.push_back({fix, {100e3, 40e3, 39e3}, {per_byte, per_byte}});
    }
    replayable.timings = std::make_shared<const LayoutTimings>(timings);
    return price_of(group, Budget(ns, 1e9), "");
  }

  /// Returns the text of a whole report on the totals, in which each site has taken 10 ms.
  std::string report_with_timer(double (*timer)(const Work&)) {
    const auto ticks = static_cast<std::int64_t>(10e6 / Clock::nanoseconds_per_tick());
    for (auto* const sites : {&totals.sites, &totals.elements}) {
      for (auto& [key, site] : *sites) {
        site.counts.ticks = site.layouts.begin()->second.ticks = ticks;
        site.layouts.begin()->second.paused_ticks = 0;
      }
    }
    for (auto& [op, durations] : totals.durations) durations.fault_ticks = 0;
    injected_timer = timer;
    measure(totals, {Mode::operations, false, Effort::full});
    return profiler::Report::from_json(profiler::json_report(totals)).text(200);
  }

  /// Returns the code of the neural op, or else the fusion, that serves the whole of the program.
  template <class Program>
  std::string replacement_for(const Program& program) {
    run(program);
    const OpSequence steps = op_sequences().at(0);
    const Dataflow flow(steps);
    std::optional<Replacement> found = neural_op_from(flow, 0, [](Stretch /*stretch*/) { return true; });
    if (!found) found = fusion_from(flow, 0, steps.size(), std::vector<std::string>(steps.size()));
    if (!found) return "";
    std::vector<Array> arrays;
    for (const profiler::OperandSample& layout : flow.layouts())
      arrays.push_back(varied_operand(layout, 1, 2, 0));
    EXPECT_NO_THROW(found->run(arrays, std::vector<Array>(arrays.size())));
    return std::to_string(found->stretch.size()) + ": " + found->code;
  }

  profiler::Totals totals;
  Array x = values({128, 128});
  Array y = values({128, 128});
  Array row = values({128});
};

/// An op takes `flagged_us` if its operands have a penalty, and else 200 us. A copy takes 100 us.
template <int flagged_us>
double time_by_penalties(const Work& work) {
  double ns = 100e3;
  const profiler::ListenerId listener = profiler::add_listener([&](const profiler::OpEvent& event) {
    if (event.op == "add") ns = profiler::penalties(event.operands).empty() ? 200e3 : 1e3 * flagged_us;
  });
  const ModeScope recorded(Mode::operations);
  work();
  profiler::remove_listener(listener);
  return ns;
}

TEST_F(Pricing, MakesAFindingOfALiveLayoutOnlyIfItIsSlow) {
  const auto program = [&] {
    for (int i = 0; i < 10; ++i) add(x, y.transpose());
  };
  run(program);
  EXPECT_THAT(
      report_with_timer(time_by_penalties<800>),
      testing::AllOf(testing::ContainsRegex("1\\. pricing_test.cpp:[0-9]+ add loses 5.90 ms \\(59%\\)"),
                     HasSubstr("make `y.copy()` once")));
  run(program);
  EXPECT_THAT(report_with_timer(time_by_penalties<200>), HasSubstr("1 flagged site has no sure saving"));
}

/// Reading an element takes 2 us, and the rest takes no time.
double time_by_reads(const Work& work) {
  const auto reads = [] {
    std::int64_t calls = 0;
    for (const auto& [key, site] : profiler::collect_totals().elements) calls += site.counts.calls;
    return static_cast<double>(calls);
  };
  const double earlier = reads();
  const ModeScope recorded(Mode::operations);
  work();
  return 1 + 2e3 * (reads() - earlier);
}

TEST_F(Pricing, PricesALoopOverElementsByTimingItAgain) {
  run([&] {
    for (int i = 0; i < 2000; ++i) static_cast<void>(x.at<float>({0, 1}));
  });
  EXPECT_THAT(report_with_timer(time_by_reads), HasSubstr("at loses 4.00 ms (40%) going element by element"));
}

TEST_F(Pricing, CountsOneCopyOfAConstantOperand) {
  run([&] {
    for (int i = 0; i < 10; ++i) add(x, y.transpose(), {.out = x});
  });
  const profiler::Price price = price_with_copies_of(50e3);
  EXPECT_NEAR(price.lost_ns, 10 * 40e3 - 50e3, 1);
  EXPECT_THAT(price.advice, HasSubstr("y is in F order, and doesn't change between calls"));
}

TEST_F(Pricing, CountsACopyForEachNewOperandAndSaysNothingIfThoseCostMore) {
  std::vector<Array> operands(10);
  for (Array& operand : operands) operand = values({128, 256}).slice(1, {.step = 2});
  run([&] {
    for (const Array& operand : operands) exp(operand);
  });
  const profiler::Price price = price_with_copies_of(10e3);
  EXPECT_NEAR(price.lost_ns, 10 * 30e3, 1);
  EXPECT_EQ(price.advice, "x has gaps: pass `x.copy()` instead.");
  EXPECT_EQ(price_with_copies_of(50e3).lost_ns, 0);
}

TEST_F(Pricing, PointsToTheSourceOfAFreshResultsOrderButNotOfAViews) {
  std::vector<Array> results(10);
  const auto add_each_to_a_view = [&](const auto& operand_of) {
    std::vector<Array> others(results.size());
    for (Array& other : others) other = values({128, 128});
    run([&] {
      for (std::size_t i = 0; i < results.size(); ++i)
        add(others[i].transpose().transpose(), operand_of(results[i]));
    });
    return price_with_copies_of(50e3);
  };
  for (Array& result : results) result = values({128, 128}).transpose() * 2;
  const profiler::Price price = add_each_to_a_view([](const Array& result) { return result; });
  EXPECT_NEAR(price.lost_ns, 10 * 40e3, 1);
  EXPECT_THAT(price.advice, HasSubstr("y is in F order, and a copy for each call wouldn't pay"));
  EXPECT_THAT(price.advice, HasSubstr("computed from in C order"));

  for (Array& result : results) result = values({128, 128});
  EXPECT_EQ(add_each_to_a_view([](const Array& result) { return result.transpose(); }).lost_ns, 0);
}

TEST_F(Pricing, HasNoAdviceForAWriteIntoASlice) {
  const Array cache = values({128, 4, 128});
  run([&] {
    for (int i = 0; i < 4; ++i) cache.select(1, i).assign(x);
  });
  const profiler::Price price = price_with_copies_of(0);
  EXPECT_TRUE(price.measured);
  EXPECT_EQ(price.lost_ns, 0);
}

TEST_F(Pricing, TakesNoOperandForConstantThatIsWrittenOrMadeAnew) {
  const auto is_constant = [&](const std::function<void()>& change) {
    run([&] {
      for (int i = 0; i < 8; ++i) {
        linalg::gemv(y, row);
        change();
      }
    });
    return std::ranges::any_of(layout_groups(totals),
                               [](const LayoutGroup& group) { return group.is_constant[0]; });
  };
  EXPECT_TRUE(is_constant([] {}));
  EXPECT_FALSE(is_constant([&] { y[5].slice(0, {.stop = 2}).assign(3); }));
  EXPECT_FALSE(is_constant([&] { y = y.copy(); }));
  EXPECT_FALSE(is_constant([&] {
    const ModeScope unseen(Mode::disabled);
    y += 1;
  }));
}

TEST_F(Pricing, NoticesThatALongConstantOperandHasBegunToChange) {
  run([&] {
    for (int i = 0; i < 300; ++i) linalg::gemv(i < 200 ? y : y.copy(), row);
  });
  const std::int64_t repeats = layout_groups(totals).at(0).classes.at(0)->repeats[0];
  EXPECT_TRUE(repeats >= 199 && repeats < 199 + 7) << repeats;
}

TEST_F(Pricing, TriesAConstantMatrixTheOtherWayRound) {
  const Samples given{{"x", DType::f32, {4, 8}, {8, 1}}, {"weight", DType::f32, {6, 8}, {1, 6}}};
  std::vector<LayoutFix> fixes;
  add_transpositions(fixes, given, std::array{false, true});
  ASSERT_EQ(fixes.size(), 1U);
  EXPECT_THAT(fixes[0].changed, ElementsAre(1));
  EXPECT_EQ(fixes[0].arrays[1].strides, (Dims{8, 1}));
}

TEST_F(Pricing, KnowsANeuralOpByWhatTheStepsCompute) {
  const auto norm = [&](std::int64_t ddof) {
    const Array centred = x - mean(x, {.axes = {-1}, .keep_dims = true});
    centred / sqrt(var(x, {.axes = {-1}, .keep_dims = true, .ddof = ddof}) + 1e-5) * row + y[0];
  };
  EXPECT_EQ(replacement_for([&] { norm(0); }), "8: layer_norm(x, {.gain = gain, .bias = bias})");
  EXPECT_EQ(replacement_for([&] { norm(1); }), "8: opx::fuse") << "that is another function";
  EXPECT_EQ(replacement_for([&] { x* rsqrt(mean(x * x, {.axes = {1}, .keep_dims = true})) * row; }),
            "5: rms_norm(x, {.gain = gain})");
  EXPECT_EQ(replacement_for([&] { (erf(x / std::sqrt(2.0)) + 1) * x / 2; }), "5: gelu(x)");
  EXPECT_EQ(replacement_for([&] { (tanh((cube(x) * 0.044715 + x) * 0.7978845608) + 1) * x / 2; }),
            "8: gelu(x, {.approximate = opx::Gelu::tanh})");
  EXPECT_EQ(replacement_for([&] { linalg::gemm(x, y) + row; }),
            "2: linear(a, b.transpose(), {.bias = bias})");
  EXPECT_EQ(replacement_for([&] { linalg::gemm(softmax(linalg::gemm(x, y) / 8 + row, {.axes = {1}}), y); }),
            "5: attention(q, k, v, {.mask = mask})");
  EXPECT_EQ(replacement_for([&] { linalg::gemm(softmax(linalg::gemm(x, y), {.axes = {0}}), y); }), "");
}

TEST_F(Pricing, FusesOnlyWhatIsLinkedWithinOnePassOfALoop) {
  EXPECT_EQ(replacement_for([&] {
              sum(tanh(x * y + 1));
              exp(y);
            }),
            "4: opx::fuse");
  EXPECT_EQ(replacement_for([&] {
              for (int i = 0; i < 9; ++i) {
                x *= 0.5;
                x += y;
              }
            }),
            "2: opx::fuse");
  EXPECT_EQ(replacement_for([&] { exp(x).transpose() + y; }), "") << "fuse takes no view of a result";
}

TEST_F(Pricing, WritesALoopDownOnce) {
  run([&] {
    for (int i = 0; i < 100; ++i) x + y;
  });
  ASSERT_EQ(op_sequences().size(), 1U);
  EXPECT_LT(op_sequences()[0].size(), 20U);
  profiler::reset();
  EXPECT_THAT(op_sequences(), IsEmpty());
}

TEST_F(Pricing, LooksForABatchOnlyInManyTinyCalls) {
  const Array tiny = values({3, 3});
  const auto is_candidate = [&](const Array& operand, int calls) {
    run([&] {
      for (int i = 0; i < calls; ++i) operand + operand;
    });
    // Each site is given a second, so that the machine's speed doesn't matter.
    totals.sites.begin()->second.layouts.begin()->second.ticks += 1'000'000'000;
    return has_tiny_calls(totals, Budget(1e9, 1e9));
  };
  EXPECT_TRUE(is_candidate(tiny, 1000));
  EXPECT_FALSE(is_candidate(tiny, 900));
  EXPECT_FALSE(is_candidate(values({32, 32}), 1000));
}

}  // namespace
}  // namespace opx::pricing
