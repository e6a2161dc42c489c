// These tests share device memory between opx and a lease, between streams, and between successive arrays.

#include <functional>
#include <numeric>
#include <sstream>
#include <thread>

#include "backends/cuda/fixture.hpp"
#include "backends/cuda/program_cuda.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

std::int64_t transferred(const char* kind, const char* key) {
  return total(rows_like(profile()["transfers"], {{"kind", kind}}), key);
}

using CudaLease = OnGpu;

TEST_F(CudaLease, ShowsEachOfItsWritesToAReadWhileItLasts) {
  for (const bool has_host_pointer : {false, true}) {
    const Array x = opx::zeros({2});
    if (has_host_pointer) static_cast<void>(x.data<const float>());
    const DevicePointer lease(x);
    for (int round = 1; round <= 3; ++round) {
      program::add_ramp(lease);
      EXPECT_EQ(x.at<int>({1}), round);
      EXPECT_THAT(values_of(x), ElementsAre(0, round));
    }
  }
}

TEST_F(CudaLease, ThatOutlivesItsScopeIsStillOrdered) {
  const Array x = opx::zeros({3});
  std::optional<DevicePointer> lease;
  {
    const StreamScope scope(program::new_stream());
    lease.emplace(x);
  }
  program::add_ramp(*lease);
  lease.reset();
  EXPECT_THAT(values_of(x + 1), ElementsAre(1, 2, 3));
}

TEST_F(CudaLease, CountsInTheOrderThatItIsAskedFor) {
  for (const Order stored : {Order::c, Order::f}) {
    for (const Order counted : {Order::c, Order::f}) {
      const Array x = opx::zeros({2, 3}, {.order = stored});
      {
        const DevicePointer lease(x, {.order = counted});
        EXPECT_EQ(lease.order(), counted);
        EXPECT_EQ(lease.packed(), stored != counted);
        program::add_ramp(lease);
      }
      EXPECT_EQ(values_of(x), counted == Order::c ? Values({0, 1, 2, 3, 4, 5}) : Values({0, 2, 4, 1, 3, 5}));
    }
  }
}

TEST_F(CudaLease, LendsAPaddedMatrixWhereItLiesIfItMayKeepItsStrides) {
  const Array x = opx::zeros({2, 4});
  {
    const DevicePointer lease(x.slice(1, {.start = 1}), {.keeps_strides = true});
    EXPECT_FALSE(lease.packed());
    EXPECT_EQ(lease.increment(), 0);
    ASSERT_EQ(lease.strides(), opx::Dims({4, 1}));
    program::launch({.y = lease.get<float>() + lease.strides()[0], .size = 3}, lease.stream());
  }
  EXPECT_THAT(values_of(x), ElementsAre(0, 0, 0, 0, 0, 0, 1, 2));
}

using CudaStreams = OnGpu;

/// Whether `work`, on its own stream, waits for another thread's. The fake CUDA runs only what is waited for.
bool waits_for_the_other(const std::function<void()>& others_work, const std::function<void()>& work) {
  const program::PrimaryContext context;
  void* others_end = nullptr;
  program::call("cuEventCreate", &others_end, 0U);
  Stream other = program::new_stream();
  const StreamScope others_scope(other);
  others_work();
  program::call("cuEventRecord", others_end, other);
  bool waited = false;
  std::thread([&] {
    const program::PrimaryContext own_context;
    const StreamScope scope(program::new_stream());
    work();
    opx::synchronize();
    waited = reinterpret_cast<int (*)(void*)>(program::entry_point("cuEventQuery"))(others_end) == 0;
  }).join();
  return waited;
}

TEST_F(CudaStreams, WaitForEachOtherOnlyWhereOneWrites) {
  if (!gpu_is_fake()) GTEST_SKIP() << "A real GPU doesn't hold work back.";
  const Array shared = opx::ones({5000});
  opx::cuda::release_idle_memory();
  const auto read_into_a_temporary = [&] { static_cast<void>(shared * 2); };
  const auto write = [&] { shared += 1; };
  EXPECT_FALSE(waits_for_the_other(read_into_a_temporary, read_into_a_temporary));
  EXPECT_TRUE(waits_for_the_other(read_into_a_temporary, write));
  EXPECT_TRUE(waits_for_the_other(write, read_into_a_temporary));
  EXPECT_THAT(values_of(shared), Each(3));
}

TEST_F(CudaStreams, AndMemoryAreThoseOfTheDefaultGpu) {
  if (opx::cuda::device_count() < 2) GTEST_SKIP() << "There is one GPU.";
  const opx::Device second = opx::Device::cuda(1);
  opx::set_default_device(second);
  const Array x = opx::empty({1 << 20});
  EXPECT_EQ(opx::cuda::default_gpu(), second);
  EXPECT_EQ(opx::cuda::stream(), opx::cuda::stream(second));
  EXPECT_GE(opx::cuda::memory_use().used, 4U << 20U);
}

using CudaThrift = OnGpu;

TEST_F(CudaThrift, ASlidingWindowIsUploadedAsItLies) {
  std::vector<double> signal(1000);
  std::iota(signal.begin(), signal.end(), 0);
  const opx::ModeScope scope(opx::Mode::all);
  const Values sums = values_of(opx::sum(opx::wrap(&signal[99], {901, 100}, {1, -1}), {.axes = {1}}));
  for (std::size_t i = 0; i < sums.size(); ++i) ASSERT_EQ(sums[i], 100 * i + 4950) << i;
  EXPECT_EQ(transferred("to_device", "bytes"), 8000);
}

TEST_F(CudaThrift, PrintingASmallViewOfALargeArrayTakesOneTransfer) {
  const Array part = opx::ones({1 << 20}).slice(0, {.stop = 900, .step = 300});
  const opx::ModeScope scope(opx::Mode::all);
  std::ostringstream text;
  text << std::ref(part);
  EXPECT_EQ(text.str(), "[1. 1. 1.]");
  EXPECT_EQ(transferred("to_host", "calls"), 1);
}

TEST_F(CudaThrift, ThePoolAloneLetsGoOfNoMoreThanItMust) {
  opx::cuda::release_idle_memory();
  const std::size_t fifth = opx::cuda::memory_use().total / 5;
  const auto take = [&] { return opx::empty({fifth}, {.dtype = opx::DType::u8}); };
  static_cast<void>(std::array{take(), take(), take()});
  const opx::cuda::MemoryUse use = opx::cuda::memory_use();
  EXPECT_GE(use.idle, 2 * fifth);
  EXPECT_LE(use.idle, use.total / 2);
  opx::cuda::release_idle_memory();
}

}  // namespace
}  // namespace opx_test
