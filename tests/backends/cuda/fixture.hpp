#pragma once

#include "engine/checks.hpp"

namespace opx_test {

inline constexpr std::int64_t mebibyte = 1 << 20;

/// As under `OPX_DEVICE=cuda` alone: the GPU is the default device, and ops don't wait for it.
class OnGpu : public FreshSettings {
 protected:
  void SetUp() override {
    FreshSettings::SetUp();
    enter_device(gpu);
    opx::cuda::set_sync(false);
  }
  void TearDown() override { leave_device(); }
};

/// Fixed sites, for finding a call in a panic or a report.
constexpr opx::Site at_line(int line) { return {"app.cpp", line, "main"}; }

}  // namespace opx_test
