#include "profiler/views/tables/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

namespace opx::profiler::views {
namespace {

std::string scaled(double amount, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; amount >= 999.5 && unit + 1 != units.end(); ++unit) amount /= 1000;
  return fmt::format("{} {}", unit == units.begin() ? count_text(amount) : rate_text(amount), *unit);
}

}  // namespace

std::string count_text(double count) {
  return std::abs(count) < 1e13 ? fmt::format("{:.0f}", count) : magnitude_text(count);
}

std::string counted(double count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string time_text(double nanoseconds) { return scaled(nanoseconds, {"ns", "us", "ms", "s"}); }

std::string bytes_text(double bytes) { return scaled(bytes, {"B", "kB", "MB", "GB", "TB"}); }

std::string rate_text(double rate) {
  return rate >= 99.95 ? count_text(rate) : fmt::format("{:.{}f}", rate, rate >= 9.995 ? 1 : 2);
}

std::string magnitude_text(double magnitude) { return fmt::format("{:.3g}", magnitude); }

std::string share_text(double share) {
  return share > 0 && share < 0.0095 ? "<1%" : count_text(100 * share) + '%';
}

std::string list_text(const std::vector<double>& numbers) {
  std::string text;
  for (const double number : numbers) text.append(text.empty() ? "" : ", ").append(count_text(number));
  return fmt::format("[{}]", text);
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (!part.empty()) text.append(text.empty() ? "" : separator).append(part);
  }
  return text;
}

double ratio(double part, double whole) { return whole > 0 ? std::min(part / whole, 1e30) : 0; }

}  // namespace opx::profiler::views
