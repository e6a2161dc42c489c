#pragma once

#include <array>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "opx/site.hpp"

namespace opx {

/// A mask's -Inf and an overflow's +Inf often share an array, so they are followed apart.
enum class Flaw : std::uint8_t { nan, positive_inf, negative_inf };

inline constexpr std::array all_flaws{Flaw::nan, Flaw::positive_inf, Flaw::negative_inf};

/// Of a value that isn't finite.
inline Flaw flaw_of(double value) {
  if (std::isnan(value)) return Flaw::nan;
  return value > 0 ? Flaw::positive_inf : Flaw::negative_inf;
}

/// Where a NaN or Inf may have come from. It lasts as long as the process.
struct Origin {
  enum class Kind : std::uint8_t {
    op,         ///< It was seen to make one.
    unchecked,  ///< An op that is skipped.
    entry,      ///< The values came in by `load`, `wrap` or the like.
    number,     ///< An operand of the op was that number.
    loan,       ///< The host was given a pointer.
    poison,     ///< `empty` put it there.
    either,     ///< One of `candidates`.
  };

  Kind kind;
  /// The op or function.
  const char* name = "";
  Site site{};
  /// The latest first. The second is null if there were more than two.
  std::array<const Origin*, 2> candidates{};
};

/// One for each flaw. Null where nothing is known.
struct Origins {
  const Origin*& operator[](Flaw flaw) { return each[static_cast<std::size_t>(flaw)]; }
  const Origin* operator[](Flaw flaw) const { return each[static_cast<std::size_t>(flaw)]; }

  std::array<const Origin*, all_flaws.size()> each{};
};

/// Where a buffer's NaNs and Infs, if it has any, came from. Threads that write parts of it share it.
class Story {
 public:
  [[nodiscard]] Origins get() const { return {{each_[0], each_[1], each_[2]}}; }
  void set(const Origins& origins) {
    for (std::size_t i = 0; i < each_.size(); ++i) {
      // Those threads needn't fight over the cache line.
      if (each_[i] != origins.each[i]) each_[i].store(origins.each[i], std::memory_order_release);
    }
  }

 private:
  std::array<std::atomic<const Origin*>, all_flaws.size()> each_{};
};

}  // namespace opx
