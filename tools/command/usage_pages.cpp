// This file writes the command's usage for people: as help, as a man page and as a page of the manual.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "usage.hpp"

namespace opx::command {
namespace {

struct UsageRow {
  std::string term;
  std::string meaning;
};

bool is_example(const std::string& paragraph) { return paragraph.starts_with("$ "); }

std::string positional_term(const Argument& positional) {
  if (positional.value == "PROGRAM") return "-- PROGRAM [ARG...]";
  const std::string name = positional.names.front() + (positional.repeats ? "..." : "");
  return positional.is_required ? name : '[' + name + ']';
}

std::string synopsis(const Usage& usage) {
  if (!usage.subcommands.empty()) return usage.name + " COMMAND [ARG...]";
  std::string line = "opx " + usage.name + (usage.options.empty() ? "" : " [OPTION...]");
  for (const Argument& positional : usage.positionals) line += ' ' + positional_term(positional);
  return line;
}

/// Returns the subcommands, the positional arguments and the options, each with its explanation.
std::vector<UsageRow> usage_rows(const Usage& usage) {
  std::vector<UsageRow> rows;
  const auto add = [&](const std::string& term, const Argument& argument) {
    rows.push_back({term, argument.help});
    if (!argument.choices.empty())
      rows.back().meaning += fmt::format(" Values: `{}`.", fmt::join(argument.choices, "`, `"));
  };
  for (const Usage& subcommand : usage.subcommands)
    rows.push_back({subcommand.name, subcommand.summary + '.'});
  for (const Argument& positional : usage.positionals) add(positional.names.front(), positional);
  for (const Argument& option : usage.options)
    add(fmt::format("{}{}{}", fmt::join(option.names, ", "), option.value.empty() ? "" : " ", option.value),
        option);
  return rows;
}

/// Replaces each piece of code in the text, with its backticks, by what `mark` makes of it.
template <class Mark>
std::string with_code_marked(const std::string& text, const Mark& mark) {
  std::string marked;
  std::istringstream pieces(text);
  bool is_code = false;
  for (std::string piece; std::getline(pieces, piece, '`'); is_code = !is_code)
    marked += is_code ? mark(piece) : piece;
  return marked;
}

/// Fills lines with the words of `text`. The first line starts with `lead`, and the others are indented as
/// far.
std::string filled_lines(const std::string& lead, std::string text, std::size_t columns) {
  std::erase(text, '`');
  std::string lines;
  std::string line = lead;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > lead.size() && line.size() + 1 + word.size() > columns) {
      lines += line + '\n';
      line.assign(lead.size(), ' ');
    }
    line += (line.size() > lead.size() ? " " : "") + word;
  }
  return lines + line + '\n';
}

std::string roff_line(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\\') {
      escaped += "\\e";
    } else {
      escaped += letter == '-' ? std::string("\\-") : std::string(1, letter);
    }
  }
  // A line that starts with a full stop or an apostrophe would be a request.
  if (escaped.starts_with('.') || escaped.starts_with('\'')) escaped.insert(0, "\\&");
  return with_code_marked(escaped, [](const std::string& code) { return "\\fB" + code + "\\fR"; }) + '\n';
}

std::string roff_body(const Usage& usage) {
  std::string body;
  for (const auto& [term, meaning] : usage_rows(usage))
    body += ".TP\n" + roff_line('`' + term + '`') + roff_line(meaning);
  for (const std::string& paragraph : usage.details)
    body += is_example(paragraph) ? ".IP\n.EX\n" + roff_line(paragraph) + ".EE\n"
                                  : ".PP\n" + roff_line(paragraph);
  return body;
}

/// Turns the paths of the manual's pages into links.
std::string markdown_text(const std::string& text) {
  return with_code_marked(text, [](const std::string& code) {
    constexpr std::string_view manual = "docs/";
    return code.starts_with(manual) ? fmt::format("[{0}](../{0})", code.substr(manual.size()))
                                    : '`' + code + '`';
  });
}

std::string markdown_body(const Usage& usage) {
  std::string body = fmt::format("{}.\n\n```text\n{}\n```\n", usage.summary, synopsis(usage));
  const std::vector<UsageRow> rows = usage_rows(usage);
  if (!rows.empty()) body += "\n| argument | meaning |\n|---|---|\n";
  for (const auto& [term, meaning] : rows)
    body += fmt::format("| `{}` | {} |\n", term, markdown_text(meaning));
  for (const std::string& paragraph : usage.details) {
    body += is_example(paragraph) ? fmt::format("\n```sh\n{}\n```\n", paragraph.substr(2))
                                  : fmt::format("\n{}\n", markdown_text(paragraph));
  }
  return body;
}

}  // namespace

std::string help_text(const Usage& usage, int columns) {
  const auto width = static_cast<std::size_t>(std::clamp(columns, 60, 100));
  std::string text = filled_lines("", usage.summary + '.', width) + "\nUsage: " + synopsis(usage) + '\n';
  const std::vector<UsageRow> rows = usage_rows(usage);
  std::size_t widest = 0;
  for (const UsageRow& row : rows) widest = std::max(widest, row.term.size());
  if (!rows.empty()) text += '\n';
  for (const auto& [term, meaning] : rows)
    text += filled_lines(fmt::format("  {:{}}  ", term, widest), meaning, width);
  for (const std::string& paragraph : usage.details)
    text += '\n' + (is_example(paragraph) ? "  " + paragraph + '\n' : filled_lines("", paragraph, width));
  return text;
}

std::string man_page(const Usage& command) {
  std::string page = ".TH OPX 1 \"\" \"opx " OPX_VERSION "\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\n";
  page += roff_line(command.name + " - " + command.summary) + ".SH SYNOPSIS\n.nf\n";
  for (const Usage& subcommand : command.subcommands) page += roff_line(synopsis(subcommand));
  page += ".fi\n.SH DESCRIPTION\n" + roff_body(command) + ".SH COMMANDS\n";
  for (const Usage& subcommand : command.subcommands)
    page += ".SS " + roff_line(synopsis(subcommand)) + roff_line(subcommand.summary + '.') +
            roff_body(subcommand);
  return page;
}

std::string markdown_page(const Usage& command) {
  std::string page =
      "# The opx command\n\n<!-- ./dev docs writes this page from tools/command/main.cpp. -->\n\n";
  page += markdown_body(command);
  for (const Usage& subcommand : command.subcommands)
    page += fmt::format("\n## {}\n\n{}", subcommand.name, markdown_body(subcommand));
  return page;
}

}  // namespace opx::command
