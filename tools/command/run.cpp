// `opx run`.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "../protocol.hpp"
#include "child.hpp"
#include "commands.hpp"
#include "opx/config.hpp"
#include "opx/error.hpp"
#include "reports.hpp"
#include "run_folder.hpp"
#include "terminal.hpp"
#include "variables.hpp"

namespace opx::command {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view routine_names[] = {
#define OPX_ROUTINE(name, type, signature, Result) #name,
#define OPX_C_ROUTINE(symbol, name, type, signature, Result)
#include "../preload/routines.inc"
};

std::string joined(const Words& words) { return fmt::to_string(fmt::join(words, ",")); }

std::string value_of(const Variables& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

/// Moves the routines out of OPX_PANIC_SKIP.
void split_skip_list(Variables& variables) {
  Words routines;
  Words others;
  for (const std::string& item : items_of(value_of(variables, "OPX_PANIC_SKIP")))
    (std::ranges::count(routine_names, lower_case(item)) > 0 ? routines : others).push_back(item);
  variables[protocol::skip_variable] = joined(routines);
  variables["OPX_PANIC_SKIP"] = joined(others);
}

/// Has the library judge what the preload will read. The command runs no op under these settings.
Mode checked_mode(const Variables& variables) {
  ignore_variables();
  for (const char* const name : {"OPX_MODE", "OPX_PANIC", "OPX_PANIC_ON", "OPX_PANIC_SKIP"})
    setenv(name, value_of(variables, name).c_str(), 1);
  const Mode asked = mode();
  set_mode(Mode::disabled);
  return asked;
}

std::optional<std::chrono::duration<double>> report_period(const Variables& variables) {
  const std::string text = joined(items_of(value_of(variables, "OPX_REPORT_EVERY")));
  if (text.empty()) return std::nullopt;
  const char* const end = text.data() + text.size();
  double seconds = 0;
  if (std::from_chars(text.data(), end, seconds).ptr != end || !(seconds >= 0.1 && seconds <= 1e9))
    throw ConfigError(fmt::format("OPX_REPORT_EVERY={}: use a number of seconds, from 0.1.", text));
  return std::chrono::duration<double>(seconds);
}

/// As OPX_REPORT does, with the child's process id.
fs::path expanded(std::string_view pattern, pid_t child) {
  const char* rank = "0";
  for (const char* const name : {"SLURM_PROCID", "PMI_RANK", "OMPI_COMM_WORLD_RANK"})
    rank = std::getenv(name) != nullptr ? std::getenv(name) : rank;
  std::string path;
  while (!pattern.empty()) {
    const std::string_view pair = pattern.substr(0, 2);
    path += pair == "%p" ? std::to_string(child) : pair == "%r" ? rank : std::string(1, pair[0]);
    pattern.remove_prefix(pair == "%p" || pair == "%r" || pair == "%%" ? 2 : 1);
  }
  return path;
}

fs::path find_preload() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path installed = (folder / OPX_PRELOAD_FOLDER / OPX_PRELOAD_NAME).lexically_normal();
  for (const fs::path& candidate : {installed, folder / OPX_PRELOAD_NAME}) {
    if (fs::exists(candidate)) return candidate;
  }
  throw ConfigError(fmt::format("{} is missing. Install opx again.", installed.string()));
}

void add_preload(Variables& variables, const fs::path& folder) {
  fs::path preload = find_preload();
  // The loader would split the path there.
  if (preload.string().find_first_of(" :$") != std::string::npos) {
    fs::create_symlink(preload, folder / OPX_PRELOAD_NAME);
    preload = folder / OPX_PRELOAD_NAME;
  }
  std::string others = value_of(variables, "LD_PRELOAD");
  // It comes first, since another may be a BLAS; but only once, or each copy would call the other.
  if (others.find(OPX_PRELOAD_NAME) == std::string::npos)
    variables["LD_PRELOAD"] = preload.string() + (others.empty() ? "" : ":") + others;
  // AddressSanitizer refuses to start after any other library, lest that replace malloc.
  variables["ASAN_OPTIONS"].insert(0, "verify_asan_link_order=0:");
}

/// Tells whether it could. A report that can't be saved is printed, so that the run isn't lost.
bool deliver(const profiler::Report& report, const Words& outputs, pid_t child) {
  bool saved = true;
  for (const std::string& output : outputs) {
    try {
      report.save(expanded(output, child));
    } catch (const Error& error) {
      complain(error.what());
      saved = false;
    }
  }
  if (outputs.empty() || !saved) std::fputs(report.text(columns_of(STDERR_FILENO)).c_str(), stderr);
  return saved;
}

}  // namespace

int run_program(const Words& modes, const Words& reports, const Words& program) {
  Variables variables = environment_variables();
  if (!modes.empty()) variables["OPX_MODE"] = joined(modes);
  if (items_of(variables["OPX_MODE"]).empty()) variables["OPX_MODE"] = "all";
  split_skip_list(variables);
  const Mode asked = checked_mode(variables);
  const auto period = report_period(variables);
  const Words outputs = items_of(reports.empty() ? variables["OPX_REPORT"] : joined(reports));
  for (const std::string& output : outputs) check_output(expanded(output, 0));

  const RunFolder folder(asked);
  const std::string stem = folder.path() / "opx-%p";
  const bool traces = std::ranges::any_of(
      outputs, [](const std::string& name) { return lower_case(name).ends_with(".trace.json"); });
  // Naming a trace is what turns tracing on.
  variables["OPX_REPORT"] = stem + ".json" + (traces ? "," + stem + ".trace.json" : "");
  variables[protocol::folder_variable] = folder.path();
  add_preload(variables, folder.path());

  const pid_t child = start_child(program, variables);
  const Ending ending = wait_for_child(child, period, [&] { deliver(folder.report({}), outputs, child); });
  const bool saved = deliver(folder.report(ending), outputs, child);
  return ending.status == fine && !saved ? misuse : ending.status;
}

}  // namespace opx::command
