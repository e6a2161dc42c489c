#include "profiler/views/model/spread.hpp"

#include <algorithm>
#include <cmath>

#include "profiler/views/model/row.hpp"

namespace opx::profiler::views {
namespace {

/// A scheduler, or a burst of work on another core, holds a program up for no more than about this long.
constexpr double longest_delay_ns = 20e6;

/// Sorts the steps, the slowest last, and returns the number of calls.
double sort_steps(Histogram& steps) {
  std::erase_if(steps, [](const auto& step) { return !(step[1] > 0); });
  std::sort(steps.begin(), steps.end());
  double calls = 0;
  for (auto& [ns, count] : steps) {
    ns = std::min(ns, max_amount);
    calls += count = std::min(count, max_amount);
  }
  return calls;
}

}  // namespace

Spread::Spread(Histogram before, Histogram after) {
  const double calls_before = sort_steps(before);
  const double calls_after = sort_steps(after);
  const double calls = std::min(calls_before, calls_after);
  // More calls of the same sizes must pair up exactly, so that none of their time passes for chance.
  for (auto& [ns, count] : before) count *= calls / calls_before;
  for (auto& [ns, count] : after) count *= calls / calls_after;
  for (double to_trim = std::ceil(std::sqrt(calls)); !before.empty() && !after.empty();) {
    const double pairs = std::min(before.back()[1], after.back()[1]);
    const double growth = after.back()[0] - before.back()[0];
    const double chance = std::min(std::abs(growth), longest_delay_ns);
    const double kept = std::max(pairs - to_trim, 0.0);
    to_trim -= pairs - kept;
    before_ns_ += pairs * before.back()[0];
    variance_ += pairs * chance * chance;
    trimmed_before_ns_ += kept * before.back()[0];
    trimmed_growth_ns_ += kept * growth;
    trimmed_variance_ += kept * chance * chance;
    for (Histogram* const steps : {&before, &after}) {
      if ((steps->back()[1] -= pairs) <= 0) steps->pop_back();
    }
  }
}

Spread Spread::of_chance(double growth_ns) {
  Spread spread;
  spread.chance_ns_ = growth_ns;
  return spread;
}

Spread& Spread::operator+=(const Spread& other) {
  chance_ns_ += other.chance_ns_;
  fault_growth_ns_ += other.fault_growth_ns_;
  before_ns_ += other.before_ns_;
  variance_ += other.variance_;
  trimmed_before_ns_ += other.trimmed_before_ns_;
  trimmed_growth_ns_ += other.trimmed_growth_ns_;
  trimmed_variance_ += other.trimmed_variance_;
  return *this;
}

double Spread::shared_slowdown(const std::vector<Spread>& of_ops) {
  // A shared host can halve its speed for some tenths of a second.
  constexpr double longest_spell_ns = 250e6;
  std::vector<double> slowdowns;
  double before_ns = 0;
  for (const Spread& op : of_ops) {
    before_ns += op.before_ns_;
    if (op.trimmed_before_ns_ > 0) slowdowns.push_back(op.trimmed_growth_ns_ / op.trimmed_before_ns_);
  }
  if (slowdowns.size() < 3) return 0;
  std::sort(slowdowns.begin(), slowdowns.end());
  return std::clamp(slowdowns[(slowdowns.size() - 1) / 3], 0.0, std::min(1.0, longest_spell_ns / before_ns));
}

double Spread::sure_growth(double growth_ns, double slowdown) const {
  constexpr double deviations = 2;
  // A short run can lie wholly inside one slow spell of the machine, which slows some ops more than others.
  const double slow_spell_ns = std::min(0.15 * before_ns_, longest_delay_ns) + slowdown * before_ns_;
  const double trimmed_ns = trimmed_growth_ns_ - deviations * std::sqrt(trimmed_variance_);
  return std::max(growth_ns - chance_ns_ - deviations * std::sqrt(variance_),
                  std::min(trimmed_ns, growth_ns)) -
         slow_spell_ns - fault_growth_ns_;
}

}  // namespace opx::profiler::views
