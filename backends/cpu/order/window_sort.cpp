#include "backends/cpu/order/window_sort.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <memory>
#include <vector>

#include "backends/cpu/order/kernels.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// A quicksort whose small pieces go to the sorting network, many at a time. The network sorts a batch of
/// windows of one length, each of which starts with a piece. A window may end inside a later piece, since
/// sorting it moves no key from one piece to another. VQSort takes any piece whose pivots have been poor.
class WindowSort {
 public:
  using Key = std::int32_t;

  WindowSort(Key* keys, std::int64_t count)
      : keys_(keys), count_(count), window_(count < 16384 ? 256 : 512), tail_(count) {}

  void run() {
    const std::shared_ptr<Buffer> memory =
        allocate_host_buffer(static_cast<std::size_t>(count_) * sizeof(Key));
    Key* const spare = reinterpret_cast<Key*>(memory->address());
    windows_.reserve(2 * sorted_together);
    split(keys_, spare, 0, count_,
          2 * (64 - std::countl_zero(static_cast<std::uint64_t>(count_ / window_))) + 4);
    // No window fits the last pieces, so they are sorted in a padded copy.
    const std::int64_t left = count_ - tail_;
    std::fill(std::copy_n(keys_ + tail_, left, spare), spare + window_, std::numeric_limits<Key>::max());
    if (left > 0) windows_.push_back({spare, left});
    sort_first_windows(std::ssize(windows_));
    std::copy_n(spare, left, keys_ + tail_);
  }

 private:
  static constexpr std::int64_t lanes = network_lines<Key>;
  /// This many windows are enough to make batches of like lengths, and their keys are still in the cache.
  static constexpr std::int64_t sorted_together = 4 * lanes;

  struct Window {
    Key* first;
    /// The window needs at least this length to hold its pieces.
    std::int64_t length;
  };

  /// Sorts that many windows, in batches of like lengths, and takes them off the list.
  void sort_first_windows(std::int64_t count) {
    // Each length has the window's number in its low bits.
    std::array<Key, few_keys> order;
    for (std::int64_t done = 0; done < count; done += few_keys) {
      const std::int64_t taken = std::min(few_keys, count - done);
      for (std::int64_t i = 0; i < taken; ++i)
        order[i] = static_cast<Key>(windows_[done + i].length * few_keys + i);
      kernels_.sort_few(order.data(), taken);
      for (std::int64_t end = taken; end > 0; end -= lanes) {
        std::uint64_t members = 0;
        for (std::int64_t i = std::max<std::int64_t>(end - lanes, 0); i < end; ++i)
          members |= std::uint64_t{1} << (order[i] % few_keys);
        sort_batch(&windows_[done], members, round_up(std::int64_t{order[end - 1]} / few_keys, lanes));
      }
    }
    windows_.erase(windows_.begin(), windows_.begin() + count);
  }

  /// The bits of `members` pick the windows, which thus stay in order. The last fills any idle lanes.
  void sort_batch(const Window* windows, std::uint64_t members, std::int64_t length) const {
    std::array<Key*, lanes> lines;
    for (Key*& line : lines) {
      line = windows[std::countr_zero(members)].first;
      if (const std::uint64_t others = members & (members - 1); others != 0) members = others;
    }
    kernels_.load_columns(lines.data(), length, rows_);
    kernels_.sort_columns(rows_, length);
    kernels_.store_columns(rows_, length, lines.data());
  }

  static Key middle_of(Key a, Key b, Key c) { return std::max(std::min(a, b), std::min(std::max(a, b), c)); }

  /// Returns the median of a sample or, for a small piece, the median of three medians of three.
  [[nodiscard]] Key pivot_of(const Key* keys, std::int64_t count) const {
    if (count >= 4096) {
      std::array<Key, 47> sample;
      const std::int64_t step = count / std::ssize(sample);
      for (std::int64_t i = 0; i < std::ssize(sample); ++i) sample[i] = keys[i * step + i];
      kernels_.sort_few(sample.data(), std::ssize(sample));
      return sample[sample.size() / 2];
    }
    const std::int64_t gap = count / 9;
    const auto of_three = [&](const Key* first) {
      return middle_of(first[0], first[3 * gap], first[6 * gap]);
    };
    return middle_of(of_three(keys + gap / 2), of_three(keys + gap + gap / 4), of_three(keys + 3 * gap - 1));
  }

  /// The keys from `begin` to `end` are in `from`. Each partition moves them to the other of the two arrays.
  void split(Key* from, Key* to, std::int64_t begin, std::int64_t end, int levels_left) {
    const auto bring_home = [&](const Key* source, std::int64_t first, std::int64_t last) {
      if (source != keys_) std::copy(source + first, source + last, keys_ + first);
    };
    for (; end - begin > window_ && levels_left > 0; --levels_left) {
      const Key pivot = pivot_of(from + begin, end - begin);
      std::int64_t middle = begin + kernels_.partition(from + begin, end - begin, pivot, to + begin);
      if (middle > begin) {
        split(to, from, begin, middle, levels_left - 1);
      } else {
        // The pivot is the least key, and those that equal it need no more sorting.
        const bool is_greatest = pivot == std::numeric_limits<Key>::max();
        middle =
            is_greatest ? end : begin + kernels_.partition(from + begin, end - begin, pivot + 1, to + begin);
        bring_home(to, begin, middle);
      }
      begin = middle;
      std::swap(from, to);
    }
    bring_home(from, begin, end);
    // The keys before `end` are home, so a window that ends by then may be sorted.
    if (std::ssize(windows_) >= sorted_together &&
        windows_[sorted_together - 1].first + window_ < keys_ + end)
      sort_first_windows(sorted_together);
    if (end - begin > window_) return vqsort(keys_ + begin, end - begin);
    if (end - begin < 2) return;
    if (!windows_.empty() && keys_ + end - windows_.back().first <= window_) {
      windows_.back().length = keys_ + end - windows_.back().first;
    } else if (begin + window_ <= count_) {
      windows_.push_back({keys_ + begin, end - begin});
    } else {
      tail_ = std::min(tail_, begin);
    }
  }

  const SortKernels<Key>& kernels_ = sort_kernels<Key>();
  Key* keys_;
  std::int64_t count_;
  std::int64_t window_;
  /// No window fits from here on.
  std::int64_t tail_;
  std::vector<Window> windows_;
  Key* rows_ = reinterpret_cast<Key*>(scratch(Scratch::w_tile, window_* max_vector_bytes));
};

}  // namespace

bool try_window_sort(std::int32_t* keys, std::int64_t count) {
  // Fewer keys leave lanes of the network empty, and the spare array of more would take too much memory.
  if (count <= 2048 || count > 1 << 24 || sort_kernels<std::int32_t>().partition == nullptr) return false;
  WindowSort(keys, count).run();
  return true;
}

}  // namespace opx::cpu
