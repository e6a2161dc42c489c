#pragma once

/// @file
/// The way in which the adapters throw their errors. Programs needn't include it.

#include <string>

#include "opx/error.hpp"
#include "opx/site.hpp"

namespace opx::detail {

template <class ErrorType>
[[noreturn]] void refuse_adapting(const char* asked, const Site& site, const std::string& problem) {
  throw ErrorType(asked + (" at " + to_string(site)) + ": " + problem);
}

}  // namespace opx::detail
