#pragma once

// A layout's price is what the best change of layout saves at a site, less the copies that it takes.

#include <array>
#include <map>
#include <vector>

#include "executioner/pricing/layout_fixes.hpp"
#include "executioner/pricing/savings.hpp"

namespace opx::pricing {

/// A figure for each of a call's arrays: its inputs, and then `out`.
template <class T>
using ByPlace = std::array<T, input_slots + 1>;

struct TimedFix {
  LayoutFix fix;
  /// This is for one call of the sample's size.
  Saving saving;
  /// The time that copying each changed input takes, for each of its bytes. It is 0 if it wasn't timed.
  ByPlace<double> copy_ns_per_byte{};
};

/// What was measured for one sample.
struct LayoutTimings {
  /// Why nothing could be timed, or null.
  const char* obstacle = nullptr;
  Samples given{};
  std::vector<TimedFix> fixes{};
};

/// The calls of one site that had the same penalties. Advice applies to all their size classes.
struct LayoutGroup {
  /// The slowest comes first.
  std::vector<profiler::LayoutTotals*> classes;
  bool is_flagged = false;
  double ns = 0;
  /// Whether most calls had an operand that an earlier one had had.
  ByPlace<bool> is_constant{};
};

/// Returns the groups that are flagged, or are products with a constant operand. The slowest come first.
std::vector<LayoutGroup> layout_groups(profiler::Totals& totals);

/// Whether one of the group's size classes is worth timing, and has yet to be timed.
bool needs_timing(const LayoutGroup& group, const profiler::LayoutTotals& calls, const Budget& budget);
/// Times what needs it and keeps the results with the samples, until the budget is spent.
void time_layouts(const std::vector<LayoutGroup>& groups, const Budget& budget, bool on_gpus);

/// `excuse` says why a group that should have been timed wasn't.
profiler::Price price_of(const LayoutGroup& group, const Budget& budget, const char* excuse);

}  // namespace opx::pricing
