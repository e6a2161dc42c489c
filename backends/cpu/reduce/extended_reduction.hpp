#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/plans/plan.hpp"

namespace opx::cpu {

/// Reduces one TAD after another, element by element, with no step that overflows or underflows.
class ExtendedReduction {
 public:
  /// The most elements that one call of `take` accepts.
  static constexpr std::int64_t leaf_length = 64;

  /// Elements in the compute dtype, `stride` apart.
  struct Leaf {
    const std::byte* first;
    std::int64_t stride;
  };

  /// Accepts any reduction whose `Reducer` has a `next_suspect`.
  static std::unique_ptr<ExtendedReduction> of(const Reducing& reducing);

  ExtendedReduction() = default;
  ExtendedReduction(const ExtendedReduction&) = delete;
  ExtendedReduction& operator=(const ExtendedReduction&) = delete;
  virtual ~ExtendedReduction() = default;

  /// Whether the plain result can be wrong for elements of this `RangeFold` grade.
  [[nodiscard]] virtual bool is_needed(double grade) const = 0;
  [[nodiscard]] virtual bool is_mean() const = 0;

  virtual void take(Leaf x, Leaf y, std::int64_t count) = 0;
  /// Returns the answer, and resets for the next TAD.
  virtual std::complex<double> finish() = 0;
};

}  // namespace opx::cpu
