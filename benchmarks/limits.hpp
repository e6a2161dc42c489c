#pragma once

// These loops measure what the machine's memory can do, and use no code of opx's.

#include <cstddef>
#include <span>

namespace bench {

// The addresses are aligned to 64 bytes. Each thread takes an equal share, in whole pages.

void read_bytes(std::span<const std::byte> from, int threads);
void copy_bytes(std::span<const std::byte> from, std::byte* to, int threads);

}  // namespace bench
