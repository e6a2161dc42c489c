#pragma once

#include <filesystem>
#include <optional>

namespace opx::profiler {

enum class ViewKind { text, json, html, trace };

/// Picks the view by the name's ending, in any letter case: `.txt`, `.json`, `.html` or `.trace.json`.
std::optional<ViewKind> view_for(const std::filesystem::path& path);

}  // namespace opx::profiler
