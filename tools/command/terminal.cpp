#include "terminal.hpp"

#include <sys/ioctl.h>

#include <cstdio>
#include <cstdlib>

#include "opx/error.hpp"

namespace opx::command {

int columns_of(int descriptor) {
  if (winsize size{}; ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
  const char* const given = std::getenv("COLUMNS");
  const long columns = given == nullptr ? 0 : std::strtol(given, nullptr, 10);
  return columns > 0 && columns < 10'000 ? static_cast<int>(columns) : 80;
}

std::string printable(std::string_view text) { return Error(text).what(); }

void complain(std::string_view problem) {
  std::fflush(stdout);
  std::fprintf(stderr, "opx: %s\n", printable(problem).c_str());
}

}  // namespace opx::command
