#pragma once

#include <iosfwd>
#include <string>

#include "opx/export.hpp"

namespace opx {

/// The place in the program's source that called an op. Every op takes one last, by default its caller's; a
/// wrapper can pass on its own caller's. The profiler tells sites apart by address, so use string literals.
struct Site {
  const char* file = "";
  int line = 0;
  const char* function = "";

  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE(),
                             const char* function = __builtin_FUNCTION()) {
    return {file, line, function};
  }
};

/// Returns text such as "app.cpp:5".
OPX_API std::string to_string(const Site& site);
OPX_API std::ostream& operator<<(std::ostream& stream, const Site& site);

}  // namespace opx
