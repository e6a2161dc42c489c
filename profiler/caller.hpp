#pragma once

#include <compare>
#include <string>
#include <vector>

#include "support/process/call_stack.hpp"

namespace opx::profiler {

/// How the program came to a site. Both parts are empty in a row that stands for all the callers past a
/// limit.
struct Caller {
  CallStack stack{};
  /// The open regions, the outermost first. They tell apart the rounds of a loop, which share a stack.
  std::vector<std::string> regions{};

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0 that this implies.
  friend auto operator<=>(const Caller&, const Caller&) = default;
};

/// Returns the row of a map whose keys have a member `caller`. A map that is filling up takes new keys
/// without their regions, of which a program may name a new one at each step, and at last without their
/// stacks.
template <class Rows>
auto& caller_row(Rows& rows, typename Rows::key_type key) {
  constexpr std::size_t most_rows = 4096;
  if (rows.size() >= most_rows / 2 && !rows.contains(key)) key.caller.regions.clear();
  if (rows.size() >= most_rows && !rows.contains(key)) key.caller.stack.clear();
  return rows[std::move(key)];
}

/// Returns a report's `frames`: the program's own, the outermost first. Several stacks may have the same, as
/// in a loop that the compiler has unrolled.
inline std::vector<std::string> report_frames(const Caller& caller) {
  const std::vector<std::string> names = frame_names(caller.stack);
  return {names.rbegin(), names.rend()};
}

}  // namespace opx::profiler
