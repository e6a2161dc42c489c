#pragma once

#include "support/process/call_stack.hpp"

namespace opx {

/// Acts as `take_call_stack`, for a mode that takes a stack at every op. On x86-64 it unwinds only a stack
/// that is new to the thread, and so may allocate.
CallStack take_known_call_stack();

}  // namespace opx
