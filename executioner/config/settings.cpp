#include "executioner/config/settings.hpp"

#include <fmt/format.h>

#include <mutex>
#include <utility>

#include "array/elements/dtypes.hpp"
#include "executioner/config/environment.hpp"
#include "executioner/config/log.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/profiling/reporter.hpp"
#include "opx/error.hpp"
#include "support/process/float_mode.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

struct SharedPanicOptions {
  std::mutex mutex;
  /// This is null until the options are first read or set.
  std::shared_ptr<const PanicOptions> options;
};

const LockedAcrossFork<SharedPanicOptions> panic_options_fork_lock;

/// Whoever runs a program may ask for more checks than its author did.
Mode with_variables(Mode mode) { return mode == Mode::disabled ? mode : mode | environment().mode; }

}  // namespace

std::atomic<Settings*> loaded_settings{nullptr};

const Environment& environment() {
  static const auto* const read = [] {
    // Even joining paths does float arithmetic.
    const DefaultFloatMode float_mode;
    return new Environment(read_environment());
  }();
  return *read;
}

Settings& load_settings() {
  static Settings* const loaded = [] {
    const DefaultFloatMode float_mode;
    const Environment& given = environment();
    log_start(given);
    begin_reporting(given);
    return new Settings{given.mode,         given.panic.on,
                        given.threads,      given.dtype,
                        given.device,       given.device_is_auto,
                        given.memory_model, given.sync,
                        given.tf32,         given.log_level == spdlog::level::trace};
  }();
  loaded_settings.store(loaded, std::memory_order_release);
  return *loaded;
}

Mode mode() { return current_mode(settings()); }

void set_mode(Mode mode) { settings().mode = with_variables(mode); }

ModeScope::ModeScope(Mode mode) : outer_(std::exchange(scoped_mode, with_variables(mode))) {}

ModeScope::~ModeScope() { scoped_mode = outer_; }

ExactModeScope::ExactModeScope(Mode mode) { scoped_mode = mode; }

const PanicOptions& detail::panic_variables() { return environment().panic; }

std::shared_ptr<const PanicOptions> shared_panic_options() {
  if (is_replaying()) return std::make_shared<PanicOptions>(*replayed_options);
  const PanicOptions& initial = environment().panic;
  auto& shared = process_wide<SharedPanicOptions>();
  const std::lock_guard lock(shared.mutex);
  if (!shared.options) shared.options = std::make_shared<PanicOptions>(initial);
  return shared.options;
}

PanicOptions panic_options() { return *shared_panic_options(); }

void set_panic(const PanicOptions& options) {
  for (const std::string& entry : options.skip) {
    if (const auto problem = skip_problem(entry)) throw ConfigError("set_panic: " + *problem);
  }
  if (const auto problem = dump_problem(options.dump)) throw ConfigError("set_panic: " + *problem);
  if (options.dump_limit < 0)
    throw ConfigError("set_panic: dump_limit is negative. Give it in bytes, from 0.");
  Settings& current = settings();
  auto& shared = process_wide<SharedPanicOptions>();
  const std::lock_guard lock(shared.mutex);
  shared.options = std::make_shared<PanicOptions>(options);
  current.panic_on = options.on;
}

DType default_dtype() { return settings().dtype; }

void set_default_dtype(DType dtype) {
  if (!dtypes::storable.has(dtype)) {
    throw ConfigError(fmt::format("set_default_dtype({}): no array has that dtype. Use one of: {}.",
                                  to_string(dtype), to_string(dtypes::storable)));
  }
  settings().dtype = dtype;
}

Device default_device() {
  Settings& current = settings();
  if (!current.device_is_auto) return current.device;
  // The search waits until now, since a process that has looked for a GPU can't fork children that use one.
  static const Device found = device_problem(Device::cuda(), true) ? Device::cpu() : Device::cuda();
  return found;
}

void set_default_device(Device device) {
  if (const auto problem = device_problem(device)) throw DeviceError("set_default_device: " + *problem);
  settings().device = device;
  settings().device_is_auto = false;
}

cuda::MemoryModel cuda::memory_model() { return settings().memory_model; }

void cuda::set_memory_model(MemoryModel model) { settings().memory_model = model; }

bool cuda::waits_after_each_op() { return settings().sync; }

void cuda::set_sync(bool wait_after_each_op) { settings().sync = wait_after_each_op; }

bool cuda::tf32() { return settings().tf32; }

void cuda::set_tf32(bool allowed) { settings().tf32 = allowed; }

int threads() { return settings().threads; }

void set_threads(int count) {
  if (count < 1 || count > max_threads)
    throw ConfigError(fmt::format("set_threads({}): use a whole number from 1 to {}.", count, max_threads));
  settings().threads = count;
}

}  // namespace opx
