#include "profiler/ranges.hpp"

namespace opx::profiler {
namespace {

constexpr std::size_t most_range_steps = 32;

/// Merges neighbouring steps, which frees half of the history.
void halve_history(RangeTotals& totals) {
  std::vector<Range> halved((totals.history.size() + 1) / 2);
  for (std::size_t step = 0; step < totals.history.size(); ++step)
    halved[step / 2].widen(totals.history[step]);
  totals.history = std::move(halved);
  totals.calls_per_step *= 2;
}

}  // namespace

void RangeTotals::add(const RangeReading& reading) {
  dtype = reading.dtype;
  if (calls % calls_per_step == 0) {
    if (history.size() == most_range_steps) halve_history(*this);
    history.emplace_back();
  }
  history.back().widen(reading.range);
  vanishing += reading.vanishing;
  ++calls;
  if (!reading.all_finite && first_not_finite == 0) first_not_finite = calls;
}

void RangeTotals::merge(RangeTotals other) {
  while (calls_per_step < other.calls_per_step) halve_history(*this);
  while (other.calls_per_step < calls_per_step) halve_history(other);
  history.resize(std::max(history.size(), other.history.size()));
  for (std::size_t step = 0; step < other.history.size(); ++step) history[step].widen(other.history[step]);
  vanishing += other.vanishing;
  calls += other.calls;
  if (first_not_finite == 0 || (other.first_not_finite != 0 && other.first_not_finite < first_not_finite))
    first_not_finite = other.first_not_finite;
}

}  // namespace opx::profiler
