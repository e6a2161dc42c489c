// These functions write the small public value types for messages and reports.

#include <fmt/format.h>

#include <ostream>

#include "opx/device.hpp"
#include "opx/dims.hpp"
#include "opx/site.hpp"

namespace opx {

std::string to_string(const Site& site) {
  return site.line == 0 ? site.file : fmt::format("{}:{}", site.file, site.line);
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const std::int64_t entry : dims) text += fmt::format("{}{}", text.empty() ? "" : ", ", entry);
  return fmt::format("[{}]", text);
}

std::string to_string(Device device) {
  return device.kind() == Device::Kind::cpu ? "cpu" : fmt::format("cuda:{}", device.index());
}

std::ostream& operator<<(std::ostream& stream, const Site& site) { return stream << to_string(site); }

std::ostream& operator<<(std::ostream& stream, const Dims& dims) { return stream << to_string(dims); }

std::ostream& operator<<(std::ostream& stream, Device device) { return stream << to_string(device); }

}  // namespace opx
