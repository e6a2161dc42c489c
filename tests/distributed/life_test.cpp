// These tests run threads, forks and loops beside MPI, which main.cpp starts with no thread support.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "ranks.hpp"

namespace {

std::atomic<bool> fails_to_duplicate = false;

}  // namespace

// MPI's profiling interface lets a program replace a call.
// NOLINTNEXTLINE(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
int MPI_Comm_dup(MPI_Comm original, MPI_Comm* copy) {
  return fails_to_duplicate ? MPI_ERR_INTERN : PMPI_Comm_dup(original, copy);
}

namespace opx::test {
namespace {

TEST(Life, AThreadThatMayNotCallMpiIsRefused) {
  int level = 0;
  MPI_Query_thread(&level);
  if (level >= MPI_THREAD_SERIALIZED) GTEST_SKIP() << "This MPI grants more than it was asked for.";
  const Array x = mpi::from_rows(all_ranks(), ones({2}));
  const int rank = own_rank();
  MPI_Comm fresh = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
  std::thread([&] {
    EXPECT_THAT(message_of<ScopeError>([&] { sum(x); }), testing::HasSubstr("MPI_THREAD_SERIALIZED"));
    EXPECT_THAT(message_of<ScopeError>([&] { mpi::barrier(fresh); }),
                testing::HasSubstr("MPI_THREAD_SERIALIZED"));
    EXPECT_EQ(mpi::world().rank(), rank);
    EXPECT_EQ(sum(mpi::local(x + x)).item<int>(), 4);
  }).join();
  MPI_Comm_free(&fresh);
  EXPECT_EQ(sum(x).item<int>(), 2 * rank_count());
}

TEST(Life, ACommunicatorThatCannotBeDuplicatedIsRefused) {
  MPI_Comm fresh = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
  fails_to_duplicate = true;
  EXPECT_THAT(message_of<ScopeError>([&] { mpi::barrier(fresh); }), testing::HasSubstr("MPI_Comm_dup"));
  fails_to_duplicate = false;
  MPI_Comm_free(&fresh);
}

TEST(Life, AForkedChildInheritsNoLock) {
  if (rank_count() > 1) GTEST_SKIP() << "One rank shows it.";
  static_cast<void>(all_ranks());
  std::atomic<bool> is_done = false;
  std::thread busy([&] {
    while (!is_done) static_cast<void>(mpi::world());
  });
  int status = 0;
  for (int i = 0; i < 30 && status == 0; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      profiler::reset();
      _exit(mpi::world().rank());
    }
    waitpid(child, &status, 0);
  }
  is_done = true;
  busy.join();
  EXPECT_EQ(status, 0);
}

TEST(Life, ALoopThatANanKeepsFromEndingThrowsTheHeldPanic) {
  if (rank_count() > 1) GTEST_SKIP() << "One rank shows it.";
  static_cast<void>(all_ranks());
  const ModeScope scope(Mode::nan_panic);
  const Array error = sqrt(full({}, -1));
  const auto iterate = [&] {
    for (int step = 0; step < 100'000 && !(error.item<float>() < 1e-6); ++step) error *= 0.5;
  };
  EXPECT_THAT(message_of<Panic>(iterate), testing::HasSubstr("sqrt("));
  EXPECT_THAT(message_of<Panic>([] { mpi::barrier(all_ranks()); }), testing::HasSubstr("sqrt("));
}

}  // namespace
}  // namespace opx::test
