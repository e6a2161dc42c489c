#pragma once

// These loops measure what the machine's memory can do, and use no code of opx's.

#include <cstddef>
#include <span>

namespace bench {

// Each thread takes an equal share, in whole pages.

using ReadBytes = void (*)(std::span<const std::byte> from, int threads);

/// These differ in their streams and in prefetching. Which is fastest depends on the machine and the size.
std::span<const ReadBytes> ways_to_read();
/// The addresses are aligned to 64 bytes.
void copy_bytes(std::span<const std::byte> from, std::byte* to, int threads);

}  // namespace bench
