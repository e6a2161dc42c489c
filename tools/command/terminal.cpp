#include "terminal.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace opx::command {

int columns_of(int descriptor) {
  if (winsize size{}; ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
  const char* const given = std::getenv("COLUMNS");
  const long columns = given == nullptr ? 0 : std::strtol(given, nullptr, 10);
  return columns > 0 && columns < 10'000 ? static_cast<int>(columns) : 80;
}

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](unsigned char byte) { return (byte < ' ' && byte != '\n') || byte == 0x7F; }, '?');
  return safe;
}

void complain(std::string_view problem) {
  std::fflush(stdout);
  std::fprintf(stderr, "opx: %s\n", printable(problem).c_str());
}

}  // namespace opx::command
