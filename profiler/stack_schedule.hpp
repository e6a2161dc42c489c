#pragma once

#include <algorithm>
#include <cstdint>

namespace opx::profiler {

/// Picks the calls of one row whose stacks are taken. Those are its first calls, its long ones, and the short
/// ones that cover one of some points on the row's running time. The gaps between the points are random,
/// since a fixed gap could fall in step with the program's loop.
class StackSchedule {
 public:
  static constexpr int first_calls = 64;
  /// In ticks, so about 16 ms. A stack takes a few microseconds, or some ten once an op has emptied the
  /// caches.
  static constexpr std::int64_t longest_gap = std::int64_t{48} << 20;

  /// `total` is the time of all the row's calls, the latest included.
  [[nodiscard]] bool is_due(std::int64_t total) const { return total >= due_; }

  /// Moves past the latest call, which was due, and returns the time that its stack stands for. It uses no
  /// floats, which would set the program's flags.
  std::int64_t take(std::int64_t total, std::int64_t ticks) {
    if (taken_ < first_calls) {
      if (++taken_ == first_calls) due_ = total + next_gap();
      return std::max<std::int64_t>(ticks, 1);
    }
    // A row may also have calls that were queued on a GPU, which bring their own stacks.
    due_ = std::max(due_, total - ticks + 1);
    if (ticks >= gap_bound()) {
      due_ += ticks;
      return ticks;
    }
    std::int64_t weight = 0;
    for (; due_ <= total; due_ += next_gap()) weight += gap_bound() / 2;
    if (taken_ < first_calls + 2 * stacks_per_doubling) ++taken_;
    return weight;
  }

 private:
  static constexpr int stacks_per_doubling = 32;

  /// The gaps start at a quarter of their full length, so that a short run has enough stacks.
  [[nodiscard]] std::int64_t gap_bound() const {
    return (longest_gap / 4) << ((taken_ - first_calls) / stacks_per_doubling);
  }

  std::int64_t next_gap() {
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    return 1 + static_cast<std::int64_t>(random_ >> 32U) % gap_bound();
  }

  std::int64_t due_ = INT64_MIN;
  int taken_ = 0;
  std::uint64_t random_ = 1;
};

}  // namespace opx::profiler
