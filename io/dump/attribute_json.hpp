#pragma once

// Options as a dump stores them.

#include <nlohmann/json.hpp>

#include "opx/execute.hpp"

namespace opx::io {

/// An object whose one key is the value's kind. Not for an array.
nlohmann::json to_json(const Attribute& attribute);

// These throw `std::exception` for anything that wasn't stored so.
Attribute attribute_from(const nlohmann::json& stored);
DType stored_dtype(const nlohmann::json& name);

}  // namespace opx::io
