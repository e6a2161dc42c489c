#pragma once

// An op that can run across ranks asks `is_sharded` before it takes the usual road, which refuses such
// arrays.

#include "array/shard.hpp"
#include "executioner/call.hpp"
#include "executioner/options_ref.hpp"

namespace opx {

/// Any of them, or null.
const Shard* shard_in(const Call& call, const Array& out);

[[gnu::always_inline]] inline bool is_sharded(const Call& call, const Array& out = {}) {
  return has_shards.load(std::memory_order_relaxed) && shard_in(call, out) != nullptr;
}

[[gnu::cold]] Array run_sharded(const Call& call, const Array& out = {}, OptionsRef options = {});

}  // namespace opx
