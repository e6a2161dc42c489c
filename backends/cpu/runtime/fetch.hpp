#pragma once

#include <cstdint>

namespace opx::cpu {

/// For a loop that takes so many bytes a turn, and whose other work holds its loads back, so that too few
/// would be in flight.
template <std::uintptr_t bytes>
[[gnu::always_inline]] inline void fetch_ahead(const void* place, std::uintptr_t distance = 2048) {
  for (std::uintptr_t byte = 0; byte < bytes; byte += 64)
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(place) + distance + byte));
}

}  // namespace opx::cpu
