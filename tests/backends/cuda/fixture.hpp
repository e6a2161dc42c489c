#pragma once

#include "support/messages.hpp"

namespace opx_test {

using opx::Device;
using opx::cuda::DevicePointer;
using opx::cuda::Stream;
using opx::cuda::StreamScope;
namespace linalg = opx::linalg;

inline constexpr std::int64_t mebibyte = 1 << 20;

/// Runs a test as `OPX_DEVICE=cuda` alone would: the GPU is the default device, and ops don't wait for it.
class OnGpu : public FreshSettings {
 protected:
  void SetUp() override {
    FreshSettings::SetUp();
    enter_device(gpu);
    opx::cuda::set_sync(false);
  }
  void TearDown() override { leave_device(); }
};

}  // namespace opx_test
