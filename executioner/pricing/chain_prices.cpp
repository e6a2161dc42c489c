#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "executioner/pricing/layout_fixes.hpp"
#include "executioner/pricing/replacements.hpp"
#include "executioner/pricing/rewrite_prices.hpp"

namespace opx::pricing {
namespace {

using profiler::SiteKey;

/// How often the run went through a stretch, and how long that took.
struct Passes {
  double count = 0;
  double ns = 0;
};

/// A sequence has only the first passes through a stretch, so the profile's counts stand for the rest. Each
/// call that the profile has counted goes to one stretch at most.
class UnclaimedCalls {
 public:
  explicit UnclaimedCalls(const profiler::Totals& totals) : totals_(totals) {}

  /// A stretch has run no more often than its rarest large step.
  [[nodiscard]] Passes passes_through(const OpSequence& steps, Stretch stretch) const {
    double count = HUGE_VAL;
    double ns = 0;
    for (const auto& [key, bytes] : large_calls_in(steps, stretch)) {
      const auto site = totals_.sites.find(key.first);
      if (site == totals_.sites.end() || !site->second.layouts.contains(key.second)) return {};
      const profiler::LayoutTotals& calls = site->second.layouts.at(key.second);
      const auto claimed = claimed_bytes_.find(key);
      const auto all_bytes = static_cast<double>(calls.bytes);
      count = std::min(count, (all_bytes - (claimed != claimed_bytes_.end() ? claimed->second : 0)) / bytes);
      ns += calls.working_ns() * bytes / all_bytes;
    }
    if (!std::isfinite(count) || count < 0.5) return {};
    return {count, count * ns};
  }

  void claim(const OpSequence& steps, Stretch stretch, double passes) {
    for (const auto& [key, bytes] : large_calls_in(steps, stretch)) claimed_bytes_[key] += passes * bytes;
  }

 private:
  using Bytes = std::map<std::pair<SiteKey, profiler::CallKind>, double>;

  static Bytes large_calls_in(const OpSequence& steps, Stretch stretch) {
    Bytes bytes;
    for (const Step& step : std::span(steps).subspan(stretch.first, stretch.size())) {
      if (step.kind.size_class != 0) bytes[{step.site, step.kind}] += static_cast<double>(step.bytes);
    }
    return bytes;
  }

  const profiler::Totals& totals_;
  Bytes claimed_bytes_;
};

struct Candidate {
  const Dataflow* flow;
  Replacement replacement;
  Passes passes;

  [[nodiscard]] const SiteKey& first_site() const { return flow->steps[replacement.stretch.first].site; }
  [[nodiscard]] const SiteKey& last_site() const { return flow->steps[replacement.stretch.end - 1].site; }
};

std::vector<std::string> functions_of(const OpSequence& steps, const profiler::Totals& totals) {
  std::vector<std::string> functions;
  for (const Step& step : steps) {
    const auto site = totals.sites.find(step.site);
    functions.push_back(step.site.file + ' ' + (site != totals.sites.end() ? site->second.function : ""));
  }
  return functions;
}

/// Neural ops go first, since they are faster than the same steps fused.
std::vector<Candidate> candidates_in(const std::vector<Dataflow>& flows, const profiler::Totals& totals,
                                     const Budget& budget) {
  std::vector<Candidate> found;
  UnclaimedCalls unclaimed(totals);
  const auto take = [&](const Dataflow& flow, Replacement replacement) {
    const Passes passes = unclaimed.passes_through(flow.steps, replacement.stretch);
    unclaimed.claim(flow.steps, replacement.stretch, passes.count);
    if (passes.count > 0) found.push_back({&flow, std::move(replacement), passes});
  };
  for (const Dataflow& flow : flows) {
    // The same line may have other size classes, which together matter.
    const auto is_wanted = [&](Stretch stretch) {
      return budget.matters(4 * unclaimed.passes_through(flow.steps, stretch).ns);
    };
    for (std::size_t first = 0; first < flow.steps.size() && !budget.is_spent(); ++first) {
      std::optional<Replacement> neural = neural_op_from(flow, first, is_wanted);
      if (!neural) continue;
      first = neural->stretch.end - 1;
      take(flow, *std::move(neural));
    }
  }
  for (const Dataflow& flow : flows) {
    const std::vector<std::string> functions = functions_of(flow.steps, totals);
    const auto is_claimed = [&](std::size_t step) {
      return flow.steps[step].kind.size_class != 0 &&
             unclaimed.passes_through(flow.steps, {step, step + 1}).count == 0;
    };
    for (std::size_t first = 0, end = 0; first < flow.steps.size() && !budget.is_spent(); ++first) {
      for (end = first; end < flow.steps.size() && !is_claimed(end);) ++end;
      std::optional<Replacement> fusion = fusion_from(flow, first, end, functions);
      if (!fusion) continue;
      first = fusion->stretch.end - 1;
      take(flow, *std::move(fusion));
    }
  }
  return found;
}

/// Returns how much memory the program's other ops go through between two passes. They push a chain's
/// intermediate arrays out of the caches, which one op in its place doesn't have.
std::size_t bytes_between_passes(const Candidate& candidate) {
  // Less than this stays in a core's own cache, and more than that empties the shared one.
  constexpr std::int64_t least_bytes = 256 << 10;
  constexpr std::int64_t most_bytes = 32 << 20;
  const OpSequence& steps = candidate.flow->steps;
  const Stretch stretch = candidate.replacement.stretch;
  std::int64_t moved = 0;
  // A sequence may end before its loop comes round, and then its first steps stand for the rest of the loop.
  for (std::size_t i = stretch.end; !is_same_call(steps[i % steps.size()], steps[stretch.first]); ++i)
    moved += std::min(steps[i % steps.size()].bytes, 2 * most_bytes);
  // An eviction reads and writes each byte. A program also goes through the blocks that are idle in the pool.
  const std::int64_t bytes =
      std::min({moved / 2, 2 * profiler::memory_gauge(Device::cpu()).peak.load(), most_bytes});
  return bytes < least_bytes ? 0 : static_cast<std::size_t>(bytes);
}

/// Returns the saving for one pass through the stretch, at its own size.
Saving time_candidate(const Candidate& candidate, const Budget& budget) {
  const Dataflow& flow = *candidate.flow;
  const Stretch stretch = candidate.replacement.stretch;
  std::vector<std::size_t> used = flow.leaves_of(stretch);
  const std::size_t leaves = used.size();
  for (std::size_t step = stretch.first; step < stretch.end; ++step) used.push_back(flow.result_of(step));
  Samples layouts;
  for (const std::size_t value : used) layouts.push_back(flow.layout(value));
  const std::optional<double> scale =
      shrink_to_bounds(layouts, candidate.passes.ns / candidate.passes.count,
                       flow.is(stretch.first, "linalg.gemm"), budget.most_bytes());
  if (!scale) return {};

  std::vector<Array> values(flow.layouts().size());
  std::vector<Array> outs(values.size());
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (i < leaves) {
      values[used[i]] = varied_operand(layouts[i], 0.5, 1.5, i);
      // A real mask adds 0 to the scores that it keeps, and `attention` skips such a mask.
      if (used[i] == candidate.replacement.mask && dtypes::floats.has(layouts[i].dtype))
        values[used[i]] = varied_operand(layouts[i], 0, 0, i);
    } else if (flow.steps[stretch.first + i - leaves].call.has_out) {
      outs[used[i]] = synthetic_operand(layouts[i], Device::cpu());
    }
  }
  const auto step_by_step = [&] {
    flow.run(stretch, values, &outs);
    for (const std::size_t result : std::span(used).subspan(leaves)) values[result] = {};
  };
  Saving whole;
  whole.add(saving_of(
                step_by_step, [&] { candidate.replacement.run(values, outs); }, Device::cpu(),
                budget.for_calls_of(candidate.passes.ns), bytes_between_passes(candidate)),
            *scale);
  return whole;
}

std::string key_of(const Candidate& candidate) {
  const Stretch stretch = candidate.replacement.stretch;
  std::string key = candidate.replacement.code;
  for (const Step& step : std::span(candidate.flow->steps).subspan(stretch.first, stretch.size()))
    key += fmt::format(" {} {}", step.site.line, signature_of(step.site.op, step.arrays));
  return key;
}

std::string advice_on(const Candidate& candidate) {
  const SiteKey& first = candidate.first_site();
  const SiteKey& last = candidate.last_site();
  const Replacement& replacement = candidate.replacement;
  const std::string file = last.file.substr(last.file.rfind('/') + 1);
  const std::string extent = last.file != first.file   ? fmt::format("from here to {}:{}", file, last.line)
                             : last.line != first.line ? fmt::format("from here to line {}", last.line)
                                                       : "that start here";
  const bool fuses = replacement.op == "fuse";
  constexpr std::size_t most_named = 6;
  std::string names;
  for (std::size_t i = 0; i < std::min(replacement.stretch.size(), most_named); ++i)
    names +=
        fmt::format("{}{}", i == 0 ? "" : ", ", candidate.flow->steps[replacement.stretch.first + i].site.op);
  if (replacement.stretch.size() > most_named) names += ", ...";
  return fmt::format("{} the {} ops {} ({}) {} `{}`.", fuses ? "Put" : "Replace", replacement.stretch.size(),
                     extent, names, fuses ? "in one" : "with", replacement.code);
}

}  // namespace

std::vector<profiler::Rewrite> chain_rewrites(const profiler::Totals& totals,
                                              const std::vector<OpSequence>& sequences,
                                              const Budget& budget) {
  const std::vector<Dataflow> flows(sequences.begin(), sequences.end());
  std::vector<Candidate> candidates = candidates_in(flows, totals, budget);
  std::ranges::stable_sort(candidates, std::greater(), [](const Candidate& each) { return each.passes.ns; });

  struct Sum {
    profiler::Rewrite rewrite;
    Saving saving;
  };
  std::map<std::pair<SiteKey, std::string>, Sum> sums;
  for (const Candidate& candidate : candidates) {
    profiler::Rewrite& rewrite = sums[{candidate.first_site(), candidate.replacement.op}].rewrite;
    if (rewrite.advice.empty())
      rewrite = {
          .site = candidate.first_site(), .kind = candidate.replacement.op, .advice = advice_on(candidate)};
    rewrite.calls += candidate.passes.count;
    rewrite.ns += candidate.passes.ns;
  }
  for (const Candidate& candidate : candidates) {
    Sum& sum = sums.at({candidate.first_site(), candidate.replacement.op});
    if (!budget.matters(sum.rewrite.ns) || !budget.matters(4 * candidate.passes.ns)) continue;
    const std::optional<Saving> each =
        kept_saving(key_of(candidate), budget, [&] { return time_candidate(candidate, budget); });
    if (each) sum.saving.add_at_most(*each, candidate.passes.count, candidate.passes.ns);
  }
  std::vector<profiler::Rewrite> rewrites;
  for (auto& [key, sum] : sums) {
    sum.rewrite.lost_ns = sum.saving.ns;
    if (sum.saving.is_sure()) rewrites.push_back(std::move(sum.rewrite));
  }
  return rewrites;
}

}  // namespace opx::pricing
