#include "executioner/call.hpp"

#include <fmt/format.h>

#include <vector>

#include "array/state.hpp"

namespace opx {

std::string Call::describe() const {
  std::vector<std::string> operands;
  for (const Input& input : inputs) {
    if (input.array != nullptr) operands.push_back(opx::describe(*input.array));
    if (input.scalar != nullptr) operands.push_back(to_string(*input.scalar));
  }
  if (more_inputs > 0) operands.push_back(fmt::format("and {} more", more_inputs));
  return fmt::format("{}({})", op->name, fmt::join(operands, ", "));
}

Constant Call::constant(const Scalar& number, DType dtype, std::string_view name) const {
  if (const std::optional<Constant> held = to_constant(number, dtype)) return *held;
  refuse<DTypeError>("{} is {}, which {} can't hold, and opx doesn't promote.\n{}", name, to_string(number),
                     to_string(dtype),
                     dtypes::floats.has(dtype)
                         ? "Pass a real number."
                         : "Pass a number that it can, or convert the array with astype.");
}

}  // namespace opx
