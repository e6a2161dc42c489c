#include "opx/replay.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>

#include "commands.hpp"
#include "opx/config.hpp"
#include "support/ascii.hpp"
#include "terminal.hpp"
#include "variables.hpp"

namespace opx::command {
namespace {

Device device_named(const std::string& given) {
  const std::string name = lower_case(given);
  if (name == "cpu") return Device::cpu();
  if (name == "cuda") return Device::cuda();
  constexpr std::string_view prefix = "cuda:";
  if (int index = -1; name.starts_with(prefix)) {
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data() + prefix.size(), end, index).ptr == end && index >= 0)
      return Device::cuda(index);
  }
  throw ConfigError(fmt::format("--device {}: that is no device. Use one of: cpu, cuda, cuda:N.", given));
}

/// Returns the message without its lines about the caller, which is only this command.
std::string replayed_message(const Panic& panic) {
  std::string message;
  std::istringstream lines(panic.what());
  bool kept = true;
  for (std::string line; std::getline(lines, line);) {
    const auto opens_with = [&](const char* label) { return line.starts_with(label); };
    if (!opens_with("   "))
      kept = std::ranges::none_of(std::array{"  at ", "  call ", "  stack ", "  hint "}, opens_with);
    if (kept) message += '\n' + line;
  }
  return printable(message);
}

}  // namespace

int replay_dump(const std::string& folder, const std::string& device_name) {
  // The variables that are kept say how an op runs, not what is recorded of it.
  ignore_variables({"OPX_DEVICE", "OPX_THREADS", "OPX_TF32", "OPX_CACHE_DIR", "OPX_MEMORY_MODEL"});
  const Device device = device_name.empty() ? default_device() : device_named(device_name);
  const Replay outcome = replay(folder, {.device = device}, Site{"opx replay"});
  fmt::print("Recorded:\n{}\n\n", printable(outcome.recorded));
  if (!outcome.overwritten.empty()) {
    fmt::print("Warning: the op had overwritten {} before the dump, so the outcome may differ.\n\n",
               printable(fmt::to_string(fmt::join(outcome.overwritten, " and "))));
  }
  fmt::print("Replayed on {}:{}\n", to_string(device),
             outcome.panic ? replayed_message(*outcome.panic) : " it didn't panic.");
  return outcome.panic ? finding : fine;
}

}  // namespace opx::command
