#pragma once

/// @file
/// The call site that every op takes as its last parameter, and that errors and reports name.

#include <iosfwd>
#include <string>

#include "opx/export.hpp"

namespace opx {

/// The place in the program's source that called an op. Leave the parameter out, and it is the line of the
/// call.
///
/// A function of your own can take `opx::Site site = opx::Site::here()` and pass it to its ops, which are
/// then reported at that function's caller. The profiler tells sites apart by the addresses of their strings,
/// so use string literals if you fill one in yourself.
struct Site {
  /// The path of the source file.
  const char* file = "";
  /// The line in that file, from 1.
  int line = 0;
  /// The name of the function that made the call.
  const char* function = "";

  /// Returns the site of this call or, as a default argument, the site of the call that uses the default.
  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE(),
                             const char* function = __builtin_FUNCTION()) {
    return {file, line, function};
  }
};

/// Returns the file and line, such as "app.cpp:5".
OPX_API std::string to_string(const Site& site);
/// Prints the file and line.
OPX_API std::ostream& operator<<(std::ostream& stream, const Site& site);

}  // namespace opx
