#pragma once

// To run an op by name takes far longer than a small op does. So an op that has a short path lets `shadow`
// call it directly: once on the program's arrays with no mode, and once on their twins.

#include <type_traits>

#include "executioner/call.hpp"
#include "executioner/config/settings.hpp"

namespace opx::shadow {

/// Calls an op with the options of the program's call, among which there is no array or dtype.
struct Repeat {
  Array (*run)(const Call& call, const Array& out, const void* options);
  /// This is null only for a formula that has no parameters.
  const void* options;
};

/// Whether the op computes floats, and its arrays are plain ones of one narrow dtype.
bool suits_direct_call(const Call& call, const Array& out);

/// The call has one or two operands.
[[gnu::always_inline]] inline bool is_direct(const Call& call, const Array& out) {
  return __builtin_expect(current_mode(settings()) == Mode::shadow, false) && suits_direct_call(call, out);
}

/// Runs a call that `is_direct`, and returns its result. The op writes all of `out`, and reads it only as an
/// operand.
Array run_directly(const Call& call, const Array& out, Repeat repeat);

/// Does the same for a public function of one or two arrays, whose options have no `out`.
template <auto function, class Options>
Array run_directly(const Call& call, const Options& options) {
  const auto run = [](const Call& again, const Array& /*out*/, const void* same) {
    const Array& x = *again.inputs[0].array;
    if constexpr (std::is_invocable_v<decltype(function), Array, Options, Site>) {
      return function(x, *static_cast<const Options*>(same), again.site);
    } else {
      return function(x, *again.inputs[1].array, *static_cast<const Options*>(same), again.site);
    }
  };
  return run_directly(call, options.out, {run, &options});
}

}  // namespace opx::shadow
