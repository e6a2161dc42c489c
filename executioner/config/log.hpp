#pragma once

#include <string_view>

#include "executioner/call.hpp"

namespace opx {

struct Environment;

/// Says at level `info` how opx is set up.
void log_start(const Environment& environment);
void log_warning(std::string_view warning);
/// Logs the call at level `trace`.
void log_call(const Call& call);

/// Prints what the program asked to be told, whatever `OPX_LOG` is.
void print_to_stderr(std::string_view text);

}  // namespace opx
