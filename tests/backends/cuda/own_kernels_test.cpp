// These tests act as a program that has CUDA kernels, memory, streams and contexts of its own.

#include <array>
#include <functional>
#include <thread>

#include "backends/cuda/fixture.hpp"
#include "backends/cuda/program_cuda.hpp"

namespace opx_test {
namespace {

using opx::cuda::Access;

using CudaDevicePointer = OnGpu;

TEST_F(CudaDevicePointer, LendsAViewWithAnEwsWhereItLies) {
  const Array x = opx::zeros({2, 4}) + 10;
  const float* const first = DevicePointer(x).get<float>();
  {
    const DevicePointer lease(x.slice(1, {.start = 1, .step = 2}));
    EXPECT_FALSE(lease.packed());
    EXPECT_EQ(lease.get<const float>(), first + 1);
    EXPECT_EQ(lease.address(), first + 1);
    EXPECT_EQ(lease.increment(), 2);
    EXPECT_EQ(lease.size(), 4);
    EXPECT_EQ(lease.order(), Order::c);
    EXPECT_EQ(lease.device(), gpu);
    EXPECT_EQ(lease.stream(), opx::cuda::stream());
    program::add_ramp(lease);
  }
  EXPECT_THAT(values_of(x * 2), ElementsAre(20, 20, 20, 22, 20, 24, 20, 26));
}

TEST_F(CudaDevicePointer, CountsAnFOrderArrayColumnMajor) {
  const Array x = opx::zeros({2, 3}, {.order = Order::f});
  {
    const DevicePointer lease(x);
    EXPECT_FALSE(lease.packed());
    EXPECT_EQ(lease.order(), Order::f);
    program::add_ramp(lease);
  }
  EXPECT_THAT(values_of(x), ElementsAre(0, 2, 4, 1, 3, 5));
}

TEST_F(CudaDevicePointer, PacksAViewWithNoEwsAndWritesItBackAtTheEnd) {
  for (const Order order : {Order::c, Order::f}) {
    const Array x = opx::array<float>({10, 20, 30, 40, 50, 60}, {2, 3}).copy(order);
    Order counted = Order::c;
    {
      const DevicePointer lease(x.slice(1, {.step = -2}));
      EXPECT_TRUE(lease.packed());
      EXPECT_EQ(lease.increment(), 1);
      EXPECT_EQ(lease.size(), 4);
      counted = lease.order();
      program::add_ramp(lease);
    }
    EXPECT_EQ(values_of(x),
              (counted == Order::c ? Values{11, 20, 30, 43, 50, 62} : Values{12, 20, 30, 43, 50, 61}));
  }
}

TEST_F(CudaDevicePointer, ReadsOneArrayAndWritesAnother) {
  const Array x = opx::array<float>({1, 2}).broadcast_to({2, 2});
  const Array y = opx::full({6}, 9);
  {
    const DevicePointer from(x, {.access = Access::read});
    const DevicePointer to(y.slice(0, {4, 0, -1}), {.access = Access::write});
    ASSERT_EQ(from.order(), Order::c);
    program::launch({from.get<const float>(), from.increment(), to.get<float>(), to.increment(), 4, 10},
                    to.stream());
  }
  EXPECT_THAT(values_of(y), ElementsAre(9, 23, 12, 21, 10, 9));
}

TEST_F(CudaDevicePointer, ForReadingWritesNothingBack) {
  const Array x = opx::ones({3});
  {
    const DevicePointer lease(x.slice(0, {.step = -1}), {.access = Access::read});
    x += 1;
  }
  EXPECT_THAT(values_of(x), Each(2));
}

TEST_F(CudaDevicePointer, MakesWhatTheHostHasReadStale) {
  const Array x = opx::zeros({3});
  EXPECT_EQ(x.at<int>({2}), 0);
  program::add_ramp(DevicePointer(x));
  EXPECT_EQ(x.at<int>({2}), 2);

  const float* const kept = x.data<const float>();
  program::add_ramp(DevicePointer(x));
  EXPECT_EQ(kept[2], 4);

  x.data<float>()[2] = 100;
  program::add_ramp(DevicePointer(x));
  EXPECT_EQ(kept[2], 102);
}

TEST_F(CudaDevicePointer, StagesWrappedHostMemory) {
  std::array<float, 5> memory{10, 20, 30, 40, 50};
  {
    const DevicePointer lease(opx::wrap(memory.data(), {3}, {2}));
    EXPECT_TRUE(lease.packed());
    program::add_ramp(lease);
  }
  EXPECT_THAT(memory, ElementsAre(10, 20, 31, 40, 52));
}

TEST_F(CudaDevicePointer, KeepsItsArrayAlive) {
  const Array y = opx::zeros({3});
  {
    const DevicePointer from(opx::full({3}, 5), {.access = Access::read});
    const Array would_reuse_its_memory = opx::full({3}, 7);
    const DevicePointer to(y);
    program::launch({from.get<const float>(), 1, to.get<float>(), 1, 3}, to.stream());
  }
  EXPECT_THAT(values_of(y), ElementsAre(5, 6, 7));
}

TEST_F(CudaDevicePointer, WritesBackAsAnExceptionPasses) {
  const Array x = opx::zeros({3});
  const auto fail = [&] {
    const DevicePointer lease(x.slice(0, {.step = -1}));
    program::add_ramp(lease);
    throw std::range_error("the program's own");
  };
  EXPECT_THROW(fail(), std::range_error);
  EXPECT_THAT(values_of(x), ElementsAre(2, 1, 0));
}

TEST_F(CudaDevicePointer, LendsNothingOfAnEmptyArray) {
  const DevicePointer lease(opx::zeros({0, 3}));
  EXPECT_EQ(lease.size(), 0);
  EXPECT_GE(lease.increment(), 1);
}

TEST_F(CudaDevicePointer, RefusesWhatItCannotLend) {
  const std::array<float, 2> memory{};
  const Array x = opx::ones({2});
  EXPECT_REFUSED(opx::DeviceError, DevicePointer(opx::ones({2}, {.device = cpu})), "cpu", "to(");
  EXPECT_REFUSED(opx::ScopeError, DevicePointer(Array()));
  EXPECT_REFUSED(opx::ShapeError, DevicePointer(opx::wrap(memory.data(), {2})), "read-only");
  EXPECT_REFUSED(opx::ShapeError, DevicePointer(x.broadcast_to({2, 2})), "overlap");
  EXPECT_REFUSED(opx::DTypeError, DevicePointer(x).get<double>(), "f32", "f64");
  EXPECT_REFUSED(opx::Error, DevicePointer(x, {.access = Access::read}).get<float>(), "read");
}

using CudaWrap = OnGpu;

TEST_F(CudaWrap, SharesTheProgramsDeviceMemory) {
  float* const memory = program::allocate_floats(6);
  opx::set_default_device(cpu);
  const Array x = opx::cuda::wrap(memory, {2, 3});
  EXPECT_EQ(x.device(), gpu);
  EXPECT_EQ(DevicePointer(x).address(), memory);
  program::launch({.y = memory, .size = 6}, opx::cuda::stream());
  x.tad(1, {1}) *= 10;
  EXPECT_THAT(values_of(opx::cuda::wrap(memory + 5, {2, 2}, {-3, -2})), ElementsAre(50, 30, 2, 0));
  EXPECT_REFUSED(opx::DeviceError, x + opx::ones({3}), "to(");
}

TEST_F(CudaWrap, IsReadAnewEachTimeSinceTheProgramMayHaveWrittenIt) {
  float* const memory = program::allocate_floats(3);
  const Array x = opx::cuda::wrap(memory, {3});
  for (const float slope : {1.0F, 5.0F}) {
    program::launch({.y = memory, .size = 3, .slope = slope}, opx::cuda::stream());
    EXPECT_EQ(x.at<float>({2}), 2 * slope);
  }
}

TEST_F(CudaWrap, TwiceOverOneMemoryOverlaps) {
  float* const memory = program::allocate_floats(3000);
  program::launch({.y = memory, .size = 3000}, opx::cuda::stream());
  opx::cuda::wrap(memory + 1, {2999}) -= opx::cuda::wrap(memory, {2999});
  EXPECT_THAT(values_of(opx::cuda::wrap(memory + 1, {2999})), Each(1));
}

TEST_F(CudaWrap, LetsGoOfTheOwnerOnlyWhenTheQueuedOpsAreDone) {
  float* const memory = program::allocate_floats(3);
  const Stream other = program::new_stream();
  // The owner spoils the memory at once, as freeing it would.
  const auto spoil = [=](float* first) {
    program::launch({.y = first, .size = 3, .slope = -1}, other);
    program::wait_for(other);
  };
  auto owner = std::shared_ptr<float>(memory, spoil);
  const std::weak_ptr<float> watch = owner;
  program::launch({.y = memory, .size = 3}, opx::cuda::stream());
  const Array z = opx::cuda::wrap(memory, {3}, std::move(owner)) + 10;
  EXPECT_THAT(values_of(z), ElementsAre(10, 11, 12));
  opx::synchronize();
  EXPECT_TRUE(watch.expired());
}

TEST_F(CudaWrap, FindsTheDeviceOfTheMemory) {
  if (opx::cuda::device_count() < 2) GTEST_SKIP() << "There is one GPU.";
  const Array x = opx::cuda::wrap(program::allocate_floats(2, 1), {2});
  x.assign(3);
  EXPECT_EQ(x.device(), Device::cuda(1));
  EXPECT_THAT(values_of(x + x), Each(6));
}

TEST_F(CudaWrap, RefusesHostMemoryAndWritesThroughAConstPointer) {
  const auto on_host = std::make_shared<std::vector<float>>(2);
  const float* const memory = program::allocate_floats(2);
  float* const null = nullptr;
  EXPECT_REFUSED(opx::DeviceError, opx::cuda::wrap(on_host->data(), {2}, on_host), "wrap");
  EXPECT_EQ(on_host.use_count(), 1);
  EXPECT_REFUSED(opx::Error, opx::cuda::wrap(null, {2}), "null");
  EXPECT_REFUSED(opx::ShapeError, opx::cuda::wrap(memory, {2}, {1, 1}), "[1, 1]");
  EXPECT_REFUSED(opx::ShapeError, opx::cuda::wrap(memory, {2}) += 1, "read-only");
}

using CudaStreams = OnGpu;

TEST_F(CudaStreams, ScopesNestAndHoldForTheirThreadAlone) {
  const Stream own = opx::cuda::stream();
  const Stream outer = program::new_stream();
  const Stream inner = program::new_stream();
  {
    const StreamScope outer_scope(outer);
    {
      const StreamScope inner_scope(inner);
      EXPECT_EQ(opx::cuda::stream(), inner);
      EXPECT_EQ(DevicePointer(opx::ones({1})).stream(), inner);
      std::thread([&] { EXPECT_EQ(opx::cuda::stream(), own); }).join();
    }
    EXPECT_EQ(opx::cuda::stream(), outer);
  }
  EXPECT_EQ(opx::cuda::stream(), own);
}

TEST_F(CudaStreams, OpsInAScopeAreInOrderWithTheProgramsKernels) {
  float* const memory = program::allocate_floats(4);
  const Array x = opx::cuda::wrap(memory, {2, 2});
  for (const Stream stream : {program::new_stream(), Stream{nullptr}}) {
    const StreamScope scope(stream);
    program::launch({.y = memory, .size = 4}, stream);
    x += 1;
    linalg::gemm(x, x, {.out = x});
    program::launch({memory, 1, memory, 1, 4, 10}, stream);
    EXPECT_THAT(values_of(x), ElementsAre(70, 101, 152, 223));
  }
}

TEST_F(CudaStreams, AScopeFollowsTheOpsBeforeItAndThoseAfterFollowIt) {
  float* const memory = program::allocate_floats(3);
  const Stream stream = program::new_stream();
  const Array x = opx::cuda::wrap(memory, {3});
  x.assign(5);
  {
    // No op runs here, so only the scope's own ends can put the kernel in order.
    const StreamScope scope(stream);
    program::launch({memory, 1, memory, 1, 3, 2}, stream);
  }
  EXPECT_THAT(values_of(x + 100), ElementsAre(110, 111, 112));
}

/// Runs `work` on another thread while this one's scope is still open.
void beside_a_scope(const std::function<void()>& in_scope, const std::function<void()>& work) {
  const StreamScope scope(program::new_stream());
  in_scope();
  std::thread(work).join();
}

TEST_F(CudaStreams, AnArrayMadeOnOneIsReadOnAnother) {
  Array x;
  beside_a_scope([&] { x = opx::ones({1000}) + 1; },
                 [&] {
                   const StreamScope scope(program::new_stream());
                   EXPECT_EQ(opx::sum(x).item<int>(), 2000);
                 });
  beside_a_scope([&] { x += 1; }, [&] { EXPECT_EQ(x.at<int>({999}), 3); });
}

TEST_F(CudaStreams, AnArrayReadOnOneIsNotYetOverwrittenOnAnother) {
  const Array x = opx::ones({1000});
  Array z;
  beside_a_scope([&] { z = x + 1; },
                 [&] {
                   x.assign(50);
                   opx::synchronize();
                 });
  EXPECT_THAT(values_of(z), Each(2));
}

TEST_F(CudaStreams, MemoryInUseOnOneIsNotYetReusedOnAnother) {
  Array x = opx::ones({1000});
  Array z;
  opx::cuda::release_idle_memory();
  beside_a_scope([&] { z = std::exchange(x, {}) + 1; },
                 [] { EXPECT_THAT(values_of(opx::full({1000}, 50)), Each(50)); });
  EXPECT_THAT(values_of(z), Each(2));
}

TEST_F(CudaStreams, AnArrayOutlivesTheStreamThatMadeIt) {
  if (program::entry_point("cuStreamDestroy_v2") == nullptr)
    GTEST_SKIP() << "The fake CUDA destroys no stream.";
  const Stream stream = program::new_stream();
  Array x;
  {
    const StreamScope scope(stream);
    x = linalg::potrf(linalg::syrk(opx::eye(2) * 3));
  }
  program::call("cuStreamDestroy_v2", stream);
  EXPECT_THAT(values_of(linalg::potrf(linalg::syrk(x + x))), ElementsAre(6, 0, 0, 6));
  x = {};
  opx::cuda::release_idle_memory();
}

TEST_F(CudaStreams, AScopeLeavesOtherDevicesAlone) {
  if (opx::cuda::device_count() < 2) GTEST_SKIP() << "There is one GPU.";
  const Stream own = opx::cuda::stream(gpu);
  const Stream stream = program::new_stream(1);
  const StreamScope scope(stream);
  EXPECT_EQ(opx::cuda::stream(Device::cuda(1)), stream);
  EXPECT_EQ(opx::cuda::stream(gpu), own);
  EXPECT_THAT(values_of((opx::ones({2}) + 1).to(Device::cuda(1)) + 1), Each(3));
}

TEST_F(CudaStreams, ThePerThreadStreamIsRefused) {
  const auto per_thread = reinterpret_cast<Stream>(std::uintptr_t{2});
  const Stream own = opx::cuda::stream();
  EXPECT_REFUSED(opx::DeviceError, StreamScope(per_thread), "cudaStreamPerThread");
  EXPECT_EQ(opx::cuda::stream(), own);
}

using CudaContext = OnGpu;

void use_every_library() {
  const opx::ModeScope scope(opx::Mode::all | opx::Mode::any_panic);
  const StreamScope stream(program::new_stream());
  const Array x = opx::eye(2) * 3;
  EXPECT_EQ(DevicePointer(x.slice(0, {.step = -1})).size(), 4);
  EXPECT_THAT(values_of(linalg::potrf(linalg::syrk(x))), ElementsAre(3, 0, 0, 3));
  EXPECT_THROW(linalg::potrf(-x), opx::LinalgError);
  EXPECT_THROW(opx::empty({std::int64_t{1} << 50}), opx::DeviceError);
}

TEST_F(CudaContext, NoneIsLeftCurrentOnAThreadThatHadNone) {
  std::thread([] {
    use_every_library();
    EXPECT_EQ(program::current_context(), nullptr);
  }).join();
}

TEST_F(CudaContext, OfTheProgramStaysCurrent) {
  for (int index = 0; index < std::min(opx::cuda::device_count(), 2); ++index) {
    const program::PrimaryContext context(index);
    const void* const before = program::current_context();
    use_every_library();
    EXPECT_EQ(program::current_context(), before) << "device " << index;
  }
}

TEST_F(CudaContext, ThatIsNotPrimaryStaysCurrentAndItsStreamsAreRefused) {
  if (program::entry_point("cuCtxCreate_v2") == nullptr)
    GTEST_SKIP() << "The fake CUDA has only primary contexts.";
  void* context = nullptr;
  Stream stream = nullptr;
  program::call("cuCtxCreate_v2", &context, 0U, 0);
  program::call("cuStreamCreate", &stream, 0U);
  use_every_library();
  EXPECT_REFUSED(opx::DeviceError, StreamScope(stream), "context");
  EXPECT_EQ(program::current_context(), context);
  program::call("cuCtxDestroy_v2", context);
}

}  // namespace
}  // namespace opx_test
