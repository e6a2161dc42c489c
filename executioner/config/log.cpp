#include "executioner/config/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdio>
#include <memory>
#include <mutex>
#include <optional>

#include "backends/backend.hpp"
#include "executioner/config/environment.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/devices.hpp"
#include "support/common/plain_text.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

/// The logger stays out of spdlog's registry, which is the program's. Nor does it use spdlog's lock, which a
/// fork doesn't wait for.
struct OwnLogger {
  std::mutex mutex;
  std::optional<spdlog::logger> logger;
};

const LockedAcrossFork<OwnLogger> logger_fork_lock;

void write_log(spdlog::level::level_enum level, std::string_view text) {
  if (level < environment().log_level) return;
  auto& own = process_wide<OwnLogger>();
  const std::lock_guard lock(own.mutex);
  if (!own.logger)
    own.logger.emplace("opx", std::make_shared<spdlog::sinks::stderr_sink_st>())
        .set_level(spdlog::level::trace);
  own.logger->log(level, "{}", plain_lines(text));
}

}  // namespace

void log_start(const Environment& environment) {
  if (environment.log_level > spdlog::level::info) return;
  write_log(spdlog::level::info, fmt::format("mode {}, {} thread(s), {}", to_string(environment.mode),
                                             environment.threads, cpu::description()));
  if (is_cpu(environment.device) && !environment.device_is_auto) return;
  const Device gpu = environment.device_is_auto ? Device::cuda() : environment.device;
  const std::optional<std::string> problem = device_problem(gpu, environment.device_is_auto);
  write_log(spdlog::level::info,
            problem ? *problem : fmt::format("{} is {}", to_string(gpu), gpu_backend().description(gpu)));
}

void log_warning(std::string_view warning) { write_log(spdlog::level::warn, warning); }

void log_call(const Call& call) {
  write_log(spdlog::level::trace, fmt::format("{} at {}", call.describe(), to_string(call.site)));
}

void print_to_stderr(std::string_view text) {
  if (text.empty()) return;
  const std::string plain = plain_lines(text);
  static_cast<void>(std::fwrite(plain.data(), 1, plain.size(), stderr));
  // The program may have given stderr a buffer, which an abort or a signal wouldn't flush.
  static_cast<void>(std::fflush(stderr));
}

}  // namespace opx
