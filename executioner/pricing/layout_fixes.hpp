#pragma once

// The changes of layout that might speed a call up, and how to ask for them in code.

#include <string>
#include <vector>

#include "executioner/trial.hpp"

namespace opx {

struct Remedy {
  /// The axes of the changed arrays, the slowest first. Empty for C or F order, whatever the rank.
  Dims axes;
  Order order = Order::c;
  /// The arrays that the host passes, as they would then be.
  Samples arrays;
  /// The places of those that differ.
  std::vector<std::size_t> changed;
};

/// `given` are the inputs, and then `out` if there is one. Those that change fewer come first.
std::vector<Remedy> remedies_for(const Recipe& recipe, const Samples& given);

/// `calls_to_pay` is the time of the copies over what they save in one call.
std::string advice_for(const Remedy& remedy, const Recipe& recipe, const Samples& given, double calls_to_pay);

/// Halves the longest extent wherever it occurs, and keeps the order and the gaps of each array. False if all
/// are short.
bool shrink(Samples& arrays);

}  // namespace opx
