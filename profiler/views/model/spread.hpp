#pragma once

#include <array>
#include <vector>

namespace opx::profiler::views {

/// Pairs of a time and how many calls took about that long, in any order.
using Histogram = std::vector<std::array<double, 2>>;

/// How much of a change in an op's time may be chance. Calls are paired by rank, the slowest with the
/// slowest and in proportion to their numbers, so that calls of many sizes don't pass for noise. A change
/// that a few pairs make is then doubtful, and one that most pairs share is sure.
class Spread {
 public:
  Spread() = default;
  /// There is no spread if either run has no histogram.
  Spread(Histogram before, Histogram after);
  /// Returns a spread that puts this much growth down to chance.
  static Spread of_chance(double growth_ns);

  /// Puts this much of the growth down to the system's time for page faults.
  void excuse_faults(double ns) { fault_growth_ns_ += ns; }
  Spread& operator+=(const Spread& other);

  /// Returns the part of the growth in time that isn't chance. `slowdown` is the share by which the machine
  /// has slowed.
  [[nodiscard]] double sure_growth(double growth_ns, double slowdown) const;

  /// Returns the share by which two thirds of the ops have all slowed, as far as the machine can explain it.
  static double shared_slowdown(const std::vector<Spread>& of_ops);

 private:
  double before_ns_ = 0;
  double chance_ns_ = 0;
  double fault_growth_ns_ = 0;
  double variance_ = 0;
  /// These three leave out the slowest calls, which on a busy machine are those that it paused.
  double trimmed_before_ns_ = 0;
  double trimmed_growth_ns_ = 0;
  double trimmed_variance_ = 0;
};

}  // namespace opx::profiler::views
