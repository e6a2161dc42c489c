#pragma once

// This file finds the line of a Python script that a call comes from.

#include <cstdint>
#include <string>

namespace opx::preload {

/// A CPython whose frames the preload knows how to read.
struct Python;

/// Returns null if the process has no such Python, so far. It takes the loader's lock.
const Python* find_python();

/// A place in a Python function.
struct ScriptPlace {
  /// This stands for the file and line. It is 0 if there is no place, and else no valid address.
  std::uint64_t key = 0;
  const void* code = nullptr;
  int line = 0;
};

/// Returns this thread's innermost place in the user's own code or, if there is none, its innermost.
/// The GIL isn't needed, since only a thread itself changes its frames.
ScriptPlace script_place(const Python& python);

/// These two take a place that this thread is still in.
std::string file_of(const Python& python, const ScriptPlace& place);
std::string function_of(const Python& python, const ScriptPlace& place);

}  // namespace opx::preload
