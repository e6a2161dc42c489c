#include "support/sweep/sweep.hpp"

#include <fnmatch.h>
#include <gtest/gtest-spi.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "support/targets.hpp"

namespace opx::test {
namespace {

bool is_asked_for(const std::string& op) {
  const char* const patterns = std::getenv("OPX_SWEEP_OPS");
  if (patterns == nullptr) return true;
  std::istringstream list(patterns);
  for (std::string pattern; std::getline(list, pattern, ',');) {
    if (fnmatch(pattern.c_str(), op.c_str(), 0) == 0) return true;
  }
  return false;
}

TEST(OpTable, HasAReferenceForEachOpAndTheSameDTypes) {
  std::vector<std::string> names;
  for (OpInfo& info : ops()) {
    names.push_back(info.name);
    if (!is_asked_for(info.name)) continue;
    std::ranges::sort(info.dtypes);
    int count = 0;
    for (const Reference& reference : all_references()) {
      if (reference.op != info.name) continue;
      ++count;
      EXPECT_EQ(info.dtypes, reference.takes.members()) << info.name;
    }
    // Other tests register ops, which live as long as the process.
    if (info.op_class == "host" && info.name != "check") continue;
    EXPECT_GT(count, 0) << info.name << " has no reference: add one to tests/ops/";
  }
  for (const Reference& reference : all_references()) {
    EXPECT_EQ(std::ranges::count(names, reference.op), 1) << reference.op << " has a reference, but is no op";
  }
}

void negate_one(DType dtype, bool taken, Real wanted, bool in_place = false) {
  Trial("negative", dtype)
      .conduct(
          [=](Trial& trial) {
            const Array x = trial.place({dtype, {1}, {1}});
            const Array result = trial.run({x}, {{"out", in_place ? x : Array()}}).at(0);
            trial.expect(result, {dtype, {1}, {wanted}}, {.ulps = 1});
          },
          taken);
}

TEST(Trial, FailsForEachKindOfFault) {
  negate_one(DType::f32, true, -1 - 0x1p-23L);
  EXPECT_NONFATAL_FAILURE(negate_one(DType::f32, true, -1 - 0x1p-22L), "2 ULP off");
  EXPECT_NONFATAL_FAILURE(negate_one(DType::f32, true, not_a_number), "1 wrong");
  EXPECT_NONFATAL_FAILURE(negate_one(DType::f32, true, -infinity), "1 wrong");
  EXPECT_NONFATAL_FAILURE(negate_one(DType::u64, true, 0x1p64L - 2), "1 wrong");
  EXPECT_NONFATAL_FAILURE(negate_one(DType::f32, true, -1, true), "nothing is written but");
  EXPECT_NONFATAL_FAILURE(negate_one(DType::f32, false, -1), "should have been refused");
  EXPECT_NONFATAL_FAILURE(negate_one(DType::boolean, true, 1), "negative(bool[1])");
  EXPECT_NONFATAL_FAILURE(Trial("negative", DType::f32).conduct([](Trial&) {}, true), "expects nothing");
}

// Dumps and the profiler's cost estimates depend on this.
TEST(OpTable, EveryOpTellsAListenerTheOptionsThatItWasGiven) {
  for (const Reference& reference : all_references()) {
    if (!is_asked_for(reference.op)) continue;
    const DType dtype = reference.takes.has(DType::f32) ? DType::f32 : reference.takes.members().back();
    Trial trial(reference.op, dtype);
    trial.checks_listeners = true;
    trial.conduct(reference.check, true);
  }
}

/// A share of the ops on one target, so that ctest can spread the sweep over the cores.
struct Share {
  std::int64_t target;
  int number;
  int of;
};

void PrintTo(const Share& share, std::ostream* stream) { *stream << share.number << " of " << share.of; }

std::vector<Share> shares() {
  std::vector<Share> found;
  for (const std::int64_t target : all_targets()) {
    const int count = target == cuda_target ? 12 : 1;
    for (int number = 0; number < count; ++number) found.push_back({target, number, count});
  }
  return found;
}

class Sweep : public OnTarget, public testing::WithParamInterface<Share> {
 protected:
  void SetUp() override {
    if (sanitized() && GetParam().target == cuda_target) GTEST_SKIP() << "Too many kernels for a sanitizer.";
    enter(GetParam().target);
  }
};

INSTANTIATE_TEST_SUITE_P(Target, Sweep, testing::ValuesIn(shares()),
                         [](const testing::TestParamInfo<Share>& share) {
                           const std::string target = OnEachTarget::name({share.param.target, 0});
                           return share.param.of == 1 ? target
                                                      : target + "_" + std::to_string(share.param.number);
                         });

TEST_P(Sweep, EveryOpMatchesItsReferenceOrRefusesTheDType) {
  for (const OpInfo& info : ops()) {
    const int lot = std::accumulate(info.name.begin(), info.name.end(), 0);
    if (lot % GetParam().of != GetParam().number || !is_asked_for(info.name)) continue;
    for (const Reference& reference : all_references()) {
      if (reference.op != info.name) continue;
      for (const DType dtype : every_dtype.members()) {
        for (const Form form : {Form::contiguous, Form::strided, Form::broadcast, Form::empty}) {
          Trial(info.name, dtype, form).conduct(reference.check, reference.takes.has(dtype));
        }
      }
    }
  }
}

}  // namespace
}  // namespace opx::test
