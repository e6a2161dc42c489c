#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>
#include <string>

#include "opx/config.hpp"

namespace opx::test {

/// Runs a test on one Highway target, from the default settings, whatever the environment or other tests set.
class OnEachTarget : public testing::TestWithParam<std::int64_t> {
 public:
  static std::string name(const testing::TestParamInfo<std::int64_t>& target) {
    return hwy::TargetName(target.param);
  }

 protected:
  void SetUp() override {
    select(GetParam());
    set_mode(Mode::disabled);
    set_panic({});
  }

  void TearDown() override {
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

}  // namespace opx::test

/// Declares a suite for `TEST_P` that runs on every target that the machine has.
#define OPX_SUITE_ON_EACH_TARGET(Suite)                                                           \
  using Suite = OnEachTarget;                                                                     \
  INSTANTIATE_TEST_SUITE_P(Target, Suite, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()), \
                           OnEachTarget::name)
