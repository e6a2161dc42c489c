// These tests measure what ops and the profiler take from the heap.

#include <malloc.h>

#include <cmath>
#include <cstdlib>

#include "process/allocations/count.hpp"
#include "process/threads.hpp"
#include "support/checks.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

std::int64_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

using Memory = FreshSettings;

TEST_F(Memory, ASmallAddIntoOutTakesNone) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer replaces malloc";
  const std::int64_t at_start = allocations;
  const Array many_axes = opx::ones({1, 1, 1, 1, 1, 1, 1});  // Only this one is sure to take from the heap.
  const Array x = opx::ones({16});
  const Array out = opx::zeros({16});
  const Array square = x.reshape({4, 4});
  const Array square_out = out.reshape({4, 4});
  ASSERT_GT(allocations, at_start) << "the counter doesn't see the library's allocations";

  const auto add = [&] {
    opx::add(square, square, {.out = square_out});
    opx::add(x, x, {.out = out});
    out += x;
    out += 1;
  };
  for (const Mode mode : {Mode::disabled, Mode::any_panic, Mode::all | Mode::any_panic}) {
    opx::set_mode(mode);
    for (int i = 0; i < 2; ++i) add();  // The first sight of a site, or of a pair of them, makes its row.
    const std::int64_t before = allocations;
    for (int i = 0; i < 1000; ++i) add();
    EXPECT_EQ(allocations - before, 0) << opx::to_string(mode);
  }
  EXPECT_EQ(values_of(out), Values(16, 4));
}

TEST_F(Memory, AWarmLoopOfSmallResultsTakesNone) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer replaces malloc";
  for (const std::int64_t side : {3, 11, 16, 32}) {
    const Array a = opx::eye(side) * 4;
    const auto step = [&] {
      const Array gram = opx::linalg::gemm(a, a.transpose()) + a;
      return opx::linalg::solve(opx::linalg::potrf(gram), a).at<float>({0, 0});
    };
    for (int i = 0; i < 2; ++i) step();  // The first round's results keep the header that its view freed.
    const std::int64_t before = allocations;
    for (int i = 0; i < 5; ++i) EXPECT_NEAR(step(), 4 / std::sqrt(20.0), 1e-6);
    EXPECT_EQ(allocations - before, 0) << side;
  }
}

TEST_F(Memory, ALoopInAWarmWorkspaceTakesNone) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer replaces malloc";
  const opx::Workspace workspace;
  for (const std::int64_t side : {8, 512}) {
    const Array x = opx::ones({side, side});
    const auto step = [&] {
      const opx::WorkspaceScope scope(workspace);
      const Array centred = x - opx::mean(x, {.axes = {0}});
      const Array hidden = opx::tanh(opx::linalg::gemm(centred, x.transpose()) + 1);
      return opx::sum(opx::softmax(hidden + hidden.transpose(), {.axes = {1}})).item<double>();
    };
    for (const Mode mode : {Mode::disabled, Mode::all | Mode::any_panic}) {
      opx::set_mode(mode);
      opx::set_threads(1);  // OpenBLAS and OpenMP take blocks of their own for a team.
      for (int i = 0; i < 3; ++i) step();
      const std::int64_t before = allocations;
      for (int i = 0; i < 5; ++i) EXPECT_NEAR(step(), static_cast<double>(side), 1e-2);
      EXPECT_EQ(allocations - before, 0) << side << ", " << opx::to_string(mode);
    }
  }
}

/// Expects a thousand rounds to grow the heap by no more than glibc's per-thread caches may hold.
void expect_no_growth(const std::function<void()>& round) {
  for (int i = 0; i < 20; ++i) round();
  const std::int64_t before = heap_in_use();
  for (int i = 0; i < 1000; ++i) round();
  EXPECT_LE(heap_in_use() - before, 16 * 1024);
}

TEST_F(Memory, StopsGrowingOverRoundsOfReset) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer replaces malloc";
  const Array x = opx::ones({2, 4});
  opx::set_mode(Mode::all);
  expect_no_growth([&] {
    opx::linalg::syrk(x + x);
    opx::profiler::reset();
  });
}

TEST_F(Memory, StopsGrowingAsThreadsComeAndGo) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer replaces malloc";
  const Array x = opx::ones({8});
  opx::set_mode(Mode::all);
  expect_no_growth([&] { std::thread([&] { x + x; }).join(); });
}

/// Makes one profiled call. Shapes and strides never repeat, and gemm's sizes far outnumber the BLAS rows.
void call_at_a_new_shape(const std::vector<float>& ones, std::int64_t i) {
  const std::int64_t rows = 1 + i % 13;
  const std::int64_t columns = 1 + i % 17;
  const Array x = opx::wrap(ones.data(), {rows, 1, columns}, {columns, i, 1});
  switch (i % 10) {
    case 0: {
      const Array right = opx::wrap(ones.data(), {columns, 1 + i % 19});
      opx::linalg::gemm(opx::wrap(ones.data(), {rows, columns}), right);
      break;
    }
    case 1: opx::abs(opx::wrap(ones.data(), {0, i})); break;
    case 2: opx::sum(x, {.axes = {0}}); break;
    default: x + x;
  }
}

/// Checks the counts, and returns the heap in use when all eight threads are done but still alive.
std::int64_t heap_after_calls(std::int64_t calls) {
  constexpr int threads = 8;
  const std::vector<float> ones(1000, 1);
  std::latch done(threads);
  std::latch measured(threads);
  std::int64_t heap = 0;
  opx::profiler::reset();
  run_threads(threads, [&](int caller) {
    const std::int64_t share = calls / threads;
    for (std::int64_t i = caller * share; i < (caller + 1) * share; ++i) call_at_a_new_shape(ones, i);
    done.arrive_and_wait();
    if (caller == 0) heap = heap_in_use();
    measured.arrive_and_wait();
  });

  const Json report = profile();
  EXPECT_EQ(total(report.at("ops"), "calls"), calls);
  EXPECT_EQ(total(report.at("sites"), "calls"), calls);
  EXPECT_EQ(total(report.at("blas"), "calls"), calls / 10);
  EXPECT_EQ(calls_of(report, "add"), calls / 10 * 7);
  return heap;
}

using ConcurrentMemory = FreshSettings;

TEST_F(ConcurrentMemory, FourMillionCallsLoseNoCountAndTakeNoMoreThanATenthOfThem) {
  // This allows for glibc's per-thread caches. One byte kept for each further call would be 14 times as much.
  constexpr std::int64_t tolerance = std::int64_t{256} * 1024;
  opx::set_mode(Mode::all);
  heap_after_calls(rounds(400000));  // Whatever is made once is then in both measurements.
  const std::int64_t few = heap_after_calls(rounds(400000));
  const std::int64_t many = heap_after_calls(rounds(4000000));
  if (sanitized()) return;  // Its heap isn't glibc's.
  EXPECT_LE(many, few + tolerance);
}

}  // namespace
}  // namespace opx_test
