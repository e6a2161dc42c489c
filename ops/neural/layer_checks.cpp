#include "ops/neural/layer_checks.hpp"

#include <algorithm>

#include "executioner/movement.hpp"

namespace opx::layers {

void require_vector(const Call& call, const Array& option, const char* name, std::int64_t length,
                    const char* counted) {
  if (!option.has_value() || option.shape() == Dims{length}) return;
  call.refuse<ShapeError>("{} is {}, but must be [{}]: an element for each {}. Use reshape or broadcast_to.",
                          name, to_string(option.shape()), length, counted);
}

Array resident_option(Execution& execution, const Array& option) {
  return option.has_value() ? execution.resident(option) : option;
}

bool overlaps_any(const Array& z, std::initializer_list<const Array*> arrays) {
  return std::any_of(arrays.begin(), arrays.end(),
                     [&](const Array* array) { return array->has_value() && may_overlap(*array, z); });
}

}  // namespace opx::layers
