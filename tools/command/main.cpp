// This is the only file that includes CLI11, which is slow to compile.

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "commands.hpp"
#include "terminal.hpp"

namespace opx::command {
namespace {

double share_of(const char* option, double percent) {
  if (!(percent >= 0) || std::isinf(percent))
    throw std::invalid_argument(std::string(option) + " takes a percentage of 0 or more.");
  return percent / 100;
}

DType dtype_named(const std::string& name) {
  std::string known;
  for (int place = 0; place <= static_cast<int>(DType::utf8); ++place) {
    const auto dtype = static_cast<DType>(place);
    if (to_string(dtype) == name) return dtype;
    known += ' ' + to_string(dtype);
  }
  throw std::invalid_argument("--dtype takes one of:" + known);
}

int dispatch(int argc, char** argv) {
  CLI::App app("Profiles programs, finds NaNs, and reads what opx has recorded.", "opx");
  app.set_version_flag("--version", "opx " OPX_VERSION);
  app.footer("Exit status: 0 for fine, 1 for a finding, 2 for a wrong call or an unreadable file.");
  app.require_subcommand(0, 1);

  std::string filter, before, after, dump, device;
  Words modes, outputs, program, files;
  const profiler::DiffOptions defaults;
  double threshold = 100 * defaults.threshold;
  double floor = 100 * defaults.floor;
  const auto add_list = [](CLI::App* command, const char* name, Words& words, const char* help) {
    return command->add_option(name, words, help)->delimiter(',')->allow_extra_args(false);
  };

  auto* const info = app.add_subcommand("info", "Show the version, kernels, BLAS, GPUs and settings");
  auto* const ops = app.add_subcommand("ops", "List the ops");
  ops->add_option("filter", filter, "Part of an op's name, class, ND4J name or summary");

  auto* const run = app.add_subcommand("run", "Run a program, and report its BLAS, LAPACK and opx calls");
  add_list(run, "--mode", modes, "As in OPX_MODE, which is the default; else all");
  add_list(run, "--report", outputs, "As in OPX_REPORT, which is the default; else text on stderr");
  run->add_option("program", program, "The program and its arguments, after --");
  run->footer("Exit status: the program's own, or 2 if it can't be started.");

  auto* const report = app.add_subcommand("report", "Merge JSON reports, and show or convert them");
  report->add_option("reports", files, "JSON reports")->required();
  add_list(report, "-o,--output", outputs, "Files that end in .txt, .json, .html or .trace.json");

  auto* const diff = app.add_subcommand("diff", "Compare two JSON reports; exit 1 on a regression");
  diff->add_option("before", before, "The earlier report")->required();
  diff->add_option("after", after, "The later one")->required();
  diff->add_option("--threshold", threshold, "Growth, in percent, that is no regression")
      ->capture_default_str();
  diff->add_option("--floor", floor, "Nor is growth below this percentage of the total")
      ->capture_default_str();

  auto* const replay = app.add_subcommand("replay", "Run a dumped op again; exit 1 if it panics");
  replay->add_option("dump", dump, "A folder that a panic made under OPX_DUMP")->required();
  replay->add_option("--device", device, "cpu, cuda or cuda:N; default: OPX_DEVICE, else cpu");

  auto* const check =
      app.add_subcommand("check", "Count the NaNs and Infs in files; exit 1 if there are any");
  check->add_option("files", files, "Files of any format that load reads")->required();

  auto* const convert = app.add_subcommand("convert", "Write a file's arrays in another format");
  std::string input, output, dtype;
  LoadOptions reading{.on_warning = [](const std::string& warning) { complain("warning: " + warning); }};
  SaveOptions writing;
  convert->add_option("input", input, "A file of any format that load reads")->required();
  convert
      ->add_option("output", output,
                   "A .npy, .npz, .bin, .pb, .csv, .tsv, .raw or .safetensors file; .gz or .zst may follow")
      ->required();
  convert->add_option("--codec", writing.codec, "For .bin, such as GZIP or FLOAT16; for .npz, GZIP");
  for (CLI::App* const command : {check, convert}) {
    command->add_option("--name", reading.name, "One array of a file that has several");
    add_list(command, "--columns", reading.columns, "Some columns of a table, by name");
    command->add_flag_callback(
        "--header", [&] { reading.header = true; }, "A table's first row names its columns");
    command->add_flag_callback(
        "--no-header", [&] { reading.header = false; }, "It is data");
    command->add_option_function<char>(
        "--delimiter", [&](char given) { reading.delimiter = given; }, "What parts a table's cells");
    command->add_option("--dtype", dtype, "What to read it as, such as f32");
    command->add_option("--max-expanded-bytes", reading.max_expanded_bytes,
                        "The limit on what compressed data expands to");
  }

  // The program's words are never parsed: CLI11 would unpack one such as "[a,b]".
  const bool runs = argc > 1 && std::string_view(argv[1]) == "run";
  char** const end = argv + argc;
  char** const dashes = runs ? std::find(argv, end, std::string_view("--")) : end;
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream problem;
    const int status = app.exit(error, std::cout, problem);
    std::cerr << printable(problem.str());
    return status == 0 ? fine : misuse;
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
  std::cerr << app.help();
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
