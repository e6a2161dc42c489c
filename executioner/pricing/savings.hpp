#pragma once

// A saving is measured by running two ways of doing the same work in turn, until the difference is sure.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "opx/device.hpp"

namespace opx::pricing {

/// What the second way saves, for one call or, once scaled and added up, for a site.
struct Saving {
  /// The time of the first way.
  double before_ns = 0;
  /// The saving in the quietest rounds, which is negative if the second way is slower.
  double ns = 0;
  /// The median saving of all rounds is at least this, with 99% confidence.
  double least_ns = 0;

  void add(const Saving& each, double calls) {
    before_ns += each.before_ns * calls;
    ns += each.ns * calls;
    least_ns += each.least_ns * calls;
  }
  /// Adds fewer calls if the program's own were faster, so that no more is lost than was recorded.
  void add_at_most(const Saving& each, double calls, double recorded_ns) {
    if (each.before_ns > 0) add(each, std::min(calls, recorded_ns / each.before_ns));
  }
  void deduct(double cost_ns) {
    ns -= cost_ns;
    least_ns -= cost_ns;
  }
  /// Where arrays happen to lie in memory can make a steady difference of a few percent.
  [[nodiscard]] bool is_sure() const { return least_ns > 0 && ns >= 0.03 * before_ns; }
};

/// The time of one call of each way, and the time that it took to find them.
struct Round {
  double before_ns;
  double after_ns;
  double cost_ns;
};

/// Plays rounds until the saving is surely negligible, or is precise and has taken half of `budget_ns`, or
/// has taken all of it.
Saving settled_saving(const std::function<Round()>& play, double budget_ns);

using Work = std::function<void()>;

/// A test may set this, to make up the time of one run of any work.
inline double (*injected_timer)(const Work& work) = nullptr;

/// Returns the thread's CPU time for the work, which leaves out what other programs take. On a GPU it is the
/// time until the work is done.
double time_of(const Work& work, Device device, std::int64_t calls = 1);

/// `evicted_bytes` of other memory are written before each timed call, in place of the program's other ops.
Saving saving_of(const Work& before, const Work& after, Device device, double budget_ns,
                 std::size_t evicted_bytes = 0);

/// What one report may spend, and what is worth its time.
class Budget {
 public:
  Budget(double recorded_ns, double most_bytes) : recorded_ns_(recorded_ns), most_bytes_(most_bytes) {}

  /// The most memory that one timing's arrays may take.
  [[nodiscard]] double most_bytes() const { return most_bytes_; }
  /// Whether calls that took this long could lose enough to be a finding.
  [[nodiscard]] bool matters(double ns) const;
  /// Returns the time for one comparison. Calls that took a greater share of the run get more.
  [[nodiscard]] double for_calls_of(double ns) const;

  /// Gives the calling thread this much more time.
  void allow(double ns);
  [[nodiscard]] bool is_spent() const;

 private:
  double recorded_ns_;
  double most_bytes_;
  double cpu_deadline_ = 0;
  double wall_deadline_ = 0;
};

/// Keeps a fork from copying a half-written measurement. Nothing is timed while it is held.
std::unique_lock<std::mutex> lock_measurements();

/// Returns what an earlier report of this profile measured under this key, or else measures it if there is
/// time. Returns nothing if `measure` throws.
std::optional<Saving> kept_saving(const std::string& key, const Budget& budget,
                                  const std::function<Saving()>& measure);

}  // namespace opx::pricing
