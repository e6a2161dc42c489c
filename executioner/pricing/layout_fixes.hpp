#pragma once

#include <string>
#include <vector>

#include "executioner/pricing/microbenchmark.hpp"

namespace opx {

struct LayoutFix {
  /// The axes of the changed arrays, the slowest first. It is empty for C or F order, whatever the rank.
  Dims axes;
  Order order = Order::c;
  /// The arrays that the program passes, as they would be after the fix.
  Samples arrays;
  /// The positions of the arrays that the fix changes.
  std::vector<std::size_t> changed;
};

/// `given` are the inputs, and then `out` if there is one. The fixes that change fewer arrays come first.
std::vector<LayoutFix> layout_fixes_for(const ReplayableCall& replayable, const Samples& given);

/// `calls_to_pay` is the time of the copies over what they save in one call.
std::string advice_for(const LayoutFix& fix, const ReplayableCall& replayable, const Samples& given,
                       double calls_to_pay);

/// Halves the longest extent wherever it occurs, and keeps the order and the gaps of each array. Returns
/// false if all extents are short.
bool shrink(Samples& arrays);

}  // namespace opx
