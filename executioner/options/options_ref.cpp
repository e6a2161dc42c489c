#include "executioner/options/options_ref.hpp"

#include <utility>

namespace opx {

void put(Attributes& attributes, std::string_view name, Attribute value) {
  const Array* const array = value.get_if<Array>();
  if (array == nullptr || (array->has_value() && !name.starts_with("out")))
    attributes.insert_or_assign(std::string(name), std::move(value));
}

}  // namespace opx
