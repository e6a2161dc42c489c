#pragma once

// These helpers act as a program with CUDA code of its own. They load the driver and NVRTC at run time, so
// they build without CUDA's headers. The calls are cuda.h's and nvrtc.h's, with handles as plain pointers.

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include <opx/opx.hpp>

namespace opx_test::program {

using opx::cuda::Stream;

/// Returns null if neither the driver nor NVRTC has the function.
inline void* entry_point(const std::string& name) {
  for (const char* file : {"libcuda.so.1", "libnvrtc.so.13", "libnvrtc.so.12"}) {
    void* const library = dlopen(file, RTLD_NOW);
    if (void* const symbol = library != nullptr ? dlsym(library, name.c_str()) : nullptr) return symbol;
  }
  return nullptr;
}

/// The arguments must have the sizes of the parameters.
template <class... Arguments>
void call(const std::string& name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(entry_point(name));
  if (function == nullptr) throw std::runtime_error(name + " wasn't found");
  if (const int status = function(arguments...))
    throw std::runtime_error(name + " gave " + std::to_string(status));
}

inline void* current_context() {
  void* context = nullptr;
  call("cuCtxGetCurrent", &context);
  return context;
}

/// Makes a device's primary context current for a block, as the CUDA runtime does for good.
class PrimaryContext {
 public:
  explicit PrimaryContext(int index = 0) {
    void* context = nullptr;
    call("cuDeviceGet", &device_, index);
    call("cuDevicePrimaryCtxRetain", &context, device_);
    call("cuCtxPushCurrent_v2", context);
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext() {
    void* context = nullptr;
    call("cuCtxPopCurrent_v2", &context);
  }

  /// Returns a name such as "sm_90".
  [[nodiscard]] std::string architecture() const {
    constexpr int compute_capability_major = 75;
    constexpr int compute_capability_minor = 76;
    int major = 0;
    int minor = 0;
    call("cuDeviceGetAttribute", &major, compute_capability_major, device_);
    call("cuDeviceGetAttribute", &minor, compute_capability_minor, device_);
    return "sm_" + std::to_string(10 * major + minor);
  }

 private:
  int device_ = 0;
};

/// Returns a stream that synchronises with no other, not even the legacy default stream.
inline Stream new_stream(int index = 0) {
  constexpr unsigned non_blocking = 1;
  const PrimaryContext context(index);
  Stream stream = nullptr;
  call("cuStreamCreate", &stream, non_blocking);
  return stream;
}

/// Waits through the driver, so that opx doesn't know of the wait.
inline void wait_for(Stream stream) {
  const PrimaryContext context;
  call("cuStreamSynchronize", stream);
}

/// The memory is never freed.
inline float* allocate_floats(std::size_t count, int index = 0) {
  const PrimaryContext context(index);
  float* first = nullptr;
  call("cuMemAlloc_v2", &first, count * sizeof(float));
  return first;
}

/// Sets element i of `y` to `factor * x[i] + slope * i`. With no `x`, it reads nothing.
struct Ramp {
  const float* x = nullptr;
  std::int64_t x_increment = 1;
  float* y = nullptr;
  std::int64_t y_increment = 1;
  std::int64_t size = 0;
  float factor = 1;
  float slope = 1;
};

inline void* compile_ramp(const PrimaryContext& context) {
  constexpr const char* source = R"(
struct Ramp {
  const float* x;
  long x_increment;
  float* y;
  long y_increment;
  long size;
  float factor;
  float slope;
};
extern "C" __global__ void __launch_bounds__(256) ramp(const __grid_constant__ Ramp arguments) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  if (i >= arguments.size) return;
  const float x = arguments.x != nullptr ? arguments.x[i * arguments.x_increment] : 0.0F;
  arguments.y[i * arguments.y_increment] = arguments.factor * x + arguments.slope * static_cast<float>(i);
}
)";
  const std::string architecture = "--gpu-architecture=" + context.architecture();
  const char* const options[]{architecture.c_str(), "--std=c++20", "--fmad=false", "-default-device"};
  void* program = nullptr;
  call("nvrtcCreateProgram", &program, source, "ramp.cu", 0, nullptr, nullptr);
  call("nvrtcCompileProgram", program, static_cast<int>(std::size(options)), &options[0]);
  std::size_t size = 0;
  call("nvrtcGetCUBINSize", program, &size);
  std::string image(size, '\0');
  call("nvrtcGetCUBIN", program, image.data());
  call("nvrtcDestroyProgram", &program);

  void* module = nullptr;
  void* function = nullptr;
  call("cuModuleLoadData", &module, image.data());
  call("cuModuleGetFunction", &function, module, "ramp");
  return function;
}

/// Queues the kernel on a stream, which must belong to the first GPU.
inline void launch(Ramp ramp, Stream stream) {
  const PrimaryContext context;
  static void* const function = compile_ramp(context);
  void* parameters = &ramp;
  const auto blocks = static_cast<unsigned>((ramp.size + 255) / 256);
  call("cuLaunchKernel", function, blocks, 1U, 1U, 256U, 1U, 1U, 0U, stream, &parameters, nullptr);
}

/// Adds i to element i of the lease.
inline void add_ramp(const opx::cuda::DevicePointer& lease) {
  float* const first = lease.get<float>();
  launch({first, lease.increment(), first, lease.increment(), lease.size()}, lease.stream());
}

}  // namespace opx_test::program
