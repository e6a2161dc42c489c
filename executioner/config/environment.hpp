#pragma once

#include <spdlog/common.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "opx/config.hpp"
#include "opx/cuda.hpp"

namespace opx {

inline constexpr int max_threads = 1024;

/// The OPX_ variables, with their defaults filled in.
struct Environment {
  Mode mode = Mode::disabled;
  /// With `%p` and `%r` still in them.
  std::vector<std::string> report_files;
  /// What they are relative to, should the host change its folder later.
  std::filesystem::path report_folder;
  /// 0 for only at exit.
  std::chrono::milliseconds report_every{0};
  PanicOptions panic;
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

/// What is wrong with an entry of a skip list, if anything.
std::optional<std::string> skip_problem(const std::string& entry);
/// The same for a folder of dumps, which needn't exist yet.
std::optional<std::string> dump_problem(const std::filesystem::path& folder);

}  // namespace opx
