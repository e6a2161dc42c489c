// These tests cover what a profile holds besides counts. Only the benchmark checks which layout is faster.

#include <cmath>

#include "support/messages.hpp"
#include "support/profile.hpp"
#include "support/sanitized.hpp"

namespace opx_test {
namespace {

class Dashboard : public FreshDevice {
 protected:
  void SetUp() override {
    FreshDevice::SetUp();
    square = opx::ones({8, 8});
    opx::set_mode(Mode::all);
  }
  void TearDown() override {
    square = {};
    FreshDevice::TearDown();
  }

  Array square;
};

OPX_RUN_ON_EACH_DEVICE(Dashboard);

TEST_P(Dashboard, EveryFlaggedSiteIsPricedWithinItsTime) {
  const Array stepped = square.slice(1, {.step = 2});
  const Array spd = opx::eye(16).slice(0, {.step = -2}).slice(1, {.step = -2});
  square + square.transpose();
  opx::exp(stepped, {.out = stepped});
  opx::sum(stepped, {.axes = {0}});
  opx::count(square, opx::cond::greater(0.5), {.axes = {0}});
  opx::norm_p(stepped, 3);
  opx::cumsum(square, {.axis = 0});
  opx::linalg::potrf(spd);
  opx::linalg::gemm(stepped, stepped.transpose());
  stepped.assign(2);
  static_cast<void>(stepped.astype(DType::f64));
  static_cast<void>(stepped.to_vector<float>());
  opx::dropout(stepped);
  opx::exp(square.slice(0, {.stop = 1}).broadcast_to({8, 8}));
  const std::uint64_t counter = opx::Generator().counter();
  const Json report = profile();
  int flagged = 0;
  for (const Json& site : report.at("sites")) {
    EXPECT_TRUE(site.at("lost_ns") >= 0 && site.at("lost_ns") <= site.at("ns")) << site;
    EXPECT_EQ(site.at("advice").get<std::string>().empty(), site.at("penalties").empty()) << site;
    // A machine that stalls can use up the report's time.
    const bool was_late = site.at("advice") == "Not timed: slower sites took the report's time.";
    EXPECT_EQ(site.value("priced", false) || was_late, !site.at("penalties").empty()) << site;
    flagged += site.at("penalties").empty() ? 0 : 1;
  }
  EXPECT_GE(flagged, 12);
  EXPECT_EQ(opx::Generator().counter(), counter) << "timing draws from a generator of its own";
  EXPECT_EQ(profile().at("sites").size(), report.at("sites").size()) << "and is no part of the profile";
  EXPECT_EQ(profile().at("memory"), report.at("memory"));
}

TEST_P(Dashboard, SaysWhyASiteIsNotPriced) {
  const Array stepped = square.slice(1, {.step = 2});
  opx::concatenate({stepped, stepped, stepped, stepped});
  expect_row(
      profile().at("sites"),
      {{"priced", false}, {"lost_ns", 0}, {"advice", "Not timed: it has more arrays than a sample keeps."}});
}

TEST_P(Dashboard, SamplesAFlaggedCall) {
  for (const Array& x : {square, square.slice(1, {.step = 2}), square}) x * 2;
  EXPECT_EQ(profile().at("sites").at(0).at("sample"), Json::parse(R"([
    {"name": "x", "dtype": "f32", "shape": [8, 4], "strides": [8, 2]},
    {"name": "z", "dtype": "f32", "shape": [8, 4], "strides": [4, 1]}])"));
}

TEST_P(Dashboard, CountsPairsAndFindsChains) {
  for (int i = 0; i < 3; ++i) {
    const Array scaled = opx::multiply(square, 2, {}, app_line(1));
    const Array shifted = opx::subtract(1, scaled, {}, app_line(2));
    opx::sum(opx::tanh(shifted, {}, app_line(3)), {}, app_line(4));
  }
  opx::abs(square);
  opx::exp(opx::array<float>({1, 2}));  // Its operand may reuse the address of abs's freed result.
  const Json report = profile();
  const Json& pairs = report.at("pairs");
  EXPECT_EQ(total(pairs, "calls"), 13);
  expect_row(pairs,
             {{"first", "multiply"}, {"second", "subtract"}, {"calls", 3}, {"matching", 0}, {"inverted", 3}});
  expect_row(pairs, {{"first_class", "transform"}, {"second_class", "reduce"}, {"matching", 3}});
  expect_row(pairs, {{"first", "sum"}, {"second", "multiply"}, {"calls", 2}, {"matching", 0}});
  expect_row(pairs, {{"first", "abs"}, {"second", "exp"}, {"matching", 0}});
  ASSERT_EQ(report.at("chains").size(), 1U) << report.at("chains");
  expect_row(report.at("chains"), {{"calls", 3}, {"bytes", 3 * 3 * 2 * 256}});
  std::vector<int> lines;
  for (const Json& step : report.at("chains").at(0).at("steps")) lines.push_back(step.at("line"));
  EXPECT_THAT(lines, testing::ElementsAre(1, 2, 3, 4));
}

TEST_P(Dashboard, ALoopThatFeedsItselfIsOneChain) {
  for (int i = 0; i < 4; ++i) {
    opx::multiply(square, 0.5, {.out = square}, app_line(1));
    opx::add(square, 1, {.out = square}, app_line(2));
  }
  const Json chains = profile().at("chains");
  ASSERT_EQ(chains.size(), 1U);
  EXPECT_EQ(chains[0].at("steps").at(0).at("op"), "multiply");
  EXPECT_EQ(chains[0].at("calls"), 4);
}

TEST_P(Dashboard, DurationsCoverEveryCall) {
  for (int i = 0; i < 50; ++i) square + square;
  const Json op = profile().at("ops").at(0);
  std::int64_t calls = 0;
  for (const Json& bin : op.at("durations")) {
    calls += bin.at(1).get<std::int64_t>();
    EXPECT_LE(bin.at(0).get<double>(), 1.3 * op.at("max_ns").get<double>() + 4);
    EXPECT_GE(bin.at(0).get<double>(), 0.7 * op.at("min_ns").get<double>());
  }
  EXPECT_EQ(calls, 50);
  EXPECT_LE(50 * op.at("min_ns").get<std::int64_t>(), op.at("ns").get<std::int64_t>() + 50);
  EXPECT_GE(50 * op.at("max_ns").get<std::int64_t>(), op.at("ns").get<std::int64_t>() - 50);
}

TEST_P(Dashboard, CountsAccessToSingleElementsButNotToScalars) {
  const Array loss = opx::sum(square);
  for (int i = 1; i < 8; ++i) {
    static_cast<void>(square.at<float>({i, i}, app_line(1)));
    square.tad(i, {1}).slice(0, {.stop = 1}).assign(3, app_line(2));
    static_cast<void>((loss / 2).item<float>());
  }
  const Json access = profile().at("element_access");
  EXPECT_EQ(access.size(), 2U) << access;
  expect_row(access, {{"op", "at"}, {"line", 1}, {"calls", 7}, {"in_sites", false}});
  expect_row(access, {{"op", "assign"}, {"line", 2}, {"calls", 7}, {"in_sites", true}});
}

TEST_P(Dashboard, ShowsHiddenCopies) {
  opx::add(square, square.transpose(), {.out = square}, app_line(1));
  static_cast<void>(square.transpose().reshape({64}, app_line(2)));
  static_cast<void>(square.copy(Order::f, app_line(3)));
  opx::linalg::gemm(opx::ones({64, 8}), square.slice(1, {.step = 2}), {}, app_line(4));
  const Json sites = profile().at("sites");
  for (const auto& [line, bytes] : {std::pair{1, 256}, {2, 256}, {3, 0}, {4, 128}})
    expect_row(sites, {{"line", line}, {"copied_bytes", bytes}});
}

TEST_P(Dashboard, CountsTheFlopsOfBlas) {
  opx::linalg::gemm(opx::ones({2, 3}), opx::ones({3, 5}));
  opx::linalg::gemm(opx::ones({4, 2, 3}, {.dtype = DType::c64}), opx::ones({3, 5}, {.dtype = DType::c64}));
  opx::linalg::trsm(opx::eye(3), opx::ones({7, 3}), {.side = opx::Side::right});
  opx::linalg::syrk(opx::ones({4, 9}));
  const Json blas = profile().at("blas");
  expect_row(blas, {{"routine", "sgemm"}, {"flops", 60}});
  expect_row(blas, {{"routine", "cgemm_batch"}, {"items", 4}, {"flops", 960}});
  expect_row(blas, {{"routine", "strsm"}, {"flops", 63}});
  expect_row(blas, {{"routine", "ssyrk"}, {"flops", 180}});
}

TEST_P(Dashboard, KeepsThePeakOfMemory) {
  const Array kept = opx::empty({1000});
  for (int i = 0; i < 3; ++i) static_cast<void>(opx::empty({500}));
  expect_row(profile().at("memory"), {{"device", opx::to_string(GetParam())},
                                      {"allocations", 4},
                                      {"peak_bytes", 6000},
                                      {"held_bytes", 4000}});
  opx::profiler::reset();
  expect_row(profile().at("memory"), {{"allocations", 0}, {"peak_bytes", 4000}});
}

TEST_P(Dashboard, HoldsNothingOnceAConvertedArrayIsReleased) {
  static_cast<void>(opx::from_bytes(opx::to_bytes(square), {.dtype = opx::DType::f64}));
  EXPECT_EQ(total(rows_like(profile().at("memory"), {{"device", "cpu"}}), "held_bytes"), 0);
}

TEST_P(Dashboard, RegionsNestAndAreCapped) {
  for (int i = 0; i < 2; ++i) {
    const opx::profiler::Region outer("outer");
    square + square;
    const opx::profiler::Region inner("inner");
    square + square;
  }
  const Json regions = profile().at("regions");
  expect_row(regions, {{"path", Json::array({"outer"})}, {"calls", 2}, {"op_calls", 4}});
  expect_row(regions, {{"path", Json::array({"outer", "inner"})}, {"calls", 2}, {"op_calls", 2}});
  for (int i = 0; i < 2000; ++i) const opx::profiler::Region numbered(std::to_string(i));
  EXPECT_EQ(profile().at("regions").size(), 1025U);
  EXPECT_EQ(total(profile().at("regions"), "calls"), 2004);
}

[[gnu::noinline]] void callee_of_stack_test(const Array& x) { x + x.transpose(); }

TEST_P(Dashboard, TakesStacksOnlyUnderMethods) {
  callee_of_stack_test(square);
  EXPECT_EQ(profile().at("stacks"), Json::array());
  opx::set_mode(Mode::methods);
  for (int i = 0; i < 3; ++i) callee_of_stack_test(square);
  const Json stacks = profile().at("stacks");
  expect_row(stacks, {{"op", "add"}, {"calls", 3}, {"penalties", Json::array({"MIXED_ORDER"})}});
  const auto frames = rows_like(stacks, {{"op", "add"}}).at(0).at("frames").get<std::vector<std::string>>();
  EXPECT_THAT(frames.front(), testing::StartsWith("main ("));
  EXPECT_THAT(frames.back(), HasSubstr("callee_of_stack_test"));
}

TEST_P(Dashboard, ListenersHearEachOpBeforeItRuns) {
  std::vector<std::string> heard;
  const auto first = opx::profiler::add_listener([&](const opx::profiler::OpEvent& event) {
    heard.push_back(std::string(event.op) + ' ' + std::to_string(opx::sum(event.operands.at(0)).item<int>()) +
                    " line " + std::to_string(event.site.line));
  });
  opx::profiler::add_listener([&](const opx::profiler::OpEvent& event) {
    heard.push_back(opx::to_string(*event.options.at("y").get_if<opx::Scalar>()));
  });
  opx::add(square, 1, {.out = square}, app_line(4));
  EXPECT_THROW(square + opx::array<int>({1}), opx::DTypeError);
  {
    const opx::ModeScope unrecorded(Mode::any_panic);
    square * 7;
  }
  opx::profiler::remove_listener(first);
  square * 2;
  EXPECT_EQ(calls_of(profile(), "sum"), 0);
  opx::profiler::reset();
  square * 3;
  EXPECT_THAT(heard, testing::ElementsAre("add 64 line 4", "1", "2"));
}

TEST_P(Dashboard, ATraceKeepsTheLatestEventsInOrder) {
  square + square;
  opx::profiler::set_tracing(true);
  {
    const opx::profiler::Region region("step");
    opx::exp(square, {}, app_line(9));
  }
  Json events = profile().at("events");
  if (on_gpu())
    events.erase(std::ranges::find(events, "wait", [](const Json& event) { return event.at("name"); }));
  ASSERT_EQ(events.size(), 2U);
  expect_row(events, {{"name", "exp"}, {"line", 9}, {"thread", events[1].at("thread")}});
  EXPECT_LE(events[1].at("start_ns"), events[0].at("start_ns"));
  if (!on_gpu() && !sanitized()) {
    for (int i = 0; i < 65540; ++i) const opx::profiler::Region region("r");
    EXPECT_THAT(opx::profiler::report().json(), HasSubstr(R"("dropped_events": 6)"));
  }
  opx::profiler::set_tracing(false);
}

TEST_P(Dashboard, RangesShowABlowUpBeforeTheFirstInf) {
  opx::set_mode(Mode::ranges);
  const Array x = opx::array<float>({0, -1, 0x1p-30F});
  for (int i = 0; i < 40; ++i) opx::multiply(x, 2, {.out = x}, app_line(1));
  opx::exp(opx::array<float>({0, 200}), {}, app_line(2));
  const opx::profiler::Report report = opx::profiler::report();
  const Json ranges = Json::parse(report.json()).at("ranges");
  expect_row(ranges, {{"line", 1},
                      {"calls", 40},
                      {"least", 0x1p-29},
                      {"greatest", 0x1p40},
                      {"calls_per_step", 2},
                      {"first_not_finite", 0},
                      {"f16", "overflows and vanishes"},
                      {"bf16", "fits"}});
  expect_row(ranges, {{"line", 2}, {"least", 1}, {"greatest", 1}, {"first_not_finite", 1}, {"f16", "fits"}});
  const Json history = rows_like(ranges, {{"line", 1}}).at(0).at("history");
  ASSERT_EQ(history.size(), 20U);
  for (int step = 0; step < 20; ++step)
    EXPECT_EQ(history[step], Json::array({std::ldexp(1, 2 * step - 29), std::ldexp(1, 2 * step + 2)}));
  EXPECT_THAT(report.text(200), HasSubstr("overflows f32 in about 88 more calls"));
}

TEST(Peak, IsMeasuredUnderBandwidth) {
  if (sanitized()) GTEST_SKIP() << "it moves gigabytes";
  const opx::ModeScope scope(Mode::bandwidth);
  opx::exp(opx::ones({4}, {.device = opx::Device::cpu()}));
  EXPECT_GT(total(rows_like(profile().at("peaks"), {{"device", "cpu"}}), "bytes_per_second"), 0);
}

}  // namespace
}  // namespace opx_test
