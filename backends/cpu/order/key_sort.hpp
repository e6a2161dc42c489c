#pragma once

// These functions sort contiguous keys, which are int32_t or int64_t. They use the whole team.

#include <cstdint>

#include "backends/cpu/order/kernels.hpp"
#include "backends/cpu/runtime/threads.hpp"

namespace opx::cpu {

template <class Key>
void sort_keys(Key* keys, std::int64_t count, const Team& team);

/// Writes the keys' positions in sorted order. Equal keys keep their order.
template <class Key>
void sort_positions(const Key* keys, std::int64_t count, std::int64_t* positions, const Team& team);

/// Turns sorted packed words into positions. Each row of both arrays has `width` columns, and each of the
/// first `lines` columns is a line.
template <class Key>
void unpack_positions(const Key* keys, std::int64_t* words, std::int64_t rows, std::int64_t width,
                      std::int64_t lines, Packing packing, const Team& team);

}  // namespace opx::cpu
