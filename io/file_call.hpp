#pragma once

#include <string>
#include <string_view>

#include "opx/site.hpp"

namespace opx::io {

/// A call of `load` or `save`, as its errors name it.
struct FileCall {
  std::string asked;
  Site site;

  /// Throws a `FormatError`.
  [[noreturn]] void refuse(std::string_view problem) const;
};

/// A piece of a file, made fit for a message: in quotes, cut short, and with unprintable bytes spelled out.
std::string excerpt(std::string_view bytes);

}  // namespace opx::io
