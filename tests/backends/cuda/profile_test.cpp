// These tests cover what a report says of a GPU: its transfers, waits, caches and times.

#include <thread>

#include "backends/cuda/fixture.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

class CudaProfile : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    opx::set_mode(Mode::all | Mode::any_panic);
  }

  /// Returns the bytes sent to the device and to the host, and resets the profile.
  static Values take_traffic() {
    const Json transfers = profile().at("transfers");
    opx::profiler::reset();
    const auto bytes = [&](const char* kind) {
      return static_cast<double>(total(rows_like(transfers, {{"kind", kind}}), "bytes"));
    };
    return {bytes("to_device"), bytes("to_host")};
  }

  static Json cache(const std::string& name) {
    return rows_like(profile().at("caches"), {{"name", name}}).at(0);
  }
};

TEST_F(CudaProfile, ListsEachTransferWithItsLine) {
  std::vector<float> memory(100, 1);
  const Array wrapped = opx::wrap(memory.data(), {100});
  const Array x = opx::array<float>(memory, {100}, app_line(1));
  for (int i = 0; i < 3; ++i) opx::add(x, wrapped, {}, app_line(2));
  opx::add(x, x, {.out = wrapped}, app_line(3));
  static_cast<void>((x + x).to_vector<float>(app_line(4)));
  static_cast<void>((x + x).to(cpu, app_line(5)).to(gpu, app_line(6)));

  const Json transfers = profile().at("transfers");
  const auto expect_row = [&](const char* kind, int line, int calls) {
    const Json rows = rows_like(transfers, {{"kind", kind},
                                            {"file", "app.cpp"},
                                            {"line", line},
                                            {"function", "main"},
                                            {"calls", calls},
                                            {"bytes", 400 * calls}});
    ASSERT_EQ(rows.size(), 1U) << kind << " at line " << line << " in " << transfers.dump(1);
    EXPECT_GT(total(rows, "ns"), 0);
  };
  expect_row("to_device", 1, 1);
  expect_row("to_device", 2, 3);
  expect_row("to_host", 3, 1);
  expect_row("to_host", 4, 1);
  expect_row("to_host", 5, 1);
  expect_row("to_device", 6, 1);
  EXPECT_THAT(opx::profiler::report().text(), mentions({"to_device", "to_host", "app.cpp:4"}));
  EXPECT_EQ(take_traffic(), (Values{2000, 1200}));
}

TEST_F(CudaProfile, ListsEachWaitWithItsLine) {
  const Array x = opx::eye(2);
  const Array integers = opx::ones({2}, {.dtype = DType::i32});
  linalg::iamax(x, app_line(1));
  linalg::potrf(x, {}, app_line(2));
  opx::divide(integers, integers, {}, app_line(3));
  opx::cuda::set_sync(true);
  opx::add(x, x, {}, app_line(4));
  opx::cuda::set_sync(false);
  x + x;
  const int line_of_synchronize = __LINE__ + 1;
  opx::synchronize();

  const Json waits = rows_like(profile().at("transfers"), {{"kind", "wait"}});
  for (const int line : {1, 2, 3, 4, line_of_synchronize}) {
    EXPECT_GE(total(rows_like(waits, {{"line", line}}), "calls"), 1) << line << " in " << waits.dump(1);
  }
}

TEST_F(CudaProfile, ShowsNoTransferOrWaitForOpsOnResidentArrays) {
  const Array x = opx::ones({40, 40});
  EXPECT_EQ(take_traffic(), (Values{0, 0}));
  for (int i = 0; i < 20; ++i) {
    x += opx::sum(x.transpose() * 0, {.axes = {0}});
    linalg::trsm(x, linalg::gemm(x, linalg::syrk(x)));
  }
  EXPECT_EQ(profile().at("transfers"), Json::array());
}

TEST_F(CudaProfile, ASmallBufferIsBroughtOverOnceUntilAnOpWritesIt) {
  const Array x = opx::ones({mebibyte / sizeof(float)});
  for (int round = 1; round <= 2; ++round) {
    for (int i = 0; i < 5; ++i) EXPECT_EQ(x.at<int>({i}), round);
    opx::sum(x);
    EXPECT_EQ(x.slice(0, {.start = -1}).item<int>(), round);
    std::ostringstream() << x;
    x += 1;
    EXPECT_EQ(take_traffic(), (Values{0, mebibyte}));
  }
}

TEST_F(CudaProfile, OfALargeBufferOnlyWhatIsReadIsBroughtOver) {
  const Array x = opx::ones({mebibyte});
  EXPECT_EQ(x.at<int>({7}), 1);
  EXPECT_EQ(take_traffic(), (Values{0, 4}));
  EXPECT_EQ(values_of(x.slice(0, {.step = mebibyte / 4})), Values(4, 1));
  EXPECT_EQ(take_traffic(), (Values{0, 16}));
  std::ostringstream() << x;
  EXPECT_LE(take_traffic()[1], 1024);
}

TEST_F(CudaProfile, ReadsHaveNoLastingCost) {
  const Array x = opx::ones({100});
  EXPECT_EQ(x.at<int>({0}), 1);
  values_of(x);
  static_cast<void>(x.to(cpu));
  take_traffic();
  x += x;
  EXPECT_EQ(take_traffic(), (Values{0, 0}));
}

TEST_F(CudaProfile, AKeptPointerCostsWhatKeepsItTrue) {
  const Array x = opx::ones({100});
  static_cast<void>(x.data<const float>());
  EXPECT_EQ(take_traffic(), (Values{0, 400}));
  opx::sum(x);
  static_cast<void>(x.data<const float>());
  EXPECT_EQ(take_traffic(), (Values{0, 0}));
  x += 1;
  EXPECT_EQ(take_traffic(), (Values{0, 400}));

  static_cast<void>(x.data<float>());
  EXPECT_EQ(take_traffic(), (Values{0, 0}));
  opx::sum(x);
  EXPECT_EQ(take_traffic(), (Values{400, 0}));
  x += 1;
  EXPECT_EQ(take_traffic(), (Values{400, 400}));
}

TEST_F(CudaProfile, StagingMovesOnlyTheElementsOfAView) {
  std::vector<float> memory(1000, 1);
  const Array spread = opx::wrap(memory.data(), {10}, {100});
  opx::sum(spread.broadcast_to({50, 10}));
  EXPECT_EQ(take_traffic(), (Values{40, 0}));
  spread.assign(opx::ones({10}));
  EXPECT_EQ(take_traffic(), (Values{0, 40}));
}

TEST_F(CudaProfile, ADelayedArrayGoesOverOnceAtTheLineOfItsFirstUse) {
  opx::cuda::set_memory_model(opx::cuda::MemoryModel::delayed);
  const Array x = opx::array(std::vector<float>(100, 1));
  EXPECT_EQ(x.at<int>({3}), 1);
  opx::sum(x, {}, app_line(1));
  opx::sum(x, {}, app_line(2));
  EXPECT_EQ(rows_like(profile().at("transfers"), {{"kind", "to_device"}, {"line", 1}}).size(), 1U);
  EXPECT_EQ(take_traffic(), (Values{400, 0}));
}

TEST_F(CudaProfile, RecordsNoTransferUnlessAsked) {
  opx::set_mode(Mode::any_panic);
  EXPECT_EQ(linalg::iamax(opx::array<float>({1, 2}).to(cpu).to(gpu)), 1);
  EXPECT_EQ(profile().at("transfers"), Json::array());
}

TEST_F(CudaProfile, CountsHitsAndMissesOfKernelsAndOfThePool) {
  const auto grown = [](const Json& before, const char* key) {
    return cache(before.at("name")).at(key).get<std::int64_t>() - before.at(key).get<std::int64_t>();
  };
  const Array x = opx::ones({1000}, {.dtype = DType::u16});
  opx::cuda::release_idle_memory();
  const Json kernels = cache("cuda_kernels");
  const Json files = cache("cuda_kernel_files");
  const Json pool = cache("cuda_pool");
  // No other test of this program needs this kernel.
  for (int i = 0; i < 5; ++i) opx::minimum(x, x);
  EXPECT_EQ(grown(kernels, "misses"), 1);
  EXPECT_EQ(grown(kernels, "hits"), 4);
  EXPECT_EQ(grown(files, "hits") + grown(files, "misses"), 1);
  EXPECT_EQ(grown(pool, "misses"), 1);
  EXPECT_EQ(grown(pool, "hits"), 4);
  EXPECT_THAT(opx::profiler::report().text(), mentions({"cuda_kernels", "cuda_kernel_files", "cuda_pool"}));
}

TEST_F(CudaProfile, TimesAnOpByTheDevicesClock) {
  if (!gpu_is_fake()) GTEST_SKIP() << "Only the fake CUDA's clock is known: 1 ms for each kernel.";
  const Array x = opx::ones({4});
  for (int i = 0; i < 7; ++i) x + x;
  const Json add = rows_like(profile().at("ops"), {{"name", "add"}, {"calls", 7}});
  EXPECT_NEAR(total(add, "ns"), 7e6, 7e4);
}

TEST_F(CudaProfile, ResetForgetsOpsThatAreStillQueued) {
  const Array x = opx::ones({4});
  x + x;
  opx::profiler::reset();
  opx::synchronize();
  EXPECT_EQ(calls_of(profile(), "add"), 0);
}

TEST_F(CudaProfile, CountsTheQueuedOpsOfAnotherThread) {
  const Array x = opx::ones({4});
  x + x;
  std::thread([] { EXPECT_EQ(calls_of(profile(), "add"), 1); }).join();
  EXPECT_EQ(calls_of(profile(), "add"), 1);
}

}  // namespace
}  // namespace opx_test
