#pragma once

#include <array>
#include <string>
#include <string_view>

#include "array/refusal.hpp"
#include "array/state.hpp"
#include "executioner/op.hpp"
#include "opx/operands.hpp"

namespace opx {

/// An operand: an array, a number, or nothing.
struct Input {
  Input() = default;
  Input(const Array& operand) : array(&operand) {}
  Input(const Scalar& operand) : scalar(&operand) {}
  Input(const Argument& operand)
      : array(operand.array()), scalar(array == nullptr ? &operand.scalar() : nullptr) {}

  const Array* array = nullptr;
  const Scalar* scalar = nullptr;
};

/// The op and operands that the program asked for. It borrows the operands.
struct Call {
  const Op* op;
  Site site;
  std::array<Input, input_slots> inputs;
  /// The number of a variadic op's arrays that don't fit in `inputs`.
  std::size_t more_inputs = 0;

  /// Returns a text such as "add(f32[178, 13], 2.5)".
  [[nodiscard]] std::string describe() const;

  template <class ErrorType, class... Values>
  [[noreturn, gnu::cold, gnu::noinline]] void refuse(fmt::format_string<Values...> problem,
                                                     Values&&... values) const {
    opx::refuse<ErrorType>(describe(), site, fmt::format(problem, std::forward<Values>(values)...));
  }

  /// Refuses an array that is read-only or overlaps itself. Messages call it `name`.
  void check_writable(const Array& array, std::string_view name) const;
  /// Refuses an axis that is out of range.
  [[nodiscard]] AxisMask checked_axes(const Axes& axes, std::size_t rank) const;
  /// Returns the device of the call's arrays, and refuses arrays on different devices.
  [[nodiscard]] Device checked_device(const Array& out) const;
  void check_device(const ArrayState& array, Device device) const;

  /// Converts a number to `dtype`, or refuses it. Messages call it `name`.
  [[nodiscard]] Constant constant(const Scalar& number, DType dtype, std::string_view name) const;
  /// Converts an operand of an op on `dtype` to `number_dtype(dtype)`. A number that is only compared is
  /// rounded to 16 bits if it is in their normal range, so that it equals an element stored from it.
  [[nodiscard]] Constant operand(const Scalar& number, DType dtype, bool is_compared,
                                 std::string_view name) const;
};

}  // namespace opx
