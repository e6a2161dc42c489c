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

/// ND4J's profiling modes, and three of opx's own. They combine with `|`.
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
  /// Runs each op again in f64, and reports the sites at which narrower floats lose their digits.
  shadow = 1U << 9U,
};

constexpr Mode operator|(Mode left, Mode right) {
  return static_cast<Mode>(static_cast<std::uint32_t>(left) | static_cast<std::uint32_t>(right));
}
constexpr Mode operator&(Mode left, Mode right) {
  return static_cast<Mode>(static_cast<std::uint32_t>(left) & static_cast<std::uint32_t>(right));
}

/// Returns the mode as `OPX_MODE` spells it.
OPX_API std::string to_string(Mode mode);

/// The mode of the calling thread: its innermost `ModeScope`'s, else the process's.
OPX_API Mode mode();
/// What the environment asks for is added to any mode but `disabled`.
OPX_API void set_mode(Mode mode);

/// Sets the mode for one thread and block, by the rule of `set_mode`.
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
/// Which of the NaNs and Infs that an op writes make it panic, as in `OPX_PANIC_ON`.
enum class PanicOn : std::uint8_t {
  any,
  /// Only a NaN from operands that aren't NaN, or an Inf from finite ones. The variable calls this `new`.
  new_values,
  /// All except an Inf that the program passed as a number, as for a mask, and the Infs inherited from it.
  unintended,
};

struct PanicOptions;

namespace detail {
/// What the environment's variables ask for.
OPX_API const PanicOptions& panic_variables();
}  // namespace detail

/// Each option starts from its environment variable or, if that is unset, from the default in its comment.
struct PanicOptions {
  /// The default is `throw_error`.
  PanicAction action = detail::panic_variables().action;
  /// The default is `unintended`.
  PanicOn on = detail::panic_variables().on;
  /// Ops ("log") and sites ("app.cpp:12") that never panic. The default is none.
  std::vector<std::string> skip = detail::panic_variables().skip;
  /// The folder in which each site's first panic saves its op for `replay`. The default, empty, saves none.
  std::filesystem::path dump = detail::panic_variables().dump;
  /// The most bytes of elements that one dump holds. The default is 1 GiB.
  std::int64_t dump_limit = detail::panic_variables().dump_limit;
};

OPX_API PanicOptions panic_options();
/// Sets all the options: those that the call leaves out take their variables' values. It turns no mode on.
OPX_API void set_panic(const PanicOptions& options);

OPX_API DType default_dtype();
OPX_API void set_default_dtype(DType dtype);

OPX_API Device default_device();
OPX_API void set_default_device(Device device);

OPX_API int threads();
/// `count` must be from 1 to 1024.
OPX_API void set_threads(int count);

/// The version, kernels, BLAS, GPUs and settings in use, a line for each. It is for people, and may change.
OPX_API std::string info();

}  // namespace opx
