#pragma once

// Each thread of a team keeps its part of a result in its own cache. A short op that reads that result is
// faster on the same team, with the same parts, though it would never be worth a team on its own.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace opx::cpu {

/// The last few results that the calling thread's team wrote in equal parts. They are known by address alone,
/// so an entry may be stale, which costs only time.
class SplitResults {
 public:
  /// The fewest bytes of a thread's part that are worth following a team for.
  static constexpr std::int64_t least_share = 16384;

  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_empty() const { return followers_left_ == 0; }

  /// Returns the size of the team that an op should take, which works through this many bytes of x and y. It
  /// is 1 if no team holds them.
  [[nodiscard]] int team_for(const std::byte* x, const std::byte* y, std::int64_t bytes, int allowed) const {
    if (is_empty()) return 1;
    // OpenMP ends the threads that a smaller team leaves over, so an op takes the whole team or none.
    const int writers = std::max(writers_of(x), writers_of(y));
    return writers <= allowed && bytes >= writers * least_share ? writers : 1;
  }

  /// Records the result of an op that was worth its team.
  void note_leader(const std::byte* result, int writers) {
    if (is_empty()) entries_ = {};
    followers_left_ = most_followers;
    record(result, writers);
  }

  /// Records the result of any other op that asked for `team_for`.
  void note_follower(const std::byte* result, int writers) {
    if (is_empty()) return;
    --followers_left_;
    record(result, writers);
  }

  /// Whether short ops should stay off the team for now.
  [[nodiscard]] bool is_paused(Clock::time_point now) const { return now < pause_end_; }

  /// Records the time that a short op took on the team. A long one means that a thread had lost its core, as
  /// on a busy machine, where each short op would wait for a whole time slice.
  void note_time(Clock::time_point start, Clock::time_point end) {
    constexpr std::chrono::milliseconds least_stall{1};
    constexpr std::chrono::seconds longest_pause{1};
    if (end - start < least_stall) return;
    pause_end_ = end + std::min<Clock::duration>(16 * (end - start), longest_pause);
    followers_left_ = 0;
  }

 private:
  /// Waking the team for more short ops would cost more than bringing their data to one core once.
  static constexpr int most_followers = 12;

  struct Entry {
    const std::byte* first;
    int writers;
  };

  [[nodiscard]] int writers_of(const std::byte* first) const {
    for (const Entry& entry : entries_) {
      if (entry.first == first) return entry.writers;
    }
    return 1;
  }

  /// The newest entry comes first, and so hides older ones at its address.
  void record(const std::byte* first, int writers) {
    std::copy_backward(entries_.begin(), entries_.end() - 1, entries_.end());
    entries_[0] = {first, writers};
  }

  std::array<Entry, 16> entries_{};
  int followers_left_ = 0;
  Clock::time_point pause_end_;
};

inline SplitResults& split_results() {
  static constinit thread_local SplitResults results;
  return results;
}

}  // namespace opx::cpu
