#pragma once

// Advice needs to know more of a large call than its time: its size class, which of its operands stay the
// same from call to call, and the ops around it.

#include <array>
#include <cstdint>

#include "executioner/profiling/observer.hpp"

namespace opx::pricing {

inline constexpr std::int64_t large_call_bytes = 64 << 10;

/// The fewest bytes of a call that `study_call` must see, without and with an `out`. A thread lowers them
/// while it follows a sequence of ops, and once it has operands whose changes it must notice.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::array<std::int64_t, 2> studied_bytes{
    large_call_bytes, large_call_bytes};

/// Fills in the record's `size_class` and `repeats`. It allocates only around the first call of a site's
/// size class.
void study_call(const Observation& observation, profiler::CallRecord& record);

/// Whether the op reads a matrix in either order, so that only timing can tell which is better.
bool is_product(const Op& op);

}  // namespace opx::pricing
