#pragma once

// These helpers run a test on a real GPU, or on the fake CUDA that ctest puts first on the loader's path.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

#include <opx/opx.hpp>

namespace opx_test {

inline constexpr opx::Device cpu = opx::Device::cpu();
inline constexpr opx::Device gpu = opx::Device::cuda();

inline bool on_gpu() { return opx::default_device() != cpu; }

inline bool gpu_is_fake() { return opx::cuda::description().find("fake GPU") != std::string::npos; }

/// A call costs far more on a GPU, with its copies there and back, so a sweep makes fewer.
template <class T>
T by_device(T for_cpu, T for_gpu) {
  return on_gpu() ? for_gpu : for_cpu;
}

/// Skips the test if there is no GPU, or fails it if `OPX_TEST_NEEDS_GPU` is set. Call it from `SetUp`.
inline void need_gpu() {
  const std::optional<std::string> problem = opx::cuda::problem();
  if (!problem) return;
  ASSERT_EQ(std::getenv("OPX_TEST_NEEDS_GPU"), nullptr) << *problem;
  GTEST_SKIP() << "No GPU: " << *problem;
}

inline bool test_is_stopped() { return testing::Test::IsSkipped() || testing::Test::HasFatalFailure(); }

/// Sets the default device, and makes each call throw its own panic at once. Call it from `SetUp`.
inline void enter_device(opx::Device device) {
  if (device != cpu) need_gpu();
  if (test_is_stopped()) return;
  opx::set_default_device(device);
  opx::cuda::set_sync(true);
  opx::cuda::set_memory_model(opx::cuda::MemoryModel::immediate);
  opx::cuda::set_tf32(false);
}

/// Waits for the device, so that a late panic fails this test and not the next. Call it from `TearDown`.
inline void leave_device() {
  EXPECT_NO_THROW(opx::synchronize());
  opx::set_default_device(cpu);
}

template <class Fixture = testing::Test>
class OnEachDevice : public Fixture, public testing::WithParamInterface<opx::Device> {
 protected:
  void SetUp() override {
    Fixture::SetUp();
    enter_device(GetParam());
  }
  void TearDown() override {
    leave_device();
    Fixture::TearDown();
  }
};

inline std::string device_name(const testing::TestParamInfo<opx::Device>& device) {
  return device.param == cpu ? "cpu" : "cuda";
}

/// A copy of host memory on the default GPU, to be viewed at any offset and with any strides.
class DeviceBytes {
 public:
  DeviceBytes(const void* first, std::size_t size) {
    const opx::ModeScope unrecorded(opx::Mode::disabled);
    block_ = std::make_shared<opx::Array>(opx::wrap(first, opx::DType::u8, {size}).to(opx::default_device()));
    // The pointer stays valid, since a contiguous array is lent without a copy and never moves.
    first_ = opx::cuda::DevicePointer(*block_).get<std::uint8_t>();
  }

  /// The view keeps the memory alive.
  [[nodiscard]] opx::Array view(std::int64_t byte_offset, opx::DType dtype, const opx::Dims& shape,
                                const opx::Dims& strides = {}) const {
    return opx::cuda::wrap(static_cast<void*>(first_ + byte_offset), dtype, shape, strides, block_);
  }

 private:
  std::shared_ptr<opx::Array> block_;
  std::uint8_t* first_ = nullptr;
};

}  // namespace opx_test

/// Runs the `TEST_P`s of a fixture that derives from `OnEachDevice`.
#define OPX_RUN_ON_EACH_DEVICE(Suite)                                                    \
  INSTANTIATE_TEST_SUITE_P(Device, Suite, testing::Values(opx_test::cpu, opx_test::gpu), \
                           opx_test::device_name)
