#pragma once

#include <atomic>
#include <cstdint>

#include "opx/site.hpp"

namespace opx {

/// Where a NaN or Inf may have come from. It lasts as long as the process.
struct Origin {
  enum class Kind : std::uint8_t {
    op,         ///< It was seen to make one.
    unchecked,  ///< An op that is skipped.
    entry,      ///< The values came in by `load`, `wrap` or the like.
    number,     ///< An operand of the op was that number.
    loan,       ///< The host was given a pointer.
    poison,     ///< `empty` put it there.
    mixture,    ///< An op copied several arrays, whose origins differ.
  };

  Kind kind;
  /// The op or function.
  const char* name;
  Site site;
};

/// Null where nothing is known.
struct Origins {
  const Origin* nan = nullptr;
  const Origin* inf = nullptr;

  [[nodiscard]] const Origin* of(bool is_nan) const { return is_nan ? nan : inf; }
  friend bool operator==(const Origins&, const Origins&) = default;
};

/// Where a buffer's NaNs and Infs, if it has any, came from. Threads that write parts of it share it.
class Story {
 public:
  [[nodiscard]] Origins get() const {
    return {nan_.load(std::memory_order_acquire), inf_.load(std::memory_order_acquire)};
  }
  void set(Origins origins) {
    if (origins == get()) return;  // Those threads needn't fight over the cache line.
    nan_.store(origins.nan, std::memory_order_release);
    inf_.store(origins.inf, std::memory_order_release);
  }

 private:
  std::atomic<const Origin*> nan_{nullptr};
  std::atomic<const Origin*> inf_{nullptr};
};

}  // namespace opx
