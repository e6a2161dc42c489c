// Here NVIDIA's own NVRTC runs beside the fake driver, which can load none of its kernels.

#include <filesystem>

#include "fake_cuda/rig.hpp"
#include "opx/opx.hpp"

namespace opx_test {
namespace {

std::string error_of_an_op(const opx::Array& x) {
  try {
    opx::exp(x);
    return "none";
  } catch (const opx::DeviceError& error) {
    return error.what();
  }
}

// NVRTC 13.0 crashes if it is called after its own destructors, which it registers at its first compile.
TEST(RealNvrtc, IsNotCalledOnceItHasShutDown) {
  const std::string folder =
      OPX_TOOLKIT_DIR "/lib" + std::string(std::filesystem::exists(OPX_TOOLKIT_DIR "/lib64") ? "64" : "");
  if (!std::filesystem::exists(folder + "/libnvrtc.so.13"))
    GTEST_SKIP() << "there is no NVRTC 13 in " << folder;
  const auto body = [] {
    static const opx::Array x = opx::empty({4}, {.device = opx::Device::cuda()});
    std::atexit([] { std::cerr << error_of_an_op(x); });
    return error_of_an_op(x);
  };
  expect_in_child({{"LD_LIBRARY_PATH", folder + ":" OPX_FAKE_CUDA_DIR}, {"OPX_CACHE_DIR", "/dev/null"}}, body,
                  "CUDA_ERROR_INVALID_IMAGE.*the process is ending");
}

}  // namespace
}  // namespace opx_test
