#include "support/random.hpp"

#include <gtest/gtest-spi.h>
#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

namespace opx_test {
namespace {

std::uint64_t hash_of(std::string_view text) {
  std::uint64_t hash = 0;
  for (const char letter : text) hash = hash * 131 + static_cast<unsigned char>(letter);
  return hash;
}

}  // namespace

Random::Random(std::string_view seed) : Random(hash_of(seed)) {}

std::int64_t Random::below(std::int64_t limit) {
  // At the nominal size, the first cases draw from the whole range too.
  if (shrinks_) return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::int64_t>(0, limit));
  return static_cast<std::int64_t>(bits() >> 1U) % limit;
}

double Random::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11U) * 0x1p-53;
}

double Random::real() { return static_cast<double>(bits() % ((2U << 20U) + 1)) * 0x1p-20 - 1; }

void for_all(const std::string& name, int cases, const std::function<void(Random&)>& property) {
  const auto one_case = [&] {
    const auto seeds = rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>());
    Random random(*rc::gen::noShrink(seeds));
    random.shrinks_ = true;
    const std::string failures = failures_of([&] { property(random); });
    if (!failures.empty()) RC_FAIL(failures);
  };
  // rc::check takes its seed and its number of cases only from the environment.
  rc::detail::TestListenerAdapter silent;
  const rc::detail::TestResult result = rc::detail::checkProperty(
      rc::detail::toProperty(one_case), {}, {.seed = hash_of(name), .maxSuccess = cases}, silent, {});
  if (rc::detail::FailureResult failure; result.match(failure)) {
    FAIL() << name << " fails after " << failure.numSuccess << " cases and "
           << failure.reproduce.shrinkPath.size() << " shrinks:\n"
           << failure.description;
  }
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << name << ": " << result;
}

std::string failures_of(const std::function<void()>& action) {
  testing::TestPartResultArray results;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&results);
    action();
  }
  testing::Message text;
  for (int i = 0; i < results.size(); ++i) {
    if (results.GetTestPartResult(i).failed()) text << results.GetTestPartResult(i);
  }
  return text.GetString();
}

}  // namespace opx_test
