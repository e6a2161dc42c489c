#include "backends/cpu/map/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/map/arithmetic.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <array>
#include <limits>
#include <type_traits>

#include "backends/cpu/runtime/fetch.hpp"
#include "backends/formula_id.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Formula, class V>
HWY_INLINE V combine(V x, V y) {
  if constexpr (std::is_same_v<Formula, formulas::Add>) return x + y;
  if constexpr (std::is_same_v<Formula, formulas::Subtract>) return x - y;
  if constexpr (std::is_same_v<Formula, formulas::Multiply>) return x * y;
  if constexpr (std::is_same_v<Formula, formulas::Divide>) return x / y;
}

template <class Formula, class T, bool x_repeats, bool y_repeats>
HWY_FLATTEN bool map_rows(const MapRows& given) {
  using D = hn::CappedTag<T, least_row_bytes / sizeof(T)>;
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  const MapRows block = given;  // The stores could change the original, for all that the compiler knows.
  const std::int64_t last = block.columns - lanes;
  auto differences = hn::Zero(D());
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const T* const x = reinterpret_cast<const T*>(block.x) + row * block.x_pitch;
    const T* const y = reinterpret_cast<const T*>(block.y) + row * block.y_pitch;
    T* const z = reinterpret_cast<T*>(block.z) + row * block.z_pitch;
    const auto first_x = hn::Set(D(), *x);
    const auto first_y = hn::Set(D(), *y);
    const auto result_at = [&](std::int64_t i) HWY_ATTR {
      const auto result = combine<Formula>(x_repeats ? first_x : hn::LoadU(D(), x + i),
                                           y_repeats ? first_y : hn::LoadU(D(), y + i));
      // The difference is +0, unless it is NaN.
      differences = hn::Or(differences, result - result);  // NOLINT(misc-redundant-expression)
      return result;
    };
    // The last vector may overlap the one before, so it is computed while an in-place op has its operands.
    const auto ending = result_at(last);
    std::int64_t i = 0;
    for (; i + lanes < last; i += 2 * lanes) {
      const auto first = result_at(i);
      const auto second = result_at(i + lanes);
      hn::StoreU(first, D(), z + i);
      hn::StoreU(second, D(), z + i + lanes);
    }
    if (i < last) hn::StoreU(result_at(i), D(), z + i);
    hn::StoreU(ending, D(), z + last);
  }
  return hn::AllFalse(D(), hn::IsNaN(differences));
}

template <class Formula, class T>
HWY_FLATTEN std::int64_t map_masked(const MapSpan& span, Masking of_x, Masking of_y) {
  using D = hn::ScalableTag<T>;
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  constexpr std::int64_t group = 4 * lanes;
  /// An operand that repeats is read from a group of copies, with a step of 0.
  struct Operand {
    const T* next;
    std::int64_t step;
  };
  std::array<std::array<T, group>, 3> copies;
  const auto repeated = [&](Slot slot, T value) HWY_ATTR {
    for (std::int64_t i = 0; i < group; i += lanes) hn::StoreU(hn::Set(D(), value), D(), &copies[slot][i]);
    return Operand{copies[slot].data(), 0};
  };
  const auto operand = [&](Slot slot, const std::byte* elements, bool repeats) HWY_ATTR {
    const auto* const first = reinterpret_cast<const T*>(elements);
    return repeats ? repeated(slot, *first) : Operand{first, group};
  };
  Operand x = operand(x_slot, span.x, span.x_repeats);
  Operand y = operand(y_slot, span.y, span.y_repeats);
  Operand plain = of_x == Masking::finite ? x : of_y == Masking::finite ? y : repeated(w_slot, 0);
  // Nothing is equal to a NaN.
  const auto masked_out = hn::Set(D(), -std::numeric_limits<T>::infinity());
  const auto x_mark = of_x == Masking::masks ? masked_out : hn::NaN(D());
  const auto y_mark = of_y == Masking::masks ? masked_out : hn::NaN(D());

  T* const z = reinterpret_cast<T*>(span.z);
  const std::int64_t count = span.count;
  const bool stream = span.stream;
  std::int64_t done = 0;
  for (; done + group <= count; done += group, x.next += x.step, y.next += y.step, plain.next += plain.step) {
    if (!stream) fetch_ahead<group * sizeof(T)>(z + done, 1024);
    hn::Vec<D> results[4];
    // Returns a vector that is finite if all is well. One that overflows is a false positive.
    const auto compute = [&](std::int64_t vector) HWY_ATTR {
      const auto left = hn::LoadU(D(), x.next + vector * lanes);
      const auto right = hn::LoadU(D(), y.next + vector * lanes);
      const auto result = results[vector] = combine<Formula>(left, right);
      const auto handed_on = hn::And(result == masked_out, hn::Or(left == x_mark, right == y_mark));
      return hn::IfThenZeroElse(handed_on, result) + hn::LoadU(D(), plain.next + vector * lanes);
    };
    const auto sum = (compute(0) + compute(1)) + (compute(2) + compute(3));
    if (!hn::AllFalse(D(), hn::IsNaN(sum - sum))) break;  // NOLINT(misc-redundant-expression)
    if (stream) {
      for (std::int64_t i = 0; i < 4; ++i) hn::Stream(results[i], D(), z + done + i * lanes);
    } else {
      for (std::int64_t i = 0; i < 4; ++i) hn::StoreU(results[i], D(), z + done + i * lanes);
    }
  }
  return done;
}

struct ArithmeticKernels {
  RowsKernel rows = nullptr;
  RowsKernel rows_of_repeated_x = nullptr;
  RowsKernel rows_of_repeated_y = nullptr;
  MaskedKernel masked = nullptr;
};

template <class Formula, class T>
constexpr ArithmeticKernels arithmetic_kernels{map_rows<Formula, T, false, false>,
                                               map_rows<Formula, T, true, false>,
                                               map_rows<Formula, T, false, true>, map_masked<Formula, T>};

template <class T>
ArithmeticKernels arithmetic_in(FormulaId formula) {
  switch (formula) {
    case formula_id<formulas::Add>: return arithmetic_kernels<formulas::Add, T>;
    case formula_id<formulas::Subtract>: return arithmetic_kernels<formulas::Subtract, T>;
    case formula_id<formulas::Multiply>: return arithmetic_kernels<formulas::Multiply, T>;
    case formula_id<formulas::Divide>: return arithmetic_kernels<formulas::Divide, T>;
    default: return {};
  }
}

ArithmeticKernels find_arithmetic([[maybe_unused]] FormulaId formula, [[maybe_unused]] DType dtype) {
#if HWY_TARGET != HWY_SCALAR
  if (dtype == DType::f32) return arithmetic_in<float>(formula);
  if (dtype == DType::f64) return arithmetic_in<double>(formula);
#endif
  return {};
}

RowsKernel find_rows_kernel(FormulaId formula, DType dtype, bool x_repeats, bool y_repeats) {
  const ArithmeticKernels kernels = find_arithmetic(formula, dtype);
  if (x_repeats) return y_repeats ? nullptr : kernels.rows_of_repeated_x;
  return y_repeats ? kernels.rows_of_repeated_y : kernels.rows;
}

MaskedKernel find_masked_kernel(FormulaId formula, DType dtype) {
  return find_arithmetic(formula, dtype).masked;
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_rows_kernel);
HWY_EXPORT(find_masked_kernel);

MaskedKernel masked_kernel(FormulaId formula, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_masked_kernel)(formula, dtype);
}

RowsKernel rows_kernel(FormulaId formula, DType dtype, bool x_repeats, bool y_repeats) {
  return HWY_DYNAMIC_DISPATCH(find_rows_kernel)(formula, dtype, x_repeats, y_repeats);
}

}  // namespace opx::cpu
#endif
