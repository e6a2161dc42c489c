#include "array/workspace_ref.hpp"

#include <fmt/format.h>

namespace opx {

std::string WorkspaceRef::problem(std::string_view name) const {
  const std::string closed = cycle->closed_at
                                 ? "at " + to_string(*cycle->closed_at)
                                 : "at the end of the block that opened it at " + to_string(cycle->opened_at);
  return fmt::format(
      "{} has outlived its workspace. It was made at {}, in generation {} of \"{}\", whose scope closed {}.\n"
      "Take it out with detach or leverage before then, or make it under a NoWorkspaceScope.",
      name, to_string(made_at), cycle->generation, *cycle->workspace, closed);
}

}  // namespace opx
