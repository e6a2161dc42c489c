#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "opx/device.hpp"
#include "opx/dtype.hpp"
#include "opx/export.hpp"

// Each setting starts from its environment variable, which is read once, and holds for the whole process.

namespace opx {

/// ND4J's profiling modes, and two of opx's own. They combine with `|`.
enum class Mode : std::uint32_t {
  disabled = 0,
  operations = 1U << 0U,
  methods = 1U << 1U,
  bandwidth = 1U << 2U,
  all = operations | bandwidth | 1U << 3U,
  nan_panic = 1U << 4U,
  inf_panic = 1U << 5U,
  any_panic = nan_panic | inf_panic,
  scope_panic = 1U << 6U,
  /// `empty` fills its floats with NaN.
  poison = 1U << 7U,
  /// Follows the least and greatest magnitude of each site's results.
  ranges = 1U << 8U,
};

constexpr Mode operator|(Mode left, Mode right) {
  return static_cast<Mode>(static_cast<std::uint32_t>(left) | static_cast<std::uint32_t>(right));
}
constexpr Mode operator&(Mode left, Mode right) {
  return static_cast<Mode>(static_cast<std::uint32_t>(left) & static_cast<std::uint32_t>(right));
}

/// As `OPX_MODE` spells it.
OPX_API std::string to_string(Mode mode);

/// The mode of the calling thread: its innermost `ModeScope`'s, else the process's.
OPX_API Mode mode();
OPX_API void set_mode(Mode mode);

/// Replaces the mode for one thread and block.
class OPX_API ModeScope {
 public:
  explicit ModeScope(Mode mode);
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope();

 private:
  std::optional<Mode> outer_;
};

/// `OPX_PANIC`'s `throw`, `log` and `abort`. The first is a keyword in C++.
enum class PanicAction : std::uint8_t { throw_error, log, abort };
/// `OPX_PANIC_ON`'s `any` and `new`: a NaN from operands that aren't NaN, or an Inf from finite ones.
enum class PanicOn : std::uint8_t { any, new_values };

struct PanicOptions {
  PanicAction action = PanicAction::throw_error;
  PanicOn on = PanicOn::any;
  /// Ops ("log") and sites ("app.cpp:12") that never panic.
  std::vector<std::string> skip{};
  /// A folder, in which each site's first panic saves its op for `replay`. Empty for none.
  std::filesystem::path dump{};
  /// The most bytes of elements that one dump holds.
  std::int64_t dump_limit = std::int64_t{1} << 30U;
};

OPX_API PanicOptions panic_options();
/// Replaces all the options. It doesn't turn a panic mode on.
OPX_API void set_panic(const PanicOptions& options);

OPX_API DType default_dtype();
OPX_API void set_default_dtype(DType dtype);

OPX_API Device default_device();
OPX_API void set_default_device(Device device);

OPX_API int threads();
/// From 1 to 1024.
OPX_API void set_threads(int count);

/// The version, kernels, BLAS, GPUs and settings in use, a line for each. It is for people, and may change.
OPX_API std::string info();

}  // namespace opx
