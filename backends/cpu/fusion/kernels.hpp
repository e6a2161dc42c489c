#pragma once

// A run of float arithmetic is interpreted: each instruction works on an accumulator of several vectors,
// which stays in registers. IEEE 754 fixes the result of each, so the bits are those of the unfused ops.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "opx/dtype.hpp"

namespace opx::cpu {

/// An opcode that takes an operand is followed by its variant: the one for a single element that is
/// broadcast, or for a store, the one that bypasses the cache.
enum class Opcode : std::uint8_t {
  load,
  load_one,
  multiply,
  multiply_one,
  add,
  add_one,
  subtract,
  subtract_one,
  // The interpreter tests for each opcode up to here in turn.
  store,
  stream,
  subtract_from,
  subtract_from_one,
  divide,
  divide_one,
  divide_into,
  divide_into_one,
  square,
  root,
  negate,
  magnitude,
};

constexpr Opcode variant_of(Opcode opcode) { return static_cast<Opcode>(static_cast<int>(opcode) + 1); }

struct Instruction {
  Opcode opcode;
  /// The operand's first element. To be streamed, it must be aligned for any vector.
  std::byte* data;
};

struct ArithmeticSpan {
  /// It ends in a store.
  std::span<const Instruction> code;
  std::int64_t count;
  bool watch;
  /// Each is null, or points to `count` elements to prefetch.
  std::array<const std::byte*, 2> fetched;
};

/// Returns whether it watches and an instruction may have given a NaN or Inf.
using Interpreter = bool (*)(const ArithmeticSpan& span);

/// The dtype must be f32 or f64.
Interpreter interpreter_for(DType dtype);

/// Repeats each of `rows` elements `columns` times. It may write a vector past the end.
void repeat_along_rows(const std::byte* from, std::byte* to, std::int64_t rows, std::int64_t columns,
                       std::int64_t element_size);

}  // namespace opx::cpu
