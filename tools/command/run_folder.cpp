#include "run_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <system_error>

#include "../protocol.hpp"
#include "binary.hpp"
#include "opx/error.hpp"
#include "reports.hpp"
#include "terminal.hpp"

namespace opx::command {
namespace {

std::string why_no_call(bool mode_is_disabled, bool preload_was_loaded, std::optional<Ending> ending) {
  if (mode_is_disabled) return "The mode is disabled, so no call was recorded.";
  if (!ending) return "No BLAS, LAPACK or opx call has been seen yet.";
  std::string note = "No BLAS, LAPACK or opx call was seen. ";
  note += preload_was_loaded
              ? "The program's BLAS may be linked statically, looked up with dlsym, or renamed."
              : "The program didn't load the preload: it may be static or setuid.";
  if (ending->signal == 0) return note;
  return note + fmt::format(" It was ended by signal {} ({}).", ending->signal, strsignal(ending->signal));
}

/// `lines` are those of the preload's files of uncalled libraries.
std::vector<std::string> notes_on_unseen(const std::set<std::string>& lines) {
  std::vector<std::string> notes;
  for (const std::string& line : lines) {
    const std::string path = line.substr(1);
    const Binary binary(path);
    // Other libraries' names begin like a BLAS's too, as do libblast's and libblaspp's.
    if (!binary.defines_name_with("dgemm")) continue;
    const bool has_known_name = binary.defines_any_of(
        {"dgemm_", "cblas_dgemm", "dgemm_64_", "cblas_dgemm64_", "scipy_dgemm_", "scipy_dgemm_64_"});
    if (has_known_name && line[0] == protocol::linked) continue;
    notes.push_back(fmt::format("{} was loaded, but calls to it can't be seen: {}.", path,
                                has_known_name
                                    ? "nothing links it, so the program looks its routines up itself"
                                    : "it has other names for its routines"));
  }
  return notes;
}

}  // namespace

RunFolder::RunFolder(Mode mode) : disabled_(mode == Mode::disabled) {
  const std::string base = environment_variables()["TMPDIR"];
  const bool is_plain = base.starts_with('/') && base.find_first_of(" :,%$") == std::string::npos;
  std::string name = (is_plain ? base : "/tmp") + "/opx-run-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), fmt::format("the folder {} can't be made", name));
  path_ = name;
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

profiler::Report RunFolder::report(std::optional<Ending> ending) const {
  std::set<std::filesystem::path> files;
  std::set<std::string> uncalled;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(path_, gone)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".json") && !name.ends_with(".trace.json")) files.insert(entry.path());
    if (!name.starts_with(protocol::uncalled_file)) continue;
    std::ifstream stream(entry.path());
    for (std::string line; std::getline(stream, line) && !line.empty();) uncalled.insert(line);
  }
  std::vector<profiler::Report> reports;
  for (const std::filesystem::path& file : files) {
    try {
      reports.push_back(read_report(file));
    } catch (const FormatError& error) {
      complain(fmt::format("one process's report is left out. {}", error.what()));
    }
  }
  using Json = nlohmann::json;
  Json nothing = Json::parse(
      R"({"format": "opx-profile", "version": 1, "ops": [], "sites": [], "blas": [], "panics": []})");
  Json report = reports.empty() ? nothing : Json::parse(profiler::Report::merge(reports).json());
  if (reports.empty())
    report["notes"].push_back(
        why_no_call(disabled_, std::filesystem::exists(path_ / protocol::loaded_file), ending));
  for (const std::string& note : notes_on_unseen(uncalled)) report["notes"].push_back(note);
  source_sites_.complete(report);
  // Merging with a report of no process adds up the rows of each thread, and of addresses that share a line.
  nothing.update({{"program", report.value("program", "")}, {"processes", 0U}});
  const auto opened = [](const Json& json) {
    return profiler::Report::from_json(json.dump(-1, ' ', true, Json::error_handler_t::replace));
  };
  return profiler::Report::merge({opened(report), opened(nothing)});
}

}  // namespace opx::command
