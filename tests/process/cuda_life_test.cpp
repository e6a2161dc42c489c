// These tests run a program on a GPU, from its first op to its exit, with no change to its source.

#include "process/child.hpp"

namespace opx_test {
namespace {

/// Removes the call stack from a message, since a panic that is thrown late has none.
std::string without_stack(std::string message) {
  const std::size_t stack = message.find("  stack ");
  return message.erase(stack, message.find("  hint ") - stack);
}

constexpr const char* any_panic = "OPX_MODE=any_panic";

class CudaExample : public WithProgramOnGpu {
 protected:
  /// Saves a table whose noise lies within 4 deviations, with three rows beyond 12, and returns its path.
  [[nodiscard]] std::string table(bool with_a_constant_column) const {
    Random random(1);
    Values values(4000);
    for (double& value : values) value = random.real();
    values[7 * 4 + 0] = 8;
    values[421 * 4 + 1] = -15;
    values[999 * 4 + 3] = 10;
    for (std::size_t i = 2; with_a_constant_column && i < values.size(); i += 4) values[i] = 1;
    opx::save(path("table.npy"), opx::wrap(values.data(), {1000, 4}));
    return path("table.npy");
  }

  [[nodiscard]] Outcome outliers(const Strings& variables, const std::string& table) const {
    return WithProgram::run(variables, {table}, "opx_test_outliers");
  }
};

TEST_F(CudaExample, FindsThePlantedOutliersUnderAnySettings) {
  const std::string planted = table(false);
  for (const char* setting : {"OPX_MODE=disabled", any_panic, "OPX_SYNC=1", "OPX_MEMORY_MODEL=delayed"}) {
    SCOPED_TRACE(setting);
    expect_quiet(outliers({"OPX_DEVICE=cuda", setting}, planted), "farthest row 421, outliers 3\n");
  }
}

TEST_F(CudaExample, PanicsInTheCpusWords) {
  const std::string constant = table(true);
  std::string message = outliers({any_panic}, constant).err;
  ASSERT_THAT(message, mentions({"contains 1000 NaN value(s)", "divide", " on cpu\n", "z[0, 2]"}));
  message.replace(message.find(" on cpu"), 7, " on cuda:0");
  for (const std::string sync : {"OPX_SYNC=0", "OPX_SYNC=1"}) {
    const Outcome outcome = outliers({"OPX_DEVICE=cuda", any_panic, sync}, constant);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "");
    EXPECT_EQ(outcome.err, sync == "OPX_SYNC=1" ? message : without_stack(message));
  }
}

TEST_F(CudaExample, ReportsTheCpusRowsAndItsOwnTransfers) {
  const std::string planted = table(false);
  const auto report_on = [&](const std::string& device) {
    EXPECT_EQ(outliers({"OPX_DEVICE=" + device, report_to()}, planted).status, 0);
    return read_report();
  };
  const Json on_cpu = report_on("cpu");
  const Json on_cuda = report_on("cuda");
  for (const char* list : {"ops", "sites", "blas"}) {
    EXPECT_GE(on_cpu.at(list).size(), 4U);
    EXPECT_EQ(on_cuda.at(list).size(), on_cpu.at(list).size()) << on_cuda.at(list).dump(1);
    for (Json row : on_cpu.at(list)) {
      for (const char* key :
           {"ns", "fault_ns", "min_ns", "max_ns", "durations", "lost_ns", "advice", "priced", "device"})
        row.erase(key);
      EXPECT_EQ(rows_like(on_cuda.at(list), row).size(), 1U) << row << " in " << on_cuda.at(list).dump(1);
    }
  }
  EXPECT_EQ(on_cpu.at("transfers"), Json::array());
  EXPECT_EQ(rows_like(on_cpu.at("caches"), {{"name", "cuda_kernels"}}), Json::array());
  const Json uploads = rows_like(on_cuda.at("transfers"), {{"kind", "to_device"}});
  ASSERT_EQ(uploads.size(), 1U) << uploads;
  EXPECT_EQ(uploads[0].at("bytes"), 32000);
  EXPECT_THAT(uploads[0].at("file").get<std::string>(), HasSubstr("outliers.cpp"));
}

using CudaQueue = WithProgramOnGpu;

TEST_F(CudaQueue, IsNotWaitedForAtEachOpUnlessAsked) {
  if (!gpu_is_fake()) GTEST_SKIP() << "Only the fake CUDA logs its calls.";
  const auto waits_under = [&](const std::string& sync) {
    const Outcome outcome =
        run({"OPX_MODE=all,any_panic", sync, "OPX_FAKE_CUDA_LOG=" + path(sync)}, {"queue", "wait"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    std::string log = read(sync);
    EXPECT_EQ(occurrences(log, "cublasSgemm"), 101);             // One is the warm-up.
    log.resize(std::min(log.size(), log.rfind("cublasSgemm")));  // What follows the last op may wait.
    // A copy to pageable memory waits too.
    return occurrences(log, "Synchronize") + occurrences(log, "cuMemcpy");
  };
  EXPECT_LE(waits_under("OPX_SYNC=0"), 5);
  EXPECT_GE(waits_under("OPX_SYNC=1"), 299);
}

TEST_F(CudaQueue, ShowsEachOpAsAnNvtxRange) {
  const Outcome outcome =
      run({"NVTX_INJECTION64_PATH=" + helper("libopx_test_nvtx.so")}, {"six", "six-on-cpu", "gemm"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, mentions({"push add\npop\npush sum\npop\n", "push linalg.gemm\npop\n"}));
  EXPECT_EQ(occurrences(outcome.out, "push add"), 1) << outcome.out;
  EXPECT_EQ(occurrences(outcome.out, "push"), occurrences(outcome.out, "pop"));
}

TEST_F(CudaQueue, AFaultInAKernelIsADeviceErrorAndTheCpuGoesOn) {
  if (!gpu_is_fake()) GTEST_SKIP() << "Only the fake CUDA can be told to fail.";
  for (const char* mode : {"OPX_MODE=disabled", "OPX_MODE=all,any_panic"}) {
    const Outcome outcome =
        run({mode, "OPX_FAKE_CUDA_FAULT=kernel_fault"}, {"try-six", "try-six", "six-on-cpu"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const auto fault = AllOf(StartsWith("DeviceError: "), HasSubstr("CUDA_ERROR_"));
    EXPECT_THAT(lines_of(outcome.out), ElementsAre(fault, fault, "6"));
  }
}

TEST_F(CudaQueue, OutOfMemoryIsMendedByDroppingArrays) {
  expect_quiet(run({"OPX_FAKE_CUDA_MEMORY=100000000"}, {"six", "fill-device", "six"}), "6\nfull\n7\n6\n");
}

class CudaExit : public WithProgramOnGpu {
 protected:
  /// Expects the panic to be printed once by opx, and not by the handler of an uncaught exception.
  void expect_abort_for_the_nans(const Strings& steps, const std::string& out) const {
    SCOPED_TRACE(testing::PrintToString(steps));
    std::filesystem::remove(path("r.json"));
    const Outcome outcome = run({"OPX_MODE=all,any_panic", report_to()}, steps);
    EXPECT_EQ(outcome.status, aborted);
    EXPECT_EQ(outcome.out, out);
    EXPECT_EQ(occurrences(outcome.err, two_nans), 1) << outcome.err;
    EXPECT_THAT(outcome.err,
                AllOf(mentions({"log(f32[4]) on cuda:0", "app.cpp:10", "z[1] = nan, from x = -1"}),
                      Not(HasSubstr("terminat"))));
    const Json report = read_report();
    EXPECT_EQ(calls_of(report, "log"), 1);
    EXPECT_EQ(rows_like(report.at("panics"), {{"op", "log"}, {"line", 10}, {"nan", 2}}).size(), 1U) << report;
  }
};

TEST_F(CudaExit, APanicThatIsLeftWhenMainEndsAborts) {
  expect_abort_for_the_nans({"nan", "done"}, "done\n");
  expect_abort_for_the_nans({"nan", "done", "exit"}, "done\n");
}

TEST_F(CudaExit, APanicThatIsLeftWhenItsThreadEndsAborts) {
  expect_abort_for_the_nans({"nan-in-ended-thread", "done"}, "");
}

TEST_F(CudaExit, APanicOfAThreadThatIsStillAliveAborts) {
  expect_abort_for_the_nans({"nan-in-live-thread", "wait", "done"}, "done\n");
}

TEST_F(CudaExit, APanicInAStaticDestructorIsNotLost) {
  expect_quiet(run({}, {"nan"}), "");  // This run puts the kernel on the disk.
  const Outcome outcome = run({any_panic}, {"six", "nan-after-main"});
  EXPECT_EQ(outcome.status, aborted);
  // By then the driver may have shut down, and the op is refused.
  EXPECT_THAT(outcome.err, testing::AnyOf(HasSubstr(two_nans), HasSubstr("the process is ending")));
}

// NVRTC has destroyed its own statics by then, and would crash.
TEST_F(CudaExit, AStaticDestructorThatNeedsANewKernelIsRefused) {
  const Outcome outcome = run({"OPX_CACHE_DIR=" + path("cache")}, {"six", "nan-after-main"});
  EXPECT_EQ(outcome.status, aborted);
  EXPECT_THAT(outcome.err, mentions({"opx::DeviceError", "the process is ending"}));
}

TEST_F(CudaExit, APanicEndsTheProgramAtTheWaitOrUnderSyncAtTheCall) {
  for (const char* action : {"OPX_PANIC=throw", "OPX_PANIC=abort"}) {
    const Outcome late = run({any_panic, action}, {"nan", "done", "wait", "done"});
    EXPECT_EQ(late.status, aborted);
    EXPECT_EQ(late.out, "done\n");
    EXPECT_THAT(late.err, mentions({two_nans, "app.cpp:10"}));
    const Outcome at_once = run({any_panic, action, "OPX_SYNC=1"}, {"nan", "done"});
    EXPECT_EQ(at_once.status, aborted);
    EXPECT_EQ(at_once.out, "");
    EXPECT_EQ(without_stack(at_once.err), late.err);
  }
}

TEST_F(CudaExit, UnderLogEachSiteIsPrintedOnceAndTheStatusIsKept) {
  const Outcome outcome =
      run({any_panic, "OPX_PANIC=log"}, {"nan-in-ended-thread", "nan", "wait", "nan", "inf"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(occurrences(outcome.err, two_nans), 1) << outcome.err;
  EXPECT_EQ(occurrences(outcome.err, three_infs), 1) << outcome.err;
}

TEST_F(CudaExit, IsQuietWithOpsStillQueuedThatAreCleanSkippedOrUnwatched) {
  expect_quiet(run({any_panic}, {"queue", "keep-array"}), "");
  expect_quiet(run({any_panic, "OPX_PANIC_SKIP=log,app.cpp:20"}, {"nan-in-live-thread", "inf", "nan"}), "");
  expect_quiet(run({any_panic, "OPX_PANIC_ON=new"}, {"mask"}), "");
  expect_quiet(run({}, {"nan-in-ended-thread", "nan"}), "");
}

TEST_F(CudaExit, IsCleanWhileAnotherThreadQueuesOps) {
  expect_quiet(run({"OPX_MODE=all,any_panic", report_to()}, {"busy-thread", "six"}), "6\n");
  EXPECT_GE(calls_of(read_report(), "add"), 2);
}

TEST_F(CudaExit, ReportsOpsThatNobodyWaitedFor) {
  expect_quiet(run({report_to()}, {"thread-destructor", "queue"}), "late 4\n");
  const Json report = read_report();
  EXPECT_EQ(calls_of(report, "add"), 103);
  EXPECT_EQ(calls_of(report, "linalg.gemm"), 100);
  EXPECT_GT(total(rows_like(report.at("blas"), {{"routine", "sgemm"}}), "ns"), 0);
}

using CudaFork = WithProgramOnGpu;

TEST_F(CudaFork, AfterTheGpuWasUsedLeavesTheChildTheCpu) {
  const Outcome outcome =
      run({}, {"keep-array", "fork-and-wait", "try-six", "try-read-kept-array", "six-on-cpu"});
  const auto refusal = AllOf(StartsWith("DeviceError: "), HasSubstr("fork"));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(lines_of(outcome.out), ElementsAre(refusal, refusal, "6", "the child gave 0", "6", "2", "6"));
}

TEST_F(CudaFork, LeavesAPanicOnItsWayToTheParent) {
  const Outcome outcome = run({any_panic}, {"nan", "fork-and-wait", "wait", "six-on-cpu"});
  EXPECT_EQ(outcome.status, aborted);
  EXPECT_EQ(outcome.out, "6\nthe child gave 0\n");
  EXPECT_EQ(occurrences(outcome.err, two_nans), 1) << outcome.err;
}

TEST_F(CudaFork, BeforeTheFirstUseGivesBothTheGpu) {
  expect_quiet(run({}, {"fork-and-wait", "device", "six"}), "cuda:0\n6\nthe child gave 0\ncuda:0\n6\n");
}

}  // namespace
}  // namespace opx_test
