#pragma once

// A site records who calls a routine, and which library's routine the call was meant for.

#include <cstdint>
#include <string>
#include <string_view>

#include "python.hpp"
#include "routine.hpp"
#include "size_arguments.hpp"

namespace opx::preload {

enum class Caller : std::uint8_t {
  program,
  /// BLAS, LAPACK or LAPACKE.
  library,
  /// What starts threads: the C or C++ library, or OpenMP.
  threads,
  opx,
  preload
};

/// One routine, called from one address or one line of a script. It is never freed.
struct Site {
  const Routine* routine;
  const void* address;
  Caller caller = Caller::program;
  /// A script, or a module and an offset such as "/usr/bin/app+0x1234", which `opx run` turns into a line.
  std::string file = "(generated code)";
  /// The script's line, or 0.
  int line = 0;
  /// The function around the line, or the exported one around the address, if any.
  std::string function{};
  /// `file` and `function` as JSON strings.
  std::string file_json{};
  std::string function_json{};
  const Python* python = nullptr;
  /// The real routine.
  void* target = nullptr;
  /// Whether the real routine's integers have 64 bits.
  bool wide = false;
  /// Whether the arguments may differ from the signature's, in which case the call is only passed on.
  bool opaque = false;
  SizeArguments size_arguments{};

  [[nodiscard]] std::string place() const { return line == 0 ? file : file + ':' + std::to_string(line); }
};

/// `outer` is the call that this one is nested in, if any. Ends the process if no library has the routine.
const Site& site_of(const Routine& routine, const void* address, const Site* outer);

/// For a call from a `Caller::library`, returns the first stack frame outside those libraries, or null.
/// `depth` is the address of the wrapper's own frame.
const Site* site_behind(const Site& site, const void* depth);

/// Returns the site of the Python line that this thread is running or, if there is none, `site`.
const Site* script_site_of(const Site& site);

bool is_blas_library(std::string_view path);

/// Whether the real routine of any site lies between these addresses.
bool has_target_in(Word begin, Word end);

/// Whether the stack has a frame of the preload above the call at `site`.
bool is_under_wrapper(const Site& site);

/// Whether this thread is in `site_of`, which may call a routine itself.
bool is_probing();

/// Returns the text as a quoted JSON string in ASCII. The text needn't be UTF-8.
std::string json_string(const std::string& text);

}  // namespace opx::preload
