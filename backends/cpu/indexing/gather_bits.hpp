#pragma once

#include <array>
#include <cstddef>

#include "array/elements/dtypes.hpp"

namespace opx::cpu {

/// Calls `visit(T{})` with a type that moves an element of the dtype as it is, and needs no alignment.
template <class Visitor>
auto visit_bits(DType dtype, Visitor visit) {
  switch (size_of(dtype)) {
    case 1: return visit(std::array<std::byte, 1>{});
    case 2: return visit(std::array<std::byte, 2>{});
    case 4: return visit(std::array<std::byte, 4>{});
    case 8: return visit(std::array<std::byte, 8>{});
    default: return visit(std::array<std::byte, 16>{});
  }
}

}  // namespace opx::cpu
