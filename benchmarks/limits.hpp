#pragma once

// What this machine's memory can do, by loops that owe nothing to opx.

#include <cstddef>
#include <span>

namespace bench {

// The addresses are aligned to 64 bytes. Each thread takes an equal share, in whole pages.

void read_bytes(std::span<const std::byte> from, int threads);
void copy_bytes(std::span<const std::byte> from, std::byte* to, int threads);

}  // namespace bench
