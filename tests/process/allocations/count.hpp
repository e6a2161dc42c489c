#pragma once

#include <cstdint>

namespace opx_test {

/// How many blocks this thread has taken from the heap. It stays 0 under a sanitizer.
inline thread_local std::int64_t allocations = 0;

}  // namespace opx_test
