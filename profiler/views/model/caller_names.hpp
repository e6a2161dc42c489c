// These functions name the caller of a row that has a site, `frames` and perhaps `regions`.

#pragma once

#include <string>
#include <vector>

#include "profiler/views/model/row.hpp"

namespace opx::profiler::views {

/// A frame of a report, such as "app::Model::step (model.cpp:12)" or "step (app+0x1f3c)", taken apart.
struct FrameName {
  explicit FrameName(const std::string& frame);

  /// Returns "model.cpp:12", or "step+0x1f3c" for a frame with no debug information.
  [[nodiscard]] std::string brief() const;
  /// Returns "model.cpp:12 in step", or "step (app+0x1f3c)".
  [[nodiscard]] std::string full() const;
  /// Returns "step model.cpp:12", or "step+0x1f3c". The function comes first, for labels that may be cut.
  [[nodiscard]] std::string label() const;

  /// The name has no scopes.
  std::string function;
  std::string place;
  bool has_line = false;
};

/// Returns a text that is the same for all rows of one file, line and op, in any list.
std::string site_identity(const Row& row);

/// Returns the frames that led to the site's function, the innermost first.
std::vector<FrameName> callers_of(const Row& row);

/// Returns the nearest callers, as in "model.cpp:40 in forward < app.cpp:7 in main", or "" if there is none.
std::string caller_text(const Row& row);
/// Returns text such as "step > layer 3".
std::string region_text(const Row& row);

/// Gives each of one site's rows the shortest name that tells it from the others, as in "model.cpp:40 [layer
/// 3]". The names are empty if all rows have the same caller.
std::vector<std::string> names_of_callers(const std::vector<Row>& rows);

}  // namespace opx::profiler::views
