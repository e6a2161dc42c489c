#include "settings.hpp"

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "../protocol.hpp"
#include "host.hpp"

namespace opx::preload {
namespace {

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// Of a comma list, in lower case and without blanks.
std::vector<std::string> words_of(const char* name) {
  std::vector<std::string> words(1);
  for (const char letter : variable(name)) {
    if (letter == ',') {
      words.emplace_back();
    } else if (letter > ' ') {
      words.back() += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
  }
  return words;
}

bool lists(const char* name, std::string_view word) { return std::ranges::count(words_of(name), word) > 0; }

Settings read_settings() {
  const KeepHostState kept;
  Settings read;
  read.disabled = words_of("OPX_MODE") == std::vector<std::string>{"disabled"};
  if (lists("OPX_MODE", "nan_panic") || lists("OPX_MODE", "any_panic")) read.watched |= nan_flaw;
  if (lists("OPX_MODE", "inf_panic") || lists("OPX_MODE", "any_panic")) read.watched |= inf_flaw;
  read.only_new = lists("OPX_PANIC_ON", "new");
  read.logs = lists("OPX_PANIC", "log");
  read.traces = variable("OPX_REPORT").ends_with(".trace.json");
  read.skip = words_of(protocol::skip_variable);
  read.folder = variable(protocol::folder_variable);
  const std::string_view every = variable("OPX_REPORT_EVERY");
  double seconds = 0;
  std::from_chars(every.begin(), every.end(), seconds);
  if (seconds > 0) read.period = std::chrono::nanoseconds(static_cast<Index>(std::min(seconds, 1e9) * 1e9));
  return read;
}

}  // namespace

const Settings& settings() {
  // Never destroyed: other threads may call BLAS while the program exits.
  static const Settings* const read = new Settings(read_settings());
  return *read;
}

}  // namespace opx::preload
