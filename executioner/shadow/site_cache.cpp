#include "executioner/shadow/site_cache.hpp"

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "executioner/profiling/regions.hpp"
#include "support/process/known_stacks.hpp"
#include "support/process/lifetime.hpp"

namespace opx::shadow {
namespace {

constexpr std::uint64_t first_sampled_calls = 64;
constexpr std::uint64_t sampling_period = 32;

struct CachedSite {
  const Op* op;
  const char* file;
  int line;
  DType dtype;
  StackMark stack;
  /// The regions that were open at the latest call, and the row for those.
  RegionPath regions;
  profiler::ShadowSite found;
  std::uint64_t calls = 1;
};

struct SiteCache {
  static constexpr std::size_t most_in_bucket = 48;

  std::array<std::vector<CachedSite>, 251> buckets;
};

}  // namespace

[[gnu::noinline]] CallSite site_of(const Op& op, const Site& site, DType dtype) {
  const void* const frame = __builtin_frame_address(0);
  const auto look_up = [&] { return profiler::find_shadow_site(op.name, site, dtype, current_caller()); };
  auto& buckets = PerThread<SiteCache>::get().buckets;
  const std::uintptr_t hash = reinterpret_cast<std::uintptr_t>(&op) +
                              reinterpret_cast<std::uintptr_t>(frame) +
                              static_cast<std::uintptr_t>(site.line);
  std::vector<CachedSite>& bucket = buckets[hash % buckets.size()];
  RegionPath regions = open_regions();
  for (CachedSite& cached : bucket) {
    if (cached.op != &op || cached.line != site.line || cached.file != site.file || cached.dtype != dtype ||
        !cached.stack.matches(frame))
      continue;
    if (cached.regions != regions) {
      if (cached.regions == nullptr || regions == nullptr || *cached.regions != *regions)
        cached.found = look_up();
      cached.regions = std::move(regions);
    }
    ++cached.calls;
    return {cached.found, cached.calls > first_sampled_calls && cached.calls % sampling_period != 0};
  }
  const profiler::ShadowSite found = look_up();
  if (bucket.size() < SiteCache::most_in_bucket) {
    if (StackMark stack(frame); stack.matches(frame))
      bucket.push_back({&op, site.file, site.line, dtype, std::move(stack), std::move(regions), found});
  }
  return {found};
}

}  // namespace opx::shadow
