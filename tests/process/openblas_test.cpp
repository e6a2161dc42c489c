// These tests call OpenBLAS at exit, during a fork, and under a limit on the address space.

#include "process/child.hpp"

namespace opx_test::openblas {
namespace {

class OpenBlas : public WithProgram {
 protected:
  [[nodiscard]] Outcome run_blas(const Strings& arguments, const std::string& threads = "2") const {
    return run({"OPX_THREADS=" + threads, "OMP_NUM_THREADS=2", "MALLOC_ARENA_MAX=1"}, arguments,
               "opx_test_blas_program");
  }
};

TEST_F(OpenBlas, AnExitWhileDetachedThreadsWorkIsClean) {
  for (int round = 0; round < 6; ++round) {
    const Outcome outcome = run_blas({"exit"}, round % 2 == 0 ? "1" : "2");
    EXPECT_EQ(std::tuple(outcome.status, outcome.out, outcome.err), std::tuple(7, "done\n", ""));
  }
}

TEST_F(OpenBlas, AnExitFromWithinACallDoesNotWaitForIt) {
  const Outcome outcome = run_blas({"exit-from-handler"}, "1");
  EXPECT_EQ(std::tuple(outcome.status, outcome.out), std::tuple(7, "done\n"));
}

TEST_F(OpenBlas, AThreadThatALaterDestructorJoinsFinishesItsCall) {
  expect_quiet(run_blas({"joined-at-exit"}), "200\n");
}

TEST_F(OpenBlas, AForkDuringTheFirstCallsLeavesAChildThatWorks) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer's own locks don't survive such a fork";
  for (int round = 0; round < 3; ++round) expect_quiet(run_blas({"fork"}), "");
}

class OpenBlasUnderUlimit : public OpenBlas {
 protected:
  void SetUp() override {
    OpenBlas::SetUp();
    if (sanitized()) GTEST_SKIP() << "a sanitizer needs terabytes of address space";
  }
};

TEST_F(OpenBlasUnderUlimit, AProgramStarts) {
  const Outcome outcome = run_blas({"ulimit", "250000", "info"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::HasSubstr("OpenBLAS"));
}

TEST_F(OpenBlasUnderUlimit, CallsShareTheBuffersThatFit) {
  expect_quiet(run_blas({"ulimit", "400000", "gemm", "1"}), "200\n");
  for (const char* const limit : {"400000", "700000", "4000000"})
    expect_quiet(run_blas({"ulimit", limit, "gemm", "4"}), "200\n200\n200\n200\n");
}

TEST_F(OpenBlasUnderUlimit, WithNoSpaceForABufferACallIsRefused) {
  const Outcome outcome = run_blas({"ulimit", "150000", "gemm", "1"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, mentions({"linalg.gemm", "blas_main.cpp", "address space", "ulimit -v"}));
}

}  // namespace
}  // namespace opx_test::openblas
