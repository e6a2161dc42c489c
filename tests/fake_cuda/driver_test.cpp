#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "fake_cuda/rig.hpp"

namespace opx_test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;
using Byte = unsigned char;

CUresult set(Byte* first, Byte value, CUstream stream, std::size_t count = 1) {
  return cuMemsetD8Async(address_of(first), value, count, stream);
}

std::string count_devices() {
  int count = 0;
  return name_of(cuDeviceGetCount(&count));
}

TEST(FakeCudaDriver, WorksOnlyBetweenInitAndExitInTheSameProcess) {
  expect_in_child({}, count_devices, "CUDA_ERROR_NOT_INITIALIZED");
  const auto exit_late = [] {
    std::atexit([] { std::cerr << ", then " << count_devices(); });
    ok(cuInit(0));
    return count_devices();
  };
  expect_in_child({}, exit_late, "CUDA_SUCCESS, then CUDA_ERROR_DEINITIALIZED");

  ok(cuInit(0));
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(_exit(cuInit(0)), testing::ExitedWithCode(CUDA_ERROR_NOT_INITIALIZED), "");
}

TEST(FakeCudaDriver, TheEnvironmentDescribesTheMachine) {
  const auto describe = [] {
    int version = 0;
    int count = 0;
    int minor = 0;
    use_device(2);
    ok(cuDriverGetVersion(&version));
    ok(cuDeviceGetCount(&count));
    ok(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
    return testing::PrintToString(std::vector{version, count, minor});
  };
  expect_in_child(
      {{"OPX_FAKE_CUDA_DRIVER", "12040"}, {"OPX_FAKE_CUDA_DEVICES", "3"}, {"OPX_FAKE_CUDA_ARCH", "86"}},
      describe, "12040, 3, 6");
  expect_in_child(
      {{"OPX_FAKE_CUDA_DEVICES", "0"}}, [] { return name_of(cuInit(0)); }, "CUDA_ERROR_NO_DEVICE");
}

TEST(FakeCudaDriver, LogsEachCall) {
  const auto body = [] {
    use_device(0);
    allocated<Byte>(5);
    return "";
  };
  expect_in_child({{"OPX_FAKE_CUDA_LOG", "/dev/stderr"}}, body,
                  "^cuInit\ncuDevicePrimaryCtxRetain\ncuCtxSetCurrent\ncuMemAlloc_v2 bytes=5\n$");
}

using FakeCudaContext = OnDevice;
using FakeCudaMemory = OnDevice;
using FakeCudaStream = OnDevice;

TEST_F(FakeCudaContext, EachThreadHasAStack) {
  CUdevice device = -1;
  ok(cuCtxPushCurrent(context_of(1)));
  ok(cuCtxGetDevice(&device));
  EXPECT_EQ(device, 1);
  std::thread([&] {
    EXPECT_EQ(cuCtxGetDevice(&device), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(cuCtxPopCurrent(nullptr), CUDA_ERROR_INVALID_CONTEXT);
  }).join();
  ok(cuCtxPopCurrent(nullptr));
  ok(cuCtxGetDevice(&device));
  EXPECT_EQ(device, 0);
}

TEST_F(FakeCudaContext, AnotherContextsThingsAreRefused) {
  CUstream stream = new_stream();
  CUevent event = recorded_on(stream);
  Byte* memory = allocated<Byte>(1);
  use_device(1);
  EXPECT_EQ(set(allocated<Byte>(1), 0, stream), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(set(memory, 0, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuEventRecord(event, nullptr), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(cuStreamWaitEvent(nullptr, event, 0), CUDA_SUCCESS);
}

TEST_F(FakeCudaContext, ADestroyedStreamIsRefused) {
  CUstream stream = new_stream();
  ok(cuStreamDestroy(stream));
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(FakeCudaMemory, IsPoisonedWhenNew) {
  EXPECT_THAT(downloaded(allocated<float>(9), 9), Each(IsNan()));
  EXPECT_THAT(downloaded(allocated<double>(9), 9), Each(IsNan()));
}

TEST_F(FakeCudaMemory, TheHostCantTouchIt) {
  const int key = pkey_alloc(0, 0);
  if (key < 0) GTEST_SKIP() << "this machine has no memory protection keys";
  pkey_free(key);
  const volatile int* memory = uploaded<int>({7});
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // The default action must end the process, not a sanitizer's report.
  EXPECT_EXIT((std::signal(SIGSEGV, SIG_DFL), std::exit(*memory)), testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(FakeCudaMemory, ACopyMustLieWithinOneLiveAllocation) {
  Byte* memory = allocated<Byte>(8);
  std::vector<Byte> host(9);
  EXPECT_EQ(set(memory, 0, nullptr, 9), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyHtoDAsync(address_of(memory + 1), host.data(), 8, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyHtoDAsync(address_of(host.data()), host.data(), 8, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyDtoHAsync(memory, address_of(memory), 8, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyDtoHAsync(host.data(), address_of(memory), 8, nullptr), CUDA_SUCCESS);
  ok(cuMemFreeAsync(address_of(memory), nullptr));
  EXPECT_EQ(set(memory, 0, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemFreeAsync(address_of(memory), nullptr), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(FakeCudaMemory, RunsOutUntilAFreeHasRun) {
  const auto body = [] {
    CUdeviceptr address = 0;
    ok(cuMemAllocAsync(&address, 600, nullptr));
    ok(cuMemFreeAsync(address, nullptr));
    const std::string before = name_of(cuMemAllocAsync(&address, 600, nullptr));
    ok(cuStreamSynchronize(nullptr));
    return before + ' ' + name_of(cuMemAllocAsync(&address, 1000, nullptr));
  };
  expect_in_child({{"OPX_FAKE_CUDA_MEMORY", "1000"}}, body, "CUDA_ERROR_OUT_OF_MEMORY CUDA_SUCCESS");
}

/// One stream allocates and frees a block, and another uses it.
std::string lend_block(bool after_allocation, bool before_free) {
  CUstream owner = new_stream();
  CUstream user = new_stream();
  CUdeviceptr address = 0;
  ok(cuMemAllocAsync(&address, 1, owner));
  if (after_allocation) ok(cuStreamWaitEvent(user, recorded_on(owner), 0));
  ok(cuMemsetD8Async(address, 0, 1, user));
  // Once eager work has failed, so do these.
  CUevent used = nullptr;
  cuEventCreate(&used, 0);
  cuEventRecord(used, user);
  if (before_free) cuStreamWaitEvent(owner, used, 0);
  cuMemFreeAsync(address, owner);
  return name_of(cuStreamSynchronize(user));
}

TEST_F(FakeCudaMemory, AUseMustBeOrderedBetweenAllocationAndFree) {
  for (const char* eager : {"0", "1"}) {
    const Variables variables = {{"OPX_FAKE_CUDA_EAGER", eager}};
    expect_in_child(
        variables, [] { return lend_block(true, true); }, "^CUDA_SUCCESS");
    expect_in_child(
        variables, [] { return lend_block(false, true); }, "isn't ordered after.*ILLEGAL_ADDRESS");
    expect_in_child(
        variables, [] { return lend_block(true, false); }, "isn't ordered.*free|free that isn't ordered");
  }
}

TEST_F(FakeCudaStream, AWaitRunsOnlyWhatItIsOrderedAfter) {
  Byte* memory = uploaded<Byte>({0});
  CUstream writer = new_stream();
  CUstream reader = new_stream();
  ok(set(memory, 1, writer));
  CUevent written = recorded_on(writer);
  ok(set(memory, 2, writer));
  EXPECT_THAT(downloaded(memory, 1, reader), ElementsAre(0));
  EXPECT_EQ(cuEventQuery(written), CUDA_ERROR_NOT_READY);

  ok(cuStreamWaitEvent(reader, written, 0));
  EXPECT_THAT(downloaded(memory, 1, reader), ElementsAre(1));
  EXPECT_EQ(cuEventQuery(written), CUDA_SUCCESS);
}

TEST_F(FakeCudaStream, OnlyBlockingStreamsTakeTurnsWithTheLegacyOne) {
  Byte* memory = uploaded<Byte>({0, 0, 0});
  ok(set(memory, 1, new_stream(CU_STREAM_DEFAULT)));
  ok(set(memory + 1, 1, new_stream()));
  EXPECT_THAT(downloaded(memory, 3, new_stream(CU_STREAM_DEFAULT)), ElementsAre(0, 0, 0));
  ok(set(memory + 2, 1, nullptr));
  EXPECT_THAT(downloaded(memory, 3, new_stream()), ElementsAre(0, 0, 0));
  EXPECT_THAT(downloaded(memory, 3, new_stream(CU_STREAM_DEFAULT)), ElementsAre(1, 0, 1));
}

TEST_F(FakeCudaStream, CopiesTouchHostMemoryAsLateAsTheyMay) {
  const CUdeviceptr memory = address_of(allocated<int>(1));
  int source = 1;
  int* target = pinned(0);
  ok(cuMemcpyHtoDAsync(memory, &source, sizeof(int), nullptr));
  ok(cuMemcpyDtoHAsync(target, memory, sizeof(int), nullptr));
  source = 2;
  EXPECT_EQ(*target, 0);
  ok(cuStreamSynchronize(nullptr));
  EXPECT_EQ(*target, 2);
}

TEST_F(FakeCudaStream, AFullQueueRunsItsOldestWork) {
  CUstream stream = new_stream();
  CUevent first = recorded_on(stream);
  for (int queued = 1; queued < 1024; ++queued) recorded_on(stream);
  EXPECT_EQ(cuEventQuery(first), CUDA_ERROR_NOT_READY);
  recorded_on(stream);
  EXPECT_EQ(cuEventQuery(first), CUDA_SUCCESS);
}

}  // namespace
}  // namespace opx_test
