#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace fake_cuda {

/// A vector clock: for each stream, how much of its work is ordered before some moment.
class Clock {
 public:
  [[nodiscard]] std::uint64_t count(std::size_t stream) const {
    return stream < counts_.size() ? counts_[stream] : 0;
  }

  /// Returns the simulated time of the moment.
  [[nodiscard]] std::uint64_t milliseconds() const { return milliseconds_; }

  void advance(std::size_t stream, std::uint64_t milliseconds) {
    if (counts_.size() <= stream) counts_.resize(stream + 1);
    ++counts_[stream];
    milliseconds_ += milliseconds;
  }

  void join(const Clock& other) {
    if (counts_.size() < other.counts_.size()) counts_.resize(other.counts_.size());
    for (std::size_t stream = 0; stream < other.counts_.size(); ++stream) {
      counts_[stream] = std::max(counts_[stream], other.counts_[stream]);
    }
    milliseconds_ = std::max(milliseconds_, other.milliseconds_);
  }

  /// Whether all that is ordered before `other` is also ordered before this.
  [[nodiscard]] bool follows(const Clock& other) const {
    for (std::size_t stream = 0; stream < other.counts_.size(); ++stream) {
      if (count(stream) < other.counts_[stream]) return false;
    }
    return true;
  }

 private:
  std::vector<std::uint64_t> counts_;
  std::uint64_t milliseconds_ = 0;
};

}  // namespace fake_cuda
