#pragma once

// The residual of an iterative solver cancels more at each step, as it should, and so has no correct digits
// in the end. The mode `shadow` knows one by its site: each result takes more ops to reach than the one
// before, and they fall far below the greatest. Calls on unrelated data have no such order, whatever their
// sizes.

#include <algorithm>
#include <cstdint>

namespace opx::profiler {

/// One result of a sum or difference, or of an op that scales one far up.
struct Iterate {
  std::int64_t elements = 0;
  /// The length of the longest chain of ops that leads to it.
  std::int64_t depth = 0;
  /// The root mean square of its twin, plus that of its error.
  double size = 0;
  /// The factor by which it must be smaller than the greatest to have converged.
  double least_fall = 0;
};

/// The results of one site since its iteration began.
class Descent {
 public:
  /// A site's first result may be a check of an iteration that has finished, and then continues that.
  void take_over(const Descent& finished, const Iterate& first) {
    if (steps_ == 0 && finished.goes_on_with(first)) *this = finished;
  }

  void add(const Iterate& next) {
    if (!goes_on_with(next)) {
      steps_ = 0;
      depth_ = 0;
      greatest_ = 0;
    }
    if (next.depth > depth_) ++steps_;
    elements_ = next.elements;
    depth_ = std::max(depth_, next.depth);
    greatest_ = std::max(greatest_, next.size);
    if (steps_ >= least_steps) has_converged_ = next.size * next.least_fall < greatest_;
  }

  /// Whether the latest iteration has taken the results to nearly 0.
  [[nodiscard]] bool has_converged() const { return has_converged_; }

 private:
  static constexpr std::int64_t least_steps = 4;

  /// A helper may be called several times in a step, at nearly the same depth.
  [[nodiscard]] bool goes_on_with(const Iterate& next) const {
    return next.elements == elements_ && 2 * next.depth > depth_;
  }

  std::int64_t elements_ = 0;
  std::int64_t steps_ = 0;
  std::int64_t depth_ = 0;
  double greatest_ = 0;
  bool has_converged_ = false;
};

}  // namespace opx::profiler
