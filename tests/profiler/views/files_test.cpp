#include <filesystem>
#include <iterator>

#include "profiler/views/reports.hpp"

namespace opx_test {
namespace {

void expect_refused(const std::string& json, const char* reason) {
  EXPECT_THAT([&] { Report::from_json(json); }, testing::ThrowsMessage<opx::FormatError>(HasSubstr(reason)));
}

TEST(ReportFromJson, SaysWhatIsWrong) {
  const std::string whole = every_list().dump();
  for (std::size_t size = 0; size < whole.size(); size += 499)
    expect_refused(whole.substr(0, size), "cut off");
  expect_refused(R"({"traceEvents": []})", R"(no "format": "opx-profile")");
  expect_refused(least_with(R"({"version": 2})").dump(), "of version 2");
  expect_refused(least_with(R"({"ops": [{"name": "add"}]})").dump(), "ops[0].class is missing");
  expect_refused(least_with(R"({"ranges": [{}, {"history": [[1]]}]})").dump(),
                 "ranges[1].history should be a list of pairs");
  expect_refused(std::string(100'000, '['), "nests more than 32 deep");
  expect_refused(std::string((256 << 20) + 1, ' '), "256 MiB");
  EXPECT_NO_THROW(opened(least_with(R"({"program": "\"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[["})")));
}

TEST(ReportFromJson, RefusesMillionsOfEmptyValuesBeforeItParses) {
  // The text is cut off, so the parser would give another reason.
  const std::string head = R"({"format": "opx-profile", "version": 1, "events": [)";
  std::string objects = "{},";
  while (objects.size() < 20'000'000) objects += objects;
  expect_refused(head + objects, "which no report does");
  expect_refused(head + std::string(17'000'000, ','), "which no report does");
}

Json with_callers() {
  Json report = every_list();
  const Json more = shared_helper();
  for (const char* const list : {"sites", "ranges", "callers", "caller_ranges"}) {
    for (const Json& row : more[list]) report[list].push_back(row);
  }
  return report;
}

TEST(ReportFromJson, KnowsTheTypeOfEveryKey) {
  const Json whole = with_callers();
  const Json flat = whole.flatten();
  for (auto entry = flat.begin(); entry != flat.end(); ++entry) {
    // Each report holds only the first row of one list.
    const std::string list = entry.key().substr(1, entry.key().find("/0/") - 1);
    if (!whole.contains(list) || !whole[list].is_array()) continue;
    Json report = least_with();
    report[list] = Json::array({whole[list][0]});
    report[Json::json_pointer(entry.key())] = entry->is_string() ? Json(1) : Json("1");
    EXPECT_THROW(opened(report), opx::FormatError) << entry.key();
  }
}

void expect_every_view_works(const Report& odd) {
  const Report plain = opened(every_list());
  const Report merged = Report::from_json(Report::merge({odd, plain, odd, odd}).json());
  for (const Report& report : {odd, merged}) {
    expect_fit(report.text(60), 60);
    expect_fit(report.summary(60), 60);
    for (const char* const invalid : {"nan", "=\"inf", "=\"-"})
      EXPECT_THAT(report.html(), Not(HasSubstr(invalid)));
    EXPECT_TRUE(Json::accept(report.trace()));
    expect_fit(opx::profiler::diff(report, plain).text, 80);
    expect_fit(opx::profiler::diff(plain, report).text, 80);
    EXPECT_FALSE(opx::profiler::diff(report, report).regressed);
  }
}

TEST(ReportFromJson, AcceptsNoNumberThatBreaksAView) {
  const Json odd =
      Json::parse("[0, -1, 5e-324, 1.7e308, -1.7e308, 18446744073709551615, -9223372036854775808]");
  const Json whole = with_callers();
  const Json flat = whole.flatten();
  // The first rounds put one odd number everywhere, and the later ones mix them.
  for (std::size_t round = 0; round < 2 * odd.size(); ++round) {
    Json report = whole;
    std::size_t pick = round;
    for (auto entry = flat.begin(); entry != flat.end(); ++entry) {
      if (round >= odd.size()) pick = (pick * 31 + round) % 1009;
      if (entry->is_number() && entry.key() != "/version")
        report[Json::json_pointer(entry.key())] = odd[pick % odd.size()];
    }
    SCOPED_TRACE(round);
    expect_every_view_works(opened(report));
  }
}

TEST(ReportFromJson, AcceptsNoEmptinessOrDepthThatBreaksAView) {
  Json report = least_with(
      R"({"chains": [{"steps": []}, {"steps": [{}]}], "sites": [{"file": "", "line": 0, "op": "astype",
      "calls": 0, "ns": 0, "penalties": [""], "lost_ns": 1, "sample": [{}], "advice": "` `` "}]})");
  for (const char* const list :
       {"element_access", "pairs", "stacks", "regions", "ranges", "transfers", "memory", "peaks", "caches",
        "events", "callers", "caller_ranges", "shadow", "decisions"})
    report[list].push_back(Json::object());
  report["stacks"].push_back({{"frames", std::vector<std::string>(3000, "f")}});
  report["callers"].push_back({{"op", "astype"},
                               {"frames", std::vector<std::string>(3000, " ()")},
                               {"regions", std::vector<std::string>(3000)},
                               {"ns", 1}});
  expect_every_view_works(opened(report));
}

TEST(ReportTrace, HasCompleteEventsInMicrosecondsFromTheFirst) {
  Json report = every_list();
  report["events"][1]["name"] = R"(a "b" \)";
  EXPECT_EQ(Json::parse(opened(report).trace()).at("traceEvents"), Json::parse(R"([
    {"name": "a \"b\" \\", "cat": "region", "ph": "X", "ts": 0, "dur": 9, "pid": 71, "tid": 2},
    {"name": "add", "cat": "pairwise", "ph": "X", "ts": 1.5, "dur": 2.25, "pid": 71, "tid": 2,
     "args": {"file": "/srv/heat/src/solver.cpp", "line": 41}}])"));
  EXPECT_EQ(Json::parse(opened(least_with()).trace()).at("traceEvents"), Json::array());
}

TEST(ReportSave, WritesTheViewThatTheNameEndsIn) {
  const std::string folder = new_folder();
  const Report report = opened(every_list());
  const auto saved = [&](const char* name) {
    report.save(folder + name);
    std::ifstream file(folder + name);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  EXPECT_EQ(saved("/a.TXT"), report.text());
  EXPECT_EQ(saved("/trace.json"), report.json());
  EXPECT_EQ(saved("/a.Trace.JSON"), report.trace());
  EXPECT_EQ(saved("/a.json.html"), report.html());
  EXPECT_THAT([&] { saved("/a.xml"); }, testing::ThrowsMessage<opx::FormatError>(HasSubstr(".trace.json")));
  EXPECT_THAT([&] { saved("/absent/a.txt"); },
              testing::ThrowsMessage<opx::FormatError>(HasSubstr("absent/a.txt")));
  EXPECT_EQ(std::filesystem::remove_all(folder), 5U);
}

}  // namespace
}  // namespace opx_test
