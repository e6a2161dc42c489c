#include "executioner/options_ref.hpp"

#include <utility>

namespace opx {

void put(Attributes& attributes, const char* name, Attribute value) {
  const Array* const array = value.get_if<Array>();
  if (array == nullptr || array->has_value()) attributes.insert_or_assign(name, std::move(value));
}

}  // namespace opx
