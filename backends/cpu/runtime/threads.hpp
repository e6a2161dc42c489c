#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "backends/findings.hpp"

namespace opx::cpu {

/// Holds the OpenMP team for one op. While one host thread has it, the others work alone, so that the
/// process never runs many more threads than it has cores.
class Team {
 public:
  explicit Team(int wanted) : size_(wanted > 1 && claim() ? wanted : 1) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    if (size_ > 1) release();
  }

  /// The elements that it takes to pay for waking a thread.
  static constexpr std::int64_t least_share = std::int64_t{1} << 16U;

  /// How many of the allowed threads an op on so many elements can keep busy.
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

 private:
  static bool claim();
  static void release();
  [[nodiscard]] Findings share_among_threads(
      std::int64_t tasks, const std::function<Findings(std::int64_t, std::int64_t)>& work) const;

  int size_;
};

/// Sets how many threads OpenBLAS uses during one call, and then puts back the host's OpenMP count.
class BlasThreads {
 public:
  explicit BlasThreads(int wanted);
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads();

 private:
  /// A child would inherit the locks that OpenBLAS takes even on one thread, so a fork waits for this.
  struct InFlight {
    InFlight();
    InFlight(const InFlight&) = delete;
    InFlight& operator=(const InFlight&) = delete;
    ~InFlight();
  };

  InFlight in_flight_;
  Team team_;
  int host_count_;
};

}  // namespace opx::cpu
