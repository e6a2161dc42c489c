#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "backends/cpu/order/key_sort.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {

/// Finds the k least keys of a line in two passes. The first deals the keys into groups: k groups have a key
/// that is at most the kth least of their minima. The second picks the keys up to that bound, to be sorted.
template <class Key>
class LeastKeys {
 public:
  /// Whether this is faster than sorting the whole line.
  static bool pays(std::int64_t length, std::int64_t k) {
    return k <= (length < 4096 ? (length - 128) / 16 : length / 4);
  }

  LeastKeys(const formulas::KeyRule& rule, std::int64_t length, std::int64_t k)
      : rule_(rule),
        length_(length),
        k_(k),
        minima_(round_up(2 * k, network_lines<Key>)),
        piece_(std::min(length, round_up(usual_piece, std::ssize(minima_)))) {}

  /// The line is contiguous. Returns the k positions in sorted order, which are valid until the next call.
  const std::int64_t* find(const std::byte* line, const Team& team) {
    std::fill(minima_.begin(), minima_.end(), std::numeric_limits<Key>::max());
    for (std::int64_t first = 0; first < length_; first += std::ssize(piece_))
      kernels_.fold_minima(piece_.data(), encode_piece(line, first), minima_.data(), std::ssize(minima_));
    sort_keys(minima_.data(), std::ssize(minima_), team);
    pick_up_to(minima_[k_ - 1], line);
    order_.resize(picked_.size());
    sort_positions(picked_.data(), std::ssize(picked_), order_.data(), team);
    for (std::int64_t i = 0; i < k_; ++i) order_[i] = positions_[order_[i]];
    return order_.data();
  }

 private:
  /// So many keys stay in L1.
  static constexpr std::int64_t usual_piece = 2048;

  /// Returns the number of keys.
  std::int64_t encode_piece(const std::byte* line, std::int64_t first) {
    const std::int64_t count = std::min(std::ssize(piece_), length_ - first);
    kernels_.encode(line + first * rule_.element_bytes, piece_.data(), count, rule_);
    return count;
  }

  void pick_up_to(Key bound, const std::byte* line) {
    picked_.clear();
    positions_.clear();
    bool has_enough = false;
    for (std::int64_t first = 0; first < length_; first += std::ssize(piece_)) {
      // A line of one piece is still there from the first pass.
      const std::int64_t count = length_ > std::ssize(piece_) ? encode_piece(line, first) : length_;
      for (std::int64_t i = 0; (i = kernels_.find_at_most(piece_.data(), i, count, bound)) < count; ++i) {
        picked_.push_back(piece_[i]);
        positions_.push_back(first + i);
        if (has_enough || std::ssize(picked_) < k_) continue;
        // A later key that equals the bound would lose to all of these.
        if (bound == std::numeric_limits<Key>::min()) return;
        has_enough = true;
        --bound;
      }
    }
  }

  const SortKernels<Key>& kernels_ = sort_kernels<Key>();
  formulas::KeyRule rule_;
  std::int64_t length_;
  std::int64_t k_;
  std::vector<Key> minima_;
  std::vector<Key> piece_;
  std::vector<Key> picked_;
  std::vector<std::int64_t> positions_;
  std::vector<std::int64_t> order_;
};

}  // namespace opx::cpu
