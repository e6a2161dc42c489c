#pragma once

// A dump is a stored format: add keys, but never change or drop one within a version.

namespace opx::io {

inline constexpr const char* dump_index_name = "dump.json";
inline constexpr const char* dump_format_name = "opx-dump";
inline constexpr int dump_version = 1;

}  // namespace opx::io
