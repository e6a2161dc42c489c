#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <opx/array.hpp>

namespace sweep {

struct Arguments {
  opx::Array x;
  opx::Array y;
  opx::Array z;
  opx::Array out;
  std::int64_t axis = 0;
};

using OpxCall = opx::Array (*)(const Arguments&);

/// Returns each op's call as a C++ program makes it, without the cost of `execute`'s look-ups. A key is the
/// op's name, and for a variant of the call a comma and some words.
const std::map<std::string, OpxCall>& opx_calls();

}  // namespace sweep
