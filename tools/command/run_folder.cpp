#include "run_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "../protocol.hpp"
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
              ? "The program's BLAS may be linked statically, looked up with dlsym, or renamed, as is the "
                "scipy_openblas64_ in the wheels of NumPy and SciPy."
              : "The program didn't load the preload: it may be static or setuid.";
  if (ending->signal == 0) return note;
  return note + fmt::format(" It was ended by signal {} ({}).", ending->signal, strsignal(ending->signal));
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
  std::vector<std::string> files;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(path_, gone)) {
    const std::string file = entry.path();
    if (file.ends_with(".json") && !file.ends_with(".trace.json")) files.push_back(file);
  }
  std::ranges::sort(files);
  std::vector<profiler::Report> reports;
  for (const std::string& file : files) {
    try {
      reports.push_back(read_report(file));
    } catch (const FormatError& error) {
      complain(fmt::format("one process's report is left out. {}", error.what()));
    }
  }
  if (!reports.empty()) return profiler::Report::merge(reports);
  return profiler::Report::from_json(fmt::format(
      R"({{"format": "opx-profile", "version": 1, "ops": [], "sites": [], "blas": [], "panics": [], "notes": ["{}"]}})",
      why_no_call(disabled_, std::filesystem::exists(path_ / protocol::loaded_file), ending)));
}

}  // namespace opx::command
