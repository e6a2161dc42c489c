#include "profiler/views/reports.hpp"

namespace opx_test {
namespace {

/// A run of one second.
Json with_advice() {
  return least_with(R"({
    "ops": [{"name": "add", "class": "pairwise", "calls": 9, "ns": 1000000000, "bytes": 0}],
    "sites": [{"file": "a.cpp", "line": 1, "op": "add", "calls": 9, "ns": 50000000, "penalties": ["MIXED_ORDER"],
               "priced": true, "lost_ns": 9000000, "advice": "Too little."},
              {"file": "a.cpp", "line": 2, "op": "linear", "calls": 9, "ns": 500000000, "penalties": [],
               "lost_ns": 200000000, "advice": "weight is in F order.",
               "sample": [{"name": "x", "dtype": "f16"}, {"name": "weight", "dtype": "f32"}, {"name": "z"}]}],
    "rewrites": [{"file": "a.cpp", "line": 3, "op": "mean", "kind": "layer_norm", "calls": 5, "ns": 90000000,
                  "lost_ns": 50000000, "advice": "Call `layer_norm(x)`."},
                 {"file": "a.cpp", "line": 4, "op": "add", "kind": "batch", "calls": 7000, "ns": 400000000,
                  "lost_ns": 300000000, "advice": "Stack them."},
                 {"file": "a.cpp", "line": 5, "op": "exp", "kind": "fuse", "lost_ns": 9000000, "advice": "Too little."}]})");
}

TEST(ReportAdvice, IsRankedByItsPriceAndLeftOutUnderAHundredthOfTheRun) {
  const std::string text = opened(with_advice()).text();
  expect_in_order(text,
                  {"1. a.cpp:4 add and its neighbours lose 300 ms (30%) to 7000 tiny calls", "Stack them.",
                   "2. a.cpp:2 linear loses 200 ms (20%) to its layout", "weight is in F order.",
                   "3. a.cpp:3 mean starts a chain that loses 50.0 ms (5%)", "`layer_norm(x)`"});
  EXPECT_THAT(text, AllOf(Not(HasSubstr("Too little")), Not(HasSubstr("f16"))));
  EXPECT_THAT(opened(with_advice()).html(), HasSubstr("<code>layer_norm(x)</code>"));
}

TEST(ReportAdvice, IsAShareOfTheTimeWithoutPageFaults) {
  Json report = with_advice();
  report["ops"][0]["fault_ns"] = 500'000'000;
  expect_in_order(opened(report).text(), {"lose 300 ms (60%)", "loses 9.00 ms (2%)"});
}

TEST(ReportAdvice, OffersNoTinyChainForFusing) {
  const Json report = least_with(R"({"chains": [
    {"steps": [{"op": "abs"}, {"op": "sqrt"}], "calls": 100000, "ns": 9000000, "bytes": 12800000},
    {"steps": [{"op": "exp"}, {"op": "sum"}], "calls": 2, "ns": 90000, "bytes": 1000000}]})");
  EXPECT_THAT(opened(report).text(), AllOf(HasSubstr("exp -> sum"), Not(HasSubstr("abs -> sqrt"))));
}

TEST(ReportAdvice, AddsUpInAMerge) {
  const Json merged = Json::parse(Report::merge({opened(with_advice()), opened(with_advice())}).json());
  expect_row(merged.at("rewrites"),
             {{"kind", "batch"}, {"calls", 14000}, {"lost_ns", 600000000}, {"advice", "Stack them."}});
}

}  // namespace
}  // namespace opx_test
