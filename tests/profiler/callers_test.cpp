// This program has no line tables, so its callers go by their functions' names.

#include <thread>

#include "support/messages.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

using Callers = FreshDevice;
OPX_RUN_ON_EACH_DEVICE(Callers);

[[gnu::noinline]] Array shared_sum(const Array& x, const Array& y) { return x + y; }
[[gnu::noinline]] Array plain_caller(const Array& x) { return shared_sum(x, x); }
[[gnu::noinline]] Array transposing_caller(const Array& x) { return shared_sum(x, x.transpose()); }

/// Returns the sums' rows that have the function among their frames.
Json sums_from(const Json& rows, const std::string& function) {
  Json found = Json::array();
  for (const Json& row : rows_like(rows, {{"op", "add"}})) {
    if (row.at("frames").dump().find(function) != std::string::npos) found.push_back(row);
  }
  return found;
}

TEST_P(Callers, ShareASitesTimeAndKeepTheirOwnFlags) {
  const Array x = opx::ones({8, 8});
  opx::set_mode(Mode::all);
  for (int i = 0; i < 5; ++i) plain_caller(x);
  std::thread([&] { transposing_caller(x); }).join();
  const Json report = profile();
  const Json& callers = report.at("callers");
  EXPECT_NEAR(total(callers, "ns"), total(report.at("sites"), "ns"), 10);
  expect_row(sums_from(callers, "plain_caller"), {{"flagged", false}});
  expect_row(sums_from(callers, "transposing_caller"), {{"samples", 1}, {"flagged", true}});
  EXPECT_THAT(opx::profiler::report().summary(),
              mentions({"from plain_caller (", "from transposing_caller ("}));
  opx::profiler::reset();
  EXPECT_EQ(profile().at("callers"), Json::array());
}

TEST_P(Callers, InALoopAreToldApartByTheirRegions) {
  const Array x = opx::ones({8});
  opx::set_mode(Mode::all);
  for (int i = 0; i < 6; ++i) {
    const opx::profiler::Region layer("layer " + std::to_string(i % 3));
    plain_caller(x);
  }
  const Json callers = profile().at("callers");
  EXPECT_EQ(callers.size(), 3U);
  expect_row(callers, {{"regions", Json::array({"layer 1"})}, {"samples", 2}});
  EXPECT_THAT(opx::profiler::report().summary(), HasSubstr("from [layer 2]"));
}

TEST(CallersOnTheCpu, StopTakingNewRegionsButNotNewStacks) {
  const opx::ModeScope scope(Mode::operations | Mode::ranges);
  const Array x = opx::ones({2, 2}, {.device = opx::Device::cpu()});
  opx::profiler::reset();
  // Each site has its first 64 calls sampled.
  for (int step = 0; step < 64 * 40; ++step) {
    const opx::profiler::Region region(std::to_string(step));
    opx::abs(x, {}, app_line(1 + step / 64));
  }
  const opx::profiler::Region last("last");
  plain_caller(x);
  const Json report = profile();
  EXPECT_LE(report.at("callers").size(), 1024U + 41);
  EXPECT_LE(report.at("caller_ranges").size(), 2048U + 41);
  EXPECT_EQ(total(report.at("callers"), "samples"), 64 * 40 + 1);
  for (const char* const list : {"callers", "caller_ranges"})
    expect_row(sums_from(report.at(list), "plain_caller"), {{"regions", Json::array()}});
  opx::profiler::reset();
}

TEST_P(Callers, HaveRangesOfTheirOwn) {
  const Array small = opx::ones({2, 2});
  const Array large = small * 1e5;
  opx::set_mode(Mode::ranges);
  plain_caller(small);
  transposing_caller(large);
  const Json report = profile();
  expect_row(report.at("ranges"), {{"calls", 2}, {"least", 2}, {"greatest", 2e5}});
  expect_row(sums_from(report.at("caller_ranges"), "plain_caller"), {{"greatest", 2}, {"f16", "fits"}});
  expect_row(sums_from(report.at("caller_ranges"), "transposing_caller"), {{"f16", "overflows"}});
}

TEST_P(Callers, RangesCountTheElementsThatWouldVanish) {
  // Half of f16's least number is a tie, which rounds to 0. Anything above it doesn't.
  const Array x = opx::array<float>({0, 1, -0x1p-25F, 0x1.000002p-25F, 0x1p-134F, 0x1p-133F, -INFINITY});
  const Array nearly_ones = opx::concatenate({opx::ones({999}), opx::full({1}, 1e-9)});
  opx::set_mode(Mode::ranges);
  opx::negative(x, {}, app_line(1));
  opx::negative(nearly_ones, {}, app_line(2));
  const Json ranges = profile().at("ranges");
  expect_row(ranges, {{"line", 1}, {"elements", 5}, {"f16_vanishing", 3}, {"bf16_vanishing", 1}});
  expect_row(ranges, {{"line", 2}, {"elements", 1000}, {"f16_vanishing", 1}, {"bf16_vanishing", 0}});
  EXPECT_THAT(opx::profiler::report().summary(),
              AllOf(mentions({"60% to 0", "20% to 0", "<1% to 0"}), Not(HasSubstr("vanishes"))));
}

}  // namespace
}  // namespace opx_test
