#pragma once

#include <array>
#include <string>
#include <string_view>

#include "array/refusal.hpp"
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

/// What the host asked for. It borrows the operands.
struct Call {
  const Op* op;
  Site site;
  std::array<Input, input_slots> inputs;
  /// How many more arrays a variadic op was given.
  std::size_t more_inputs = 0;

  /// As in "add(f32[178, 13], 2.5)".
  [[nodiscard]] std::string describe() const;

  template <class ErrorType, class... Values>
  [[noreturn, gnu::cold, gnu::noinline]] void refuse(fmt::format_string<Values...> problem,
                                                     Values&&... values) const {
    opx::refuse<ErrorType>(describe(), site, fmt::format(problem, std::forward<Values>(values)...));
  }

  /// Gives a number of the call, which messages know as `name`, the array's dtype.
  [[nodiscard]] Constant constant(const Scalar& number, DType dtype, std::string_view name) const;
};

}  // namespace opx
