#pragma once

#include <cstdint>

namespace opx::cpu {

/// Calls `visit(T{})` with the unsigned integer of that size.
template <class Visitor>
void visit_element_bits(std::int64_t bytes, const Visitor& visit) {
  switch (bytes) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    default: return visit(std::uint64_t{});
  }
}

}  // namespace opx::cpu
