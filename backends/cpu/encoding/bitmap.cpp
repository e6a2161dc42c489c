// In the bitmap encoding of gradients, each word holds the masks of two comparisons.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/encoding/bitmap.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <array>

#include "backends/cpu/encoding/bitmap.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t group = EncodingPlan::group;

template <class D>
HWY_INLINE std::uint32_t bits_of(D d, hn::Mask<D> mask) {
  std::array<std::uint8_t, 8> bytes{};
  hn::StoreMaskBits(d, mask, bytes.data());
  return bytes[0] | static_cast<std::uint32_t>(bytes[1]) << 8U;
}

template <class D>
HWY_INLINE hn::Mask<D> mask_of(D d, std::uint32_t bits) {
  bits &= (1U << hn::Lanes(d)) - 1;
  const std::array<std::uint8_t, 8> bytes{static_cast<std::uint8_t>(bits),
                                          static_cast<std::uint8_t>(bits >> 8U)};
  return hn::LoadMaskBits(d, bytes.data());
}

template <bool encodes, class T>
std::int64_t move_steps(const EncodingPlan& plan, T* x, std::uint32_t* words, std::int64_t count) {
  const hn::CappedTag<T, group> d;
  const auto step = hn::Set(d, static_cast<T>(plan.step));
  const auto half_step = hn::Set(d, static_cast<T>(plan.half_step));
  std::int64_t taken = 0;
  for (std::int64_t place = 0; place < count; ++place, x += group) {
    std::uint32_t word = encodes ? 0 : words[place];
    if (!encodes && word == 0) continue;
    for (std::size_t lane = 0; lane < group; lane += hn::Lanes(d)) {
      const auto old = hn::LoadU(d, x + lane);
      const auto whole = encodes ? hn::Ge(hn::Abs(old), step) : mask_of(d, word >> lane);
      const auto negative = encodes ? hn::Or(hn::Le(old, hn::Neg(step)), hn::Le(old, hn::Neg(half_step)))
                                    : mask_of(d, word >> (group + lane));
      const auto size = hn::IfThenElse(whole, step, half_step);
      const auto carried = hn::IfThenElse(negative, hn::Neg(size), size);
      const auto moved = encodes ? hn::Sub(old, carried) : hn::Add(old, carried);
      hn::StoreU(hn::IfThenElse(hn::Or(whole, negative), moved, old), d, x + lane);
      if (encodes) word |= bits_of(d, whole) << lane | bits_of(d, negative) << (group + lane);
    }
    if (!encodes) continue;
    words[place] = word;
    taken += static_cast<std::int64_t>(hwy::PopCount((word | word >> group) & 0xFFFFU));
  }
  return taken;
}

template <class T>
std::int64_t bitmap_of(const EncodingPlan& plan, T* x, std::uint32_t* words, std::int64_t count) {
  return plan.encodes() ? move_steps<true>(plan, x, words, count) : move_steps<false>(plan, x, words, count);
}

std::int64_t bitmap(const EncodingPlan& plan, void* x, std::uint32_t* words, std::int64_t count) {
  return plan.x.dtype == DType::f32 ? bitmap_of(plan, static_cast<float*>(x), words, count)
                                    : bitmap_of(plan, static_cast<double*>(x), words, count);
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(bitmap);

std::int64_t run_bitmap(const EncodingPlan& plan, void* x, std::uint32_t* words, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(bitmap)(plan, x, words, count);
}

}  // namespace opx::cpu
#endif
