#pragma once

#include <vector>

#include "support/process/call_stack.hpp"

namespace opx {

/// Acts as `take_call_stack`, for a mode that takes a stack at every op. On x86-64 it unwinds only a stack
/// that is new to the thread, and so may allocate.
CallStack take_known_call_stack();

/// A return address, and its place on the stack.
struct UnwoundFrame {
  void* address;
  void* const* slot;
};

/// Recognises one of a thread's stacks in a few nanoseconds. Only on x86-64 is a stack ever recognised.
class StackMark {
 public:
  StackMark() = default;
  /// `frame` is `__builtin_frame_address(0)` of a function that is running on this thread, and isn't inlined.
  explicit StackMark(const void* frame);

  /// Whether that function has the same callers now.
  [[nodiscard]] bool matches(const void* frame) const;

 private:
  std::vector<UnwoundFrame> frames_;
};

}  // namespace opx
