#pragma once

// The twin of a long elementwise op is bound by memory. So it is computed in tiles, each of which is widened
// and compared while it is in the cache.

#include <array>
#include <optional>
#include <span>

#include "executioner/call.hpp"
#include "executioner/shadow/comparison.hpp"

namespace opx::shadow {

/// The call of a formula with no parameters on f32 arrays that are dense and in C order. Each has the
/// result's size, or one element.
class TwinLine {
 public:
  /// Returns false for any other call of such a formula. `operands` are the call's arrays.
  bool describe(const Call& call, std::span<const Operand> operands, const Array& result);

  /// Writes the result's twin. It sets `totals`, unless the line is short.
  void run(const Array& wide, std::optional<ResultTotals>& totals) const;

 private:
  /// If both pointers are null, the input is `number`.
  struct LineInput {
    const float* exact = nullptr;
    const double* twins = nullptr;
    double number = 0;
  };

  [[nodiscard]] ResultTotals run_tiles(double* wide) const;
  void run_tile(double* wide, std::int64_t first, std::int64_t count) const;

  FormulaId formula_ = 0;
  std::array<LineInput, 2> inputs_{};
  const float* result_ = nullptr;
  std::int64_t size_ = 0;
};

}  // namespace opx::shadow
