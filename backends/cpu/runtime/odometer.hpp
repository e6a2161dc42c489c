#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/plans/plan.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {

/// Steps through a loop, and tracks each operand's offset and the row-major index.
class Odometer {
 public:
  /// Starts at the loop's `position`th step.
  Odometer(const Loop& loop, std::int64_t position) : index(loop.first_index), loop_(loop) {
    for (std::size_t axis = 0; axis < loop.rank; ++axis) {
      counters_[axis] = 0;
      if (position == 0) continue;
      move(axis, position % loop.axes[axis].extent);
      position /= loop.axes[axis].extent;
    }
  }

  void advance() {
    for (std::size_t axis = 0; axis < loop_.rank; ++axis) {
      if (counters_[axis] + 1 < loop_.axes[axis].extent) return move(axis, 1);
      move(axis, -counters_[axis]);
    }
  }

  [[nodiscard]] std::int64_t counter(std::size_t axis) const { return counters_[axis]; }

  std::array<std::int64_t, slot_count> offsets{};
  std::int64_t index;

 private:
  void move(std::size_t axis, std::int64_t steps) {
    counters_[axis] += steps;
    for (std::size_t slot = 0; slot < slot_count; ++slot)
      offsets[slot] += steps * loop_.axes[axis].strides[slot];
    index += steps * loop_.axes[axis].index_stride;
  }

  const Loop& loop_;
  std::array<std::int64_t, max_rank> counters_;
};

/// One axis of a loop, cut into pieces: the loop then steps from piece to piece.
class Cut {
 public:
  /// Adds axes of one element until the loop has this axis.
  static void ensure_axis(Loop& loop, std::size_t axis) {
    while (loop.rank <= axis) loop.axes[loop.rank++] = {1, {}, 0};
  }

  Cut() = default;
  Cut(Loop& loop, std::size_t axis, std::int64_t length)
      : whole(loop.axes[axis]), piece(std::min(length, whole.extent)), axis_(axis) {
    Axis& pieces = loop.axes[axis];
    pieces.extent = divide_up(whole.extent, piece);
    for (std::int64_t& stride : pieces.strides) stride *= piece;
    pieces.index_stride *= piece;
    loop.size = loop.size / whole.extent * pieces.extent;
  }

  /// The last piece may be short.
  [[nodiscard]] std::int64_t length_at(const Odometer& place) const {
    return std::min(piece, whole.extent - place.counter(axis_) * piece);
  }

  Axis whole{};
  std::int64_t piece = 1;

 private:
  std::size_t axis_ = 0;
};

}  // namespace opx::cpu
