#include "profiler/views/reports.hpp"

namespace opx_test {
namespace {

TEST(ReportText, RanksPanicsThenLostTimeThenBlowUpsThenCopies) {
  expect_in_order(
      opened(every_list()).text(),
      {"opx profile: heat, 194 calls, 1.00 s", "note: Pricing ran out",
       "1. solver.cpp:72 subtract panicked 3 times, first on 178 NaN, 3 +Inf, 2 -Inf",
       "cause inf - inf origin multiply at solver.cpp:44", "2. solver.cpp:41 add loses 250 ms (25%)",
       "MIXED_ORDER", "y f32[2000, 2000], strides [1, 2000]", "y is in F order",
       "3. main.cpp:25 at loses 199 ms (20%)", "to_vector", "data<T>()",
       "4. solver.cpp:45 exp loses 30.0 ms (3%)", "5. solver.cpp:44 multiply grows from 1 to 1e+36",
       "overflowed f32 at call 85",
       // The values grow tenfold in 4 calls, and have 29.5 orders of magnitude to go.
       "6. solver.cpp:41 add grows from 1 to 1e+09 in 36 calls", "overflows f32 in about 118 more calls",
       "7. solver.cpp:58 linalg.gemm copies 48.0 MB",
       "1 flagged site has no sure saving (TAD_STRIDED_ACCESS). 1 flagged site wasn't priced",
       "main.cpp:30 sum: There was no time left to price it. Ops"});
}

TEST(ReportText, HasTheWholeDashboard) {
  expect_in_order(
      opened(every_list()).text(120),
      {"add pairwise 40 21% 400 ms 40% 4.80 1.92 GB",
       // 60 calls near 2 us and 40 near 2 ms put the 70th of 140 among the latter.
       "Classes", "pairwise 140 500 ms 50% 2.00 us 2.10 ms 3.57 ms 20.0 ms", "Long ops",
       "multiply 40 83.9 ms", "Sites", "solver.cpp:41 add 40 400 ms 40% 250 ms 4.80 40% MIXED_ORDER",
       // Its 8,000,000 bytes are under 8 MiB, so it has no share of the peak.
       "solver.cpp:44 multiply 100 100 ms 10% 8.00 solver.cpp:45", "12.0 GB/s on cpu",
       "pairwise -> pairwise 70 78% 49 2", "add -> multiply 40 44% 38 2",
       "solver.cpp:44 multiply -> exp -> sum 10 58.0 ms 320 MB", "main.cpp:33 item 999",
       "sgemm m=1000 n=1000 k=1000 C x F x C 10 160 ms 125 48.0 MB", "gemm operand orders",
       "C x C x C 2 40.0 ms 100", "Casts", "main.cpp:12 f64 f32 2", "Hidden copies",
       "solver.cpp:58 linalg.gemm 12 48.0 MB", "Regions", "solve 1 900 ms 182 788 ms 88% diffuse 40", "load",
       "Ranges", "solver.cpp:45 exp f32 1e-09 2.7 vanishes fits", "Call stacks",
       "main 2000072 879 ms 88% solve 72 680 ms 68% step 60 480 ms", "4 distinct stacks",
       "Stacks of MIXED_ORDER", "main 40 400 ms", "Stacks of STRIDED_ACCESS", "Stacks of element access",
       "Stacks of gemm", "project 12", "main.cpp:14 to_device 2 4.00 ms 32.0 MB 8.00",
       "cpu 194 96.0 MB 16.0 MB", "host_pool 180 14"});
  EXPECT_THAT(opened(every_list()).text(), HasSubstr("\n    diffuse "));
}

TEST(ReportText, OfNothingIsOneLine) {
  EXPECT_EQ(opened(least_with()).text(), "opx profile: no calls timed\n");
}

TEST(ReportText, FindsNoBlowUpInValuesThatJumpSettleOrAddUp) {
  Json adding_up = Json::array();
  for (int i = 0; i < 64; ++i) adding_up.push_back({1, 1 + 1000 * i});
  for (const Json& history :
       {adding_up, Json::parse("[[0, 1e-9], [0, 1], [0, 1], [0, 1], [0, 1]]"),
        Json::parse("[[0, 1], [0, 1], [0, 1e9]]"), Json::parse("[[0, 1], [0, 1e4], [0, 1e9], [0, 1]]"),
        Json::parse("[[0, 1], [0, 9], [0, 81]]")}) {
    Json report = least_with(R"({"ranges": [{"file": "a.cpp", "line": 1, "op": "add", "dtype": "f32"}]})");
    report["ranges"][0]["history"] = history;
    EXPECT_THAT(opened(report).text(), Not(HasSubstr("Findings"))) << history;
  }
}

TEST(ReportText, KeepsCodeOnOneLineIfAnyCouldHoldIt) {
  Json report = every_list();
  for (const std::string& code :
       {std::string("`y = y.copy(opx::Order::c)`"), "`a = " + std::string(49, 'b') + '`'}) {
    for (std::size_t lead = 0; lead < 60; lead += 3) {
      report["sites"][0]["advice"] = std::string(lead, 'w') + " (" + code + "), then `go on`.";
      const std::string text = opened(report).text(60);
      EXPECT_THAT(text, testing::AllOf(HasSubstr(code), HasSubstr("`go on`.")));
      expect_fit(text, 60);
    }
  }
}

TEST(ReportText, NamesFilesAsBrieflyAsTellsThemApart) {
  Json report = every_list();
  report["sites"][0]["file"] = "/src/left/util.cpp";
  report["sites"][1]["file"] = "/src/right/util.cpp";
  report["sites"][2].update({{"file", "/usr/lib/libm.so+0x1f"}, {"line", 0}});
  report["sites"][3]["file"] = "/one/" + std::string(200, 'd') + "/deep.cpp";
  report["sites"][4]["file"] = "/two/" + std::string(200, 'd') + "/deep.cpp";
  expect_in_order(opened(report).text(), {"Sites", " left/util.cpp:41 ", " right/util.cpp:58 ",
                                          " libm.so+0x1f multiply", " ...d", "d/deep.cpp:45 exp"});
}

TEST(ReportText, CutsLongTablesAndKeepsTheEndOfADeepStack) {
  Json report = every_list();
  for (int i = 0; i < 100; ++i) {
    Json site = report["sites"][3];
    site["line"] = 100 + i;
    report["sites"].push_back(site);
    report["stacks"][0]["frames"].push_back("frame" + std::to_string(i));
  }
  const Report many = opened(report);
  expect_in_order(many.text(),
                  {"and 98 more, in the JSON or HTML 7. ", "Sites", "and 92 more, in the JSON or HTML",
                   "Call stacks", "frame0 ", "... frame97", "frame99 40 400 ms 40% add 40"});
  EXPECT_THAT(many.html(), testing::AllOf(HasSubstr("solver.cpp:199"), HasSubstr("frame50")));
}

TEST(ReportText, FitsItsColumnsAndPassesNoControlCharacter) {
  Json odd = every_list();
  const Json flat = odd.flatten();
  for (auto entry = flat.begin(); entry != flat.end(); ++entry) {
    if (!entry->is_string() || entry.key() == "/format") continue;
    std::string text = entry->get<std::string>() + "\x1b[2J\n\t\x7f\xc2\x9b";
    for (int i = 0; i < 20; ++i) text += "é熱🔥";
    odd[Json::json_pointer(entry.key())] = text;
  }
  for (const Report& report : {opened(every_list()), opened(odd)}) {
    for (const int columns : {-1, 60, 61, 79, 80, 133}) {
      expect_fit(report.text(columns), std::max(columns, 60));
      EXPECT_THAT(report.text(columns), Not(HasSubstr("\xc2\x9b")));
    }
  }
}

}  // namespace
}  // namespace opx_test
