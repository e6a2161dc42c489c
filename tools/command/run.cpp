#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "../protocol.hpp"
#include "child.hpp"
#include "commands.hpp"
#include "opx/config.hpp"
#include "opx/error.hpp"
#include "reports.hpp"
#include "run_folder.hpp"
#include "support/common/variable_syntax.hpp"
#include "terminal.hpp"
#include "variables.hpp"

namespace opx::command {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view routine_names[] = {
#define OPX_ROUTINE(name, type, signature, Result) #name,
#define OPX_C_ROUTINE(symbol, name, type, interface, signature, Result)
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
  for (const std::string& item : list_items(value_of(variables, "OPX_PANIC_SKIP")))
    (std::ranges::count(routine_names, lower_case(item)) > 0 ? routines : others).push_back(item);
  variables[protocol::skip_variable] = joined(routines);
  variables["OPX_PANIC_SKIP"] = joined(others);
}

/// Has libopx validate the variables that the preload will read. The command runs no op under them.
Mode checked_mode(const Variables& variables) {
  ignore_variables();
  for (const char* const name : {"OPX_MODE", "OPX_PANIC", "OPX_PANIC_ON", "OPX_PANIC_SKIP"})
    setenv(name, value_of(variables, name).c_str(), 1);
  const Mode asked = mode();
  set_mode(Mode::disabled);
  return asked;
}

std::optional<std::chrono::duration<double>> report_period(const Variables& variables) {
  const std::string text = joined(list_items(value_of(variables, "OPX_REPORT_EVERY")));
  if (text.empty()) return std::nullopt;
  if (const auto period = parse_report_period(text)) return *period;
  throw ConfigError(fmt::format("OPX_REPORT_EVERY={}: {}", text, report_period_advice));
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
  // The loader would split or expand a path that has these characters.
  if (preload.string().find_first_of(" :$") != std::string::npos) {
    fs::create_symlink(preload, folder / OPX_PRELOAD_NAME);
    preload = folder / OPX_PRELOAD_NAME;
  }
  std::string others = value_of(variables, "LD_PRELOAD");
  // The preload goes first, since another may be a BLAS; but only once, or each copy would call the other.
  if (others.find(OPX_PRELOAD_NAME) == std::string::npos)
    variables["LD_PRELOAD"] = preload.string() + (others.empty() ? "" : ":") + others;
  // AddressSanitizer refuses to start after any other library, lest that replace malloc.
  variables["ASAN_OPTIONS"].insert(0, "verify_asan_link_order=0:");
}

/// Returns whether every output was saved. If one wasn't, the report is printed, so the run isn't lost.
bool deliver(const profiler::Report& report, const Words& outputs, pid_t child) {
  bool saved = true;
  for (const std::string& output : outputs) {
    try {
      report.save(report_file_name(output, child));
    } catch (const Error& error) {
      complain(error.what());
      saved = false;
    }
  }
  if (outputs.empty()) std::fputs(report.summary(columns_of(STDERR_FILENO)).c_str(), stderr);
  if (!saved) std::fputs(report.text(columns_of(STDERR_FILENO)).c_str(), stderr);
  return saved;
}

}  // namespace

int run_program(const Words& modes, const Words& reports, const Words& program) {
  Variables variables = environment_variables();
  if (!modes.empty()) variables["OPX_MODE"] = joined(modes);
  if (list_items(variables["OPX_MODE"]).empty()) variables["OPX_MODE"] = "all";
  split_skip_list(variables);
  const Mode asked = checked_mode(variables);
  const auto period = report_period(variables);
  const Words outputs = list_items(reports.empty() ? variables["OPX_REPORT"] : joined(reports));
  for (const std::string& output : outputs) check_output(report_file_name(output, 0));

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
