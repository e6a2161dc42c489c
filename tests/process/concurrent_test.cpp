// Suites named Concurrent* also run under TSan, with OPX_THREADS=1, so they must leave the thread count
// alone.

#include <atomic>
#include <barrier>
#include <cmath>

#include "backends/cuda/program_cuda.hpp"
#include "process/threads.hpp"
#include "support/checks.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

namespace linalg = opx::linalg;

int rounds_by_device(int for_cpu, int for_gpu) { return by_device(opx_test::rounds(for_cpu), for_gpu); }

/// Repeats `work` on three threads and `disturb` on a fourth, until each has run at least `count` times.
void race(int count, const std::function<void()>& work, const std::function<void(int)>& disturb) {
  std::atomic<int> unfinished = 4;
  run_threads(4, [&](int caller) {
    for (int round = 1; unfinished.load(std::memory_order_relaxed) > 0; ++round) {
      if (caller == 0) {
        disturb(round);
      } else {
        work();
      }
      if (round == count) unfinished.fetch_sub(1, std::memory_order_relaxed);
    }
  });
}

using ConcurrentShadow = FreshSettings;

TEST_F(ConcurrentShadow, ThreadsReadTwinsWhileTheModeIsSwitched) {
  // A small twin is read with no lock, and a large one has only a checksum until a part of it is read.
  for (const std::int64_t size : {8, 5001}) {
    opx::set_mode(opx::Mode::shadow);
    const Array shared = (opx::full({size}, 1 << 20) + 0.1) - (1 << 20);
    race(
        200,
        [&] {
          EXPECT_EQ((shared * 2).at<float>({size - 1}), 0.25);
          EXPECT_EQ(opx::sum(shared.slice(0, {.stop = 4})).item<float>(), 0.5);
          EXPECT_EQ(shared.at<float>({0}), 0.125);
        },
        [](int round) { opx::set_mode(round % 4 == 0 ? opx::Mode::disabled : opx::Mode::shadow); });
    opx::set_mode(opx::Mode::shadow);
    opx::profiler::reset();
    static_cast<void>(-shared);
    // The values are 0.125, and their twins are still 0.1.
    EXPECT_NEAR(profile().at("shadow").at(0).at("digits"), -std::log10(0.25), 0.01);
  }
}

OPX_SUITE_ON_EACH_DEVICE(ConcurrentOps);

TEST_P(ConcurrentOps, ShareAnInputAndWriteTheirOwnRows) {
  const Array shared = opx::array<double>({1, 2, 3, 4, 5, 6}, {2, 3});
  const Array totals = opx::zeros({6, 3}, {.dtype = DType::f64});
  const int count = rounds_by_device(10000, 200);
  run_threads(6, [&](int caller) {
    for (int i = 0; i < count; ++i)
      totals.tad(caller, {1}) += opx::sum(shared.transpose() * caller, {.axes = {1}});
  });
  for (int caller = 0; caller < 6; ++caller) {
    const double times = caller * count;
    EXPECT_EQ(values_of(totals.tad(caller, {1})), (Values{5 * times, 7 * times, 9 * times}));
  }
}

TEST_P(ConcurrentOps, LargeEnoughForTheTeamAllGetTheirAnswer) {
  constexpr std::int64_t size = 1 << 20;
  run_threads(4, [&](int caller) {
    for (int i = 0; i < rounds_by_device(100, 2); ++i) {
      const Array x = opx::full({size}, caller);
      ASSERT_EQ(opx::sum(x + 1).item<std::int64_t>(), size * (caller + 1));
    }
  });
}

TEST_P(ConcurrentOps, FreeABufferOnceWhicheverThreadIsLast) {
  for (int i = 0; i < rounds_by_device(500, 30); ++i) {
    std::atomic<int> freed = 0;
    std::vector<float> memory(4, 1);
    std::vector<Array> handles(
        4, opx::wrap(memory.data(), {4}, std::shared_ptr<float>(memory.data(), [&](float*) { ++freed; })));
    run_threads(4, [&](int caller) {
      const Array view = std::exchange(handles[caller], {}).slice(0, {.start = caller});
      EXPECT_EQ(opx::sum(view).item<int>(), 4 - caller);
      EXPECT_EQ(freed, 0);
    });
    ASSERT_EQ(freed, 1);
  }
}

OPX_SUITE_ON_EACH_DEVICE(ConcurrentLinalg);

TEST_P(ConcurrentLinalg, GivesEachThreadItsOwnAnswer) {
  opx::set_mode(Mode::all | Mode::any_panic);
  const int count = rounds_by_device(200, 4);
  run_threads(6, [&](int caller) {
    // A triangle of ones keeps every step exact. The largest are big enough for OpenBLAS's threads.
    const std::int64_t n = 3 + 25 * caller;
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

OPX_SUITE_ON_EACH_DEVICE(ConcurrentProfiler);

TEST_P(ConcurrentProfiler, CountsEveryCallOfThreadsThatHaveEnded) {
  const Array x = opx::ones({8});
  const int count = rounds_by_device(250000, 1500);
  opx::set_mode(Mode::all);
  run_threads(4, [&](int) {
    for (int i = 0; i < count; ++i) x + x;
  });
  const Json report = profile();
  EXPECT_EQ(calls_of(report, "add"), 4 * count);
  ASSERT_EQ(report.at("sites").size(), 1U);
  EXPECT_EQ(report.at("sites")[0].at("calls"), 4 * count);
}

TEST_P(ConcurrentProfiler, ReportsWhileTablesGrowAndLosesNothing) {
  const Array x = opx::ones({2, 2});
  std::atomic<int> calls = 0;
  std::int64_t seen = 0;
  opx::set_mode(Mode::all);
  const auto work = [&] {
    const int call = calls.fetch_add(1, std::memory_order_relaxed);
    opx::add(x, x, {}, {"app.cpp", call % 100, "main"});
    linalg::syrk(opx::ones({2, 1 + call % 40}));
  };
  race(rounds_by_device(200, 20), work, [&](int) {
    const std::int64_t now = calls_of(profile(), "add");
    EXPECT_GE(now, seen);
    seen = now;
  });
  const Json report = profile();
  EXPECT_EQ(calls_of(report, "add"), calls);
  EXPECT_EQ(total(report.at("blas"), "calls"), calls);
}

TEST_P(ConcurrentProfiler, ReportsWhileThreadsComeAndGo) {
  const Array x = opx::ones({8});
  std::atomic<int> calls = 0;
  std::int64_t seen = 0;
  opx::set_mode(Mode::all);
  const auto work = [&] {
    calls.fetch_add(1, std::memory_order_relaxed);
    std::thread([&] { x + x; }).join();
  };
  race(rounds_by_device(500, 30), work, [&](int) {
    const std::int64_t now = calls_of(profile(), "add");
    EXPECT_GE(now, seen);
    seen = now;
  });
  EXPECT_EQ(calls_of(profile(), "add"), calls);
}

TEST_P(ConcurrentProfiler, ResetReachesThreadsThatAreStillAlive) {
  const Array x = opx::ones({8});
  std::latch counted(4);
  std::latch was_reset(4);
  opx::set_mode(Mode::all);
  run_threads(4, [&](int caller) {
    for (int i = 0; i < 10; ++i) x + x;
    counted.arrive_and_wait();
    if (caller == 0) {
      opx::profiler::reset();
      EXPECT_EQ(calls_of(profile(), "add"), 0);
    }
    was_reset.arrive_and_wait();
    if (caller % 2 == 1) x + x;
  });
  EXPECT_EQ(calls_of(profile(), "add"), 2);
}

TEST_P(ConcurrentProfiler, ResetAmidOpsLeavesNoOldCounts) {
  const Array x = opx::ones({2, 2});
  std::atomic<std::int64_t> ended = 0;
  opx::set_mode(Mode::all);
  const auto work = [&] {
    linalg::gemm(x, x + x);
    ++ended;
  };
  race(rounds_by_device(1000, 40), work, [&](int) {
    const std::int64_t before = ended;
    opx::profiler::reset();
    const std::int64_t counted = calls_of(profile(), "add");
    EXPECT_LE(counted, ended - before + 3) << "each of three threads may be in mid-call";
  });
}

OPX_SUITE_ON_EACH_DEVICE(ConcurrentPanics);

TEST_P(ConcurrentPanics, EachReachTheirOwnThreadWithTheirOwnFinding) {
  const int count = rounds_by_device(1000, 40);
  opx::set_mode(Mode::all | Mode::nan_panic);
  run_threads(6, [&](int caller) {
    const Array x = opx::ones({40});
    x.slice(0, {caller, 2 * caller}).assign(-1);  // Caller 0's stays clean.
    for (int i = 0; i < count; ++i) {
      const auto panic = thrown_by<opx::Panic>([&] { opx::log(x); });
      ASSERT_EQ(panic ? panic->nan_count() : 0, caller);
      ASSERT_EQ(panic ? panic->index()[0] : 0, caller);
    }
  });
  const Json panics = profile().at("panics");
  ASSERT_EQ(panics.size(), 1U);
  EXPECT_EQ(panics[0].at("count"), 5 * count);
}

TEST_P(ConcurrentPanics, FollowEachThreadsScopeWhileTheProcesssModeChanges) {
  const Array bad = opx::full({8}, -1);
  const auto work = [&] {
    EXPECT_EQ(opx::sum(bad * bad).item<int>(), 8);
    const opx::ModeScope watching(Mode::nan_panic);
    EXPECT_THROW(opx::sqrt(bad), opx::Panic);
    const opx::ModeScope quiet(Mode::disabled);
    EXPECT_NO_THROW(opx::sqrt(bad));
  };
  race(rounds_by_device(2000, 40), work,
       [](int round) { opx::set_mode(round % 2 == 0 ? Mode::all | Mode::any_panic : Mode::disabled); });
}

TEST_P(ConcurrentPanics, SeeWholeOptionsWhileTheyAreReplaced) {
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
  race(rounds_by_device(2000, 40), work, [&](int round) { opx::set_panic(round % 2 == 0 ? first : second); });
}

/// Runs a test on the GPU alone, with ops that don't wait for it.
class ConcurrentQueues : public FreshDevice {
 protected:
  void SetUp() override {
    FreshDevice::SetUp();
    opx::cuda::set_sync(false);
  }
};

INSTANTIATE_TEST_SUITE_P(Device, ConcurrentQueues, testing::Values(gpu), device_name);

TEST_P(ConcurrentQueues, GiveEachThreadItsOwnLatePanics) {
  opx::set_mode(Mode::all | Mode::nan_panic);
  run_threads(4, [&](int caller) {
    const Array x = opx::ones({40});
    x.slice(0, {caller, 2 * caller}).assign(-1);  // Caller 0's stays clean.
    for (int i = 0; i < 30; ++i) {
      const auto panic = thrown_by<opx::Panic>([&] {
        x + x;
        opx::log(x);
        x + x;
        if (i % 10 == caller) opx::profiler::report();
        opx::synchronize();
      });
      ASSERT_EQ(panic ? panic->nan_count() : 0, caller);
      ASSERT_EQ(panic ? panic->index()[0] : 0, caller);
    }
  });
  EXPECT_EQ(total(profile().at("panics"), "count"), 3 * 30);
}

TEST_P(ConcurrentQueues, PassArraysRoundARingOfStreamsWithNoWait) {
  constexpr int threads = 4;
  constexpr int steps = 20;
  std::vector<Array> arrays;
  arrays.reserve(threads);
  for (int i = 0; i < threads; ++i) arrays.push_back(opx::full({3, 3}, 100 * i));
  const Array identity = opx::eye(3);
  std::barrier turn(threads);
  run_threads(threads, [&](int caller) {
    const opx::cuda::StreamScope scope(caller == 0 ? opx::cuda::stream() : program::new_stream());
    for (int step = 0; step < steps; ++step) {
      Array& x = arrays[(caller + step) % threads];
      x += 1;
      x = linalg::gemm(x, identity);
      turn.arrive_and_wait();
    }
  });
  for (int i = 0; i < threads; ++i) EXPECT_EQ(values_of(arrays[i]), Values(9, 100 * i + steps));
}

TEST_P(ConcurrentQueues, ReadAndUseOneArrayThatOnlyOneSideHasYet) {
  for (int i = 0; i < 20; ++i) {
    opx::cuda::set_memory_model(i % 2 == 0 ? opx::cuda::MemoryModel::delayed
                                           : opx::cuda::MemoryModel::immediate);
    const Array x = opx::full({100}, i);
    run_threads(4, [&](int caller) {
      if (caller == 0) {
        EXPECT_EQ(x.data<const float>()[99], i);
      }
      EXPECT_EQ(caller == 1 ? 100 * x.at<int>({50}) : opx::sum(x).item<int>(), 100 * i);
    });
  }
}

TEST_P(ConcurrentQueues, WriteTheirOwnRowsOfAnArrayWhosePointerIsKept) {
  const Array reading = opx::zeros({4, 3});
  const Array writing = opx::zeros({4, 3});
  const float* const read = reading.data<const float>();
  const float* const written = writing.data<float>();
  run_threads(4, [&](int caller) {
    for (int i = 1; i <= 30; ++i) {
      reading.tad(caller, {1}) += 1;
      writing.tad(caller, {1}) += 2;
      ASSERT_EQ(read[3 * caller], i);
      ASSERT_EQ(written[3 * caller], 2 * i);
    }
  });
}

TEST_P(ConcurrentQueues, ShareThePoolWhileItIsEmptied) {
  const auto work = [] { EXPECT_EQ(opx::sum(opx::ones({500}) + 1).item<int>(), 1000); };
  race(30, work, [](int) {
    opx::cuda::release_idle_memory();
    EXPECT_LT(opx::cuda::memory_use().idle, 1U << 20U);
  });
}

TEST_P(ConcurrentQueues, StartOnEveryDeviceAtOnce) {
  opx::set_mode(Mode::all | Mode::any_panic);
  run_threads(4, [](int caller) {
    const opx::Device device = opx::Device::cuda(caller % std::min(opx::cuda::device_count(), 2));
    const Array x = opx::eye(2, {.device = device}) * (caller + 1);
    for (int i = 0; i < 10; ++i) {
      ASSERT_EQ(opx::sum(linalg::potrf(linalg::syrk(x)).to(gpu)).item<int>(), 2 * (caller + 1));
    }
  });
  EXPECT_EQ(calls_of(profile(), "linalg.potrf"), 40);
}

}  // namespace
}  // namespace opx_test
