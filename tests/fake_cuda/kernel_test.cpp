#include <nvrtc.h>
#include <xmmintrin.h>

#include <array>
#include <cmath>
#include <numeric>
#include <thread>

#include "fake_cuda/rig.hpp"

namespace opx_test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

struct Compiled {
  nvrtcResult status;
  std::string log;
  std::string cubin;
  std::string ptx;
};

Compiled compile(const std::string& source, const char* option = "--gpu-architecture=sm_90") {
  nvrtcProgram program = nullptr;
  ok(nvrtcCreateProgram(&program, source.c_str(), "test.cu", 0, nullptr, nullptr));
  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    ok(get_size(program, &size));
    std::string bytes(size, '\0');
    ok(get(program, bytes.data()));
    return bytes;
  };
  Compiled compiled = {nvrtcCompileProgram(program, 1, &option),
                       fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog),
                       fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN), fetch(nvrtcGetPTXSize, nvrtcGetPTX)};
  ok(nvrtcDestroyProgram(&program));
  return compiled;
}

CUresult load(const std::string& image) {
  CUmodule module = nullptr;
  return cuModuleLoadData(&module, image.data());
}

/// Compiles and loads a kernel. In `body`, `t` is the thread's index.
CUfunction kernel(const std::string& parameters, const std::string& body, const std::string& before = "") {
  const Compiled compiled = compile(before + "extern \"C\" __global__ void __launch_bounds__(256) tested(" +
                                    parameters + ") {\n const unsigned t = threadIdx.x;\n" + body + "}");
  if (compiled.status != NVRTC_SUCCESS) throw std::runtime_error(compiled.log);
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  ok(cuModuleLoadData(&module, compiled.cubin.data()));
  ok(cuModuleGetFunction(&function, module, "tested"));
  return function;
}

template <class... Arguments>
CUresult launch(CUfunction function, unsigned blocks, unsigned threads, Arguments... arguments) {
  std::array<void*, sizeof...(Arguments)> pointers = {&arguments...};
  return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, nullptr, pointers.data(), nullptr);
}

/// Returns the status of the wait after a launch. The launch itself must succeed.
template <class... Arguments>
std::string outcome(CUfunction function, Arguments... arguments) {
  ok(launch(function, 1, 256, arguments...));
  return name_of(cuStreamSynchronize(nullptr));
}

using FakeCudaCompiler = OnDevice;
using FakeCudaKernel = OnDevice;

TEST_F(FakeCudaCompiler, RefusesAWrongSourceOrOption) {
  const Compiled wrong = compile("int f() { return undeclared; }");
  EXPECT_EQ(wrong.status, NVRTC_ERROR_COMPILATION);
  EXPECT_THAT(wrong.log, HasSubstr("undeclared"));
  EXPECT_EQ(compile("#include <cmath>").status, NVRTC_ERROR_COMPILATION);
  EXPECT_EQ(compile("", "-O3").status, NVRTC_ERROR_INVALID_OPTION);
  EXPECT_EQ(compile("", "--gpu-architecture=sm_91").status, NVRTC_ERROR_INVALID_OPTION);
}

TEST_F(FakeCudaCompiler, LoadsOnlyAWholeImageForThisCard) {
  std::string cubin = compile("").cubin;
  EXPECT_EQ(load(cubin), CUDA_SUCCESS);
  ++cubin.back();
  EXPECT_EQ(load(cubin), CUDA_ERROR_INVALID_IMAGE);
  EXPECT_EQ(load("junk"), CUDA_ERROR_INVALID_IMAGE);
  EXPECT_EQ(load(compile("", "--gpu-architecture=sm_80").cubin), CUDA_ERROR_NO_BINARY_FOR_GPU);

  const Compiled older = compile("", "--gpu-architecture=compute_80");
  EXPECT_EQ(older.cubin, "");
  EXPECT_EQ(load(older.ptx), CUDA_SUCCESS);
}

TEST_F(FakeCudaKernel, LimitsOfALaunchAreChecked) {
  CUfunction function = kernel("int", "");
  EXPECT_EQ(launch(function, 1, 256, 0), CUDA_SUCCESS);
  EXPECT_EQ(launch(function, 1, 257, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(function, 0, 256, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(function, 1U << 31, 256, 0), CUDA_ERROR_INVALID_VALUE);

  const std::string bytes = "template <int size> struct Bytes { char bytes[size]; };";
  EXPECT_EQ(launch(kernel("Bytes<4096>", "", bytes), 1, 1, std::array<char, 4096>{}), CUDA_SUCCESS);
  EXPECT_EQ(launch(kernel("Bytes<4097>", "", bytes), 1, 1, std::array<char, 4097>{}),
            CUDA_ERROR_INVALID_VALUE);

  use_device(1);
  EXPECT_EQ(launch(function, 1, 256, 0), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(FakeCudaKernel, RunsAtTheWaitWithTheParametersOfTheLaunch) {
  struct {
    int* target;
    int value;
  } arguments = {pinned(0), 7};
  CUfunction function = kernel("const __grid_constant__ Arguments a", "*a.target = a.value;",
                               "struct Arguments { int* target; int value; };");
  void* pointer = &arguments;
  ok(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, &pointer, nullptr));
  arguments.value = 8;
  EXPECT_EQ(*arguments.target, 0);
  ok(cuStreamSynchronize(nullptr));
  EXPECT_EQ(*arguments.target, 7);
}

TEST_F(FakeCudaKernel, EveryThreadRunsOnceAndNotInOrder) {
  std::vector<unsigned> all(3 * 100);
  std::iota(all.begin(), all.end(), 0);
  auto* order = allocated<unsigned>(all.size());
  ok(launch(kernel("unsigned long long* next, unsigned* order",
                   "order[atomicAdd(next, 1)] = blockIdx.x * 100 + t;"),
            3, 100, uploaded<unsigned long long>({0}), order));
  const std::vector<unsigned> seen = downloaded(order, all.size());
  EXPECT_THAT(seen, testing::UnorderedElementsAreArray(all));
  EXPECT_NE(seen.front() / 100, 0);
  EXPECT_NE(seen.front() % 100 / 32, 0);
  EXPECT_NE(seen.front() % 100 % 32, 0);
}

/// Returns each block's sum of its thread indices, added by shuffles and then in shared memory.
std::vector<float> block_sums(const std::string& barrier) {
  constexpr unsigned blocks = 20;
  auto* sums = allocated<float>(blocks);
  ok(launch(kernel("float* sums", R"(
    __shared__ float of_warps[8];
    unsigned sum = t;
    for (unsigned delta = 16; delta > 0; delta /= 2) sum += __shfl_down_sync(~0U, sum, delta);
    if (t % 32 == 0) of_warps[t / 32] = sum;
    )" + barrier + R"(
    if (t != 0) return;
    sums[blockIdx.x] = 0;
    for (float part : of_warps) sums[blockIdx.x] += part;)"),
            blocks, 256, sums));
  return downloaded(sums, blocks);
}

TEST_F(FakeCudaKernel, AMissingBarrierSpoilsEveryBlock) {
  EXPECT_THAT(block_sums("__syncthreads();"), Each(255 * 256 / 2));
  EXPECT_THAT(block_sums(""), Each(IsNan()));
}

TEST_F(FakeCudaKernel, ThreadsMayShareADevice) {
  std::array<std::jthread, 3> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      use_device(0);
      EXPECT_THAT(block_sums("__syncthreads();"), Each(255 * 256 / 2));
    });
  }
}

TEST_F(FakeCudaKernel, AShuffleFromBeyondTheWarpGivesTheCallersValue) {
  auto* got = allocated<unsigned>(64);
  ok(launch(kernel("unsigned* got", "got[t] = __shfl_down_sync(~0U, t, 3);"), 1, 64, got));
  const std::vector<unsigned> values = downloaded(got, 64);
  EXPECT_THAT(std::vector(&values[27], &values[34]), ElementsAre(30, 31, 29, 30, 31, 35, 36));
}

TEST_F(FakeCudaKernel, ThreadsThatDontMeetAreAFault) {
  const auto expect_fault = [](const std::string& body, const std::string& reason) {
    expect_in_child(
        {}, [&] { return outcome(kernel("int", body), 0); }, reason + ".*CUDA_ERROR_LAUNCH_FAILED");
  };
  expect_fault("if (t != 77) __syncthreads();", "never reach");
  expect_fault("if (t != 77) __shfl_down_sync(~0U, t, 1);", "never reach");
  expect_fault("if (t < 32) __syncthreads();\n else __syncthreads();", "different barriers");
  expect_fault("__shfl_down_sync(0xFFFF, t, 1);", "leaves out its caller");
  EXPECT_EQ(outcome(kernel("int", "if (t < 16) __shfl_down_sync(0xFFFF, t, 1);"), 0), "CUDA_SUCCESS");
}

TEST_F(FakeCudaKernel, TouchesOnlyItsDevicesLiveMemory) {
  const auto copy = [](const float* from, float* to) {
    return outcome(kernel("const float* from, float* to", "to[t] = from[t];"), from, to);
  };
  const auto expect_fault = [](const std::function<std::string()>& body, const std::string& reason) {
    expect_in_child({}, body, reason + ".*in tested.*CUDA_ERROR_ILLEGAL_ADDRESS");
  };
  auto* whole = allocated<float>(256);
  auto* too_short = allocated<float>(255);
  auto* freed = allocated<float>(256);
  use_device(1);
  auto* foreign = allocated<float>(256);
  use_device(0);
  std::vector<float> on_host(256);

  expect_fault([&] { return copy(too_short, whole); }, "outside every live allocation, by thread 255");
  expect_fault([&] { return copy(whole, too_short); }, "outside every live allocation, by thread 255");
  expect_fault([&] { return copy(whole - 1, whole); }, "outside every live allocation, by thread 0");
  expect_fault([&] { return copy(on_host.data(), whole); }, "outside every live allocation");
  expect_fault([&] { return copy(foreign, whole); }, "another device's");
  expect_fault([&] { return ok(cuMemFree(address_of(freed))), copy(freed, whole); }, "outside every live");
  expect_fault(
      [&] { return outcome(kernel("float* x", "__shared__ float s[255]; s[t] = 1; *x = s[0];"), whole); },
      "outside a shared or local array");
  EXPECT_EQ(copy(freed, whole), "CUDA_SUCCESS");
}

TEST_F(FakeCudaKernel, AVectorMustBeAlignedAndWhollyInside) {
  const auto read_pack = [](int offset) {
    return outcome(kernel("float* x", "const Pack pack = *(Pack*)x; *x = pack.values[3];",
                          "struct alignas(16) Pack { float values[4]; };"),
                   allocated<float>(11) + offset);
  };
  expect_in_child(
      {}, [&] { return read_pack(2); }, "CUDA_ERROR_MISALIGNED_ADDRESS");
  expect_in_child(
      {}, [&] { return read_pack(8); }, "CUDA_ERROR_ILLEGAL_ADDRESS");
  EXPECT_EQ(read_pack(4), "CUDA_SUCCESS");
}

TEST_F(FakeCudaKernel, AFaultSticksToItsDevice) {
  const auto body = [] {
    std::string statuses = outcome(kernel("int", ""), 0);
    CUdeviceptr address = 0;
    statuses += ' ' + name_of(cuMemAlloc(&address, 1));
    use_device(1);
    return statuses + ' ' + name_of(cuMemAlloc(&address, 1));
  };
  expect_in_child({{"OPX_FAKE_CUDA_FAULT", "kernel_fault"}}, body,
                  "fault on device 0.*CUDA_ERROR_ILLEGAL_ADDRESS CUDA_ERROR_ILLEGAL_ADDRESS CUDA_SUCCESS");
}

TEST_F(FakeCudaKernel, HasAFloatingPointModeOfItsOwn) {
  float* x = uploaded<float>({0x1p-126F, 1});
  ok(launch(kernel("float* x", "x[0] /= 2; x[1] += 0x1p-30F;"), 1, 1, x));
  const unsigned usual = _mm_getcsr();
  constexpr unsigned unusual = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_ROUND_UP;
  _mm_setcsr(unusual);
  const std::vector<float> results = downloaded(x, 2);
  const unsigned afterwards = _mm_getcsr();
  _mm_setcsr(usual);
  EXPECT_THAT(results, ElementsAre(0x1p-127F, 1));
  EXPECT_EQ(afterwards, unusual);
}

TEST_F(FakeCudaKernel, HalvesRoundToNearestEven) {
  const std::vector<float> values = {-0.0F,      0x1p-25F,    0x1.8p-24F, 0x1.ffcp-15F,
                                     0x1.002p0F, -0x1.006p0F, 65519,      65520};
  float* x = uploaded(values);
  auto* halves = allocated<unsigned short>(values.size());
  ok(launch(kernel("float* x, unsigned short* h", "h[t] = f32_to_f16(x[t]); x[t] = f16_to_f32(h[t]);"), 1,
            values.size(), x, halves));
  EXPECT_THAT(downloaded(halves, values.size()),
              ElementsAre(0x8000, 0, 2, 0x400, 0x3C00, 0xBC02, 0x7BFF, 0x7C00));
  EXPECT_THAT(downloaded(x, values.size()),
              ElementsAre(0, 0, 0x1p-23F, 0x1p-14F, 1, -0x1.008p0F, 65504, INFINITY));
}

}  // namespace
}  // namespace opx_test
