#pragma once

#include <array>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "opx/site.hpp"

namespace opx {

/// A mask's -Inf and an overflow's +Inf often share an array, so they are tracked separately.
enum class NonFiniteKind : std::uint8_t { nan, positive_inf, negative_inf };

inline constexpr std::array non_finite_kinds{NonFiniteKind::nan, NonFiniteKind::positive_inf,
                                             NonFiniteKind::negative_inf};

/// The value must not be finite.
inline NonFiniteKind non_finite_kind_of(double value) {
  if (std::isnan(value)) return NonFiniteKind::nan;
  return value > 0 ? NonFiniteKind::positive_inf : NonFiniteKind::negative_inf;
}

/// Where a NaN or Inf may have come from. It lasts as long as the process.
struct Origin {
  enum class Kind : std::uint8_t {
    op,         ///< A checked op made the value.
    unchecked,  ///< An op on the skip list wrote the buffer.
    entry,      ///< The values came in by `load`, `wrap` or the like.
    number,     ///< An operand of the op was that number.
    loan,       ///< The program was given a pointer.
    poison,     ///< `empty` put it there.
    either,     ///< The origin is one of `candidates`.
  };

  Kind kind;
  /// The name of the op or function.
  const char* name = "";
  Site site{};
  /// The latest candidate comes first. The second is null if there were more than two.
  std::array<const Origin*, 2> candidates{};
};

/// The origin of each kind of non-finite value, or null where none is known.
struct Origins {
  const Origin*& operator[](NonFiniteKind non_finite) { return each[static_cast<std::size_t>(non_finite)]; }
  const Origin* operator[](NonFiniteKind non_finite) const {
    return each[static_cast<std::size_t>(non_finite)];
  }

  std::array<const Origin*, non_finite_kinds.size()> each{};
};

/// Where a buffer's NaNs and Infs, if it has any, came from. Threads that write parts of it share it.
class BufferProvenance {
 public:
  [[nodiscard]] Origins get() const { return {{each_[0], each_[1], each_[2]}}; }
  [[nodiscard]] bool has_no_origin() const {
    return each_[0] == nullptr && each_[1] == nullptr && each_[2] == nullptr;
  }
  void set(const Origins& origins) {
    for (std::size_t i = 0; i < each_.size(); ++i) {
      // Skipping a needless store keeps threads from contending for the cache line.
      if (each_[i] != origins.each[i]) each_[i].store(origins.each[i], std::memory_order_release);
    }
  }

  /// Any Inf in the buffer was passed as a number by the program, or inherited from such a number.
  [[nodiscard]] bool infs_are_intended() const { return state_ == State::intended; }
  void set_infs_intended(bool intended) {
    if (!is_lent() && intended != infs_are_intended()) state_ = intended ? State::intended : State::unknown;
  }

  /// The program has a pointer by which it can write unseen, so no Inf here is known to be intended.
  [[nodiscard]] bool is_lent() const { return state_ == State::lent; }
  void set_lent(bool lent) { state_ = lent ? State::lent : State::unknown; }

  /// `empty` made the buffer, so its bytes may be any at all.
  [[nodiscard]] bool is_unwritten() const { return state_ == State::unwritten; }
  void set_unwritten() { state_ = State::unwritten; }

  /// The buffer's twin belongs to its present elements. The flag is here, since a spare array is given a new
  /// provenance anyway.
  [[nodiscard]] bool has_twin() const { return has_twin_; }
  void set_has_twin(bool has_twin) { has_twin_ = has_twin; }

 private:
  enum class State : std::uint8_t { unknown, unwritten, intended, lent };

  std::array<std::atomic<const Origin*>, non_finite_kinds.size()> each_{};
  std::atomic<State> state_{State::unknown};
  bool has_twin_ = false;
};

}  // namespace opx
