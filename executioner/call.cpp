#include "executioner/call.hpp"

#include <cmath>

#include "array/elements/convert.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

Constant Call::operand(const Scalar& number, DType dtype, bool is_compared, std::string_view name) const {
  const Constant wide = constant(number, number_dtype(dtype), name);
  if (!is_compared || !dtypes::halves.has(dtype)) return wide;
  const auto rounded = constant(number, dtype, name);
  const auto value = static_cast<float>(element_as_double(rounded.bytes.data(), dtype));
  const float least_normal = dtype == DType::f16 ? 0x1p-14F : 0x1p-126F;
  return std::isfinite(value) && std::abs(value) >= least_normal ? Constant::of(value) : wide;
}

void Call::check_writable(const Array& array, std::string_view name) const {
  const ArrayState& state = state_of(array);
  if (state.read_only)
    refuse<ShapeError>("{} is read-only, since it wraps a const pointer. Write to a copy() of it.", name);
  if (state.layout.ews < 1 && overlaps_itself(state.layout)) {
    refuse<ShapeError>("{} overlaps itself: its shape is {} and its strides are {}. Write to a copy() of it.",
                       name, to_string(state.layout.shape), to_string(state.layout.strides));
  }
}

AxisMask Call::checked_axes(const Axes& axes, std::size_t rank) const {
  const std::optional<AxisMask> mask = axis_mask(axes, rank);
  if (!mask) refuse<ShapeError>("{}", axes_problem(*axes.listed(), rank));
  return *mask;
}

void Call::check_device(const ArrayState& array, Device device) const {
  if (!array.device_agnostic && array.device != device) {
    refuse<DeviceError>("its arrays are on {} and {}. Move one with to(device).", to_string(device),
                        to_string(array.device));
  }
}

Device Call::checked_device(const Array& out) const {
  const ArrayState* leader = nullptr;
  for (const Array* const given : {inputs[0].array, inputs[1].array, inputs[2].array, &out}) {
    if (given == nullptr || !given->has_value()) continue;
    const ArrayState& array = state_of(*given);
    if (leader == nullptr || (leader->device_agnostic && !array.device_agnostic)) leader = &array;
    check_device(array, leader->device);
  }
  return leader != nullptr ? leader->device : Device::cpu();
}

}  // namespace opx
