#pragma once

#include <fmt/format.h>

#include <string_view>

#include "opx/error.hpp"
#include "opx/site.hpp"

namespace opx {

/// Throws an error in the usual form: what was asked, where, and then `problem`, which says what is wrong and
/// what to do.
template <class ErrorType>
[[noreturn, gnu::cold]] void refuse(std::string_view asked, const Site& site, std::string_view problem) {
  throw ErrorType(fmt::format("{} at {}: {}", asked, to_string(site), problem));
}

}  // namespace opx
