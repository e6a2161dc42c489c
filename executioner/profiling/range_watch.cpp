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
  const Array values = dtypes::complexes.has(result->dtype()) ? run("abs", *result) : *result;
  profiler::Range range = range_of(values);
  const bool all_finite = std::isfinite(range.greatest);
  if (!all_finite || range.least == 0)
    range = range_of(run("choose", values, {{"condition", cond::finite() && cond::not_equal(0)}}));
  if (reporter_is_due) start_reporter();
  profiler::record_range(call.op->name, call.site, result->dtype(), range, all_finite);
}

}  // namespace opx
