// These tests cover opx's environment variables, and how opx behaves in a program from start to exit.

#include <sched.h>

#include <set>

#include "process/child.hpp"

namespace opx_test {
namespace {

constexpr const char* large_answer = "4000000 90000\n";

std::string printed(Mode mode) { return std::to_string(static_cast<int>(mode)) + '\n'; }

using Environment = WithProgram;

TEST_F(Environment, LeftAloneGivesTheDefaults) {
  expect_quiet(run({}, {"mode", "dtype", "device"}), printed(Mode::disabled) + "f32\ncpu\n");
}

TEST_F(Environment, GivesEachModeAloneOrInAListInAnyCase) {
  const std::vector<std::pair<std::string, Mode>> cases{
      {"disabled", Mode::disabled},
      {"operations", Mode::operations},
      {"methods", Mode::methods},
      {"bandwidth", Mode::bandwidth},
      {"ALL", Mode::all},
      {"NaN_Panic", Mode::nan_panic},
      {"inf_panic", Mode::inf_panic},
      {"any_panic", Mode::any_panic},
      {"scope_panic", Mode::scope_panic},
      {"poison,Ranges", Mode::poison | Mode::ranges},
      {"Shadow", Mode::shadow},
      {"all,INF_PANIC,nan_panic", Mode::all | Mode::any_panic}};
  for (const auto& [text, mode] : cases) {
    EXPECT_EQ(run({"OPX_MODE=" + text}, {"mode"}).out, printed(mode)) << text;
    EXPECT_EQ(run({"OPX_MODE=" + opx::to_string(mode)}, {"mode"}).out, printed(mode)) << text;
  }
}

TEST_F(Environment, IsReadOnce) {
  expect_quiet(run({}, {"work", "set-variable", "nan", "mode"}), printed(Mode::disabled));
}

TEST_F(Environment, AddsItsModeToThatOfTheCode) {
  EXPECT_EQ(run({"OPX_MODE=inf_panic"}, {"set-mode", "mode"}).out, printed(Mode::all | Mode::inf_panic));
}

TEST_F(Environment, RefusesABadValueAtFirstUseAndListsTheGoodOnes) {
  const std::vector<std::pair<std::string, Strings>> cases{
      {"OPX_MODE=all,nan_picnic",
       {"nan_picnic", "disabled", "operations", "methods", "bandwidth", "all", "nan_panic", "inf_panic",
        "any_panic", "scope_panic"}},
      {"OPX_PANIC=shout", {"shout", "throw", "log", "abort"}},
      {"OPX_PANIC_ON=old", {"old", "any", "new"}},
      {"OPX_DTYPE=f65", {"f65", "f32", "f64"}},
      {"OPX_DEVICE=abacus", {"abacus", "cpu", "cuda", "auto"}},
      {"OPX_DEVICE=cuda:-1", {"cuda:-1", "cuda:N"}},
      {"OPX_MEMORY_MODEL=lazy", {"lazy", "immediate", "delayed"}},
      {"OPX_SYNC=maybe", {"maybe", "0", "1"}},
      {"OPX_TF32=2", {"2", "0", "1"}},
      {"OPX_LOG=chatty", {"chatty", "trace", "debug", "info", "off"}},
      {report_to("report.xml"), {"report.xml", ".txt", ".json", ".html", ".trace.json"}},
      {"OPX_DUMP=/dev/null/dumps", {"/dev/null", "folder"}},
      {"OPX_DUMP_LIMIT=1G", {"MiB"}},
      {"OPX_REPORT_EVERY=0", {"seconds"}},
      {"OPX_REPORT_EVERY=5m", {"seconds"}},
      {"OPX_THREADS=0", {"1024"}},
      {"OPX_THREADS=-2", {"-2"}},
      {"OPX_THREADS=4x", {"4x"}},
      {"OPX_THREADS=99999999999999999999", {"1024"}}};
  for (const auto& [variable, facts] : cases) {
    const Outcome outcome = run({variable}, {"done", "work", "done"});
    EXPECT_EQ(outcome.status, 2) << variable << '\n' << outcome.err;
    EXPECT_THAT(outcome.out, AllOf(StartsWith("done\nConfigError: "),
                                   HasSubstr(variable.substr(0, variable.find('='))), mentions(facts)));
  }
}

TEST_F(Environment, SetsTheDefaultDtype) {
  expect_quiet(run({"OPX_DTYPE=F64"}, {"dtype"}), "f64\n");
  expect_quiet(run({"OPX_DTYPE=bf16"}, {"dtype"}), "bf16\n");
}

TEST_F(Environment, RefusesADeviceThatIsNotThere) {
  const std::string no_driver = without({"libcuda.so.1"});
  expect_quiet(run({no_driver, "OPX_DEVICE=CPU"}, {"device"}), "cpu\n");
  expect_quiet(run({no_driver, "OPX_DEVICE=auto"}, {"device", "six", "wait", "gpus"}), "cpu\n6\n0\n");
  for (const char* variable : {"OPX_DEVICE=cuda", "OPX_DEVICE=cuda:1"}) {
    EXPECT_THAT(run({no_driver, variable}, {"device"}).out,
                AllOf(StartsWith("DeviceError: "), HasSubstr("cuda")));
  }
}

TEST_F(Environment, SetsHowAGpuIsUsedThoughThereIsNone) {
  expect_quiet(run({}, {"settings"}), "immediate\n");
  expect_quiet(run({"OPX_MEMORY_MODEL=Immediate", "OPX_SYNC=0", "OPX_TF32=0"}, {"settings"}), "immediate\n");
  expect_quiet(run({"OPX_MEMORY_MODEL=DELAYED"}, {"settings", "six"}), "delayed\n6\n");
  expect_quiet(run({"OPX_SYNC=1"}, {"settings"}), "immediate sync\n");
  expect_quiet(run({"OPX_TF32=1"}, {"settings"}), "immediate tf32\n");
}

TEST_F(Environment, SetsHowManyThreadsWork) {
  const Strings steps{"threads", "large", "os-threads"};
  expect_quiet(run({"OPX_THREADS=1"}, steps), std::string("1\n") + large_answer + "1\n");
  expect_quiet(run({"OPX_THREADS=3"}, steps), std::string("3\n") + large_answer + "3\n");
}

TEST_F(Environment, DefaultsToTheCoresThatTheProcessMayUse) {
  cpu_set_t all;
  cpu_set_t one;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  expect_quiet(run({}, {"threads"}), "1\n");
  ASSERT_EQ(sched_setaffinity(0, sizeof all, &all), 0);
}

TEST_F(Environment, LogsEachOpOnStderrAtTraceLevel) {
  const Outcome outcome = run({"OPX_LOG=TRACE"}, {"work", "work"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, mentions({"add(f32[2], f32[2])", "linalg.syrk(f64[3, 2])"}));
  EXPECT_EQ(occurrences(outcome.err, "app.cpp:5"), 2) << outcome.err;
  EXPECT_THAT(run({"OPX_LOG=info"}, {"work"}).err, Not(HasSubstr("app.cpp:5")));
}

using ReportAtExit = WithProgram;

TEST_F(ReportAtExit, GoesToStderrByDefault) {
  const Outcome outcome = run({"OPX_MODE=all"}, {"work"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, mentions({"add", "app.cpp:5", "dsyrk"}));
}

TEST_F(ReportAtExit, GoesToEachListedFileAndTurnsOnAll) {
  expect_quiet(run({report_to("Report.txt") + ',' + path("Report.json")}, {"work", "work", "mode"}),
               printed(Mode::all));
  EXPECT_EQ(calls_of(read_report("Report.json"), "add"), 2);
  EXPECT_EQ(read_report("Report.json").at("blas").at(0).at("routine"), "dsyrk");
  EXPECT_EQ(read("Report.txt"), opx::profiler::Report::from_json(read("Report.json")).text());
}

TEST_F(ReportAtExit, MayBeAPageOrATraceWhichTurnsOnTracing) {
  expect_quiet(run({report_to("r.html") + ',' + path("r.trace.json")}, {"work"}), "");
  EXPECT_THAT(read("r.html"), mentions({"<html", "app.cpp:5"}));
  EXPECT_EQ(rows_like(read_report("r.trace.json").at("traceEvents"), {{"name", "add"}, {"ph", "X"}}).size(),
            1U);
}

TEST_F(ReportAtExit, IsAlsoWrittenAtIntervalsForAProgramThatNeverEnds) {
  const Outcome outcome = run({report_to("r-%p.json"), "OPX_REPORT_EVERY=0.1"}, {"serve"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const Strings processes = lines_of(outcome.out);
  ASSERT_EQ(processes.size(), 2U) << "a parent, and a child that it forked";
  for (const std::string& pid : processes) EXPECT_GT(calls_of(read_report("r-" + pid + ".json"), "add"), 0);
}

TEST_F(ReportAtExit, AtIntervalsHoldsUpNoFork) {
  expect_quiet(run({report_to(), "OPX_REPORT_EVERY=0.1"}, {"fork-amid-pricing", "done"}), "done\n");
}

TEST_F(ReportAtExit, IsNotReplacedByAChildThatRanNothing) {
  // In a forked child, the leak checker complains of the parent's threads.
  expect_quiet(run({report_to(), "ASAN_OPTIONS=detect_leaks=0"}, {"idle-child"}), "");
  EXPECT_EQ(calls_of(read_report(), "add"), 1);
}

TEST_F(ReportAtExit, LeavesAGivenModeAsItIs) {
  expect_quiet(run({report_to(), "OPX_MODE=nan_panic"}, {"mode"}), printed(Mode::nan_panic));
  expect_quiet(run({report_to(), "OPX_MODE=disabled"}, {"mode"}), printed(Mode::disabled));
}

TEST_F(ReportAtExit, ReplacesALongerFile) {
  std::ofstream(path("r.json")) << std::string(100000, 'x');
  expect_quiet(run({report_to()}, {"work"}), "");
  EXPECT_EQ(calls_of(read_report(), "add"), 1);
}

TEST_F(ReportAtExit, PutsTheProcessIdInItsName) {
  const Outcome outcome = run({report_to("r-%p.json")}, {"work", "pid"});
  EXPECT_EQ(calls_of(read_report("r-" + lines_of(outcome.out).at(0) + ".json"), "add"), 1);
}

TEST_F(ReportAtExit, ThatCouldNotBeWrittenIsRefusedAtFirstUse) {
  // Permissions wouldn't stop root, but nobody can write under a plain file.
  std::ofstream(path("file")) << "not a folder";
  for (const char* name : {"file/r.json", "missing/r.json"}) {
    EXPECT_THAT(run({report_to(name)}, {"work", "done"}).out,
                AllOf(StartsWith("ConfigError: "), mentions({"OPX_REPORT", name})));
  }
}

TEST_F(ReportAtExit, IsWrittenThoughAnUncaughtPanicEndsTheProgram) {
  const Outcome outcome = run({report_to(), "OPX_MODE=all,any_panic"}, {"work", "nan", "done"});
  EXPECT_EQ(outcome.status, aborted);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr(two_nans));
  const Json report = read_report();
  EXPECT_EQ(calls_of(report, "add"), 1);
  EXPECT_EQ(calls_of(report, "log"), 1);
  const Json panic{{"op", "log"}, {"file", "src/app.cpp"}, {"line", 10}, {"nan", 2}, {"inf", 0}};
  EXPECT_EQ(rows_like(report.at("panics"), panic).size(), 1U) << report;
}

TEST_F(ReportAtExit, ReachesStderrThoughAnUncaughtPanicEndsTheProgram) {
  EXPECT_THAT(run({"OPX_MODE=all,any_panic"}, {"work", "nan"}).err, mentions({"dsyrk", two_nans}));
}

TEST_F(ReportAtExit, IsWrittenThoughAPanicAborts) {
  const Outcome outcome = run({report_to(), "OPX_MODE=all,any_panic", "OPX_PANIC=abort"}, {"nan"});
  EXPECT_EQ(outcome.status, aborted);
  EXPECT_EQ(read_report().at("panics").size(), 1U);
}

TEST_F(ReportAtExit, OfAForkedChildStartsEmptyInAFileOfItsOwn) {
  const Outcome outcome = run({report_to("r-%p.json"), "OPX_THREADS=4"}, {"fork"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  std::multiset<std::int64_t> sums;
  for (const auto& entry : std::filesystem::directory_iterator(path(""))) {
    if (entry.path().extension() == ".json")
      sums.insert(calls_of(read_report(entry.path().filename()), "sum"));
  }
  EXPECT_THAT(sums, testing::ElementsAre(1, 2));
}

using PanicVariables = WithProgram;

TEST_F(PanicVariables, ModeChoosesWhatStopsTheProgram) {
  const Outcome nans = run({"OPX_MODE=nan_panic"}, {"inf", "done", "nan", "done"});
  EXPECT_EQ(nans.status, aborted);
  EXPECT_EQ(nans.out, "done\n");
  EXPECT_THAT(nans.err, mentions({two_nans, "app.cpp:10"}));
  const Outcome infs = run({"OPX_MODE=inf_panic", "OPX_PANIC=throw"}, {"nan", "done", "inf", "done"});
  EXPECT_EQ(infs.out, "done\n");
  EXPECT_THAT(infs.err, mentions({"opx::Panic", three_infs, "app.cpp:20"}));
}

TEST_F(PanicVariables, LogGoesOnAndReportsEachSiteOnce) {
  const Outcome outcome = run({"OPX_MODE=any_panic", "OPX_PANIC=Log"}, {"nan", "inf", "nan", "inf", "done"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_EQ(occurrences(outcome.err, two_nans), 1) << outcome.err;
  EXPECT_EQ(occurrences(outcome.err, three_infs), 1) << outcome.err;
  EXPECT_THAT(outcome.err, testing::EndsWith("opx: 2 site(s) panicked, in this order:\n"
                                             "  log at src/app.cpp:10, 2 time(s)\n"
                                             "    first: 2 NaN and 0 Inf; log of a negative\n"
                                             "  divide at src/app.cpp:20, 2 time(s)\n"
                                             "    first: 0 NaN and 3 Inf; division by 0\n"));
}

TEST_F(PanicVariables, DumpSavesTheOp) {
  const Outcome outcome = run({"OPX_MODE=any_panic", "OPX_DUMP=" + path("dumps")}, {"nan"});
  const std::filesystem::path folder = *std::filesystem::directory_iterator(path("dumps"));
  EXPECT_THAT(outcome.err, HasSubstr("  dump    " + folder.string()));
  EXPECT_EQ(opx::replay(folder).panic.value().nan_count(), 2);
}

TEST_F(PanicVariables, AbortExplainsAndThrowsNothing) {
  const Outcome outcome = run({"OPX_MODE=any_panic", "OPX_PANIC=abort"}, {"nan", "done"});
  EXPECT_EQ(outcome.status, aborted);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, AllOf(mentions({two_nans, "app.cpp:10"}), Not(HasSubstr("terminat"))));
}

TEST_F(PanicVariables, OnNewLetsAMaskPass) {
  EXPECT_EQ(run({"OPX_MODE=any_panic", "OPX_PANIC_ON=any"}, {"mask"}).status, aborted);
  const Outcome outcome = run({"OPX_MODE=any_panic", "OPX_PANIC_ON=NEW"}, {"mask", "done", "inf"});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, HasSubstr(three_infs));
}

TEST_F(PanicVariables, SkipSparesOpsAndSites) {
  const Outcome outcome =
      run({"OPX_MODE=any_panic", "OPX_PANIC_SKIP=log,app.cpp:20"}, {"nan", "inf", "done", "mask"});
  EXPECT_EQ(outcome.status, aborted);
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("  at      src/app.cpp:30"), Not(HasSubstr("  at      src/app.cpp:10"))));
}

using AsAGuest = WithProgram;

TEST_F(AsAGuest, PrintsNothingUnlessAsked) {
  expect_quiet(run({}, {"work", "nan", "inf"}), "");
  expect_quiet(run({}, {"set-mode", "work"}), "");
  expect_quiet(run({"OPX_MODE=any_panic"}, {"work"}), "");
  expect_quiet(run({"OPX_PANIC=abort"}, {"nan"}), "");
}

TEST_F(AsAGuest, RunsOpsFromAStaticDestructor) {
  for (const Strings& variables :
       {Strings{}, Strings{"OPX_MODE=all,any_panic", "OPX_LOG=trace"}, Strings{report_to()}}) {
    for (const Strings& steps : {Strings{"static-destructor"}, Strings{"work", "static-destructor"}}) {
      const Outcome outcome = run(variables, steps);
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      EXPECT_EQ(outcome.out, "late 4\n");
    }
  }
}

TEST_F(AsAGuest, CountsOpsFromAThreadLocalDestructor) {
  expect_quiet(run({report_to()}, {"thread-destructor"}), "late 4\n");
  EXPECT_EQ(calls_of(read_report(), "add"), 3);
}

TEST_F(AsAGuest, WorksOnBothSidesOfAFork) {
  const Outcome outcome = run({"OPX_THREADS=4"}, {"fork"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, std::string(large_answer) + large_answer + large_answer);
}

TEST_F(AsAGuest, WorksInAChildForkedWhileAnotherThreadIsInBlas) {
  expect_quiet(run({"OPX_THREADS=2"}, {"fork-amid-blas"}), "5 children\n");
}

TEST_F(AsAGuest, LeavesTheProgramsOpenMpCountAlone) {
  expect_quiet(run({"OMP_NUM_THREADS=5", "OPX_THREADS=2"}, {"openmp"}),
               std::string(large_answer) + "openmp 5 5\n" + large_answer + "openmp 7\n");
}

}  // namespace
}  // namespace opx_test
