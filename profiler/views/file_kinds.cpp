#include "profiler/views/file_kinds.hpp"

#include <fmt/format.h>

#include <system_error>

#include "opx/error.hpp"
#include "opx/profiler.hpp"
#include "support/ascii.hpp"
#include "support/atomic_file.hpp"
#include "support/process/float_mode.hpp"

namespace opx::profiler {

std::optional<ViewKind> view_for(const std::filesystem::path& path) {
  const std::string name = lower_case(path.filename().string());
  if (name.ends_with(".trace.json")) return ViewKind::trace;
  if (name.ends_with(".json")) return ViewKind::json;
  if (name.ends_with(".html")) return ViewKind::html;
  if (name.ends_with(".txt")) return ViewKind::text;
  return std::nullopt;
}

void Report::save(const std::filesystem::path& path) const {
  const DefaultFloatMode float_mode;
  const std::optional<ViewKind> kind = view_for(path);
  if (!kind) {
    throw FormatError(fmt::format("Report::save: the name {} must end in .txt, .json, .html or .trace.json.",
                                  path.string()));
  }
  const std::string contents = kind == ViewKind::text    ? text()
                               : kind == ViewKind::html  ? html()
                               : kind == ViewKind::trace ? trace()
                                                         : json();
  try {
    write_file_atomically(path, {contents});
  } catch (const std::system_error& error) {
    throw FormatError(
        fmt::format("Report::save: {} can't be written: {}.", path.string(), error.code().message()));
  }
}

}  // namespace opx::profiler
