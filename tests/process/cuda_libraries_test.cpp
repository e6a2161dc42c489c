// These tests call NVIDIA's libraries on a full device, for the first time, at exit and during a fork.

#include "process/child.hpp"

namespace opx_test {
namespace {

class CudaLibraries : public WithProgramOnGpu {
 protected:
  void SetUp() override {
    WithProgramOnGpu::SetUp();
    if (!test_is_stopped() && !gpu_is_fake()) GTEST_SKIP() << "Only the fake CUDA can be made to do this.";
  }

  [[nodiscard]] Json rows(const char* list, const Json& like) const {
    return rows_like(read_report().at(list), like);
  }

  const Strings small_device{"OPX_FAKE_CUDA_MEMORY=100000000", "OPX_FAKE_CUDA_RESERVE=8000000"};
};

// The ops give 2 + 16, 2 * 16, 2 * 2 + 16, 16 / 2 and sqrt(16). The last three would differ if run twice.
TEST_F(CudaLibraries, AnyCallGetsThePoolsIdleMemoryAndRunsOnce) {
  expect_quiet(run(small_device, {"crowded-device"}), "18 18 18 18 32 32 32 32 20 20 20 20 8 8 8 8 4 4 4 4 ");
}

TEST_F(CudaLibraries, AFullDeviceIsCalledThatWhateverTheStatus) {
  std::string twenty_refusals;
  for (int i = 0; i < 20; ++i) twenty_refusals += "full ";
  expect_quiet(run(small_device, {"full-device", "gemm", "potrf"}), twenty_refusals + "8\n4\n");
}

// By the fake CUDA's clock, a kernel takes 1 ms, and loading a routine 100 ms.
TEST_F(CudaLibraries, ARoutinesFirstCallIsNotChargedWithLoadingItsKernels) {
  expect_quiet(run({report_to()}, {"gemm", "potrf"}), "8\n4\n");
  for (const char* op : {"linalg.gemm", "linalg.potrf"}) {
    const std::int64_t ns = total(rows("ops", {{"name", op}, {"calls", 1}}), "ns");
    EXPECT_GT(ns, 500'000) << op;
    EXPECT_LT(ns, 20'000'000) << op;
  }
}

TEST_F(CudaLibraries, ASiteIsPricedAtExitBeforeTheyShutDown) {
  for (const Strings& steps : {Strings{"six", "strided-gemm"}, {"six", "strided-gemm-in-thread", "exit"}}) {
    std::filesystem::remove(path("r.json"));
    expect_quiet(run({report_to()}, steps), "6\n");
    EXPECT_EQ(rows("sites", {{"line", 30}, {"priced", true}}).size(), 1U) << read("r.json");
  }
}

TEST_F(CudaLibraries, AreNotCalledOnceAnotherThreadHasBegunToExit) {
  expect_quiet(run({report_to()}, {"six", "strided-gemm", "exit-from-thread"}), "6\n");
  EXPECT_EQ(rows("sites", {{"line", 30}, {"calls", 1}}).size(), 1U) << read("r.json");
}

TEST_F(CudaLibraries, ExitIsCleanWhileADetachedThreadCallsThem) {
  expect_quiet(run({}, {"gemm-in-detached-thread"}), "");
  expect_quiet(run({}, {"gemm-in-detached-thread", "exit-from-thread"}), "");
}

TEST_F(CudaLibraries, AChildThatIsForkedDuringACallIsRefusedAndDoesNotHang) {
  for (const auto& [call, step] :
       {std::pair{"cuInit", "fork-in-driver-start"}, {"cuMemcpyDtoHAsync_v2", "fork-in-download"}}) {
    const Outcome outcome = run({std::string("OPX_FAKE_CUDA_SIGNAL=") + call, "OPX_DEVICE=cpu"}, {step});
    EXPECT_THAT(outcome.out, mentions({"doesn't survive a fork", "the child gave 0"})) << step;
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
}

}  // namespace
}  // namespace opx_test
