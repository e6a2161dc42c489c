#pragma once

namespace opx::profiler::views {

struct PagePart {
  const char* text;
  /// As a Content-Security-Policy names it.
  const char* hash;
};

/// page.css and page.js, by way of cmake/page.cmake.
extern const PagePart page_style;
extern const PagePart page_script;

}  // namespace opx::profiler::views
