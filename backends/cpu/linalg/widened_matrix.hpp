#pragma once

#include <memory>

#include "backends/plans/matrix.hpp"

namespace opx::cpu {

/// An f32 matrix that stands in for another, or for some of its columns at a time.
class Widened {
 public:
  /// It has memory of its own only if `copies`.
  Widened(const Matrix& model, Order order, bool copies);

  /// `given` is no larger than the model. The result holds its values only if `fills`.
  [[nodiscard]] Matrix of(const Matrix& given, bool fills = true) const;
  void write_back(const Matrix& given) const;

 private:
  Order order_;
  std::shared_ptr<Buffer> memory_;
};

}  // namespace opx::cpu
