#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

namespace opx {

/// Return addresses, the innermost first.
using CallStack = std::vector<void*>;

/// Returns the calling thread's innermost 64 frames, at most.
CallStack take_call_stack();

using CallStackRoom = std::array<void*, 64>;
/// Takes the same frames with no allocation, and returns the part of `room` that they fill.
std::span<void*> take_call_stack(CallStackRoom& room);

/// Names the program's frames, from the caller of opx out to `main`, as in "step (app.cpp:12)". A frame with
/// no debug information has its module and offset in place of the line. The list is empty if there is no
/// memory to read them.
std::vector<std::string> frame_names(const CallStack& stack);

}  // namespace opx
