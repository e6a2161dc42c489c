#include "settings.hpp"

#include "../protocol.hpp"
#include "program_state.hpp"
#include "support/common/variable_syntax.hpp"

namespace opx::preload {
namespace {

[[gnu::noinline, gnu::cold]] Settings read_settings() {
  const KeepProgramState kept;
  Settings read;
  const std::vector<std::string> modes = list_items(variable_text("OPX_MODE"));
  Mode mode = Mode::disabled;
  for (const std::string& item : modes) mode = mode | find_keyword(mode_keywords, item).value_or(Mode::all);
  read.disabled = !modes.empty() && mode == Mode::disabled;
  if ((mode & Mode::nan_panic) != Mode::disabled) read.watched |= nan_bit;
  if ((mode & Mode::inf_panic) != Mode::disabled) read.watched |= inf_bit;
  read.only_new = find_keyword(trigger_keywords, variable_text("OPX_PANIC_ON")) == PanicOn::new_values;
  read.logs = find_keyword(action_keywords, variable_text("OPX_PANIC")) == PanicAction::log;
  read.traces = variable_text("OPX_REPORT").ends_with(".trace.json");
  read.skip = list_items(lower_case(variable_text(protocol::skip_variable)));
  read.folder = variable_text(protocol::folder_variable);
  if (const auto period = parse_report_period(variable_text("OPX_REPORT_EVERY"))) read.period = *period;
  return read;
}

}  // namespace

const Settings& settings() {
  // The settings are never destroyed, since other threads may call BLAS while the program exits.
  static const Settings* const read = new Settings(read_settings());
  return *read;
}

}  // namespace opx::preload
