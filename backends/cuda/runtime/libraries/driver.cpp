#include "backends/cuda/runtime/libraries/driver.hpp"

#include <fmt/format.h>

#include <cmath>

namespace opx::cuda {
namespace {

const char* meaning_of(CUresult status) {
  switch (status) {
    case CUDA_ERROR_NO_DEVICE: return "there is no CUDA device. Check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case CUDA_ERROR_STUB_LIBRARY:
      return "libcuda.so.1 is the toolkit's stub, and not the NVIDIA driver. Take it off the loader's path";
    case CUDA_ERROR_DEINITIALIZED:
      return "the process is ending, and the NVIDIA driver has shut down. Finish GPU work before main "
             "returns";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_LAUNCH_FAILED:
      return "a kernel has failed, and this process can't use the device again. OPX_SYNC=1 stops at the op "
             "that is to blame; check any memory given to cuda::wrap";
    default: return "the NVIDIA driver refused a call";
  }
}

}  // namespace

template <>
void throw_failure(const char* entry_point, CUresult status) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw_out_of_memory(entry_point);
  const char* name = nullptr;
  driver().get_error_name.unchecked(status, &name);
  throw DeviceFault(fmt::format("{} ({} gave {}).", meaning_of(status), entry_point,
                                name != nullptr ? name : fmt::format("error {}", static_cast<int>(status))));
}

int driver_version() {
  int version = 0;
  driver().get_version(&version);
  return version;
}

int attribute_of(CUdevice_attribute which, CUdevice handle) {
  int value = 0;
  driver().device_attribute(&value, which, handle);
  return value;
}

int architecture_of(CUdevice handle) {
  return 10 * attribute_of(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle) +
         attribute_of(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle);
}

std::int64_t ns_between(CUevent earlier, CUevent later) {
  float milliseconds = 0;
  driver().elapsed_time(&milliseconds, earlier, later);
  return std::llround(milliseconds * 1e6);
}

Library toolkit_library(const char* title, const char* cuda_13_file, const char* cuda_12_file) {
  constexpr int least_architecture_of_13 = 75;
  bool runs_13 = driver_version() >= 13000;
  int count = 0;
  driver().device_count(&count);
  for (int index = 0; index < count; ++index) {
    CUdevice handle = 0;
    driver().device_get(&handle, index);
    runs_13 = runs_13 && architecture_of(handle) >= least_architecture_of_13;
  }
  if (runs_13) {
    return {title,
            {cuda_13_file, cuda_12_file},
            "Install it from CUDA 12 or 13, and put its folder in LD_LIBRARY_PATH."};
  }
  return {title,
          {cuda_12_file},
          "The driver or a card is too old for CUDA 13's, so install it from CUDA 12, and put its folder in "
          "LD_LIBRARY_PATH."};
}

}  // namespace opx::cuda
