#include <cmath>
#include <map>

#include "profiler/views/reports.hpp"

namespace opx_test {
namespace {

using opx::profiler::diff;

Json merged(const Json& left, const Json& right) {
  return Json::parse(Report::merge({opened(left), opened(right)}).json());
}

TEST(ReportMerge, NeedsOneReportAndKeepsItWhole) {
  EXPECT_THROW(Report::merge({}), opx::ConfigError);
  EXPECT_EQ(Json::parse(Report::merge({opened(every_list())}).json()), every_list());
}

TEST(ReportMerge, OfARunWithItselfDoublesTheCountsAndNothingElse) {
  const Json once = every_list();
  const Json twice = merged(once, once);
  const std::string summed =
      " calls ns bytes copied_bytes lost_ns flops count matching inverted op_calls op_ns allocations hits "
      "misses ";
  for (auto list = once.begin(); list != once.end(); ++list) {
    if (!list->is_array() || list.key() == "notes" || list.key() == "events") continue;
    Json::array_t expected = *list;
    for (Json& row : expected) {
      const auto twofold = [](Json& number) { number = 2 * number.get<std::int64_t>(); };
      for (auto entry = row.begin(); entry != row.end(); ++entry) {
        const bool is_held = list.key() == "caches" && entry.key() == "bytes";
        if (summed.find(' ' + entry.key() + ' ') != std::string::npos && !is_held) twofold(*entry);
        if (entry.key() != "penalty_calls" && entry.key() != "durations") continue;
        for (Json& item : *entry) twofold(item.is_array() ? item[1] : item);
      }
    }
    EXPECT_THAT(twice.at(list.key()).get<Json::array_t>(), testing::UnorderedElementsAreArray(expected));
  }
  for (const char* const key : {"program", "wall_ns", "notes"}) EXPECT_EQ(twice.at(key), once.at(key));
  EXPECT_EQ(twice.at("dropped_events"), 14);
  EXPECT_EQ(twice.at("events").size(), 4U);
  EXPECT_EQ(merged(twice, least_with()).at("processes"), 3);
}

TEST(ReportMerge, CombinesEachKeyByItsOwnRule) {
  const Json left = least_with(R"({"program": "a", "wall_ns": 5,
    "ops": [{"name": "add", "class": "c", "calls": 2, "ns": 9007199254740993, "bytes": 0, "min_ns": 4, "max_ns": 8, "durations": [[4, 1], [8, 1]]}],
    "sites": [{"file": "a.cpp", "line": 1, "op": "add", "calls": 1, "ns": 90, "penalties": ["A"], "lost_ns": 0,
               "priced": false, "advice": "No time.", "sample": [{"shape": [1]}], "later": 1}],
    "panics": [{"file": "a.cpp", "line": 1, "op": "add", "nan": 1, "inf": 0}],
    "ranges": [{"op": "add", "least": 0, "greatest": 8, "calls_per_step": 1, "first_not_finite": 0, "f16": "vanishes",
                "history": [[0, 0], [2, 8], [3, 4]]}],
    "memory": [{"device": "cpu", "allocations": 1, "peak_bytes": 70}]})");
  const Json right = least_with(R"({"program": "b", "wall_ns": 7,
    "ops": [{"name": "add", "class": "c", "calls": 2, "ns": 2, "bytes": 0, "min_ns": 2, "max_ns": 4, "durations": [[2, 1], [4, 1]]}],
    "sites": [{"file": "a.cpp", "line": 1, "op": "add", "calls": 1, "ns": 10, "penalties": ["B"], "lost_ns": 5,
               "priced": true, "advice": "Copy.", "sample": [{"shape": [2]}]}],
    "panics": [{"file": "a.cpp", "line": 1, "op": "add", "nan": 9, "inf": 9, "count": 4}],
    "ranges": [{"op": "add", "least": 1, "greatest": 6, "calls_per_step": 2, "first_not_finite": 3, "f16": "overflows",
                "history": [[5, 6], [1, 2]]}],
    "memory": [{"device": "cpu", "allocations": 2, "peak_bytes": 50}]})");
  EXPECT_EQ(merged(left, right), least_with(R"({"program": "a, b", "wall_ns": 7, "processes": 2,
    "ops": [{"name": "add", "class": "c", "calls": 4, "ns": 9007199254740995, "bytes": 0, "min_ns": 2, "max_ns": 8,
             "durations": [[2, 1], [4, 2], [8, 1]]}],
    "sites": [{"file": "a.cpp", "line": 1, "op": "add", "calls": 2, "ns": 100, "penalties": ["A", "B"], "lost_ns": 5,
               "priced": true, "advice": "Copy.", "sample": [{"shape": [2]}], "later": 1}],
    "panics": [{"file": "a.cpp", "line": 1, "op": "add", "nan": 1, "inf": 0, "count": 5}],
    "ranges": [{"op": "add", "least": 1, "greatest": 8, "calls_per_step": 2, "first_not_finite": 3,
                "f16": "overflows and vanishes", "history": [[2, 8], [1, 4]]}],
    "memory": [{"device": "cpu", "allocations": 3, "peak_bytes": 70}]})"));
}

TEST(ReportMerge, CountsAllTheTimeOfElementAccessThatHasNoPrice) {
  Json priced = every_list();
  priced["element_access"][0]["lost_ns"] = 100'000'000;
  EXPECT_EQ(merged(every_list(), priced)["element_access"][0]["lost_ns"], 299'000'000);
}

Report timed(int add_ns, int exp_ns) {
  Json report = least_with();
  for (const auto& [name, ns] : {std::pair{"add", add_ns}, {"exp", exp_ns}}) {
    if (ns > 0)
      report["ops"].push_back({{"name", name}, {"class", "c"}, {"calls", 1}, {"ns", ns}, {"bytes", 0}});
  }
  return opened(report);
}

TEST(ReportDiff, RegressesOnlyPastBothTheThresholdAndTheFloor) {
  EXPECT_FALSE(diff(timed(990, 10), timed(1089, 10)).regressed);
  EXPECT_TRUE(diff(timed(990, 10), timed(1090, 10)).regressed);
  EXPECT_FALSE(diff(timed(990, 10), timed(990, 20)).regressed);
  EXPECT_TRUE(diff(timed(990, 10), timed(500, 21)).regressed);
  EXPECT_TRUE(diff(timed(1000, 0), timed(1000, 11)).regressed);
  EXPECT_FALSE(diff(timed(990, 10), timed(1900, 10), {.threshold = 1}).regressed);
  // Neither op passes the floor, but their sum does.
  EXPECT_TRUE(diff(timed(500, 500), timed(600, 600), {.floor = 0.15}).regressed);
  expect_in_order(diff(timed(600, 400), timed(900, 200)).text,
                  {"opx diff: regressed: 1 slower op", "add 600 ns 900 ns +50.0%", "Other ops",
                   "exp 400 ns 200 ns -50.0%"});
}

/// `durations` has pairs of milliseconds and calls.
Report with_durations(const std::vector<std::array<double, 2>>& durations) {
  Json op{{"name", "add"}, {"class", "c"}, {"calls", 0.0}, {"ns", 0.0}, {"bytes", 0}};
  for (const auto& [ms, calls] : durations) {
    op["calls"] = op["calls"].get<double>() + calls;
    op["ns"] = op["ns"].get<double>() + 1e6 * ms * calls;
    op["durations"].push_back({1e6 * ms, calls});
  }
  Json report = least_with();
  report["ops"].push_back(op);
  return opened(report);
}

bool regresses(const std::vector<std::array<double, 2>>& before,
               const std::vector<std::array<double, 2>>& after) {
  return diff(with_durations(before), with_durations(after)).regressed;
}

TEST(ReportDiff, TakesAFewSlowCallsOrASlowSpellForChance) {
  EXPECT_FALSE(regresses({{0.1, 1}}, {{8, 1}}));
  EXPECT_FALSE(regresses({{0.1, 100}}, {{0.1, 97}, {8, 3}}));
  EXPECT_FALSE(regresses({{0.1, 100}}, {{0.12, 100}}));
}

TEST(ReportDiff, CatchesWhatTheSpreadCannotExplain) {
  EXPECT_TRUE(regresses({{0.1, 100}}, {{0.15, 100}}));
  EXPECT_TRUE(regresses({{0.1, 100}}, {{0.1, 150}})) << "more calls";
  EXPECT_TRUE(regresses({{0.1, 100}, {10, 10}}, {{0.1, 140}, {10, 14}})) << "more calls of two sizes";
  EXPECT_TRUE(regresses({{10, 100}}, {{12, 100}})) << "a long run outlasts a slow spell";
  EXPECT_TRUE(regresses({{1000, 1}}, {{1300, 1}})) << "no pause is that long";
  EXPECT_TRUE(regresses({{0.001, 1000}, {5, 20}}, {{0.001, 1000}, {10, 20}})) << "only the large calls";
  EXPECT_TRUE(regresses({{0.1, 200}, {8, 2}}, {{0.25, 198}, {8, 4}})) << "on a busy machine";
}

TEST(ReportDiff, BlamesTheMachineOnlyIfAShortRunSlowsAsAWhole) {
  const auto run = [](const std::array<double, 3>& ms) {
    Json report = least_with();
    for (const double each : ms) {
      Json op = Json::parse(with_durations({{each, 100}}).json())["ops"][0];
      op["name"] = std::to_string(report["ops"].size());
      report["ops"].push_back(op);
    }
    return opened(report);
  };
  EXPECT_FALSE(diff(run({0.1, 0.1, 0.1}), run({0.17, 0.18, 0.16})).regressed);
  EXPECT_TRUE(diff(run({0.1, 0.1, 0.1}), run({0.17, 0.18, 0.1})).regressed);
  EXPECT_TRUE(diff(run({0.1, 0.1, 0.1}), run({0.3, 0.3, 0.3})).regressed);
  EXPECT_TRUE(diff(run({10, 10, 10}), run({13, 13, 13})).regressed);
  const auto probed = [](const Report& report) {
    Json json = Json::parse(report.json());
    json["probe_ns"] = 400;
    return opened(json);
  };
  EXPECT_TRUE(diff(probed(run({0.1, 0.1, 0.1})), probed(run({0.17, 0.18, 0.16}))).regressed)
      << "the probe found the core as fast";
}

TEST(ReportDiff, BlamesTheSystemForSlowerPageFaultsButNotForMoreOfThem) {
  const auto run = [](double ms, double fault_ms, int fresh_blocks) {
    Json report = Json::parse(with_durations({{ms, 100}}).json());
    report["ops"][0]["fault_ns"] = 100 * 1e6 * fault_ms;
    report["caches"].push_back({{"name", "host_pool"}, {"misses", fresh_blocks}});
    return opened(report);
  };
  EXPECT_FALSE(diff(run(2, 1, 10), run(9, 8, 10)).regressed);
  EXPECT_TRUE(diff(run(2, 1, 10), run(9, 8, 80)).regressed);
  EXPECT_TRUE(diff(run(2, 1, 10), run(9, 1, 10)).regressed);
  Json older = Json::parse(run(9, 8, 10).json());
  older["ops"][0].erase("fault_ns");
  EXPECT_TRUE(diff(opened(older), run(16, 8, 10)).regressed) << "an older report had faults too";
}

TEST(ReportDiff, AllowsForACoreThatTheProbeFoundSlower) {
  const auto run = [](double ms, int probe_ns) {
    Json report = Json::parse(with_durations({{ms, 100}}).json());
    if (probe_ns > 0) report["probe_ns"] = probe_ns;
    return opened(report);
  };
  const opx::profiler::Diff slower_core = diff(run(10, 400), run(15, 500));
  EXPECT_FALSE(slower_core.regressed);
  expect_in_order(slower_core.text, {"50% more time is allowed for"});
  EXPECT_TRUE(diff(run(10, 400), run(15, 400)).regressed);
  EXPECT_TRUE(diff(run(10, 0), run(15, 500)).regressed) << "an older report has no probe";
  EXPECT_TRUE(diff(run(10, 400), run(30, 4000)).regressed) << "no more than a doubling is allowed for";
}

TEST(ReportDiff, AllowsForABusyMachineButNotForMoreBytes) {
  const auto run = [](double ms, double paused_ms, int bytes) {
    Json report = Json::parse(with_durations({{ms, 100}}).json());
    report["paused_ns"] = 1e6 * paused_ms;
    report["ops"][0]["bytes"] = bytes;
    return opened(report);
  };
  EXPECT_TRUE(diff(run(10, 0, 100), run(14, 0, 100)).regressed);
  EXPECT_FALSE(diff(run(10, 0, 100), run(14, 900, 100)).regressed);
  EXPECT_TRUE(diff(run(10, 0, 100), run(14, 900, 120)).regressed);
  EXPECT_FALSE(diff(run(10, 0, 100), run(10, 900, 200)).regressed) << "the time must grow too";
}

TEST(ReportDiff, FollowsSitesWhoseLinesMoved) {
  Json after = every_list();
  for (const char* const list : {"sites", "panics", "element_access"}) {
    for (Json& site : after[list]) site["line"] = site["line"].get<int>() + 1;
  }
  after["sites"][0]["ns"] = 100'000'000;
  const opx::profiler::Diff result = diff(opened(every_list()), opened(after));
  EXPECT_FALSE(result.regressed);
  EXPECT_THAT(squeezed(result.text),
              testing::EndsWith("change calls solver.cpp:42 add 400 ms 100 ms -75.0% 40 "));
}

TEST(ReportDiff, RegressesForANewPanicOrMoreElementAccess) {
  for (const char* const list : {"panics", "element_access"}) {
    Json before = every_list();
    before[list].clear();
    EXPECT_FALSE(diff(opened(every_list()), opened(before)).regressed);
    const opx::profiler::Diff result = diff(opened(before), opened(every_list()));
    EXPECT_TRUE(result.regressed);
    expect_in_order(result.text, {list[0] == 'p' ? "solver.cpp:72 subtract 178 5 inf - inf"
                                                 : "(element access) 0 ns 200 ms new"});
  }
}

TEST(ReportDiff, JudgesANewOpThatReplacesOthersByTheTotal) {
  const auto with_ops = [](const std::map<std::string, double>& ms) {
    Json report = every_list();
    report["ops"].clear();
    for (const auto& [name, time] : ms) {
      report["ops"].push_back(
          {{"name", name}, {"class", "pairwise"}, {"calls", 100}, {"ns", time * 1e6}, {"bytes", 1000}});
    }
    return opened(report);
  };
  EXPECT_FALSE(diff(with_ops({{"add", 900}}), with_ops({{"fused", 300}})).regressed);
  EXPECT_FALSE(diff(with_ops({{"add", 900}}), with_ops({{"fused", 930}})).regressed);
  EXPECT_TRUE(diff(with_ops({{"add", 900}}), with_ops({{"fused", 1500}})).regressed);
  EXPECT_TRUE(diff(with_ops({{"add", 900}}), with_ops({{"add", 800}, {"fused", 50}})).regressed);
}

TEST(ReportDiff, JudgesElementAccessByItsCalls) {
  Json after = every_list();
  after["element_access"][0]["ns"] = 600'000'000;
  EXPECT_FALSE(diff(opened(every_list()), opened(after)).regressed);
  after["element_access"][0]["calls"] = 6'000'000;
  EXPECT_TRUE(diff(opened(every_list()), opened(after)).regressed);
}

TEST(ReportDiff, RefusesANegativeOrNanShare) {
  for (const double share : {-0.1, std::nan("")}) {
    EXPECT_THROW(diff(timed(1, 1), timed(1, 1), {.threshold = share}), opx::ConfigError);
    EXPECT_THROW(diff(timed(1, 1), timed(1, 1), {.floor = share}), opx::ConfigError);
  }
}

}  // namespace
}  // namespace opx_test
