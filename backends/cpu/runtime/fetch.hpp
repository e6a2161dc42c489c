#pragma once

#include <cstdint>

namespace opx::cpu {

/// Prefetches for a loop that reads `bytes` per iteration, and whose other work keeps too few loads in
/// flight.
template <std::uintptr_t bytes>
[[gnu::always_inline]] inline void fetch_ahead(const void* place, std::uintptr_t distance = 2048) {
  for (std::uintptr_t byte = 0; byte < bytes; byte += 64)
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(place) + distance + byte));
}

}  // namespace opx::cpu
