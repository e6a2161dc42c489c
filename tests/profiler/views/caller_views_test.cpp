#include "profiler/views/reports.hpp"

namespace opx_test {
namespace {

TEST(ReportCallers, AreNamedInFindingsAndTables) {
  const char* const culprit = "caller model.cpp:21 in forward < app.cpp:7 in main";
  expect_in_order(
      opened(shared_helper()).text(100),
      {"linear panicked", culprit, "region layer 1", "linear loses 150 ms", culprit, "region layer 1",
       "linear grows from 1 to 1e+09 in 3 calls", culprit, "Callers",
       "model.cpp:5 linear 36 800 ms 80% 150 ms",
       "from model.cpp:20 in forward 550 ms 55% from model.cpp:21 in forward 250 ms 25% 150 ms", "Call tree",
       "main app.cpp:7 1.00 s 100% 150 ms [layer 0] 500 ms 50% forward model.cpp:20 300 ms",
       "dense model.cpp:5 300 ms 30% linear 300 ms 30% forward model.cpp:22 200 ms 20% exp", "[layer 1]",
       "Ranges", "linear model.cpp:21 f32 1 1e+09 overflows fits",
       "linear model.cpp:20 f32 1e-09 1 <1% to 0 fits"});
}

TEST(ReportCallers, OfASlowLayoutAreTheFlaggedOnesIfNoneHasAPrice) {
  Json report = shared_helper();
  report["panics"].clear();
  report["callers"][2]["lost_ns"] = 0;
  report["callers"][1].update({{"flagged", true}, {"ns", 750'000'000}});
  expect_in_order(opened(report).text(), {"linear loses", "caller 75% from model.cpp:20",
                                          "caller 25% from model.cpp:21", "region layer 1"});
}

TEST(ReportCallers, AreNamedForAFlaggedSiteThatHasNoPrice) {
  Json report = shared_helper();
  report["sites"][0].update({{"priced", false}, {"lost_ns", 0}, {"advice", "Not timed."}});
  expect_in_order(opened(report).text(),
                  {"wasn't priced", "model.cpp:5 linear: Not timed. caller model.cpp:21 in forward"});
}

TEST(ReportCallers, GoByFunctionWithNoDebugInformation) {
  Json report = shared_helper();
  // The first has the helper's frame, and in the second the helper was inlined.
  for (const auto& [frames, text] :
       {std::pair{R"json(["main (app+0x10)", "ns::step (app+0x20)", "ns::dense.isra.0 (app+0x30)"])json",
                  "caller step (app+0x20) < main (app+0x10) region"},
        {R"json(["main (app+0x10)", "ns::step (app+0x20)"])json", "caller step (app+0x20) < main (app+0x10)"},
        {R"json(["? (app+0x10)"])json", "caller app+0x10 region"}}) {
    report["panics"][0]["frames"] = Json::parse(frames);
    expect_in_order(opened(report).text(), {"panicked", text, "2. "});
  }
}

TEST(ReportCallers, LeaveTheSiteABlowUpThatNoneOfThemHasAlone) {
  Json report = shared_helper();
  report["caller_ranges"][1]["history"] = Json::parse("[[1, 1e9]]");
  expect_in_order(opened(report).text(), {"linear grows from 1 to 1e+09 in 6 calls At", "Ranges", "(all)"});
}

TEST(ReportCallers, ShowABlowUpOfOneLayerInALoop) {
  Json report = shared_helper();
  Json& caller = report["caller_ranges"][1];
  caller.update({{"calls", 32}, {"history", Json::array()}});
  for (int call = 0; call < 32; ++call) caller["history"].push_back({1, call % 4 == 1 ? 1 << call / 2 : 1});
  expect_in_order(opened(report).text(), {"linear grows from 1 to 1.64e+04 in 28 calls caller model.cpp:21"});
}

TEST(ReportCallers, MergeByFramesRegionsAndFlag) {
  const Report once = opened(shared_helper());
  const Json twice = Json::parse(Report::merge({once, opened(every_list()), once}).json());
  EXPECT_EQ(twice.at("callers").size(), 4U);
  expect_row(twice.at("callers"), {{"samples", 18}, {"ns", 500'000'000}, {"lost_ns", 300'000'000}});
  EXPECT_EQ(twice.at("caller_ranges").size(), 2U);
  expect_row(twice.at("caller_ranges"), {{"elements", 2000}, {"f16_vanishing", 2}});
}

TEST(ReportSummary, HasTheFindingsTheCostliestSitesAndBlasAndSaysWhereTheRestIs) {
  const std::string summary = opened(shared_helper()).summary();
  expect_in_order(summary, {"opx profile: model", "Findings", "panicked", "loses", "grows", "Costliest sites",
                            "model.cpp:5 linear", "from model.cpp:20 in forward", "model.cpp:22 exp", "sgemm",
                            "Ranges", "OPX_REPORT"});
  EXPECT_THAT(summary, Not(HasSubstr("Classes")));
  EXPECT_EQ(opened(least_with()).summary(), "opx profile: no calls timed\n");
}

TEST(ReportSummary, NeverHasMoreThanFiftyLines) {
  const Json whole = every_list();
  Json many = whole;
  for (const char* const list : {"sites", "blas", "ranges", "panics", "notes"}) {
    for (int i = 0; i < 30; ++i) many[list].push_back(whole[list][0]);
  }
  Json wordy = many;
  wordy["panics"][0]["cause"] = wordy["sites"][0]["advice"] = std::string(9000, 'w');
  for (const Json& report : {whole, many, wordy}) {
    for (const int columns : {60, 80, 200}) {
      const std::string summary = opened(report).summary(columns);
      EXPECT_LE(lines_of(summary).size(), 50U) << summary;
      expect_fit(summary, columns);
      expect_in_order(summary, {"1. solver.cpp:72", "Costliest sites", "BLAS", "OPX_REPORT"});
    }
  }
  // One kind of finding doesn't crowd out another.
  many["notes"].clear();
  expect_in_order(opened(many).summary(), {"panicked", "loses", "more Costliest"});
}

}  // namespace
}  // namespace opx_test
