#include "support/common/panic_text.hpp"

#include <algorithm>
#include <utility>

#include "support/common/plain_text.hpp"

namespace opx {
namespace {

/// Control characters in a program's text must not reach a terminal, or pass for another line of a message.
std::string printable(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' '; }, '?');
  return plain_text(line);
}

}  // namespace

PanicText::PanicText(const NonFiniteCounts& counts) : counts_(counts), text_("P.A.N.I.C.! Op.Z() contains ") {
  text_ += counts.nan > 0 ? std::to_string(counts.nan) + " NaN" : std::to_string(counts.inf) + " Inf";
  text_ += " value(s)";
}

void PanicText::add(std::string_view label, std::string_view text) {
  constexpr std::size_t label_width = 8;
  if (text.empty()) return;
  text_.append("\n  ").append(label).append(label_width - label.size(), ' ').append(printable(text));
}

void PanicText::add_each(std::string_view label, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) add(std::exchange(label, ""), text);
}

void PanicText::add_site(std::string site, std::string_view function) {
  add("at", function.empty() ? site : site.append(" in ").append(function));
}

void PanicText::add_inf_counts() {
  const std::string signs = std::to_string(counts_.inf - counts_.negative_inf) + " +Inf and " +
                            std::to_string(counts_.negative_inf) + " -Inf";
  if (counts_.nan == 0) {
    add("signs", signs);
  } else if (counts_.inf > 0) {
    add("also", std::to_string(counts_.inf) + " Inf value(s): " + signs);
  }
}

void PanicText::add_hint(bool is_inherited, const std::string& skip_entry) {
  add("hint",
      "if this is meant, set " + (is_inherited ? "OPX_PANIC_ON=new" : "OPX_PANIC_SKIP=" + skip_entry));
}

std::string inherited_origin(std::string_view operand, bool held_nan) {
  return std::string("inherited: ")
      .append(operand)
      .append(" already held ")
      .append(held_nan ? "a NaN" : "an Inf");
}

std::string made_origin(bool inputs_are_finite) {
  return std::string("made by this op: its inputs are ") + (inputs_are_finite ? "finite" : "not NaN");
}

std::string first_panic_text(const NonFiniteCounts& counts, const std::string& cause,
                             const std::string& source) {
  std::string text = std::to_string(counts.nan) + " NaN and " + std::to_string(counts.inf) + " Inf";
  for (const std::string& part : {cause, source}) text += part.empty() ? "" : "; " + part;
  return text;
}

std::string logged_summary(const std::vector<LoggedSite>& sites) {
  if (sites.empty()) return "";
  std::string text = "opx: " + std::to_string(sites.size()) + " site(s) panicked, in this order:\n";
  for (const LoggedSite& site : sites) {
    text += "  " + printable(site.op_at_site) + ", " + std::to_string(site.times) + " time(s)\n";
    text += "    first: " + printable(site.first) + '\n';
  }
  return text;
}

}  // namespace opx
