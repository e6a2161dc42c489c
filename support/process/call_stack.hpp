#pragma once

#include <string>
#include <vector>

namespace opx {

/// Return addresses, the innermost first.
using CallStack = std::vector<void*>;

/// At most 64 frames.
CallStack take_call_stack();

/// The host's frames, from the caller of opx out to `main`, as in "step (app.cpp:12)". A frame with no debug
/// information has its module and offset in place of the line.
std::vector<std::string> frame_names(const CallStack& stack);

}  // namespace opx
