#pragma once

// An Inf is intended if the program passed it as a number, as for a mask, or an op only handed such a one on.
// opx knows this of whole buffers. It is settled as each op is called, since a GPU's findings come too late.

#include <atomic>
#include <cstdint>
#include <span>

#include "executioner/call.hpp"

namespace opx {

class Execution;

/// This is false until some op is given an infinite number, so that other programs pay one test for each op.
inline std::atomic<bool> has_intended_infs{false};

/// Whether every Inf in the array's buffer is an intended one.
OPX_API bool infs_are_intended(const Array& array);
OPX_API void declare_infs_intended(const Array& array);

/// What one op knows of the Infs among its operands.
struct IntendedInfs {
  static constexpr std::size_t out_place = input_slots;

  [[nodiscard]] bool has(std::size_t place) const { return ((places >> place) & 1U) != 0; }

  /// Bit i is set if input i is an infinite number, or an array whose Infs are intended. `out` follows them.
  std::uint8_t places = 0;
  /// The op's panic check reports every other Inf that it writes.
  bool others_are_reported = false;
  /// The op has no such check, but no operand has another Inf.
  bool others_are_absent = false;
};

/// Call it before the op writes `out`, which may be a handle to nothing. `more` are a variadic op's arrays.
IntendedInfs survey_intended_infs(Execution& execution, const Array& out, bool reports_others,
                                  std::span<const Array> more);

}  // namespace opx
