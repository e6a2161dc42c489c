#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "array/buffer.hpp"

namespace opx::cpu {

/// Counts a negative index from the end. Returns false if it is out of range.
[[gnu::always_inline]] inline bool wrap_into(std::int64_t extent, std::int64_t& index) {
  if (static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(extent)) [[likely]]
    return true;
  if (index >= 0) return false;
  index += extent;
  return index >= 0;
}

/// The positions of equal indices, as one group for each distinct index, in the order of first appearance.
class IndexGroups {
 public:
  /// Groups the positions from `begin` to `end`. If an index is out of range, there are no groups.
  IndexGroups(const std::int64_t* indices, std::int64_t begin, std::int64_t end, std::int64_t extent);

  [[nodiscard]] std::int64_t size() const { return size_; }
  /// The group's index, counted from 0.
  [[nodiscard]] std::int64_t index(std::int64_t group) const { return indices_[group]; }
  /// The positions are in ascending order.
  [[nodiscard]] std::span<const std::int64_t> positions(std::int64_t group) const {
    return {positions_ + starts_[group], positions_ + starts_[group + 1]};
  }
  /// The positions of all groups, one group after another.
  [[nodiscard]] std::span<const std::int64_t> all_positions() const {
    return {positions_, positions_ + starts_[size_]};
  }
  /// Returns the first group that has at least `positions` positions in the groups before it.
  [[nodiscard]] std::int64_t first_after(std::int64_t positions) const;

 private:
  std::shared_ptr<Buffer> memory_;
  std::int64_t* indices_;
  std::int64_t* starts_;
  std::int64_t* positions_;
  std::int64_t size_ = 0;
};

}  // namespace opx::cpu
