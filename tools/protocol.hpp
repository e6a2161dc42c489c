#pragma once

// What `opx run` and the preload agree on, besides OPX_MODE and the panic variables.

namespace opx::protocol {

/// The folder for each process's JSON report. Without it, the preload writes none.
inline constexpr const char* folder_variable = "OPX_RUN_FOLDER";
/// The routines of OPX_PANIC_SKIP, which libopx would refuse there.
inline constexpr const char* skip_variable = "OPX_RUN_SKIP";
/// An empty file in that folder, made as the preload is loaded.
inline constexpr const char* loaded_file = "loaded";
/// The start of the name of a process's file there, which has a line for each BLAS that it never saw called.
inline constexpr const char* uncalled_file = "uncalled-";
/// Such a line is the library's path after one of these: another module links it, or it was opened by hand.
inline constexpr char linked = 'L';
inline constexpr char opened = 'O';

}  // namespace opx::protocol
