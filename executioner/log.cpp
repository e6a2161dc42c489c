#include "executioner/config/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdio>
#include <memory>

#include "backends/backend.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/config/environment.hpp"
#include "executioner/config/settings.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

/// Not in spdlog's registry, which is the host's.
struct OwnLogger {
  OwnLogger() { logger.set_level(environment().log_level); }

  spdlog::logger logger{"opx", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
};

}  // namespace

void log_start(const Environment& environment) {
  if (environment.log_level > spdlog::level::info) return;
  spdlog::logger& logger = process_wide<OwnLogger>().logger;
  logger.info("mode {}, {} thread(s), {}", to_string(environment.mode), environment.threads,
              cpu_backend.description(Device::cpu()));
  if (is_cpu(environment.device) && !environment.device_is_auto) return;
  const Device gpu = environment.device_is_auto ? Device::cuda() : environment.device;
  const std::optional<std::string> problem = device_problem(gpu, environment.device_is_auto);
  logger.info("{}",
              problem ? *problem : fmt::format("{} is {}", to_string(gpu), gpu_backend().description(gpu)));
}

void log_warning(std::string_view warning) { process_wide<OwnLogger>().logger.warn("{}", warning); }

void log_call(const Call& call) {
  process_wide<OwnLogger>().logger.trace("{} at {}", call.describe(), to_string(call.site));
}

void print_to_stderr(std::string_view text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

}  // namespace opx
