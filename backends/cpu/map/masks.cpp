#include "backends/cpu/map/masks.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/map/masks.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "backends/cpu/runtime/fetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Compares floats by their bits, so that one loop serves all the dtypes of a width.
template <class Bits>
class MaskCheck {
  using D = hn::ScalableTag<Bits>;
  using V = hn::Vec<D>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());
  static constexpr std::int64_t line = 64 / sizeof(Bits);
  using Line = std::array<Bits, line>;

  /// An operand that repeats or is absent is read from one line of copies, as is one that is too short.
  class Operand {
   public:
    HWY_INLINE Operand(const std::byte* elements, bool repeats, std::int64_t count) : copies_{} {
      if (elements == nullptr) return;
      if (repeats) {
        std::memcpy(copies_.data(), elements, sizeof(Bits));
        const V element = hn::Set(D(), copies_[0]);
        for (std::int64_t i = 0; i < line; i += lanes) hn::StoreU(element, D(), &copies_[i]);
      } else if (count < line) {
        std::memcpy(copies_.data(), elements, static_cast<std::size_t>(count) * sizeof(Bits));
      } else {
        first_ = reinterpret_cast<const Bits*>(elements);
        position_mask_ = -1;
      }
    }
    Operand(const Operand&) = delete;
    Operand& operator=(const Operand&) = delete;

    [[nodiscard]] HWY_INLINE const Bits* line_at(std::int64_t position) const {
      return first_ + (position & position_mask_);
    }

   private:
    Line copies_;
    const Bits* first_ = copies_.data();
    std::int64_t position_mask_ = 0;
  };

 public:
  HWY_INLINE MaskCheck(const MapSpan& span, Bits infinity)
      : x_(span.x, span.x_repeats, span.count),
        y_(span.y, span.y_repeats, span.count),
        z_(span.z, false, span.count),
        last_(std::max<std::int64_t>(span.count - line, 0)),
        infinity_(infinity) {}

  [[nodiscard]] HWY_INLINE std::optional<NonFiniteSources> run(bool x_is_mask, bool y_is_mask) const {
    std::int64_t start = 0;
    for (; is_finite_line(std::min(start, last_)); start += line) {
      if (start >= last_) return NonFiniteSources();
    }
    start = std::min(start, last_);
    std::int64_t lane = 0;
    while ((element(z_, start, lane) & infinity_) != infinity_) ++lane;
    const Bits result = element(z_, start, lane);
    if (!is_inf(result) || !(x_is_mask || y_is_mask)) return std::nullopt;
    if (x_is_mask && y_is_mask) return of_two_masks(start, result);

    const Operand& mask = x_is_mask ? x_ : y_;
    const Bits given = element(mask, start, lane);
    if (!is_inf(given) || !only_hands_on(mask, x_is_mask ? y_ : x_, start, given, result))
      return std::nullopt;
    return NonFiniteSources{source_bit(x_is_mask ? x_slot : y_slot, given, result)};
  }

 private:
  static HWY_INLINE Bits element(const Operand& operand, std::int64_t position, std::int64_t lane) {
    Bits value = 0;
    std::memcpy(&value, operand.line_at(position) + lane, sizeof value);
    return value;
  }

  static HWY_INLINE unsigned source_bit(Slot slot, Bits given, Bits result) {
    return NonFiniteSources::bit(result < 0 ? NonFiniteKind::negative_inf : NonFiniteKind::positive_inf,
                                 NonFiniteSources::source_of(slot, given < 0));
  }

  [[nodiscard]] HWY_INLINE bool is_inf(Bits value) const {
    return (value & std::numeric_limits<Bits>::max()) == infinity_;
  }
  [[nodiscard]] HWY_INLINE V exponent(V values) const { return hn::And(values, hn::Set(D(), infinity_)); }
  [[nodiscard]] HWY_INLINE bool is_finite(V greatest_exponent) const {
    return hn::AllFalse(D(), greatest_exponent == hn::Set(D(), infinity_));
  }

  [[nodiscard]] HWY_INLINE bool is_finite_line(std::int64_t position) const {
    V greatest = hn::Zero(D());
    for (std::int64_t i = 0; i < line; i += lanes)
      greatest = hn::Max(greatest, exponent(hn::LoadU(D(), z_.line_at(position) + i)));
    return is_finite(greatest);
  }

  /// Calls `visit` with vectors of the two operands and of z. The last line may overlap the one before.
  template <class Visitor>
  HWY_INLINE void visit_from(std::int64_t start, const Operand& first, const Operand& second,
                             Visitor visit) const {
    const auto visit_line = [&](std::int64_t position) HWY_ATTR {
      const std::array lines{first.line_at(position), second.line_at(position), z_.line_at(position)};
      for (const Bits* const each : lines) fetch_ahead<1>(each, masked_piece_bytes);
      for (std::int64_t i = 0; i < line; i += lanes)
        visit(hn::LoadU(D(), lines[0] + i), hn::LoadU(D(), lines[1] + i), hn::LoadU(D(), lines[2] + i));
    };
    for (std::int64_t position = start; position < last_; position += line) visit_line(position);
    visit_line(last_);
  }

  /// Whether `other` is finite, and z is too but where it is `result` and the mask is `given`.
  [[nodiscard]] HWY_INLINE bool only_hands_on(const Operand& mask, const Operand& other, std::int64_t start,
                                              Bits given, Bits result) const {
    V greatest = hn::Zero(D());
    visit_from(start, mask, other, [&](V masking, V plain, V z) HWY_ATTR {
      const auto handed_on = hn::And(z == hn::Set(D(), result), masking == hn::Set(D(), given));
      const V rest = hn::AndNot(hn::VecFromMask(D(), handed_on), exponent(z));
      greatest = hn::Max(greatest, hn::Max(rest, exponent(plain)));
    });
    return is_finite(greatest);
  }

  /// Where both operands hold `result`, x is its source.
  [[nodiscard]] HWY_INLINE std::optional<NonFiniteSources> of_two_masks(std::int64_t start,
                                                                        Bits result) const {
    const V zero = hn::Zero(D());
    V greatest = zero;
    V from_x = zero;
    V from_y = zero;
    const auto holds = [result](V values)
                           HWY_ATTR { return hn::VecFromMask(D(), values == hn::Set(D(), result)); };
    visit_from(start, x_, y_, [&](V x, V y, V z) HWY_ATTR {
      const V handed_on = hn::And(holds(z), hn::Or(holds(x), holds(y)));
      from_x = hn::Or(from_x, hn::And(holds(x), handed_on));
      from_y = hn::Or(from_y, hn::AndNot(holds(x), handed_on));
      greatest = hn::Max(greatest, hn::AndNot(handed_on, exponent(z)));
    });
    if (!is_finite(greatest)) return std::nullopt;
    return NonFiniteSources{(hn::AllTrue(D(), from_x == zero) ? 0 : source_bit(x_slot, result, result)) |
                            (hn::AllTrue(D(), from_y == zero) ? 0 : source_bit(y_slot, result, result))};
  }

  Operand x_;
  Operand y_;
  Operand z_;
  /// The position of the last line.
  std::int64_t last_;
  Bits infinity_;
};

template <class Bits>
HWY_FLATTEN std::optional<NonFiniteSources> check_masks(const MapSpan& span, Bits infinity, Watch watch) {
  return MaskCheck<Bits>(span, infinity)
      .run(span.x != nullptr && may_mask(x_slot, watch), span.y != nullptr && may_mask(y_slot, watch));
}

std::optional<NonFiniteSources> find_mask_sources(const MapSpan& span, DType dtype, Watch watch) {
  if (dtype == DType::f64) return check_masks<std::int64_t>(span, 0x7FF0000000000000, watch);
  if (dtype == DType::f32) return check_masks<std::int32_t>(span, 0x7F800000, watch);
  return check_masks<std::int16_t>(span, dtype == DType::f16 ? 0x7C00 : 0x7F80, watch);
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_mask_sources);

std::optional<NonFiniteSources> sources_of_masks(const MapSpan& span, DType dtype, Watch watch) {
  return HWY_DYNAMIC_DISPATCH(find_mask_sources)(span, dtype, watch);
}

}  // namespace opx::cpu
#endif
