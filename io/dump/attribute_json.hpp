#pragma once

// These functions convert an op's options to and from the JSON of a dump.

#include <nlohmann/json.hpp>

#include "opx/execute.hpp"

namespace opx::io {

/// Returns an object whose only key is the value's kind. The attribute must not be an array.
nlohmann::json to_json(const Attribute& attribute);

// These throw `std::exception` for JSON that a dump wouldn't contain.
Attribute attribute_from(const nlohmann::json& stored);
DType stored_dtype(const nlohmann::json& name);

}  // namespace opx::io
