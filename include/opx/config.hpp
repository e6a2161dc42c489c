#pragma once

/// @file
/// The modes, the panic options and the other settings of a process.
///
/// Each setting starts from its environment variable, which is read once, and holds for the whole process.
/// docs/diagnosing/modes.md lists the variables. `OPX_LOG` has no function, and takes the names of spdlog's
/// levels: `trace`, `debug`, `info`, `warn`, `error`, `critical` and `off`.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "opx/device.hpp"
#include "opx/dtype.hpp"
#include "opx/export.hpp"

namespace opx {

/// The diagnostics that can be turned on, which combine with `|`. All but `poison`, `ranges` and `shadow` are
/// ND4J's.
enum class Mode : std::uint32_t {
  /// Nothing is recorded.
  disabled = 0,
  /// Records what `all` does, but never times the machine's memory.
  operations = 1U << 0U,
  /// Records what `operations` does, with the stack of every call. Each stack costs a few microseconds.
  methods = 1U << 1U,
  /// Records what `all` does, and always times the machine's memory.
  bandwidth = 1U << 2U,
  /// Records ops, sites, penalties, BLAS calls and the rest of the profile, and samples callers. It doesn't
  /// panic. The machine's memory is timed, to compare the ops with, only if a call moved 8 MiB, or 128 MiB on
  /// a GPU.
  all = operations | bandwidth | 1U << 3U,
  /// An op that writes a NaN panics.
  nan_panic = 1U << 4U,
  /// An op that writes an Inf panics.
  inf_panic = 1U << 5U,
  /// An op that writes a NaN or an Inf panics.
  any_panic = nan_panic | inf_panic,
  /// This has no effect, since workspaces are checked in every mode.
  scope_panic = 1U << 6U,
  /// `empty` fills float and complex arrays with NaN. With `nan_panic`, an op that reads an element that
  /// nobody wrote then panics.
  poison = 1U << 7U,
  /// Records the least and greatest magnitude of each site's results, by caller.
  ranges = 1U << 8U,
  /// Runs each op again in f64, and reports the sites at which narrower floats lose their digits.
  shadow = 1U << 9U,
};

/// Returns the modes that either side has.
constexpr Mode operator|(Mode left, Mode right) {
  return static_cast<Mode>(static_cast<std::uint32_t>(left) | static_cast<std::uint32_t>(right));
}
/// Returns the modes that both sides have.
constexpr Mode operator&(Mode left, Mode right) {
  return static_cast<Mode>(static_cast<std::uint32_t>(left) & static_cast<std::uint32_t>(right));
}

/// Returns the mode as `OPX_MODE` spells it.
OPX_API std::string to_string(Mode mode);

/// Returns the calling thread's mode: that of its innermost `ModeScope`, or else the process's.
OPX_API Mode mode();
/// Sets the process's mode. The modes that the environment asks for are added to any mode but `disabled`, so
/// `OPX_MODE` can turn on a panic mode in a program that profiles itself.
OPX_API void set_mode(Mode mode);

/// Sets the mode for one thread and block, by the rule of `set_mode`.
class OPX_API ModeScope {
 public:
  /// Sets the mode until the scope is destroyed.
  explicit ModeScope(Mode mode);
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope();

 private:
  std::optional<Mode> outer_;
};

/// Says what a panic does, as `OPX_PANIC` does.
enum class PanicAction : std::uint8_t {
  /// Throws `Panic`. The variable calls this `throw`.
  throw_error,
  /// Prints each site's first panic, continues, and sums up at exit.
  log,
  /// Prints the panic and aborts the process.
  abort,
};
/// Says which of the NaNs and Infs that an op writes make it panic, as `OPX_PANIC_ON` does.
enum class PanicOn : std::uint8_t {
  /// Every NaN or Inf panics, as in ND4J.
  any,
  /// Only a NaN from operands that aren't NaN panics, or an Inf from finite ones. The variable calls this
  /// `new`.
  new_values,
  /// All panic except an Inf that the program passed as a number, as for a mask, and the Infs inherited from
  /// it.
  unintended,
};

struct PanicOptions;

namespace detail {
/// Returns what the environment's variables ask for.
OPX_API const PanicOptions& panic_variables();
}  // namespace detail

/// Each option starts from its environment variable or, if that is unset, from the default in its comment.
struct PanicOptions {
  /// What a panic does. The variable is `OPX_PANIC`, and the default is `throw_error`.
  PanicAction action = detail::panic_variables().action;
  /// Which values panic. The variable is `OPX_PANIC_ON`, and the default is `unintended`.
  PanicOn on = detail::panic_variables().on;
  /// The ops ("log"), host ops and sites ("app.cpp:12") that never panic. The variable is `OPX_PANIC_SKIP`,
  /// and the default is none.
  std::vector<std::string> skip = detail::panic_variables().skip;
  /// The folder in which each site's first panic saves its op for `replay`. The variable is `OPX_DUMP`. The
  /// default is empty, and saves nothing.
  std::filesystem::path dump = detail::panic_variables().dump;
  /// The most bytes of elements that one dump holds. The variable `OPX_DUMP_LIMIT` is in MiB, and the default
  /// is 1 GiB.
  std::int64_t dump_limit = detail::panic_variables().dump_limit;
};

/// Returns the options in force.
OPX_API PanicOptions panic_options();
/// Sets all the options: those that the call leaves out take their variables' values. It turns no mode on.
OPX_API void set_panic(const PanicOptions& options);

/// Returns the dtype that `zeros` and similar functions use unless given one. It starts as `OPX_DTYPE`, or
/// else `f32`.
OPX_API DType default_dtype();
/// Sets `default_dtype()`.
OPX_API void set_default_dtype(DType dtype);

/// Returns the device on which new, loaded and wrapped arrays have their ops run. It starts as `OPX_DEVICE`,
/// or else the CPU.
OPX_API Device default_device();
/// Sets `default_device()`.
OPX_API void set_default_device(Device device);

/// Returns the most threads that an op uses. It starts as `OPX_THREADS`, or else the number of cores that the
/// process may use, container limits included.
///
/// An op takes about one thread for each 65,536 elements, or more if it is elementwise or a batch of small
/// matrices. The threads are OpenMP's. While one of the program's threads is using them, the ops of its other
/// threads run on one thread each. A `fork` waits for BLAS calls and for any op that is using them. The limit
/// doesn't apply to OpenBLAS's pthread build, which has threads of its own.
OPX_API int threads();
/// Sets `threads()`. `count` must be from 1 to 1024.
OPX_API void set_threads(int count);

/// Returns the version, kernels, BLAS, GPUs and settings in use, with a line for each. The text is for
/// people, and may change.
OPX_API std::string info();

}  // namespace opx
