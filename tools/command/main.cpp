// This is the only file that includes CLI11, which is slow to compile.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "commands.hpp"
#include "opx/compression.hpp"
#include "support/common/variable_syntax.hpp"
#include "terminal.hpp"
#include "usage.hpp"
#include "variables.hpp"

namespace opx::command {
namespace {

double share_of(const char* option, double percent) {
  if (!(percent >= 0) || std::isinf(percent))
    throw std::invalid_argument(std::string(option) + " takes a percentage of 0 or more.");
  return percent / 100;
}

/// Returns the values that the help lists, and a shell offers, for an argument such as DTYPE.
Words choices_of(const std::string& value) {
  Words choices;
  if (value == "MODES") {
    for (const auto& [name, mode] : mode_keywords) choices.emplace_back(name);
  }
  if (value == "DTYPE") {
    for (int place = 0; place <= static_cast<int>(DType::utf8); ++place)
      choices.push_back(to_string(static_cast<DType>(place)));
  }
  if (value == "CODEC") return codecs();
  if (value == "DEVICE") return {"cpu", "cuda"};
  if (value == "KIND") return {"man", "markdown", "bash", "zsh"};
  return choices;
}

DType dtype_named(const std::string& name) {
  const Words known = choices_of("DTYPE");
  const auto found = std::ranges::find(known, name);
  if (found != known.end()) return static_cast<DType>(found - known.begin());
  throw std::invalid_argument(fmt::format("--dtype takes one of: {}", fmt::join(known, " ")));
}

Argument argument_of(const CLI::Option& option) {
  const std::string value = option.get_items_expected_max() == 0 ? "" : option.get_type_name();
  Argument argument{.names = {},
                    .value = value,
                    .choices = choices_of(value),
                    .help = option.get_description(),
                    .is_required = option.get_required(),
                    .repeats = option.get_expected_max() > 1};
  if (option.get_positional()) argument.names.push_back(option.get_single_name());
  for (const std::string& name : option.get_snames()) argument.names.push_back('-' + name);
  for (const std::string& name : option.get_lnames()) argument.names.push_back("--" + name);
  if (!value.empty() && !option.get_default_str().empty())
    argument.help += " The default is " + option.get_default_str() + '.';
  return argument;
}

/// A description is the summary, and each line of a footer is a paragraph of the details.
Usage usage_of(const CLI::App& app) {
  ignore_variables();  // Listing the codecs starts the library, which would refuse a bad variable.
  Usage usage;
  usage.name = app.get_name();
  usage.summary = app.get_description();
  std::istringstream footer(app.get_footer());
  for (std::string line; std::getline(footer, line);) usage.details.push_back(line);
  for (const CLI::Option* const option : app.get_options()) {
    if (option != app.get_help_ptr())
      (option->get_positional() ? usage.positionals : usage.options).push_back(argument_of(*option));
  }
  for (const CLI::App* const subcommand : app.get_subcommands({}))
    usage.subcommands.push_back(usage_of(*subcommand));
  return usage;
}

std::string generated(const std::string& kind, const Usage& usage) {
  if (kind == "man") return man_page(usage);
  if (kind == "markdown") return markdown_page(usage);
  if (kind == "bash") return bash_completion(usage);
  if (kind == "zsh") return zsh_completion(usage);
  throw std::invalid_argument(fmt::format("generate takes one of: {}", fmt::join(choices_of("KIND"), " ")));
}

template <class T>
CLI::Option* add_argument(CLI::App* command, const char* name, const char* value, T& target,
                          const char* help) {
  return command->add_option(name, target, help)->type_name(value);
}

/// Adds an option that takes a comma list, and may be repeated.
void add_list(CLI::App* command, const char* name, const char* value, Words& words, const char* help) {
  add_argument(command, name, value, words, help)->delimiter(',')->allow_extra_args(false);
}

int dispatch(int argc, char** argv) {
  CLI::App app("Profile programs, find NaNs, and check and convert files of arrays", "opx");
  app.set_version_flag("--version", "opx " OPX_VERSION, "Show the version.");
  app.require_subcommand(0, 1);
  app.footer(
      "`opx COMMAND --help` explains one command. The `OPX_*` variables never make the command profile "
      "itself or panic. The manual is installed in `share/doc/opx`, and its page `docs/diagnosing/modes.md` "
      "lists the variables.\n"
      "Exit status: 0 if all is well. 1 if the command found a NaN, an Inf or a regression. 2 for a wrong "
      "call, or a file that is unreadable, cut off or of another kind; the reason is on stderr.");

  std::string filter, before, after, dump, device, input, output, dtype, kind;
  Words modes, outputs, program, files;
  const profiler::DiffOptions defaults;
  double threshold = 100 * defaults.threshold;
  double floor = 100 * defaults.floor;
  LoadOptions reading;
  SaveOptions writing;

  auto* const info = app.add_subcommand("info", "Show the version, kernels, BLAS, GPUs and settings");
  info->footer(
      "The settings are those that a program would get from the current `OPX_*` variables. On x86, a warning "
      "says if the BLAS has chosen kernels that are older than the CPU.\n"
      "Exit status: 0, or 2 if a variable has a bad value.");

  auto* const ops = app.add_subcommand("ops", "List the ops");
  add_argument(
      ops, "FILTER", "TEXT", filter,
      "List only the ops whose name, class, ND4J name or summary holds this text, in any letter case.");
  ops->footer("$ opx ops norm\nExit status: 0, or 2 if no op matches.");

  auto* const run = app.add_subcommand("run", "Run a program, and report its BLAS, LAPACK and opx calls");
  add_argument(run, "PROGRAM", "PROGRAM", program, "The program and its arguments, which must follow `--`.");
  add_list(run, "--mode", "MODES", modes,
           "The modes to turn on, as a comma list. The default is `OPX_MODE`, or else `all`.");
  add_list(
      run, "--report", "FILE", outputs,
      "Where to write the report. The name ends in .txt, .json, .html or .trace.json, and `%p` in it "
      "stands for the program's process id. Repeat the option or give a comma list for several files. The "
      "default is `OPX_REPORT`, or else a summary on stderr.");
  run->footer(
      "The program needs no rebuild, and needn't use opx. The report is the sum of all its processes. See "
      "`docs/diagnosing/other-programs.md`.\n"
      "$ opx run --report fit.html -- python3 fit.py\n"
      "Exit status: the program's own, or 128 plus the signal that ended it. It is 2 if the program can't be "
      "started, or if it succeeded and a report can't be saved.");

  auto* const report = app.add_subcommand("report", "Merge JSON reports, and show or convert them");
  add_argument(report, "REPORT", "FILE", files, "A JSON report. Several are added up.")->required();
  add_list(
      report, "-o,--output", "FILE", outputs,
      "Where to write the result. The name ends in .txt, .json, .html or .trace.json. Repeat the option or "
      "give a comma list for several files. The default is text on stdout.");
  report->footer(
      "See `docs/diagnosing/reports.md`.\n"
      "$ opx report rank0.json rank1.json -o all.html\n"
      "Exit status: 0, or 2 if a report can't be read or written.");

  auto* const diff = app.add_subcommand("diff", "Compare the JSON reports of two runs");
  add_argument(diff, "BEFORE", "FILE", before, "The earlier run's report.")->required();
  add_argument(diff, "AFTER", "FILE", after, "The later run's report.")->required();
  add_argument(diff, "--threshold", "PERCENT", threshold,
               "How much a time may grow, as a percentage of itself.")
      ->capture_default_str();
  add_argument(diff, "--floor", "PERCENT", floor,
               "How much a time may grow, as a percentage of the earlier run's total.")
      ->capture_default_str();
  diff->footer(
      "The later run has regressed if an op panics that didn't before. It has also regressed if the total "
      "time or one op's time grew by more than both limits, and by more than the spread of the calls' times "
      "explains. See `docs/diagnosing/reports.md`.\n"
      "Exit status: 0 if the later run hasn't regressed, 1 if it has, and 2 if a report can't be read.");

  auto* const replay = app.add_subcommand("replay", "Run again the op that a panic saved");
  add_argument(replay, "DUMP", "FOLDER", dump, "A folder that a panic made under `OPX_DUMP`.")->required();
  add_argument(replay, "--device", "DEVICE", device,
               "Where to run the op. `cuda:N` picks a GPU. The default is `OPX_DEVICE`, or else `cpu`.");
  replay->footer(
      "It prints the recorded panic, warns of operands that the op had overwritten, and runs the op under "
      "the "
      "modes that it had then. It can't run a host op. See `docs/diagnosing/find-a-nan.md`.\n"
      "Exit status: 0 if the op doesn't panic, 1 if it panics again, and 2 if the dump can't be read or "
      "run.");

  auto* const check = app.add_subcommand("check", "Count the NaNs and Infs in files of arrays");
  add_argument(check, "FILE", "FILE", files, "A file in any format that opx reads.")->required();
  check->footer(
      "It prints a line for each array, and goes on after a file that it can't read. A complex element "
      "counts "
      "as a NaN or an Inf if either part is one. Warnings on stderr say what was rounded or skipped. A long "
      "run shows a progress bar if stderr is a terminal. See `docs/guides/files.md`.\n"
      "$ opx check weights.safetensors table.csv\n"
      "Exit status: 2 if a file can't be read, or else 1 if there is a NaN or an Inf, or else 0.");

  auto* const convert = app.add_subcommand("convert", "Write a file's arrays in another format");
  add_argument(convert, "INPUT", "FILE", input, "A file in any format that opx reads.")->required();
  add_argument(convert, "OUTPUT", "FILE", output,
               "The file to write. The name ends in .npy, .npz, .safetensors, .bin, .pb, .csv, .tsv or .raw, "
               "which picks the format. A further .gz or .zst compresses the file.")
      ->required();
  add_argument(
      convert, "--codec", "CODEC", writing.codec,
      "How to compress the arrays inside the file. A .bin file takes any codec, and .npz takes `GZIP`.");
  convert->footer(
      "Warnings on stderr say what was rounded or skipped. NumPy has no `bf16`, so such arrays go into .npy "
      "and .npz files as `f32`, with a warning. A long run shows a progress bar if stderr is a terminal. See "
      "`docs/guides/files.md`.\n"
      "From one table to another, the header is kept, and a warning counts the lines of titles and comments "
      "that are left out. A table of nothing but integers stays so. In any other, all numbers are written as "
      "`f64`. The other formats have no column names.\n"
      "OUTPUT may be INPUT only if nothing would be lost: no title, comment, row, column or array, no digits "
      "beyond the 17 of `f64`, and no value that `--dtype` or `--codec` would change.\n"
      "$ opx convert model.zip weights.npy --name coefficients\n"
      "Exit status: 0, or 2 if the input can't be read or the output can't be written.");

  for (CLI::App* const command : {check, convert}) {
    add_argument(command, "--name", "NAME", reading.name, "Read only this array of a file that has several.");
    add_list(command, "--columns", "NAMES", reading.columns,
             "Read only these columns of a table, as a comma list.");
    command->add_flag_callback(
        "--header", [&] { reading.header = true; }, "Take a table's first row as its header.");
    command->add_flag_callback(
        "--no-header", [&] { reading.header = false; }, "Take a table's first row as data.");
    command
        ->add_option_function<char>(
            "--delimiter", [&](char given) { reading.delimiter = given; },
            "The character between a table's cells. By default it is detected.")
        ->type_name("CHAR");
    add_argument(command, "--dtype", "DTYPE", dtype,
                 "Convert the elements to this dtype. Floats may round, and any other change is refused.");
    add_argument(
        command, "--max-expanded-bytes", "N", reading.max_expanded_bytes,
        "The most bytes that compressed data may expand to. The default is 2 GiB plus 100 times its size.");
  }

  auto* const generate = app.add_subcommand("generate", "Print the man page, or a shell's completion script");
  add_argument(generate, "KIND", "KIND", kind, "What to print.")->required();
  generate->footer(
      "Installing opx puts the man page and both scripts in place, unless opx was cross-compiled. If bash "
      "doesn't search the prefix, load its script by hand:\n"
      "$ source <(opx generate bash)\n"
      "For zsh, save the script as `_opx` in a folder of `fpath`.\n"
      "Exit status: 0, or 2 for an unknown KIND.");

  // The program's words are never parsed: CLI11 would unpack one such as "[a,b]".
  const bool runs = argc > 1 && std::string_view(argv[1]) == "run";
  char** const end = argv + argc;
  char** const dashes = runs ? std::find(argv, end, std::string_view("--")) : end;
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::CallForHelp&) {
    const std::vector<CLI::App*> named = app.get_subcommands();
    std::cout << help_text(usage_of(named.empty() ? app : *named.front()), columns_of(STDOUT_FILENO));
    return fine;
  } catch (const CLI::ParseError& error) {
    std::ostringstream problem;
    const int status = app.exit(error, std::cout, problem);
    std::cerr << printable(problem.str());
    return status == 0 ? fine : misuse;
  }

  if (*generate) {
    std::cout << generated(kind, usage_of(app));
    return fine;
  }
  if (*info) return print_info();
  if (*ops) return print_ops(filter);
  if (*report) return merge_reports(files, outputs);
  if (*diff)
    return diff_reports(before, after, {share_of("--threshold", threshold), share_of("--floor", floor)});
  if (*replay) return replay_dump(dump, device);
  if (!dtype.empty()) reading.dtype = dtype_named(dtype);
  if (*check) return check_files(files, reading);
  if (*convert) return convert_file(input, output, reading, writing);
  if (*run && (!program.empty() || end - dashes < 2))
    throw std::invalid_argument("name the program after --, as in: opx run -- python3 train.py");
  if (*run) return run_program(modes, outputs, {dashes + 1, end});
  std::cerr << help_text(usage_of(app), columns_of(STDERR_FILENO));
  return misuse;
}

}  // namespace
}  // namespace opx::command

int main(int argc, char** argv) {
  using namespace opx::command;
  int status = misuse;
  try {
    status = dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("opx: memory has run out.\n", stderr);
  } catch (const std::exception& error) {
    complain(error.what());
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    complain("the output can't be written.");
    status = misuse;
  }
  // This skips the library's exit handler, which would report on the command itself.
  std::_Exit(status);
}
