#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"

namespace opx::cpu {

/// Joins partial results as a binary counter carries. A run of 2^k blocks that starts at a multiple of 2^k
/// becomes one subtree, so a thread can reduce it alone.
class Tree {
 public:
  /// `storage` holds `depth(leaves)` rows of partial results.
  Tree(const Reducer& reducer, Partials storage, std::int64_t width)
      : reducer_(reducer), storage_(storage), width_(width) {}

  static std::int64_t depth(std::int64_t leaves) {
    return std::bit_width(static_cast<std::uint64_t>(leaves)) + 1;
  }

  /// Returns where the next leaf must be written.
  [[nodiscard]] Partials next() const { return level(height_, 0); }

  /// The largest subtree so far, or null.
  [[nodiscard]] const Partials* largest() const { return height_ > 0 ? &storage_ : nullptr; }

  void push(std::int64_t count) {
    counts_[height_++] = count;
    for (std::int64_t carries = leaves_++; carries % 2 == 1; carries /= 2) join_top();
  }

  Partials root() {
    while (height_ > 1) join_top();
    return level(0, counts_[0]);
  }

 private:
  [[nodiscard]] Partials level(std::int64_t height, std::int64_t count) const {
    return {storage_.data + height * reducer_.planes * storage_.plane_bytes, storage_.plane_bytes, count};
  }

  void join_top() {
    --height_;
    reducer_.merge(level(height_ - 1, counts_[height_ - 1]), level(height_, counts_[height_]), width_);
    counts_[height_ - 1] += counts_[height_];
  }

  const Reducer& reducer_;
  Partials storage_;
  std::int64_t width_;
  std::int64_t height_ = 0;
  std::int64_t leaves_ = 0;
  std::array<std::int64_t, 64> counts_;
};

}  // namespace opx::cpu
