#include "executioner/profiling/range_watch.hpp"

#include <cmath>

#include "executioner/profiling/reporter.hpp"
#include "opx/workspace.hpp"

namespace opx {

void watch_range(const Observation& observation) {
  const Call& call = observation.call;
  const Array* const result = observation.result;
  if (result == nullptr || call.op->panics == Panics::never || !dtypes::inexact.has(result->dtype()) ||
      result->size() == 0)
    return;
  const ModeScope unobserved(Mode::disabled);
  const NoWorkspaceScope unattached;
  const auto run = [&](const char* op, const Array& x, const Attributes& options = {}) {
    return execute(op, {x}, options, call.site)[0];
  };
  const auto range_of = [&](const Array& x) {
    if (x.size() == 0) return profiler::Range();
    return profiler::Range{run("norm_min", x).item<double>(call.site),
                           run("norm_max", x).item<double>(call.site)};
  };
  Array values = dtypes::complexes.has(result->dtype()) ? run("abs", *result) : *result;
  profiler::Range range = range_of(values);
  const bool all_finite = std::isfinite(range.greatest);
  if (!all_finite || range.least == 0) {
    values = run("choose", values, {{"condition", cond::finite() && cond::not_equal(0)}});
    range = range_of(values);
  }
  // Half of the least subnormal is a tie, which rounds to 0.
  const auto count_up_to = [&](double half_of_least) -> std::int64_t {
    if (range.least == 0 || range.least > half_of_least) return 0;
    return run("count", values, {{"condition", cond::abs_less_equal(half_of_least)}})
        .item<std::int64_t>(call.site);
  };
  const profiler::VanishingCounts vanishing{values.size(), count_up_to(0x1p-25), count_up_to(0x1p-134)};
  if (reporter_is_due) start_reporter();
  profiler::record_range(call.op->name, call.site, current_caller(),
                         {result->dtype(), range, vanishing, all_finite});
}

}  // namespace opx
