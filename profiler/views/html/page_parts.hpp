#pragma once

namespace opx::profiler::views {

struct PagePart {
  const char* text;
  /// The text's hash, as a Content-Security-Policy writes it.
  const char* hash;
};

/// cmake/page.cmake generates these from page.css and page.js.
extern const PagePart page_style;
extern const PagePart page_script;

}  // namespace opx::profiler::views
