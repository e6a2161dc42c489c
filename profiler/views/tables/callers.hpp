// These views split a site's time among its callers, and say which caller a finding belongs to.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "profiler/views/model/profile.hpp"
#include "profiler/views/tables/findings.hpp"

namespace opx::profiler::views {

struct CallerShare {
  /// The detail has the further callers, if all the calls have the same.
  Cell name;
  double ns = 0;
  double lost_ns = 0;
};

/// A report's sampled stacks, by site.
class SampledCallers {
 public:
  explicit SampledCallers(const Profile& profile);

  [[nodiscard]] std::vector<Row> of(const Row& site) const;
  /// Splits the site's time, the greatest share first, at the nearest frame in which its stacks differ. If
  /// they are all the same it splits by region, and if those are too it returns nothing.
  [[nodiscard]] std::vector<CallerShare> shares_of(const Row& site) const;
  /// Names the caller whose flagged calls took longest, or returns "" if none is known.
  [[nodiscard]] std::string flagged_caller_of(const Row& site) const;

 private:
  std::map<std::string, std::vector<Row>> by_site_;
};

/// Returns `findings_of(profile)`, in which each finding's first facts name its caller.
ReportFindings findings_with_callers(const Profile& profile);

/// Returns the sites and the accesses to single elements, each above its callers. Lines rank by their time.
Table costliest_sites(const Profile& profile);
/// Returns the same for only the sites that have several callers.
Table caller_table(const Profile& profile);

}  // namespace opx::profiler::views
