#pragma once

// What `opx run` and the preload agree on, besides OPX_MODE and the panic variables.

namespace opx::protocol {

/// The folder for each process's JSON report. Without it, the preload writes none.
inline constexpr const char* folder_variable = "OPX_RUN_FOLDER";
/// The routines of OPX_PANIC_SKIP, which libopx would refuse there.
inline constexpr const char* skip_variable = "OPX_RUN_SKIP";
/// An empty file in that folder, made as the preload is loaded.
inline constexpr const char* loaded_file = "loaded";

}  // namespace opx::protocol
