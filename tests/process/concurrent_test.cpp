// Many host threads at once. Suites named Concurrent* also run under TSan, with OPX_THREADS=1, so they must
// leave the thread count alone.

#include <atomic>

#include "engine/checks.hpp"
#include "engine/profile.hpp"
#include "process/hosts.hpp"

namespace opx_test {
namespace {

using opx::Array;
using opx::DType;
using opx::Mode;
namespace linalg = opx::linalg;

/// Repeats `work` on three hosts for as long as a fourth repeats `disturb`, and the other way round.
void race(int count, const std::function<void()>& work, const std::function<void(int)>& disturb) {
  std::atomic<int> unfinished = 4;
  run_hosts(4, [&](int host) {
    for (int round = 1; unfinished.load(std::memory_order_relaxed) > 0; ++round) {
      if (host == 0) {
        disturb(round);
      } else {
        work();
      }
      if (round == count) unfinished.fetch_sub(1, std::memory_order_relaxed);
    }
  });
}

using ConcurrentOps = FreshSettings;

TEST_F(ConcurrentOps, ShareAnInputAndWriteTheirOwnRows) {
  const Array shared = opx::array<double>({1, 2, 3, 4, 5, 6}, {2, 3});
  const Array totals = opx::zeros({6, 3}, {.dtype = DType::f64});
  constexpr int count = rounds(10000);
  run_hosts(6, [&](int host) {
    for (int i = 0; i < count; ++i)
      totals.tad(host, {1}) += opx::sum(shared.transpose() * host, {.axes = {1}});
  });
  for (int host = 0; host < 6; ++host) {
    const double times = host * count;
    EXPECT_EQ(values_of(totals.tad(host, {1})), (Values{5 * times, 7 * times, 9 * times}));
  }
}

TEST_F(ConcurrentOps, LargeEnoughForTheTeamAllGetTheirAnswer) {
  constexpr std::int64_t size = 1 << 20;
  run_hosts(4, [&](int host) {
    for (int i = 0; i < rounds(100); ++i) {
      const Array x = opx::full({size}, host);
      ASSERT_EQ(opx::sum(x + 1).item<std::int64_t>(), size * (host + 1));
    }
  });
}

TEST_F(ConcurrentOps, FreeABufferOnceWhicheverThreadIsLast) {
  for (int i = 0; i < rounds(500); ++i) {
    std::atomic<int> freed = 0;
    std::vector<float> memory(4, 1);
    std::vector<Array> handles(
        4, opx::wrap(memory.data(), {4}, std::shared_ptr<float>(memory.data(), [&](float*) { ++freed; })));
    run_hosts(4, [&](int host) {
      const Array view = std::exchange(handles[host], {}).slice(0, {.start = host});
      EXPECT_EQ(opx::sum(view).item<int>(), 4 - host);
      EXPECT_EQ(freed, 0);
    });
    ASSERT_EQ(freed, 1);
  }
}

using ConcurrentLinalg = FreshSettings;

TEST_F(ConcurrentLinalg, GivesEachHostItsOwnAnswer) {
  opx::set_mode(Mode::all | Mode::any_panic);
  constexpr int count = rounds(200);
  run_hosts(6, [&](int host) {
    // A triangle of ones keeps every step exact. The largest are big enough for OpenBLAS's threads.
    const std::int64_t n = 3 + 25 * host;
    Values ones(static_cast<std::size_t>(n * n));
    for (std::int64_t i = 0; i < n * n; ++i) ones[i] = i % n <= i / n ? 1 : 0;
    const Array lower = opx::array<double>(ones, {n, n});
    for (int i = 0; i < count; ++i) {
      const Array gram = linalg::syrk(lower);
      ASSERT_EQ(linalg::iamax(gram), n * n - 1);
      ASSERT_EQ(values_of(linalg::potrf(gram)), ones);
      ASSERT_EQ(values_of(linalg::trsm(lower, linalg::gemm(lower, lower))), ones);
    }
  });
  EXPECT_EQ(total(profile().at("blas"), "calls"), 6 * 5 * count);
}

using ConcurrentProfiler = FreshSettings;

TEST_F(ConcurrentProfiler, CountsEveryCallOfThreadsThatHaveEnded) {
  const Array x = opx::ones({8});
  constexpr int count = rounds(250000);
  opx::set_mode(Mode::all);
  run_hosts(4, [&](int) {
    for (int i = 0; i < count; ++i) x + x;
  });
  const Json report = profile();
  EXPECT_EQ(calls_of(report, "add"), 4 * count);
  ASSERT_EQ(report.at("sites").size(), 1U);
  EXPECT_EQ(report.at("sites")[0].at("calls"), 4 * count);
}

TEST_F(ConcurrentProfiler, ReportsWhileTablesGrowAndLosesNothing) {
  const Array x = opx::ones({2, 2});
  std::atomic<int> calls = 0;
  std::int64_t seen = 0;
  opx::set_mode(Mode::all);
  const auto work = [&] {
    const int call = calls.fetch_add(1, std::memory_order_relaxed);
    opx::add(x, x, {}, {"app.cpp", call % 100, "main"});
    linalg::syrk(opx::ones({2, 1 + call % 40}));
  };
  race(rounds(200), work, [&](int) {
    const std::int64_t now = calls_of(profile(), "add");
    EXPECT_GE(now, seen);
    seen = now;
  });
  const Json report = profile();
  EXPECT_EQ(calls_of(report, "add"), calls);
  EXPECT_EQ(total(report.at("blas"), "calls"), calls);
}

TEST_F(ConcurrentProfiler, ReportsWhileThreadsComeAndGo) {
  const Array x = opx::ones({8});
  std::atomic<int> calls = 0;
  std::int64_t seen = 0;
  opx::set_mode(Mode::all);
  const auto work = [&] {
    calls.fetch_add(1, std::memory_order_relaxed);
    std::thread([&] { x + x; }).join();
  };
  race(rounds(500), work, [&](int) {
    const std::int64_t now = calls_of(profile(), "add");
    EXPECT_GE(now, seen);
    seen = now;
  });
  EXPECT_EQ(calls_of(profile(), "add"), calls);
}

TEST_F(ConcurrentProfiler, ResetReachesThreadsThatAreStillAlive) {
  const Array x = opx::ones({8});
  std::latch counted(4);
  std::latch was_reset(4);
  opx::set_mode(Mode::all);
  run_hosts(4, [&](int host) {
    for (int i = 0; i < 10; ++i) x + x;
    counted.arrive_and_wait();
    if (host == 0) {
      opx::profiler::reset();
      EXPECT_EQ(calls_of(profile(), "add"), 0);
    }
    was_reset.arrive_and_wait();
    if (host % 2 == 1) x + x;
  });
  EXPECT_EQ(calls_of(profile(), "add"), 2);
}

TEST_F(ConcurrentProfiler, ResetAmidOpsLeavesNoOldCounts) {
  const Array x = opx::ones({2, 2});
  std::atomic<std::int64_t> ended = 0;
  opx::set_mode(Mode::all);
  const auto work = [&] {
    linalg::gemm(x, x + x);
    ++ended;
  };
  race(rounds(1000), work, [&](int) {
    const std::int64_t before = ended;
    opx::profiler::reset();
    const std::int64_t counted = calls_of(profile(), "add");
    EXPECT_LE(counted, ended - before + 3) << "each of three hosts may be in mid-call";
  });
}

using ConcurrentPanics = FreshSettings;

TEST_F(ConcurrentPanics, EachReachTheirOwnThreadWithTheirOwnFinding) {
  constexpr int count = rounds(1000);
  opx::set_mode(Mode::all | Mode::nan_panic);
  run_hosts(6, [&](int host) {
    const Array x = opx::ones({40});
    x.slice(0, {host, 2 * host}).assign(-1);  // Host 0's stays clean.
    for (int i = 0; i < count; ++i) {
      const auto panic = thrown_by<opx::Panic>([&] { opx::log(x); });
      ASSERT_EQ(panic ? panic->nan_count() : 0, host);
      ASSERT_EQ(panic ? panic->index()[0] : 0, host);
    }
  });
  const Json panics = profile().at("panics");
  ASSERT_EQ(panics.size(), 1U);
  EXPECT_EQ(panics[0].at("count"), 5 * count);
}

TEST_F(ConcurrentPanics, FollowEachThreadsScopeWhileTheProcesssModeChanges) {
  const Array bad = opx::full({8}, -1);
  const auto work = [&] {
    EXPECT_EQ(opx::sum(bad * bad).item<int>(), 8);
    const opx::ModeScope watching(Mode::nan_panic);
    EXPECT_THROW(opx::sqrt(bad), opx::Panic);
    const opx::ModeScope quiet(Mode::disabled);
    EXPECT_NO_THROW(opx::sqrt(bad));
  };
  race(rounds(2000), work,
       [](int round) { opx::set_mode(round % 2 == 0 ? Mode::all | Mode::any_panic : Mode::disabled); });
}

TEST_F(ConcurrentPanics, SeeWholeOptionsWhileTheyAreReplaced) {
  const Array bad = opx::full({8}, -1);
  const opx::PanicOptions first{.skip = {"log", "a/path/too/long/for/a/short/string.cpp:1"}};
  const opx::PanicOptions second{.on = opx::PanicOn::new_values, .skip = {"exp", "tanh", "log"}};
  opx::set_panic(first);
  opx::set_mode(Mode::any_panic);
  const auto work = [&] {
    EXPECT_NO_THROW(opx::log(bad));
    EXPECT_THROW(opx::sqrt(bad), opx::Panic);
    const opx::PanicOptions seen = opx::panic_options();
    EXPECT_EQ(seen.skip, seen.on == first.on ? first.skip : second.skip);
  };
  race(rounds(2000), work, [&](int round) { opx::set_panic(round % 2 == 0 ? first : second); });
}

}  // namespace
}  // namespace opx_test
