#pragma once

// A description of the command line. main.cpp reads it from CLI11's definitions, and the help, the man page,
// the manual's page and the shells' completions are all made from it. In its texts, backticks mark code.

#include <string>
#include <vector>

#include "commands.hpp"

namespace opx::command {

/// An option or a positional argument.
struct Argument {
  /// An option's names, such as "-o" and "--output", or a positional argument's one name.
  Words names;
  /// What its value is, such as FILE or DTYPE. It is empty for a flag. The completions know FILE, FOLDER and
  /// PROGRAM.
  std::string value;
  /// The values that a shell offers.
  Words choices;
  std::string help;
  bool is_required = false;
  bool repeats = false;
};

struct Usage {
  std::string name;
  /// One line, with no full stop.
  std::string summary;
  /// Paragraphs. One that starts with "$ " is an example.
  Words details;
  std::vector<Argument> positionals;
  std::vector<Argument> options;
  std::vector<Usage> subcommands;
};

/// Returns what --help prints for the command, or for one of its subcommands.
std::string help_text(const Usage& usage, int columns);
std::string man_page(const Usage& command);
std::string markdown_page(const Usage& command);
std::string bash_completion(const Usage& command);
std::string zsh_completion(const Usage& command);

}  // namespace opx::command
