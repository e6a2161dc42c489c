#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/plans/plan.hpp"

namespace opx::cpu {

/// Reduces a few of a plan's rows at a time, on the calling thread, to the bits that the whole plan gives.
class RowReduction {
 public:
  RowReduction() = default;
  RowReduction(const RowReduction&) = delete;
  RowReduction& operator=(const RowReduction&) = delete;
  virtual ~RowReduction() = default;

  /// The rows follow each other from x on, and their results from z on.
  virtual void run(std::byte* x, std::int64_t rows, std::byte* z) = 0;
};

/// The plan reduces the rows of a dense array to a dense array. Its views need no buffers.
std::unique_ptr<RowReduction> make_row_reduction(const ReducePlan& plan);

}  // namespace opx::cpu
