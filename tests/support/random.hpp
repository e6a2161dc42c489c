#pragma once

// All of the tests' random choices come from here, so that RapidCheck can shrink a property's failures.

#include <rapidcheck/Random.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>

namespace opx_test {

/// Gives the same choices under every standard library, which the standard distributions don't.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : stream_(seed) {}
  explicit Random(std::string_view seed);

  // Inside `for_all`, these choices shrink: toward the least number, the first entry, and false.

  /// Gives a number from 0 to `limit - 1`.
  std::int64_t below(std::int64_t limit);
  /// Includes both ends.
  std::int64_t between(std::int64_t low, std::int64_t high) { return low + below(high - low + 1); }
  bool one_in(std::int64_t odds) { return below(odds) == odds - 1; }
  bool coin() { return one_in(2); }
  template <class Range>
  auto pick(const Range& choices) {
    return *std::next(std::begin(choices), below(std::ssize(choices)));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }
  template <class Range>
  void shuffle(Range& entries) {
    for (std::int64_t i = std::ssize(entries); i > 1; --i)
      std::swap(entries[i - 1], entries[i - 1 - below(i)]);
  }

  // These are for bulk data, so they follow from the seed and never shrink.

  std::uint64_t bits() { return stream_.next(); }
  double uniform(double low, double high);
  /// Gives a number in [-1, 1] that f32 holds exactly.
  double real();
  Random for_bulk_data() { return Random(bits()); }

 private:
  friend void for_all(const std::string& name, int cases, const std::function<void(Random&)>& property);

  rc::Random stream_;
  bool shrinks_ = false;
};

/// Runs a property, which uses gtest's assertions, on so many cases. If one fails, the test fails with the
/// smallest case that RapidCheck finds. The name is the seed, so that every run has the same cases.
void for_all(const std::string& name, int cases, const std::function<void(Random&)>& property);

/// Returns the messages of the gtest assertions that fail in `action`, and keeps them from failing the test.
std::string failures_of(const std::function<void()>& action);

}  // namespace opx_test

namespace opx::test {
using opx_test::for_all;
using opx_test::Random;
}  // namespace opx::test
