#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/fusion/kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <cstring>

#include "backends/cpu/fusion/kernels.hpp"
#include "backends/cpu/runtime/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// It has eight vectors if `is_wide`, and else one. They have names, since g++ would keep an array in memory.
template <class D, bool is_wide>
struct Accumulator {
  using V = hn::Vec<D>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());
  static constexpr std::int64_t size = is_wide ? 8 * lanes : lanes;

  /// Replaces each vector by `step(vector, its first element's position)`.
  template <class Step>
  HWY_INLINE void apply(const Step& step) {
    v0 = step(v0, 0);
    if constexpr (is_wide) {
      v1 = step(v1, lanes);
      v2 = step(v2, 2 * lanes);
      v3 = step(v3, 3 * lanes);
      v4 = step(v4, 4 * lanes);
      v5 = step(v5, 5 * lanes);
      v6 = step(v6, 6 * lanes);
      v7 = step(v7, 7 * lanes);
    }
  }

  [[nodiscard]] HWY_INLINE V sum() const {
    return is_wide ? ((v0 + v1) + (v2 + v3)) + ((v4 + v5) + (v6 + v7)) : v0;
  }

  V v0, v1, v2, v3, v4, v5, v6, v7;
};

/// Sets each vector of the accumulator. In the expression, `x` is that vector, and `k` its position.
#define OPX_APPLY(expression)                                                  \
  accumulator.apply([&]([[maybe_unused]] V x, [[maybe_unused]] std::int64_t k) \
                        HWY_ATTR { return expression; })

/// Runs the code from element `done` on, while the elements fill the accumulator. Returns whether a value may
/// have been a NaN or Inf.
template <bool is_wide, class D>
HWY_INLINE bool interpret_groups(D d, const ArithmeticSpan& given, std::int64_t& done) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  constexpr std::int64_t group = Accumulator<D, is_wide>::size;
  const ArithmeticSpan span = given;  // A local copy can't alias the stores.
  const V zero = hn::Zero(d);
  Accumulator<D, is_wide> accumulator{zero, zero, zero, zero, zero, zero, zero, zero};
  // Only a divisor can hide a NaN or Inf, so any other reaches a store. This becomes NaN at either.
  V poison = zero;
  const auto check = [&]() HWY_ATTR {
    if (span.watch) poison = hn::MulAdd(accumulator.sum(), zero, poison);
  };
  const auto put = [&](V values, T* to, bool stream) HWY_ATTR {
    if constexpr (is_wide && group > 8) {
      stream ? hn::Stream(values, d, to) : hn::StoreU(values, d, to);
    } else {
      static_cast<void>(stream);
      hn::StoreU(values, d, to);
    }
    return values;
  };

  std::int64_t i = done;
  for (; i + group <= span.count; i += group) {
    for (const std::byte* const fetched : span.fetched) {
      for (std::size_t byte = 0; is_wide && fetched != nullptr && byte < group * sizeof(T); byte += 64)
        __builtin_prefetch(fetched + i * sizeof(T) + byte);
    }
    // Testing for the opcodes in their usual order takes half the time of a jump through a table for each.
    for (const Instruction* next = span.code.data();;) {
      T* first = nullptr;
      const auto takes = [&](Opcode opcode) {
        if (next->opcode != opcode) return false;
        first = reinterpret_cast<T*>((next++)->data);
        return true;
      };
      const auto many = [&](std::int64_t k) HWY_ATTR { return hn::LoadU(d, first + i + k); };
      const auto one = [&]() HWY_ATTR { return hn::Set(d, *first); };
      if (takes(Opcode::load)) OPX_APPLY(many(k));
      if (takes(Opcode::load_one)) OPX_APPLY(one());
      if (takes(Opcode::multiply)) OPX_APPLY(x * many(k));
      if (takes(Opcode::multiply_one)) OPX_APPLY(x * one());
      if (takes(Opcode::add)) OPX_APPLY(x + many(k));
      if (takes(Opcode::add_one)) OPX_APPLY(x + one());
      if (takes(Opcode::subtract)) OPX_APPLY(x - many(k));
      if (takes(Opcode::subtract_one)) OPX_APPLY(x - one());
      if (next->opcode < Opcode::store) continue;
      if (takes(Opcode::store)) {
        check();
        OPX_APPLY(put(x, first + i + k, false));
      } else if (takes(Opcode::stream)) {
        check();
        OPX_APPLY(put(x, first + i + k, true));
      } else {
        first = reinterpret_cast<T*>(next->data);
        switch ((next++)->opcode) {
          case Opcode::subtract_from: OPX_APPLY(many(k) - x); break;
          case Opcode::subtract_from_one: OPX_APPLY(one() - x); break;
          case Opcode::divide: OPX_APPLY(x / many(k)); break;
          case Opcode::divide_one: OPX_APPLY(x / one()); break;
          case Opcode::divide_into:
            check();
            OPX_APPLY(many(k) / x);
            break;
          case Opcode::divide_into_one:
            check();
            OPX_APPLY(one() / x);
            break;
          case Opcode::square: OPX_APPLY(x * x); break;
          case Opcode::root: OPX_APPLY(hn::Sqrt(x)); break;
          case Opcode::negate: OPX_APPLY(hn::Neg(x)); break;
          case Opcode::magnitude: OPX_APPLY(hn::Abs(x)); break;
          default: __builtin_unreachable();
        }
      }
      if (next == span.code.data() + span.code.size()) break;
    }
  }
  done = i;
  return !hn::AllFalse(d, hn::IsNaN(poison));
}

#undef OPX_APPLY

template <class T>
HWY_FLATTEN bool interpret(const ArithmeticSpan& span) {
  const hn::ScalableTag<T> d;
  std::int64_t done = 0;
  bool looks_bad = interpret_groups<true>(d, span, done);
  if (done < span.count) looks_bad = interpret_groups<false>(d, span, done) || looks_bad;
  if constexpr (hn::MaxLanes(hn::ScalableTag<T>()) > 1) {
    if (done < span.count)
      looks_bad = interpret_groups<false>(hn::CappedTag<T, 1>(), span, done) || looks_bad;
  }
  return looks_bad;
}

Interpreter find_arithmetic(DType dtype) {
  return dtype == DType::f32 ? interpret<float> : interpret<double>;
}

/// Each row's last vector runs into the next row, which then overwrites it.
template <class T>
void repeat_elements(const std::byte* from, std::byte* to, std::int64_t rows, std::int64_t columns) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());
  for (std::int64_t row = 0; row < rows; ++row) {
    T element = 0;
    std::memcpy(&element, from + row * sizeof(T), sizeof element);
    const auto copies = hn::Set(d, element);
    T* const first = reinterpret_cast<T*>(to) + row * columns;
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < columns; i += lanes) hn::StoreU(copies, d, first + i);
  }
}

void repeat_rows(const std::byte* from, std::byte* to, std::int64_t rows, std::int64_t columns,
                 std::int64_t element_size) {
  if (element_size == 4) return repeat_elements<std::uint32_t>(from, to, rows, columns);
  if (element_size == 8) return repeat_elements<std::uint64_t>(from, to, rows, columns);
  copy_block(from, {1, 0}, to, {columns, 1}, rows, columns, element_size);
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_arithmetic);
HWY_EXPORT(repeat_rows);

Interpreter interpreter_for(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_arithmetic)(dtype); }

void repeat_along_rows(const std::byte* from, std::byte* to, std::int64_t rows, std::int64_t columns,
                       std::int64_t element_size) {
  HWY_DYNAMIC_DISPATCH(repeat_rows)(from, to, rows, columns, element_size);
}

}  // namespace opx::cpu
#endif
