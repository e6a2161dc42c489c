#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "opx/config.hpp"
#include "opx/cuda.hpp"

namespace opx {

struct Environment;

/// The settings that every op reads.
struct Settings {
  std::atomic<Mode> mode;
  std::atomic<PanicOn> panic_on;
  std::atomic<int> threads;
  std::atomic<DType> dtype;
  std::atomic<Device> device;
  /// If this is set, `device` is ignored.
  std::atomic<bool> device_is_auto;
  std::atomic<cuda::MemoryModel> memory_model;
  std::atomic<bool> sync;
  std::atomic<bool> tf32;
  /// Each op is logged.
  bool trace;
};

/// This is null until the environment has been read.
extern std::atomic<Settings*> loaded_settings;
/// Throws `ConfigError`, each time, while a variable is bad.
Settings& load_settings();

inline Settings& settings() {
  Settings* const loaded = loaded_settings.load(std::memory_order_acquire);
  return loaded != nullptr ? *loaded : load_settings();
}

/// Returns the variables as they were when they were first read.
const Environment& environment();

/// Returns `panic_options()` without copying them.
std::shared_ptr<const PanicOptions> shared_panic_options();

/// The mode of this thread's innermost `ModeScope`.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::optional<Mode> scoped_mode;

/// Sets the mode for opx's own steps. Unlike `ModeScope`, it adds nothing from the environment.
class OPX_API ExactModeScope {
 public:
  explicit ExactModeScope(Mode mode);

 private:
  ModeScope restorer_{Mode::disabled};
};

/// While this thread replays a dump, these options replace the process's.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local const PanicOptions* replayed_options =
    nullptr;

inline bool is_replaying() { return replayed_options != nullptr; }

inline PanicOn current_panic_on(const Settings& current) {
  return is_replaying() ? replayed_options->on : current.panic_on.load(std::memory_order_relaxed);
}

inline Mode current_mode(const Settings& current) {
  return scoped_mode.value_or(current.mode.load(std::memory_order_relaxed));
}

constexpr bool has_any(Mode mode, Mode bits) { return (mode & bits) != Mode::disabled; }

constexpr bool records(Mode mode) { return has_any(mode, Mode::all | Mode::methods); }
constexpr bool has_report(Mode mode) { return records(mode) || has_any(mode, Mode::ranges | Mode::shadow); }

}  // namespace opx
