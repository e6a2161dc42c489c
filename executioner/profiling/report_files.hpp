// These functions make the reports that the environment asks for, and decide where they go.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "opx/export.hpp"

namespace opx {

/// Fills in `%p`, `%r` and `%%`.
OPX_API std::string expand_report_pattern(std::string_view pattern);

/// Why reports are written.
struct alignas(8) Occasion {
  enum class Kind : std::int32_t {
    // The program goes on after these, or may.
    mpi_end,
    period,
    thrown_error,
    handled_signal,
    // No report follows these.
    fatal_signal,
    uncaught_exception,
    aborting_panic,
    quick_exit,
    exit,
  };

  Kind kind = Kind::mpi_end;
  int signal = 0;
};

/// Writes the reports, if any are asked for. A file that fails goes to stderr instead.
OPX_API void write_reports(Occasion occasion = {}) noexcept;

/// Has each file say that this run has yet to write its report, so that a run which is killed doesn't leave
/// an earlier run's report behind.
void write_placeholders() noexcept;

/// Takes the measurements that the report at exit will need, while GPUs still work. None is used afterwards.
void measure_before_teardown();

}  // namespace opx
