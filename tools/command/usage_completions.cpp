// This file writes the scripts by which bash and zsh complete the command's words.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "usage.hpp"

namespace opx::command {
namespace {

constexpr const char* bash_script = R"script(# Completes the opx command. `opx generate bash` wrote this file.

# Offers the given words, also after a comma.
_opx_offer() {{
  local earlier=${{word%"${{word##*,}}"}}
  mapfile -t COMPREPLY < <(compgen -P "$earlier" -W "$*" -- "${{word##*,}}")
}}

# Completes the command line after --, and fails if the cursor is before that.
_opx_program() {{
  local i
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${{COMP_WORDS[i]}} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then
      _command_offset $((i + 1))
    elif ((i + 1 == COMP_CWORD)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
    else
      compopt -o default
    fi
    return 0
  done
  return 1
}}

_opx() {{
  local word=$2 previous=$3
  # bash splits --name=value into three words.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  if ((COMP_CWORD == 1)); then
    _opx_offer {}
    return
  fi
  case ${{COMP_WORDS[1]}} in
{}  esac
}}

complete -F _opx opx
)script";

constexpr const char* zsh_script = R"script(#compdef opx
# Completes the opx command. `opx generate zsh` wrote this file.

if ((CURRENT == 2)); then
  local -a subcommands=({}
  )
  _describe command subcommands || _arguments{}
  return
fi

shift words
((CURRENT--))
case $words[1] in
{}esac
)script";

constexpr const char* zsh_program = R"(    local dashes=${words[(i)--]}
    if ((dashes < CURRENT)); then
      shift $dashes words
      ((CURRENT -= dashes))
      _normal
      return
    fi
)";

bool takes_program(const Usage& usage) {
  return !usage.positionals.empty() && usage.positionals.front().value == "PROGRAM";
}

std::string option_names(const Usage& usage) {
  std::string names = "--help";
  for (const Argument& option : usage.options) names += ' ' + option.names.back();
  return names;
}

std::string bash_action(const Argument& argument) {
  if (argument.value == "FILE") return "compopt -o default";
  if (argument.value == "FOLDER") return "compopt -o dirnames";
  if (argument.value == "PROGRAM") return "_opx_offer --";
  return argument.choices.empty() ? ":" : fmt::format("_opx_offer {}", fmt::join(argument.choices, " "));
}

std::string bash_case(const Usage& usage) {
  std::string code = fmt::format("    {})\n", usage.name);
  if (takes_program(usage)) code += "      _opx_program && return\n";
  code += "      case $previous:$word in\n";
  for (const Argument& option : usage.options) {
    if (!option.value.empty())
      code += fmt::format("        {}:*) {} ;;\n", fmt::join(option.names, ":* | "), bash_action(option));
  }
  code += fmt::format("        *:-*) _opx_offer {} ;;\n", option_names(usage));
  if (!usage.positionals.empty())
    code += fmt::format("        *) {} ;;\n", bash_action(usage.positionals.front()));
  return code + "      esac\n      ;;\n";
}

/// Returns the first sentence, escaped for a specification of `_arguments` in single quotes.
std::string zsh_description(const std::string& help) {
  std::string escaped;
  for (const char letter : help.substr(0, help.find(". "))) {
    if (letter == '\'') {
      escaped += "'\\''";
    } else if (letter != '`') {
      if (std::string_view("[]:\\").find(letter) != std::string_view::npos) escaped += '\\';
      escaped += letter;
    }
  }
  if (escaped.ends_with('.')) escaped.pop_back();
  return escaped;
}

std::string zsh_action(const Argument& argument) {
  if (argument.value == "FILE") return "_files";
  if (argument.value == "FOLDER") return "_files -/";
  if (argument.value == "PROGRAM") return "(--)";
  if (argument.choices.empty()) return " ";
  const std::string choices = fmt::to_string(fmt::join(argument.choices, " "));
  return argument.repeats ? "_sequence compadd - " + choices : '(' + choices + ')';
}

std::string zsh_specifications(const Usage& usage) {
  std::string code = " '--help[Show the help]'";
  const auto add = [&](const std::string& specification) { code += " \\\n      '" + specification + '\''; };
  for (const Argument& option : usage.options) {
    for (const std::string& name : option.names) {
      const std::string description = zsh_description(option.help);
      add(option.value.empty() ? fmt::format("{}[{}]", name, description)
                               : fmt::format("{}{}{}[{}]:{}:{}", option.repeats ? "*" : "", name,
                                             name.starts_with("--") ? '=' : '+', description, option.value,
                                             zsh_action(option)));
    }
  }
  for (const Argument& positional : usage.positionals)
    add(fmt::format("{}:{}:{}", positional.repeats ? "*" : "", positional.names.front(),
                    zsh_action(positional)));
  return code;
}

}  // namespace

std::string bash_completion(const Usage& command) {
  std::string first_words = option_names(command);
  std::string cases;
  for (const Usage& subcommand : command.subcommands) {
    first_words += ' ' + subcommand.name;
    cases += bash_case(subcommand);
  }
  return fmt::format(bash_script, first_words, cases);
}

std::string zsh_completion(const Usage& command) {
  std::string descriptions;
  std::string cases;
  for (const Usage& subcommand : command.subcommands) {
    descriptions += fmt::format("\n    '{}:{}'", subcommand.name, zsh_description(subcommand.summary));
    cases += fmt::format("  {})\n{}    _arguments{}\n    ;;\n", subcommand.name,
                         takes_program(subcommand) ? zsh_program : "", zsh_specifications(subcommand));
  }
  return fmt::format(zsh_script, descriptions, zsh_specifications(command), cases);
}

}  // namespace opx::command
