#pragma once

#include <optional>
#include <span>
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

/// Adds a fix for each constant matrix of a product, which stores it in the other order.
void add_transpositions(std::vector<LayoutFix>& fixes, const Samples& given,
                        std::span<const bool> is_constant);

/// Whether the call writes that array, which then has to be made in the new layout, and not copied.
bool is_written(const ReplayableCall& replayable, const Samples& given, std::size_t place);

/// How often an input is to be copied. With `at_source`, an array that it is computed from changes instead.
enum class Copying : std::uint8_t { each_call, once, once_if_constant, at_source };

/// `copying` has an entry for each of `given`.
std::string advice_for(const LayoutFix& fix, const ReplayableCall& replayable, const Samples& given,
                       std::span<const Copying> copying);

/// Halves the longest extent wherever it occurs, and keeps the order and the gaps of each array. Returns
/// false if all extents are short.
bool shrink(Samples& arrays);

/// Shrinks the arrays of a call that took `call_ns` until they can be timed. Returns how many times more
/// work they were at first, or nothing if they can't be made small enough. `computes` says that the work
/// grows as a matrix product's does.
std::optional<double> shrink_to_bounds(Samples& arrays, double call_ns, bool computes, double most_bytes);

}  // namespace opx
