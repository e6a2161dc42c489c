#include "executioner/pricing/savings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <exception>
#include <map>
#include <vector>

#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/pricing/op_sequences.hpp"
#include "support/common/clock.hpp"
#include "support/process/lifetime.hpp"

namespace opx::pricing {
namespace {

double thread_cpu_ns() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e9 * static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec);
}

double wall_ns() { return static_cast<double>(Clock::nanoseconds()); }

void insert_in_order(std::vector<double>& sorted, double value) {
  sorted.insert(std::upper_bound(sorted.begin(), sorted.end(), value), value);
}

/// Other programs slow a thread even while it has the core, through the caches and the units that they share.
/// That comes and goes, so the fastest fifth of the rounds repeats far better than all of them do.
Saving quietest_saving(std::vector<Round> rounds, double least_ns) {
  std::ranges::sort(rounds, {}, [](const Round& round) { return round.before_ns + round.after_ns; });
  rounds.resize(std::max<std::size_t>(rounds.size() / 5, 5));
  std::vector<double> befores;
  std::vector<double> gains;
  for (const Round& round : rounds) {
    insert_in_order(befores, round.before_ns);
    insert_in_order(gains, round.before_ns - round.after_ns);
  }
  return {befores[rounds.size() / 2], gains[rounds.size() / 2], least_ns};
}

struct KeptSavings {
  std::mutex mutex;
  std::map<std::string, std::optional<Saving>> by_key;
  std::uint64_t epoch = 0;
};

const LockedAcrossFork<KeptSavings> kept_savings_fork_lock;

}  // namespace

Saving settled_saving(const std::function<Round()>& play, double budget_ns) {
  // With fewer rounds, even a win in all of them could be chance more than once in a hundred times.
  constexpr std::size_t fewest_rounds = 7;
  constexpr std::size_t most_rounds = 201;
  constexpr double precision = 0.02;
  constexpr double deviations_for_99_percent = 2.33;
  std::vector<Round> played;
  std::vector<double> befores;
  std::vector<double> gains;
  for (double spent_ns = 0;;) {
    const Round round = played.emplace_back(play());
    insert_in_order(befores, round.before_ns);
    insert_in_order(gains, round.before_ns - round.after_ns);
    spent_ns += round.cost_ns;
    const std::size_t count = gains.size();
    if (count < fewest_rounds) continue;
    // These are the sign test's bounds on the median, which no slow round can move far.
    const auto rounds = static_cast<double>(count);
    const auto outside = static_cast<std::size_t>(
        std::max(0.0, (rounds - 1 - deviations_for_99_percent * std::sqrt(rounds)) / 2));
    const double least_ns = gains[outside];
    const double most_ns = gains[count - 1 - outside];
    const double negligible_ns = precision * befores[count / 2];
    // A few rounds may agree only because they all fell in one slow spell.
    const bool is_precise = most_ns - least_ns < negligible_ns && spent_ns > budget_ns / 2;
    if (most_ns < negligible_ns || is_precise || count == most_rounds || spent_ns > budget_ns)
      return quietest_saving(std::move(played), least_ns);
  }
}

double time_of(const Work& work, Device device, std::int64_t calls) {
  if (injected_timer != nullptr) return injected_timer(work);
  if (!is_cpu(device)) wait_for_queued("timing", {});
  const double cpu_start = thread_cpu_ns();
  const double wall_start = wall_ns();
  for (std::int64_t call = 0; call < calls; ++call) work();
  if (!is_cpu(device)) wait_for_queued("timing", {});
  const double wall = wall_ns() - wall_start;
  const double cpu = thread_cpu_ns() - cpu_start;
  // Some sandboxes advance the thread's clock only every few milliseconds.
  return std::max(is_cpu(device) && cpu > 0 ? std::min(cpu, wall) : wall, 1.0) / static_cast<double>(calls);
}

Saving saving_of(const Work& before, const Work& after, Device device, double budget_ns,
                 std::size_t evicted_bytes) {
  const double turn_ns = std::max(50e3, budget_ns / 500);
  // Each turn starts with a call that takes the caches back, unless its arrays are beyond them anyway.
  constexpr double longest_cached_ns = 4e6;
  const std::array ways{&before, &after};
  std::array<double, 2> call_ns{};
  for (std::size_t way = 0; way < 2; ++way) {
    // The first call takes fresh pages, and may compile a kernel.
    const double first_ns = time_of(*ways[way], device);
    call_ns[way] = first_ns < 3 * longest_cached_ns ? time_of(*ways[way], device) : first_ns;
  }
  const double longer_ns = std::max(call_ns[0], call_ns[1]);
  const std::int64_t calls = evicted_bytes > 0 ? 1 : 1 + static_cast<std::int64_t>(turn_ns / longer_ns);
  const std::int64_t warming_calls = longer_ns < longest_cached_ns ? 1 : 0;
  std::vector<unsigned char> others(evicted_bytes);
  const Work evict = [&] {
    constexpr std::size_t cache_line = 64;
    for (std::size_t at = 0; at < others.size(); at += cache_line) ++others[at];
  };
  std::size_t leader = 0;
  const auto play = [&] {
    leader = 1 - leader;
    double evicting_ns = 0;
    for (const std::size_t way : {leader, 1 - leader}) {
      if (warming_calls > 0) (*ways[way])();
      if (evicted_bytes > 0) evicting_ns += time_of(evict, Device::cpu());
      call_ns[way] = time_of(*ways[way], device, calls);
    }
    return Round{call_ns[0], call_ns[1],
                 (call_ns[0] + call_ns[1]) * static_cast<double>(calls + warming_calls) + evicting_ns};
  };
  return settled_saving(play, budget_ns);
}

bool Budget::matters(double ns) const { return ns >= std::max(recorded_ns_ / 100, 100e3); }

double Budget::for_calls_of(double ns) const {
  // A short run shouldn't wait many times as long for its report.
  return std::clamp(std::min(4 * ns, 500e6 * ns / recorded_ns_), 2e6, 200e6);
}

void Budget::allow(double ns) {
  cpu_deadline_ = thread_cpu_ns() + ns;
  // Waiting for a GPU or for a busy machine takes no CPU time.
  wall_deadline_ = wall_ns() + 4 * ns;
}

bool Budget::is_spent() const { return thread_cpu_ns() > cpu_deadline_ || wall_ns() > wall_deadline_; }

std::unique_lock<std::mutex> lock_measurements() {
  return std::unique_lock(process_wide<KeptSavings>().mutex);
}

std::optional<Saving> kept_saving(const std::string& key, const Budget& budget,
                                  const std::function<Saving()>& measure) {
  constexpr std::size_t most_kept = 1024;
  auto& kept = process_wide<KeptSavings>().by_key;
  if (const auto lock = lock_measurements(); process_wide<KeptSavings>().epoch != sequence_epoch()) {
    process_wide<KeptSavings>().epoch = sequence_epoch();
    kept.clear();
  }
  if (const auto found = kept.find(key); found != kept.end()) return found->second;
  if (budget.is_spent()) return std::nullopt;
  std::optional<Saving> saving;
  try {
    saving = measure();
  } catch (const std::exception&) {
    // The ops don't run on made-up arrays, and so there is no advice.
  }
  const auto lock = lock_measurements();
  if (kept.size() == most_kept) kept.clear();
  return kept[key] = saving;
}

}  // namespace opx::pricing
