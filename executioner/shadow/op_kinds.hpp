#pragma once

// These functions sort the op table by what the mode `shadow` needs to know of an op.

#include <cstdint>

#include "executioner/op.hpp"

namespace opx::shadow {

enum class Treatment : std::uint8_t {
  /// The op can't be run again, or its twin could rightly differ. Its result counts as exact.
  none,
  /// It computes floats, which are compared with the twin's.
  computes,
  /// It only moves or picks elements, and so loses nothing.
  moves,
  /// It gives a mask, an index, a count or a whole number, which the twin may decide otherwise.
  decides,
};

/// The ways in which an op can lose digits.
enum class Arithmetic : std::uint8_t {
  other,
  /// Each element is the product or quotient of two terms.
  scales,
  /// Each element is the sum or difference of two terms.
  adds,
  /// Each element takes a sum of many terms.
  sums,
  /// It factors a matrix, or solves a system.
  solves,
};

constexpr bool is_sum(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::adds || arithmetic == Arithmetic::sums;
}

struct OpKind {
  /// This is the op's treatment if its result is a float.
  Treatment treatment;
  Arithmetic arithmetic;
};

OpKind kind_of(const Op& op);
Treatment treatment_of(const Op& op, DType result);

}  // namespace opx::shadow
