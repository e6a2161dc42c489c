#pragma once

// Adding, subtracting, multiplying and dividing floats are common enough for two more kinds of kernel: one
// takes many rows at once, and one lets the -Inf of a mask pass.

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/plans/plan.hpp"

namespace opx::cpu {

/// Rows of contiguous elements, a pitch of elements apart. z may be an input, but may not overlap them
/// otherwise.
struct MapRows {
  const std::byte* x;
  const std::byte* y;
  std::byte* z;
  std::int64_t x_pitch;
  std::int64_t y_pitch;
  std::int64_t z_pitch;
  std::int64_t rows;
  std::int64_t columns;
};

/// The least size of a row that these kernels take. It is also their widest vector.
inline constexpr std::int64_t least_row_bytes = 32;

/// Returns whether all the results are finite.
using RowsKernel = bool (*)(const MapRows& block);

/// An operand that `repeats` has one element for each row. Returns null if there is no such kernel.
RowsKernel rows_kernel(FormulaId formula, DType dtype, bool x_repeats, bool y_repeats);

/// What a masked kernel expects of an operand.
enum class Masking : std::uint8_t {
  finite,
  ignored,  ///< It may hold anything, but hands on nothing.
  masks,    ///< It may hand on a -Inf.
};

/// Does what a watched `MapKernel` does, but goes on past the -Infs that are handed on. At least one operand
/// masks. It leaves the elements that don't fill a group of vectors.
using MaskedKernel = std::int64_t (*)(const MapSpan& span, Masking of_x, Masking of_y);

/// Returns null if there is no such kernel.
MaskedKernel masked_kernel(FormulaId formula, DType dtype);

}  // namespace opx::cpu
