#pragma once

// The slow path of the panic check finds what a NaN or Inf is, where it is, and what it came from.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/findings.hpp"

namespace opx::cpu {

/// Finds the row-major index of the elements of a span, which may run through several rows.
struct SpanIndex {
  std::int64_t first;
  std::int64_t columns;
  Strides strides;

  [[nodiscard]] std::int64_t at(std::int64_t position) const {
    return first + position / columns * strides.row + position % columns * strides.column;
  }
};

/// The most elements that are classified at once.
inline constexpr std::int64_t checked_piece = 256;

/// Adds the watched values among the first `checked_piece` results of `span`, which starts at `position`.
void classify_non_finite(const MapSpan& span, DType input, DType result, const SpanIndex& index,
                         std::int64_t position, Watch watch, Findings& findings);

/// Keeps the worst of many values: a NaN, else an Inf, else nothing.
class WorstValue {
 public:
  WorstValue() = default;
  explicit WorstValue(bool skips_nan) : skips_nan_(skips_nan) {}

  /// Looks at a line of elements, `stride` apart.
  void scan(const std::byte* first, std::int64_t count, std::int64_t stride, DType dtype);
  void take(std::optional<double> value);

  [[nodiscard]] bool is_nan() const { return worst_ && std::isnan(*worst_); }
  [[nodiscard]] std::optional<double> value() const { return worst_; }

 private:
  bool skips_nan_ = false;
  std::optional<double> worst_;
};

}  // namespace opx::cpu
