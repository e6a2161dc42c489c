#pragma once

#include <string>

#include "opx/error.hpp"
#include "opx/site.hpp"

namespace opx::detail {

template <class ErrorType>
[[noreturn]] void refuse_adapting(const char* asked, const Site& site, const std::string& problem) {
  throw ErrorType(asked + (" at " + to_string(site)) + ": " + problem);
}

}  // namespace opx::detail
