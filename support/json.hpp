// These specialisations let JSON values be destroyed when memory has run out. nlohmann's destructor allocates
// a list in place of recursing, and so turns a `bad_alloc` into `std::terminate`. These recurse, so bound the
// depth of a text before parsing it.

#pragma once

#include <nlohmann/json.hpp>

#include "support/json_fwd.hpp"

namespace opx {

template <class Value>
void delete_json_value(const Value& value, nlohmann::json::value_t type) {
  using Type = nlohmann::json::value_t;
  if (type == Type::object) delete value.object;
  if (type == Type::array) delete value.array;
  if (type == Type::string) delete value.string;
  if (type == Type::binary) delete value.binary;
}

}  // namespace opx

template <>
inline void opx::SortedJson::json_value::destroy(value_t t) {
  opx::delete_json_value(*this, t);
}

template <>
inline void opx::OrderedJson::json_value::destroy(value_t t) {
  opx::delete_json_value(*this, t);
}
