#pragma once

#include <spdlog/common.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opx/config.hpp"
#include "opx/cuda.hpp"

namespace opx {

inline constexpr int max_threads = 1024;

/// The options when no variable is set. `PanicOptions{}` would read the variables.
inline PanicOptions built_in_panic_options() {
  return {PanicAction::throw_error, PanicOn::unintended, {}, {}, std::int64_t{1} << 30U};
}

/// Returns the word that `OPX_PANIC_ON` uses for it.
std::string_view keyword_of(PanicOn on);

/// The OPX_ variables, with their defaults filled in.
struct Environment {
  Mode mode = Mode::disabled;
  /// The names still have `%p` and `%r` in them.
  std::vector<std::string> report_files;
  /// The names are relative to this folder, even if the program changes its working directory later.
  std::filesystem::path report_folder;
  /// 0 means that reports are written only at exit.
  std::chrono::milliseconds report_every{0};
  PanicOptions panic = built_in_panic_options();
  Device device = Device::cpu();
  /// The first GPU is to take the CPU's place, if it can be used.
  bool device_is_auto = false;
  cuda::MemoryModel memory_model = cuda::MemoryModel::immediate;
  bool sync = false;
  bool tf32 = false;
  DType dtype = DType::f32;
  int threads = 1;
  spdlog::level::level_enum log_level = spdlog::level::off;
};

/// Throws `ConfigError`.
Environment read_environment();

/// Returns what is wrong with an entry of a skip list, if anything.
std::optional<std::string> skip_problem(const std::string& entry);
/// Returns what is wrong with a folder for dumps, if anything. It needn't exist yet.
std::optional<std::string> dump_problem(const std::filesystem::path& folder);

}  // namespace opx
