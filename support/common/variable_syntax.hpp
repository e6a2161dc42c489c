#pragma once

// libopx, the command and the preload all parse the OPX_ variables with these.

#include <sys/types.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opx/config.hpp"
#include "support/ascii.hpp"

namespace opx {

template <class T, std::size_t count>
using Keywords = std::array<std::pair<std::string_view, T>, count>;

/// A mode comes before those that it includes.
inline constexpr Keywords<Mode, 12> mode_keywords{{{"disabled", Mode::disabled},
                                                   {"all", Mode::all},
                                                   {"operations", Mode::operations},
                                                   {"methods", Mode::methods},
                                                   {"bandwidth", Mode::bandwidth},
                                                   {"any_panic", Mode::any_panic},
                                                   {"nan_panic", Mode::nan_panic},
                                                   {"inf_panic", Mode::inf_panic},
                                                   {"scope_panic", Mode::scope_panic},
                                                   {"poison", Mode::poison},
                                                   {"ranges", Mode::ranges},
                                                   {"shadow", Mode::shadow}}};
inline constexpr Keywords<PanicAction, 3> action_keywords{
    {{"throw", PanicAction::throw_error}, {"log", PanicAction::log}, {"abort", PanicAction::abort}}};
inline constexpr Keywords<PanicOn, 3> trigger_keywords{
    {{"unintended", PanicOn::unintended}, {"any", PanicOn::any}, {"new", PanicOn::new_values}}};

/// The word may be in either case.
template <class T, std::size_t count>
std::optional<T> find_keyword(const Keywords<T, count>& keywords, std::string_view word) {
  for (const auto& [name, value] : keywords) {
    if (name == lower_case(word)) return value;
  }
  return std::nullopt;
}

/// Returns the value without the blanks around it. An unset variable gives an empty string.
std::string variable_text(const char* name);

/// Splits a comma list, and drops empty items and the blanks around the others.
std::vector<std::string> list_items(std::string_view list);

/// Parses `OPX_REPORT_EVERY`. If it returns nothing, `report_period_advice` says why.
std::optional<std::chrono::milliseconds> parse_report_period(std::string_view text);
inline constexpr std::string_view report_period_advice = "use a number of seconds, from 0.1.";

/// Fills in the `%p`, `%r` and `%%` of a name in `OPX_REPORT`.
std::string report_file_name(std::string_view pattern, pid_t process);

}  // namespace opx
