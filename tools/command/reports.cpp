#include "reports.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "commands.hpp"
#include "opx/error.hpp"
#include "support/ascii.hpp"
#include "terminal.hpp"
#include "variables.hpp"

namespace opx::command {
namespace {

constexpr std::size_t most_report_bytes = std::size_t{256} << 20U;

/// The file may be a pipe, whose size isn't known.
std::string report_text(const std::filesystem::path& file) {
  const auto check_size = [](std::uintmax_t size) {
    if (size > most_report_bytes) throw FormatError("it is larger than 256 MiB, which no report is.");
  };
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw FormatError(std::strerror(errno));
  if (std::filesystem::is_regular_file(file)) check_size(std::filesystem::file_size(file));
  std::string text;
  std::array<char, 1 << 16> block{};
  while (stream.read(block.data(), block.size()).gcount() > 0) {
    check_size(text.size() + stream.gcount());
    text.append(block.data(), stream.gcount());
    // Reading stops if the text isn't a JSON object, since the input may be endless.
    if (text.find_first_not_of(" \t\r\n\xEF\xBB\xBF") != text.find('{')) break;
  }
  if (stream.bad()) throw FormatError(std::strerror(errno));
  return text;
}

}  // namespace

profiler::Report read_report(const std::filesystem::path& file) {
  try {
    return profiler::Report::from_json(report_text(file));
  } catch (const FormatError& error) {
    constexpr std::string_view prefix = "Report::from_json: ";
    const std::string_view reason = error.what();
    throw FormatError(
        fmt::format("{}: {}", file.string(), reason.substr(reason.starts_with(prefix) ? prefix.size() : 0)));
  }
}

void check_output(const std::filesystem::path& file) {
  const std::string name = lower_case(file.string());
  if (!name.ends_with(".txt") && !name.ends_with(".json") && !name.ends_with(".html"))
    throw ConfigError(
        fmt::format("{}: a report's name ends in .txt, .json, .html or .trace.json.", file.string()));
  const std::filesystem::path folder = std::filesystem::absolute(file).parent_path();
  if (access(folder.c_str(), W_OK | X_OK) != 0 || !std::filesystem::is_directory(folder) ||
      std::filesystem::is_directory(file)) {
    throw ConfigError(fmt::format("{} can't be written. Name a file in a folder that exists and is writable.",
                                  file.string()));
  }
}

int merge_reports(const Words& files, const Words& outputs) {
  ignore_variables();
  for (const std::string& output : outputs) check_output(output);
  std::vector<profiler::Report> reports;
  for (const std::string& file : files) reports.push_back(read_report(file));
  const profiler::Report merged = profiler::Report::merge(reports);
  for (const std::string& output : outputs) merged.save(output);
  if (outputs.empty()) fmt::print("{}", merged.text(columns_of(STDOUT_FILENO)));
  return fine;
}

int diff_reports(const std::string& before, const std::string& after, const profiler::DiffOptions& options) {
  ignore_variables();
  const profiler::Report earlier = read_report(before);
  const profiler::Diff difference = profiler::diff(earlier, read_report(after), options);
  fmt::print("{}", difference.text);
  return difference.regressed ? finding : fine;
}

}  // namespace opx::command
