#include "profiler/chains.hpp"

#include <algorithm>
#include <set>

#include "array/elements/convert.hpp"

namespace opx::profiler {
namespace {

double result_bytes(const Sample& sample) {
  if (sample.arrays.empty()) return 0;
  auto bytes = static_cast<double>(size_of(sample.arrays.back().dtype));
  for (const std::int64_t extent : sample.arrays.back().shape) bytes *= static_cast<double>(extent);
  return bytes;
}

void count_up(Chain& chain, const Totals& totals) {
  const auto calls = static_cast<double>(chain.counts.calls);
  double ticks = 0;
  double bytes = 0;
  for (const SiteKey& step : chain.steps) {
    const SiteTotals& site = totals.sites.at(step);
    ticks += static_cast<double>(site.counts.ticks) * calls / static_cast<double>(site.counts.calls);
    if (&step != &chain.steps.back()) bytes += 2 * result_bytes(site.leading().sample) * calls;
  }
  chain.counts.ticks = convert<std::int64_t>(ticks);
  chain.counts.bytes = convert<std::int64_t>(bytes);
}

}  // namespace

std::vector<Chain> chains_of(const Totals& totals) {
  std::vector<std::pair<std::array<SiteKey, 2>, std::int64_t>> links(totals.links.begin(),
                                                                     totals.links.end());
  std::stable_sort(links.begin(), links.end(),
                   [](const auto& left, const auto& right) { return left.second > right.second; });
  std::map<SiteKey, SiteKey> next;
  std::set<SiteKey> followers;
  for (const auto& [sites, calls] : links) {
    const auto& [first, second] = sites;
    // A link may have been counted since the sites were read.
    if (!totals.sites.contains(first) || !totals.sites.contains(second)) continue;
    if (next.contains(first) || followers.contains(second)) continue;
    const SiteKey* end = &second;
    while (next.contains(*end)) end = &next.at(*end);
    if (*end == first) continue;  // This link would close a cycle, as a loop's body does.
    next.emplace(first, second);
    followers.insert(second);
  }

  std::vector<Chain> chains;
  for (const auto& link : next) {
    if (followers.contains(link.first)) continue;
    Chain chain{{link.first}, {.calls = INT64_MAX}};
    while (next.contains(chain.steps.back())) {
      const SiteKey& step = next.at(chain.steps.back());
      chain.counts.calls = std::min(chain.counts.calls, totals.links.at({chain.steps.back(), step}));
      chain.steps.push_back(step);
    }
    count_up(chain, totals);
    chains.push_back(std::move(chain));
  }
  return chains;
}

}  // namespace opx::profiler
