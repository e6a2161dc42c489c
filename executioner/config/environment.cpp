#include "executioner/config/environment.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <optional>

#include "array/elements/dtypes.hpp"
#include "executioner/custom_op_name.hpp"
#include "executioner/op.hpp"
#include "executioner/profiling/report_files.hpp"
#include "opx/error.hpp"
#include "profiler/views/file_kinds.hpp"
#include "support/ascii.hpp"
#include "support/common/variable_syntax.hpp"
#include "support/process/cores.hpp"

namespace opx {
namespace {

constexpr Keywords<cuda::MemoryModel, 2> memory_models{
    {{"immediate", cuda::MemoryModel::immediate}, {"delayed", cuda::MemoryModel::delayed}}};
constexpr Keywords<bool, 6> switches{
    {{"0", false}, {"1", true}, {"false", false}, {"true", true}, {"off", false}, {"on", true}}};
constexpr Keywords<spdlog::level::level_enum, 9> levels{{{"trace", spdlog::level::trace},
                                                         {"debug", spdlog::level::debug},
                                                         {"info", spdlog::level::info},
                                                         {"warn", spdlog::level::warn},
                                                         {"warning", spdlog::level::warn},
                                                         {"err", spdlog::level::err},
                                                         {"error", spdlog::level::err},
                                                         {"critical", spdlog::level::critical},
                                                         {"off", spdlog::level::off}}};

std::optional<int> whole_number(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number >= 0 ? std::optional(number) : std::nullopt;
}

/// An environment variable. An empty one counts as unset.
class Variable {
 public:
  explicit Variable(const char* name) : name_(name), text_(variable_text(name)) {}

  explicit operator bool() const { return !text_.empty(); }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::string word() const { return lower_case(text_); }
  [[nodiscard]] std::vector<std::string> items() const { return list_items(text_); }

  template <class T, std::size_t count>
  [[nodiscard]] T keyword(const Keywords<T, count>& keywords, const std::string& given) const {
    if (const std::optional<T> value = find_keyword(keywords, given)) return *value;
    std::array<std::string_view, count> names;
    std::ranges::transform(keywords, names.begin(), [](const auto& keyword) { return keyword.first; });
    refuse(fmt::format("\"{}\" isn't known. Use one of: {}.", given, fmt::join(names, ", ")));
  }

  /// Leaves `value` as it is if the variable is unset.
  template <class T, std::size_t count>
  void read_keyword(const Keywords<T, count>& keywords, T& value) const {
    if (*this) value = keyword(keywords, word());
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    throw ConfigError(fmt::format("{}={}: {}", name_, text_, problem));
  }

 private:
  const char* name_;
  std::string text_;
};

std::vector<std::string> report_files(const Variable& variable) {
  std::vector<std::string> patterns = variable.items();
  for (const std::string& item : patterns) {
    if (!profiler::view_for(item))
      variable.refuse(fmt::format("\"{}\" must end in .txt, .json, .html or .trace.json.", item));
    // A bad path is refused now, since a failure at exit would lose the run's report.
    const std::filesystem::path file = std::filesystem::absolute(expand_report_pattern(item));
    if (access(file.parent_path().c_str(), W_OK | X_OK) != 0 || std::filesystem::is_directory(file) ||
        (std::filesystem::exists(file) && access(file.c_str(), W_OK) != 0)) {
      variable.refuse(fmt::format(
          "\"{}\" can't be written. Name a file in a folder that exists and is writable.", file.string()));
    }
  }
  return patterns;
}

PanicOptions read_panic_variables() {
  PanicOptions panic = built_in_panic_options();
  Variable("OPX_PANIC").read_keyword(action_keywords, panic.action);
  Variable("OPX_PANIC_ON").read_keyword(trigger_keywords, panic.on);
  const Variable skip("OPX_PANIC_SKIP");
  for (const std::string& item : skip.items()) {
    const std::string entry =
        item.find(':') != std::string::npos || is_custom_op_name(item) ? item : lower_case(item);
    if (const auto problem = skip_problem(entry)) skip.refuse(*problem);
    panic.skip.push_back(entry);
  }
  if (const Variable dump("OPX_DUMP"); dump) {
    if (const auto problem = dump_problem(dump.text())) dump.refuse(*problem);
    panic.dump = std::filesystem::absolute(dump.text());
  }
  if (const Variable limit("OPX_DUMP_LIMIT"); limit) {
    const std::optional<int> mebibytes = whole_number(limit.word());
    if (!mebibytes) limit.refuse("use a whole number of MiB.");
    panic.dump_limit = std::int64_t{*mebibytes} << 20U;
  }
  return panic;
}

Device device_named(const Variable& variable) {
  const std::string name = variable.word();
  if (name == "cpu" || name == "auto") return Device::cpu();
  if (name == "cuda") return Device::cuda();
  constexpr std::string_view prefix = "cuda:";
  const std::optional<int> index =
      name.starts_with(prefix) ? whole_number(name.substr(prefix.size())) : std::nullopt;
  if (!index) variable.refuse("that is no device. Use one of: cpu, cuda, cuda:N, auto.");
  return Device::cuda(*index);
}

}  // namespace

Environment read_environment() {
  Environment environment;
  const Variable report("OPX_REPORT");
  if (report) {
    environment.report_files = report_files(report);
    environment.report_folder = std::filesystem::current_path();
  }
  const Variable mode("OPX_MODE");
  for (const std::string& item : mode.items())
    environment.mode = environment.mode | mode.keyword(mode_keywords, item);
  const Variable every("OPX_REPORT_EVERY");
  if (every) {
    const auto period = parse_report_period(every.text());
    if (!period) every.refuse(report_period_advice);
    environment.report_every = *period;
  }
  if ((report || every) && !mode) environment.mode = Mode::all;

  environment.panic = read_panic_variables();

  if (const Variable device("OPX_DEVICE"); device) {
    environment.device = device_named(device);
    environment.device_is_auto = device.word() == "auto";
  }
  Variable("OPX_MEMORY_MODEL").read_keyword(memory_models, environment.memory_model);
  Variable("OPX_SYNC").read_keyword(switches, environment.sync);
  Variable("OPX_TF32").read_keyword(switches, environment.tf32);
  if (const Variable dtype("OPX_DTYPE"); dtype) {
    const std::optional<DType> named = dtype_named(dtype.word());
    if (!named || !dtypes::storable.has(*named))
      dtype.refuse(fmt::format("no array has that dtype. Use one of: {}.", to_string(dtypes::storable)));
    environment.dtype = *named;
  }
  const Variable threads("OPX_THREADS");
  environment.threads =
      threads ? whole_number(threads.word()).value_or(0) : std::min(usable_cores(), max_threads);
  if (environment.threads < 1 || environment.threads > max_threads)
    threads.refuse(fmt::format("use a whole number from 1 to {}.", max_threads));
  Variable("OPX_LOG").read_keyword(levels, environment.log_level);
  return environment;
}

std::optional<std::string> skip_problem(const std::string& entry) {
  const std::size_t colon = entry.rfind(':');
  const bool is_site = colon != std::string::npos && colon > 0 && whole_number(entry.substr(colon + 1));
  if (is_site || find_op(entry) != nullptr) return std::nullopt;
  // The program may register its op later. But "app.cpp" is a site that has lost its line.
  constexpr std::array endings{".cpp", ".cc", ".cxx", ".cu", ".c", ".hpp", ".h"};
  const bool is_file = std::ranges::any_of(endings, [&](const char* end) { return entry.ends_with(end); });
  if (is_custom_op_name(entry) && !is_file) return std::nullopt;
  return fmt::format("\"{}\" is neither a site, such as app.cpp:12, nor an op. {}", entry,
                     op_name_advice(entry));
}

std::optional<std::string> dump_problem(const std::filesystem::path& folder) {
  if (folder.empty()) return std::nullopt;
  std::error_code ignored;
  std::filesystem::path existing = std::filesystem::absolute(folder);
  while (!std::filesystem::exists(existing, ignored) && existing.has_relative_path())
    existing = existing.parent_path();
  if (std::filesystem::is_directory(existing, ignored) && access(existing.c_str(), W_OK | X_OK) == 0)
    return std::nullopt;
  return fmt::format("no dump can be written there, since \"{}\" isn't a writable folder.",
                     existing.string());
}

std::string_view keyword_of(PanicOn on) {
  return std::ranges::find(trigger_keywords, on, &decltype(trigger_keywords)::value_type::second)->first;
}

std::string to_string(Mode mode) {
  std::vector<std::string_view> names;
  Mode named = Mode::disabled;
  for (const auto& [name, bits] : mode_keywords) {
    if ((mode & bits) != bits || (named & bits) == bits) continue;
    names.push_back(name);
    named = named | bits;
  }
  return names.empty() ? "disabled" : fmt::to_string(fmt::join(names, ","));
}

}  // namespace opx
