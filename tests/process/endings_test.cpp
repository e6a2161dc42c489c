// However a program ends, it ends as it would without opx, and has the report that it asked for.

#include "process/child.hpp"

namespace opx_test {
namespace {

class Ending : public WithProgram {
 protected:
  [[nodiscard]] Outcome run_bare(const Strings& steps, const Strings& variables) const {
    return run(variables, steps, "opx_test_endings");
  }
  [[nodiscard]] Outcome run_reported(const Strings& steps, Strings variables = {}) const {
    variables.push_back(report_to());
    return run_bare(steps, variables);
  }
  [[nodiscard]] std::string notes() const { return read_report().value("notes", Json::array()).dump(); }

  /// The run's steps make two additions. `note` is empty for a report that has none.
  void expect_end(const Strings& steps, int status, const std::string& note, const std::string& out = "",
                  const Strings& variables = {}) const {
    SCOPED_TRACE(testing::PrintToString(steps));
    const Outcome outcome = run_reported(steps, variables);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_EQ(outcome.out, out);
    EXPECT_EQ(calls_of(read_report(), "add"), 2);
    EXPECT_THAT(notes(), HasSubstr(note.empty() ? "[]" : note));
    std::filesystem::remove(path("r.json"));
  }
};

/// These tests need the child's own malloc, or a known use of memory.
class EndingWithoutSanitizer : public Ending {
 protected:
  void SetUp() override {
    Ending::SetUp();
    if (sanitized()) GTEST_SKIP() << "a sanitizer has its own malloc";
  }
};

TEST_F(Ending, OfEachKindLeavesTheReportAndTheStatus) {
  expect_end({"add", "add", "exit-3"}, 3, "");
  expect_end({"add", "add", "quick-exit-3"}, 3, "");
  expect_end({"add", "add", "throw"}, aborted, "uncaught exception");
  expect_end({"add", "add", "abort"}, aborted, "ended by SIGABRT");
  expect_end({"add", "add", "int", "done"}, 128 + SIGINT, "ended by SIGINT");
  expect_end({"add", "add", "term", "done"}, 128 + SIGTERM, "ended by SIGTERM");
  expect_end({"add", "add", "hup", "done"}, 128 + SIGHUP, "ended by SIGHUP");
  expect_end({"add", "add", "pipe", "done"}, 128 + SIGPIPE, "ended by SIGPIPE");
}

TEST_F(Ending, OnAGpuLeavesTheReportToo) {
  need_gpu();
  if (IsSkipped() || HasFailure()) return;
  expect_end({"add", "add", "throw"}, aborted, "uncaught exception", "", {"OPX_DEVICE=cuda"});
  expect_end({"add", "add", "term"}, 128 + SIGTERM, "SIGTERM", "", {"OPX_DEVICE=cuda", "OPX_SYNC=1"});
}

TEST_F(Ending, PrintsOneReportOnStderr) {
  for (const char* const end : {"throw", "abort", "int", "nan", "caught-nan"}) {
    const std::string err = run_bare({"add", end}, {"OPX_MODE=all,any_panic"}).err;
    EXPECT_EQ(occurrences(err, "opx profile:"), 1) << end << '\n' << err;
  }
  EXPECT_THAT(run_bare({"add", "throw"}, {"OPX_MODE=all"}).err, HasSubstr("what():  the program's own"));
}

TEST_F(Ending, ByASignalKeepsLoggedPanicsThoughNothingIsRecorded) {
  EXPECT_EQ(run_reported({"nan", "term"}, {"OPX_MODE=nan_panic", "OPX_PANIC=log"}).status, 128 + SIGTERM);
  expect_row(read_report().at("panics"), {{"op", "log"}, {"nan", 2}});
}

TEST_F(Ending, StillRunsTheProgramsOwnHandlers) {
  expect_end({"ignore-term", "add", "add", "term", "done"}, 0, "", "done\n");
  expect_end({"handle-term", "add", "term", "add", "term", "done"}, 0, "", "handled\nhandled\ndone\n");
  expect_end({"handle-term-once", "add", "add", "term", "term", "done"}, 128 + SIGTERM, "SIGTERM",
             "handled\n");
  expect_end({"add", "handle-term-later", "term", "add", "done"}, 0, "", "handled\ndone\n");
  expect_end({"handle-term-by-exit", "add", "add", "term"}, 4, "");
  expect_end({"handle-term-by-_exit", "add", "add", "term"}, 4, "about to handle SIGTERM");
  expect_end({"handle-terminate", "add", "add", "throw"}, 5, "uncaught exception");
}

TEST_F(Ending, HasNoHandlerUnlessAReportIsAskedFor) {
  const std::string untouched = run_bare({"handlers"}, {}).out;
  EXPECT_EQ(run_bare({"set-mode", "add", "handlers"}, {}).out, untouched);
  EXPECT_EQ(run_bare({"add", "caught-nan", "handlers"}, {"OPX_MODE=nan_panic", "OPX_PANIC=log"}).out,
            untouched);
  EXPECT_EQ(run_reported({"add", "handlers"}).out, "other other other other other other\n");
}

TEST_F(Ending, ThatRunsNoHandlerLeavesNoEarlierRunsReport) {
  expect_quiet(run_reported({"add"}), "");
  EXPECT_EQ(run_reported({"add", "add", "kill"}).status, 128 + SIGKILL);
  EXPECT_EQ(calls_of(read_report(), "add"), 0);
  EXPECT_THAT(notes(), HasSubstr("its ops are missing"));
  const auto killed = opx::profiler::Report::from_json(read("r.json"));
  EXPECT_THAT(opx::profiler::diff(killed, killed).text,
              HasSubstr("after: opx_test_endings is still running"));
}

TEST_F(Ending, ByPthreadExitWaitsForTheProgramsThreadsAndNotForOpxs) {
  // After `pthread_exit`, glibc never frees the main thread's list of thread-local destructors.
  const std::string no_leak_check = "ASAN_OPTIONS=detect_leaks=0";
  expect_end({"add", "add", "pthread-exit"}, 0, "", "", {"OPX_REPORT_EVERY=1000", no_leak_check});
  const Outcome outcome = run_reported({"add", "late-thread", "pthread-exit"},
                                       {"OPX_REPORT_EVERY=0.1", "OPX_MODE=all,nan_panic", no_leak_check});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("print_panic (endings.cpp:"));
  EXPECT_EQ(calls_of(read_report(), "add"), 2);
  EXPECT_EQ(notes(), "[]");
}

TEST_F(Ending, OfForkedChildrenKeepsEachReport) {
  const Outcome outcome = run_bare({"add", "fork-workers"}, {report_to() + ',' + path("r.trace.json")});
  const Strings children = lines_of(outcome.out);
  ASSERT_EQ(children.size(), 2U) << outcome.err;
  EXPECT_EQ(calls_of(read_report(), "add"), 1);
  EXPECT_EQ(calls_of(read_report("r." + children[0] + ".json"), "add"), 2);
  EXPECT_EQ(calls_of(read_report("r." + children[1] + ".json"), "add"), 3) << "it ended by a signal";
  EXPECT_TRUE(read_report("r." + children[0] + ".trace.json").contains("traceEvents"));
}

TEST_F(EndingWithoutSanitizer, ByASignalInsideMallocHasItsReport) {
  expect_end({"add", "add", "term-in-malloc", "for-ever"}, 128 + SIGTERM, "ended by SIGTERM");
}

TEST_F(EndingWithoutSanitizer, ByAHandlerThatExitsInsideMallocDoesNotHang) {
  EXPECT_EQ(run_reported({"handle-term-by-exit", "add", "term-in-malloc"}).status, 4);
  EXPECT_THAT(notes(), HasSubstr("its ops are missing"));
}

TEST_F(EndingWithoutSanitizer, ByAnAbortIsNotOvertakenByMain) {
  expect_end({"add", "add", "abort-beside-exit"}, aborted, "ended by SIGABRT");
}

TEST_F(EndingWithoutSanitizer, WithTooLittleMemoryForTheReportKeepsTheStatus) {
  // A slow call is timed again for the report, which then makes far more allocations.
  const Outcome outcome =
      run_reported({"add", "each-allocation-limit", "exit-3"}, {"LAST_LIMIT=20000000", "PERCENT=40"});
  const Strings statuses = lines_of(outcome.out);
  EXPECT_THAT(statuses, testing::Each("status 3")) << outcome.err;
  const int failures = occurrences(outcome.err, "opx: there is no memory left for the report.\n");
  EXPECT_GT(failures, 10);
  EXPECT_LT(failures, std::ssize(statuses)) << "the last have enough";
}

using ProgramShortOfMemory = EndingWithoutSanitizer;

TEST_F(ProgramShortOfMemory, GetsAPanicAndItsStackOnASmallStack) {
  // OpenBLAS's thread-local data takes 60 KiB of each.
  for (const char* const size : {"STACK_KIB=80", "STACK_KIB=128"}) {
    const Outcome outcome = run_bare({"small-stack"}, {size, "OPX_MODE=methods,any_panic",
                                                       "OPX_DUMP=" + path("dumps"), report_to("r.html")});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out,
                AllOf(StartsWith(two_nans), mentions({"print_panic (endings.cpp:", "  dump  "})));
  }
}

TEST_F(ProgramShortOfMemory, GetsAPanicWithOrWithoutAStackWhateverMemoryIsLeft) {
  const Outcome outcome = run_bare({"add", "each-memory-limit", "caught-nan", "exit-3"},
                                   {"OPX_MODE=any_panic", "LAST_LIMIT=1000000", "PERCENT=40"});
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(occurrences(outcome.out, "status 3\n"), occurrences(outcome.out, "status ")) << outcome.out;
  const int stacks = occurrences(outcome.out, "print_panic (endings.cpp:");
  EXPECT_GT(stacks, 0);
  EXPECT_GT(occurrences(outcome.out, two_nans), stacks);
}

TEST_F(ProgramShortOfMemory, KeepsNothingForEachCycleOfAScopedOpWorkspaceOrThread) {
  const Outcome outcome = run_bare({"growth"}, {"OPX_MODE=methods,ranges,any_panic"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_LT(std::stol(outcome.out), 16 * 1000) << "no block of the heap is smaller than 16 bytes";
}

using ForkedProgram = EndingWithoutSanitizer;

TEST_F(ForkedProgram, InheritsNoHeldLock) {
  EXPECT_EQ(run_bare({"fork-amid-locks"}, {"OPX_MODE=methods,any_panic", "OPX_LOG=trace"}).out,
            "20 children\n");
}

TEST_F(ForkedProgram, InheritsNoHalfInitialisedStatic) {
  expect_quiet(run_bare({"fork-amid-first-use"}, {}), "child 7\n");
}

class QuotedSource : public Ending {
 protected:
  /// Writes a source file that is older than the child's executable.
  void write_source(const std::string& name) const {
    std::ofstream(path(name)) << "  the first line\n";
    std::filesystem::last_write_time(
        path(name), std::filesystem::last_write_time(helper("opx_test_endings")) - std::chrono::hours(1));
  }
  [[nodiscard]] std::string quoted(const Strings& steps, const Strings& variables) const {
    expect_quiet(run_reported(steps, variables), "");
    return rows_like(read_report().at("sites"), {{"op", "exp"}}).at(0).value("source", "none");
  }
};

TEST_F(QuotedSource, IsNotANamesakeInTheWorkingFolder) {
  write_source("endings_app.cpp");
  EXPECT_EQ(quoted({"chdir", "quoted-relative"}, {"FOLDER=" + path("")}), "none");
}

TEST_F(QuotedSource, IsFoundFromTheCompilersFolder) {
  write_source("app.cpp");
  // The path leads to the file from any folder that is less deep than the working one.
  std::string up;
  std::filesystem::path deep = path("deep");
  for (int level = 0; level < 30; ++level, deep /= "d") up += "../";
  std::filesystem::create_directories(deep);
  EXPECT_EQ(
      quoted({"chdir", "quoted-elsewhere"}, {"FOLDER=" + deep.string(), "SOURCE=" + up + path("app.cpp")}),
      "the first line");
}

TEST_F(QuotedSource, IsNotOfAFileThatHasChangedSinceTheBuild) {
  write_source("app.cpp");
  EXPECT_EQ(quoted({"quoted-elsewhere"}, {"SOURCE=" + path("app.cpp")}), "the first line");
  std::ofstream(path("app.cpp")) << "another line\n";
  EXPECT_EQ(quoted({"quoted-elsewhere"}, {"SOURCE=" + path("app.cpp")}), "none");
}

}  // namespace
}  // namespace opx_test
