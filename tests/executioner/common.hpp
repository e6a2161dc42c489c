#pragma once

#include "support/messages.hpp"

namespace opx_test {

using opx::Workspace;
using opx::WorkspaceScope;
namespace linalg = opx::linalg;

}  // namespace opx_test
