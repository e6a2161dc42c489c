#pragma once

// An op with several results tells `dispatch` where each of them goes.

#include <array>

#include "executioner/dispatch.hpp"

namespace opx {

struct ResultPlaces {
  /// Runs a call that has a sharded array, and fills the places. Returns false for any other call.
  [[nodiscard]] bool fill_across_ranks(const Call& call, const Array& out, OptionsRef options) const;

  /// The places are in `execute`'s order. A result that wasn't asked for has a null one.
  std::array<Array*, 4> all;
  /// This one gets the result that the body prepares. The body assigns the others itself.
  Array* prepared;
};

template <class Body>
void dispatch(const Call& call, const Array& out, OptionsRef options, const ResultPlaces& places,
              const Body& body) {
  if (has_shards.load(std::memory_order_relaxed) && places.fill_across_ranks(call, out, options)) return;
  *places.prepared = dispatch(call, out, options, [&](Execution& execution) {
    body(execution);
    for (const Array* const result : places.all) {
      if (result != nullptr && result != places.prepared && result->has_value())
        execution.note_bytes(*result);
    }
  });
}

}  // namespace opx
