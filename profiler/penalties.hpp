#pragma once

#include <cstdint>
#include <vector>

#include "array/layout.hpp"
#include "opx/profiler.hpp"

namespace opx {

/// The penalties of one call, which are also its layout class.
class PenaltySet {
 public:
  /// Call this for each operand, and for the result.
  void add_operand(const Layout& layout) {
    if (layout.ews != 1) add(layout.ews < 1 ? Penalty::non_ews_access : Penalty::strided_access);
    if (layout.order == StrideOrder::either) return;
    if (order_ != StrideOrder::either && order_ != layout.order) add(Penalty::mixed_order);
    order_ = layout.order;
  }

  void add_tad(const Layout& parent, AxisMask axes);

  void add(Penalty penalty) { bits_ |= bit(penalty); }
  void remove(Penalty penalty) { bits_ &= static_cast<std::uint8_t>(~bit(penalty)); }

  /// Returns the penalties in the order of `Penalty`.
  [[nodiscard]] std::vector<Penalty> members() const;
  [[nodiscard]] std::uint8_t bits() const { return bits_; }

 private:
  static std::uint8_t bit(Penalty penalty) {
    return static_cast<std::uint8_t>(1U << static_cast<unsigned>(penalty));
  }

  std::uint8_t bits_ = 0;
  StrideOrder order_ = StrideOrder::either;
};

}  // namespace opx
