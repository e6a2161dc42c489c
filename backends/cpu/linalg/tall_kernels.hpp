#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"

namespace opx::cpu {

/// Some rows of a long matrix with short rows, in any layout.
struct TableRows {
  std::byte* first;
  Strides strides;
  std::int64_t rows;
  std::int64_t columns;
};

/// Triangular systems that share their matrix. Each row of `given` is a right-hand side.
struct TallSystems {
  /// The matrix, as `TallKernels::pack_triangle` left it.
  const std::byte* triangle;
  /// The unknowns are found from the last to the first.
  bool backwards;
  double alpha;
  TableRows given;
  /// It may be `given` itself.
  TableRows solved;
};

struct TallKernels {
  /// Packs a lower triangle into the thread's `Scratch::partials`. Its strides may be negative.
  const std::byte* (*pack_triangle)(const TableRows& lower, bool unit_diagonal);
  /// Returns whether all the solutions are finite.
  bool (*solve)(const TallSystems& systems);
  /// Writes the lower triangle of table^T * table into a row-major square of order `padded_order`.
  void (*gram)(const TableRows& table, std::byte* sums, std::int64_t padded_order);
};

/// The dtype must be f32 or f64. Returns null where BLAS is the better choice.
const TallKernels* tall_kernels(DType dtype);

}  // namespace opx::cpu
