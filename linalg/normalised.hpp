#pragma once

// Powers of two scale a run's operands, which is exact and keeps later steps within the dtype's range.
// Only the sizes and the factors pass through the host.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "linalg/lapack_steps.hpp"

namespace opx::linalg {

/// Gives the exponent for one column of one item.
using ExponentOf = std::function<int(std::int64_t item, std::int64_t column)>;

/// Writes x times 2 to the power of the exponent into z, which has x's shape and may be x.
void scale_by_powers(BlasJob& job, const Array& x, const Array& z, Over over, const ExponentOf& exponent);

/// The exponents that a greatest part may have. Scaling down may lose small elements, and scaling up can't.
struct ExponentRange {
  int least = 0;
  int most = 0;
};

/// A column-major copy of an operand, in which each item's or each column's greatest part is 0 or has been
/// scaled just into a range. By default that is from 1 to 2, in the op's dtype.
class Normalised {
 public:
  /// Fails on a NaN or Inf.
  Normalised(BlasJob& job, std::size_t place, Over over, ExponentRange range = {},
             std::optional<DType> dtype = std::nullopt);

  [[nodiscard]] const Array& matrix() const { return matrix_; }
  /// Returns the exponent of the power that the column was divided by. Any item of the run may be asked for.
  [[nodiscard]] int exponent(std::int64_t item, std::int64_t column = 0) const {
    return exponents_[item * item_step_ + column * column_step_];
  }

 private:
  Array matrix_;
  std::vector<int> exponents_{0};
  std::int64_t item_step_ = 0;
  std::int64_t column_step_ = 0;
};

}  // namespace opx::linalg
