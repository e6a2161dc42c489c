// These tests cover where arrays live, how the CPU reaches their elements, and what device memory they take.

#include <unistd.h>

#include <array>

#include "backends/cuda/fixture.hpp"

namespace opx_test {
namespace {

using opx::cuda::MemoryModel;

using CudaPlacement = OnGpu;

TEST_F(CudaPlacement, TheGpuIsCountedAndDescribed) {
  const int count = opx::cuda::device_count();
  EXPECT_GE(count, 1);
  EXPECT_EQ(opx::cuda::problem(Device::cuda(count - 1)), std::nullopt);
  EXPECT_NE(opx::cuda::problem(Device::cuda(count)), std::nullopt);
  EXPECT_NE(opx::cuda::problem(Device::cuda(-1)), std::nullopt);
  EXPECT_THAT(opx::cuda::description(), mentions({"NVRTC"}));
  EXPECT_REFUSED(opx::DeviceError, opx::cuda::description(Device::cuda(99)), "cuda:99");
  EXPECT_REFUSED(opx::DeviceError, opx::cuda::stream(cpu), "CPU");
  EXPECT_REFUSED(opx::DeviceError, opx::cuda::memory_use(cpu), "CPU");
}

TEST_F(CudaPlacement, AResultLivesWithItsOperandsWhateverTheDefault) {
  const Array there = opx::eye(2);
  const Array here = opx::eye(2, {.device = cpu});
  for (const Device default_device : {cpu, gpu}) {
    opx::set_default_device(default_device);
    for (const Array& x : {here, there}) {
      for (const Array& z : {x + 1, opx::sum(x), x.transpose().reshape({4}), x.copy(), x.astype(DType::f64),
                             linalg::gemm(x, x), linalg::potrf(x)}) {
        EXPECT_EQ(z.device(), x.device());
      }
    }
  }
}

TEST_F(CudaPlacement, ToCopiesAnyViewBothWays) {
  const Array here = opx::arange(12, {.device = cpu}).reshape({3, 4});
  const Array there = here.to(gpu);
  EXPECT_EQ(there.device(), gpu);
  for (const Array& whole : {here, there}) {
    const Device other = whole.device() == cpu ? gpu : cpu;
    const auto moved = [&](const Array& view) {
      const Array copy = view.to(other);
      EXPECT_EQ(copy.device(), other);
      EXPECT_EQ(copy.shape(), view.shape());
      return values_of(copy);
    };
    EXPECT_THAT(moved(whole.transpose()), ElementsAre(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11));
    EXPECT_THAT(moved(whole.slice(0, {.step = -2}).slice(1, {1, 3})), ElementsAre(9, 10, 1, 2));
    EXPECT_THAT(moved(whole.tad(1, {0}).broadcast_to({2, 3})), ElementsAre(1, 5, 9, 1, 5, 9));
    EXPECT_THAT(moved(whole.slice(0, {2, 2})), ElementsAre());
  }
}

TEST_F(CudaPlacement, ToGivesACopyAsOfTheCallUnlessTheArrayIsThere) {
  const Array here = opx::ones({1000}, {.device = cpu});
  const Array there = here.to(gpu);
  here.assign(2);
  const Array back = there.to(cpu);
  there.to(gpu) += 5;
  EXPECT_THAT(values_of(here), Each(2));
  EXPECT_THAT(values_of(back), Each(1));
  EXPECT_THAT(values_of(there), Each(6));
}

TEST_F(CudaPlacement, OperandsOnTwoDevicesAreRefusedWithAdviceAndNothingIsWritten) {
  const Array there = opx::full({2, 2}, 7);
  const Array here = opx::full({2, 2}, 7, {.device = cpu});
  EXPECT_REFUSED(opx::DeviceError, here + there, "add", "cpu", "cuda:0", "to(");
  EXPECT_REFUSED(opx::DeviceError, there *= here, "multiply", "to(");
  EXPECT_REFUSED(opx::DeviceError, opx::exp(there, {.out = here}), "exp", "to(");
  EXPECT_REFUSED(opx::DeviceError, opx::sum(here, {.axes = {0}, .out = there.tad(0, {1})}), "sum", "to(");
  EXPECT_REFUSED(opx::DeviceError, there.assign(here), "assign", "to(");
  EXPECT_REFUSED(opx::DeviceError, linalg::gemm(there, here), "linalg.gemm", "to(");
  EXPECT_REFUSED(opx::DeviceError, linalg::syrk(here, {.out = there}), "linalg.syrk", "to(");
  EXPECT_THAT(values_of(here), Each(7));
  EXPECT_THAT(values_of(there), Each(7));
}

TEST_F(CudaPlacement, TwoGpusWorkSideBySideAndTradeByTo) {
  if (opx::cuda::device_count() < 2) GTEST_SKIP() << "There is one GPU.";
  const Device second = Device::cuda(1);
  const Array x = opx::array<float>({4, 2, 2, 10}, {2, 2});
  const Array y = (x + x).transpose().to(second);
  EXPECT_EQ(y.device(), second);
  EXPECT_NE(opx::cuda::stream(second), opx::cuda::stream(gpu));
  EXPECT_REFUSED(opx::DeviceError, x + y, "cuda:0", "cuda:1", "to(");
  for (const Array& a : {x, y / 2, x}) {
    const Array factor = linalg::potrf(a);
    EXPECT_EQ(factor.device(), a.device());
    EXPECT_THAT(values_of(linalg::syrk(factor).to(gpu) + x), ElementsAre(8, 4, 4, 20));
  }

  opx::set_mode(Mode::any_panic);
  EXPECT_THAT(panic_of([&] {
                y / 0;
                x + x;
                opx::synchronize();
              }).what(),
              mentions({"divide", "on cuda:1"}));
}

using CudaStaging = OnGpu;

TEST_F(CudaStaging, WrappedMemoryTakesTheDefaultDeviceAndGoesWithAnyOperand) {
  std::array<float, 2> memory{1, 2};
  const Array under_gpu = opx::wrap(memory.data(), {2});
  opx::set_default_device(cpu);
  const Array under_cpu = opx::wrap(memory.data(), {2});
  EXPECT_EQ((under_gpu + 1).device(), gpu);
  EXPECT_EQ((under_cpu + 1).device(), cpu);
  EXPECT_EQ(under_gpu.device(), gpu);
  EXPECT_EQ(under_cpu.device(), cpu);
  EXPECT_THAT(values_of(under_gpu + under_cpu), ElementsAre(2, 4));
  for (const Array& wrapped : {under_gpu, under_cpu}) {
    for (const Device device : {cpu, gpu}) {
      const Array z = wrapped + opx::ones({2}, {.device = device});
      EXPECT_EQ(z.device(), device);
      EXPECT_THAT(values_of(z), ElementsAre(2, 3));
    }
  }
}

TEST_F(CudaStaging, AnInputIsReadDuringTheCall) {
  // Small inputs and large ones take different ways to the device.
  for (const std::int64_t size : {3, 300000}) {
    std::vector<float> memory(size, 1);
    const Array x = opx::wrap(memory.data(), {size});
    const Array first = x + 10;
    memory.assign(size, 2);
    const Array second = x + 10;
    memory.assign(size, 3);
    EXPECT_EQ(values_of(first), Values(size, 11));
    EXPECT_EQ(values_of(second), Values(size, 12));
  }
}

TEST_F(CudaStaging, AnOutIsWrittenWhenTheCallReturnsAndItsGapsAreNot) {
  std::array<float, 6> memory{};
  const Array out = opx::wrap(&memory[4], {3}, {-2});
  const Array x = opx::array<float>({1, 2, 3});
  memory.fill(9);
  opx::add(x, x, {.out = out});
  EXPECT_THAT(memory, ElementsAre(6, 9, 4, 9, 2, 9));
  memory[4] = 20;
  out += x;
  EXPECT_THAT(memory, ElementsAre(9, 9, 6, 9, 21, 9));
}

TEST_F(CudaStaging, ToTheCpuIsTheSameMemoryAndToTheGpuIsACopy) {
  std::array<float, 2> memory{1, 2};
  const Array wrapped = opx::wrap(memory.data(), {2});
  const Array fixed = wrapped.to(cpu);
  const Array resident = wrapped.to(gpu);
  memory[0] = 9;
  EXPECT_EQ(fixed.data<float>(), memory.data());
  EXPECT_EQ((fixed + 1).device(), cpu);
  EXPECT_THAT(values_of(resident), ElementsAre(1, 2));
  EXPECT_REFUSED(opx::DeviceError, fixed + resident, "to(");
}

using CudaHostPointer = OnGpu;

TEST_F(CudaHostPointer, StaysTrueThroughWritesOnBothSides) {
  const Array x = opx::array<float>({1, 2, 3, 4}) * 2;
  float* const kept = x.data<float>();
  EXPECT_EQ(kept[3], 8);
  kept[0] = 100;
  const Array before = x + 0;
  kept[0] = 200;
  x.slice(0, {.start = 1}) += 1;
  EXPECT_THAT((Values{kept, kept + 4}), ElementsAre(200, 5, 7, 9));
  EXPECT_THAT(values_of(before), ElementsAre(100, 4, 6, 8));
  EXPECT_EQ(x.slice(0, {.start = 2}).data<float>(), kept + 2);
  EXPECT_EQ(x.device(), gpu);
  EXPECT_EQ(before.device(), gpu);
  EXPECT_REFUSED(opx::DeviceError, x + opx::ones({4}, {.device = cpu}), "to(");
}

TEST_F(CudaHostPointer, ThatIsConstSeesEveryLaterWrite) {
  const Array x = opx::array<float>({4, 2, 2, 10}, {2, 2});
  const float* const kept = x.data<const float>();
  linalg::potrf(x, {.out = x});
  EXPECT_THAT((Values{kept, kept + 4}), ElementsAre(2, 0, 1, 3));
  x.tad(1, {0}) += 1;
  EXPECT_THAT((Values{kept, kept + 4}), ElementsAre(2, 1, 1, 4));
  opx::sum(opx::ones({3, 2}), {.axes = {0}, .out = x.tad(0, {1})});
  EXPECT_THAT((Values{kept, kept + 4}), ElementsAre(3, 3, 1, 4));

  x.data<float>()[3] = 7;
  EXPECT_EQ(kept[3], 7);
  EXPECT_EQ(opx::sum(x).item<int>(), 14);
}

TEST_F(CudaHostPointer, IsNotNeededToReadWhatWasLastWritten) {
  for (const std::int64_t size : {std::int64_t{4}, mebibyte}) {
    const Array x = opx::zeros({size});
    for (int i = 1; i <= 3; ++i) {
      x.slice(0, {.start = -2}) += 1;
      EXPECT_EQ(x.at<int>({-1}), i);
      EXPECT_EQ(x.at<int>({0}), 0);
    }
  }
}

/// Measures device memory from the level at which earlier tests of this process left it.
class CudaMemory : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (!test_is_stopped()) at_start_ = used();
  }

  [[nodiscard]] std::int64_t used() const {
    return static_cast<std::int64_t>(opx::cuda::memory_use().used) - at_start_;
  }

  static Array bytes(std::int64_t count) { return opx::empty({count}, {.dtype = DType::u8}); }

 private:
  std::int64_t at_start_ = 0;
};

TEST_F(CudaMemory, IsTakenAtOnceKeptForReuseAndGivenBackOnRequest) {
  opx::cuda::release_idle_memory();
  Array x = bytes(8 * mebibyte);
  EXPECT_GE(used(), 8 * mebibyte);
  EXPECT_LE(used(), 10 * mebibyte);
  const void* const address = opx::cuda::DevicePointer(x).address();
  x = {};
  const opx::cuda::MemoryUse freed = opx::cuda::memory_use();
  EXPECT_EQ(used(), 0);
  EXPECT_GE(freed.idle, 8 * mebibyte);
  EXPECT_LT(freed.free, freed.total);
  EXPECT_EQ(opx::cuda::DevicePointer(bytes(8 * mebibyte)).address(), address);

  opx::cuda::release_idle_memory();
  EXPECT_EQ(opx::cuda::memory_use().idle, 0U);
  // Other processes may share a real card.
  if (gpu_is_fake()) {
    EXPECT_GE(opx::cuda::memory_use().free, freed.free + 8 * mebibyte);
  }
}

TEST_F(CudaMemory, UnderTheDelayedModelIsTakenAtFirstUse) {
  constexpr std::int64_t size = mebibyte / sizeof(float);
  const std::string file = testing::TempDir() + "opx-delayed-" + std::to_string(getpid()) + ".npy";
  const Array here = opx::full({size}, 3, {.device = cpu});
  opx::save(file, here);
  opx::cuda::set_memory_model(MemoryModel::delayed);
  EXPECT_EQ(opx::cuda::memory_model(), MemoryModel::delayed);
  const std::vector<Array> arrays{opx::full({size}, 3), opx::array(std::vector<float>(size, 3)),
                                  opx::linspace(3, 3, size), opx::load(file), here.to(gpu)};
  const Array lent = opx::zeros({size});
  std::filesystem::remove(file);
  here.assign(0);
  for (const Array& x : arrays) {
    EXPECT_EQ(x.device(), gpu);
    EXPECT_EQ(x.at<int>({-1}), 3);
  }
  EXPECT_EQ(used(), 0);

  std::int64_t expected = 0;
  for (const Array& x : arrays) {
    x.slice(0, {.stop = 1}) += 1;
    EXPECT_EQ(opx::sum(x).item<int>(), 3 * size + 1);
    EXPECT_GE(used(), expected += mebibyte);
  }
  const opx::cuda::DevicePointer lease(lent);
  EXPECT_GE(used(), expected + mebibyte);
}

TEST_F(CudaMemory, TooLargeARequestGivesTheSizesAndOpsGoOn) {
  const Array x = opx::ones({4});
  const std::size_t total = opx::cuda::memory_use().total;
  const std::int64_t too_many = 4 * total;
  EXPECT_REFUSED(opx::DeviceError, opx::empty({too_many}, {.dtype = DType::u8}), "cuda:0",
                 std::to_string(too_many), "free", std::to_string(total));
  EXPECT_REFUSED(opx::DeviceError, x.broadcast_to({total / 4, 4}) + 1, "add", std::to_string(4 * total));
  EXPECT_LT(used(), mebibyte);
  EXPECT_EQ(opx::sum(x + x).item<int>(), 8);
}

TEST_F(CudaMemory, OfDeadArraysIsNotHeldByALongLoopThatNeverWaits) {
  constexpr std::int64_t size = 16384;
  opx::set_mode(Mode::all | Mode::any_panic);
  opx::cuda::release_idle_memory();
  Array x = opx::zeros({size});
  for (int i = 0; i < 1500; ++i) {
    x = x + 1;
    const auto held = used() + static_cast<std::int64_t>(opx::cuda::memory_use().idle);
    ASSERT_LE(held, 8 * size * std::int64_t{sizeof(float)}) << "after " << i << " ops";
  }
  EXPECT_EQ(x.at<int>({-1}), 1500);
}

}  // namespace
}  // namespace opx_test
