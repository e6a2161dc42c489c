#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>
#include <string>
#include <vector>

#include "support/gpu.hpp"
#include "support/sanitized.hpp"
#include "support/view.hpp"

namespace opx::test {

using opx_test::by_device;
using opx_test::on_gpu;
using opx_test::sanitized;

/// Stands for the GPU among Highway's targets, each of which is one bit.
inline constexpr std::int64_t cuda_target = 0;

/// Runs a test on one target, from the default settings, whatever the environment or other tests set.
class OnTarget : public testing::Test {
 protected:
  void enter(std::int64_t target) {
    select(target);
    set_mode(Mode::disabled);
    set_panic({});
    opx_test::enter_device(target == cuda_target ? Device::cuda() : Device::cpu());
  }

  void TearDown() override {
    opx_test::leave_device();
    set_threads(threads_);
    select(0);
  }

 private:
  static void select(std::int64_t target) {
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().DeInit();
  }

  int threads_ = threads();
};

class OnEachTarget : public OnTarget, public testing::WithParamInterface<std::int64_t> {
 public:
  static std::string name(const testing::TestParamInfo<std::int64_t>& target) {
    return target.param == cuda_target ? "cuda" : hwy::TargetName(target.param);
  }

 protected:
  void SetUp() override { enter(GetParam()); }
};

/// A fixture for suites that need hundreds of GPU kernels. It skips the GPU under a sanitizer, which sees
/// only the host code that other suites run too.
class SweepOnEachTarget : public OnEachTarget {
 protected:
  void SetUp() override {
    if (sanitized() && GetParam() == cuda_target) GTEST_SKIP() << "Too many kernels for a sanitizer.";
    OnEachTarget::SetUp();
  }
};

inline std::vector<std::int64_t> cpu_targets() {
  std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  // An instrumented library has one target, which is the best short of AVX-512.
  if (sanitized()) return {targets.front() == HWY_AVX3 && targets.size() > 1 ? targets[1] : targets.front()};
  return targets;
}

inline std::vector<std::int64_t> all_targets() {
  std::vector<std::int64_t> targets = cpu_targets();
  targets.push_back(cuda_target);
  return targets;
}

template <class Op>
testing::AssertionResult bits_ignore_threads(const Op& op) {
  set_threads(1);
  const Bytes alone = bytes_of(op());
  for (const int count : {2, 7}) {
    set_threads(count);
    if (bytes_of(op()) != alone)
      return testing::AssertionFailure() << "the bits differ on " << count << " threads";
  }
  return testing::AssertionSuccess();
}

}  // namespace opx::test

/// Declares a suite for `TEST_P` that runs on each of the targets.
#define OPX_SUITE_ON(targets, Suite, Fixture) \
  using Suite = Fixture;                      \
  INSTANTIATE_TEST_SUITE_P(Target, Suite, testing::ValuesIn(targets), OnEachTarget::name)

/// Declares a suite that runs on every Highway target that the machine has, and on the GPU.
#define OPX_SUITE_ON_EACH_TARGET(Suite) OPX_SUITE_ON(all_targets(), Suite, SweepOnEachTarget)
/// Declares a suite for features that only the CPU has, such as threads.
#define OPX_SUITE_ON_EACH_CPU_TARGET(Suite) OPX_SUITE_ON(cpu_targets(), Suite, OnEachTarget)
