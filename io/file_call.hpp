#pragma once

#include <string>
#include <string_view>
#include <vector>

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
/// The same for the first few of a list.
std::string excerpts(const std::vector<std::string>& names);

}  // namespace opx::io
