#include "executioner/profiling/regions.hpp"

#include "executioner/config/settings.hpp"
#include "opx/profiler.hpp"
#include "profiler/totals.hpp"
#include "support/process/known_stacks.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

/// This isn't strictly a stack, since a program may end regions in any order.
struct OpenRegions {
  std::vector<std::weak_ptr<const RegionPath>> paths;
};

}  // namespace

RegionPath open_regions() {
  auto& paths = PerThread<OpenRegions>::get().paths;
  std::erase_if(paths, [](const auto& path) { return path.expired(); });
  const auto innermost = paths.empty() ? nullptr : paths.back().lock();
  return innermost ? *innermost : nullptr;
}

profiler::Caller current_caller() {
  const RegionPath regions = open_regions();
  return {take_known_call_stack(), regions ? *regions : std::vector<std::string>()};
}

struct profiler::Region::State {
  /// This is the only owner, so that the region ends even if another thread destroys it.
  std::shared_ptr<const RegionPath> path;
  bool recorded = false;
  Counts ops_before;
  std::int64_t started_at = 0;
};

profiler::Region::Region(std::string_view name) : state_(std::make_unique<State>()) {
  constexpr std::size_t longest_name = 200;
  constexpr std::size_t deepest = 64;
  const RegionPath outer = open_regions();
  std::vector<std::string> path = outer ? *outer : std::vector<std::string>();
  if (path.size() < deepest) path.emplace_back(name.substr(0, longest_name));
  state_->path = std::make_shared<RegionPath>(std::make_shared<std::vector<std::string>>(std::move(path)));
  PerThread<OpenRegions>::get().paths.push_back(state_->path);
  state_->recorded = records(mode());
  if (!state_->recorded) return;
  state_->ops_before = own_op_counts();
  state_->started_at = Clock::ticks();
}

profiler::Region::~Region() {
  if (!state_->recorded) return;
  const std::int64_t ticks = Clock::ticks() - state_->started_at;
  const Counts now = own_op_counts();
  const Counts& before = state_->ops_before;
  try {
    record_region(**state_->path, state_->started_at, ticks,
                  {std::max<std::int64_t>(now.calls - before.calls, 0),
                   std::max<std::int64_t>(now.ticks - before.ticks, 0)});
  } catch (const std::bad_alloc&) {
    // The region may be ending because memory has run out, and goes uncounted.
  }
}

}  // namespace opx
