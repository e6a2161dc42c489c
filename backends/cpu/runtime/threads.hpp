#pragma once

// The threads are OpenMP's, which OpenBLAS's OpenMP build shares. OpenMP keeps idle workers for each thread
// that has led a team. A pthread build of OpenBLAS gives the same results, but has threads of its own, which
// `OPX_THREADS` doesn't limit.

#include <algorithm>
#include <cstdint>
#include <functional>

#include "backends/cpu/linalg/blas_buffers.hpp"
#include "backends/cpu/linalg/range_flags.hpp"
#include "backends/findings.hpp"

namespace opx::cpu {

/// Holds the OpenMP team for one op. While one of the program's threads has it, the others work alone, so
/// that the process never runs many more threads than it has cores.
class Team {
 public:
  explicit Team(int wanted) : size_(wanted > 1 && claim() ? wanted : 1) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    if (size_ > 1) release();
  }

  /// The fewest elements that are worth waking a thread for.
  static constexpr std::int64_t least_share = std::int64_t{1} << 16U;

  /// Returns how many of the allowed threads an op on this many elements can keep busy.
  static int worth(std::int64_t elements, int allowed) {
    return static_cast<int>(std::clamp<std::int64_t>(elements / least_share, 1, allowed));
  }

  [[nodiscard]] int size() const { return size_; }

  /// Gives each thread one range of the tasks, as `work(begin, end)`, and merges the findings that it
  /// returns.
  template <class Work>
  [[nodiscard]] Findings share(std::int64_t tasks, const Work& work) const {
    return size_ == 1 || tasks == 1 ? work(0, tasks) : share_among_threads(tasks, std::cref(work));
  }

  /// Does the same for work that has no findings to return.
  template <class Work>
  void for_each_range(std::int64_t tasks, const Work& work) const {
    static_cast<void>(share(tasks, [&](std::int64_t begin, std::int64_t end) {
      work(begin, end);
      return Findings();
    }));
  }

 private:
  static bool claim();
  static void release();
  [[nodiscard]] Findings share_among_threads(
      std::int64_t tasks, const std::function<Findings(std::int64_t, std::int64_t)>& work) const;

  int size_;
};

/// Sets how many threads OpenBLAS uses during one call, and then restores the program's OpenMP count.
class BlasThreads {
 public:
  /// Either OpenBLAS uses `wanted` threads, or `callers` threads call it at once.
  explicit BlasThreads(int wanted, int callers = 1);
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads();

  /// How many threads may call OpenBLAS at once.
  [[nodiscard]] int callers() const { return buffers_.callers(); }
  /// Reads and clears the flags of the calling thread, and of those that OpenBLAS has used for it.
  [[nodiscard]] RangeFlags take_range_flags() const;

 private:
  /// A child would inherit the locks that OpenBLAS takes even on one thread, so a fork waits for this. So
  /// does the exit, at which OpenBLAS unmaps its buffers.
  struct InFlight {
    InFlight();
    InFlight(const InFlight&) = delete;
    InFlight& operator=(const InFlight&) = delete;
    ~InFlight();
  };

  InFlight in_flight_;
  BlasBuffers buffers_;
  Team team_;
  int callers_count_;
};

}  // namespace opx::cpu
