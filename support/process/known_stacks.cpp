// Unwinding takes microseconds, and a loop comes by the same few stacks again and again. So a thread
// remembers where the return addresses of its stacks lay. If those slots hold the same again, so does the
// stack.

#include "support/process/known_stacks.hpp"

#include <unwind.h>

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "support/process/lifetime.hpp"

namespace opx {

#if defined(__x86_64__)
namespace {

using ReturnSlot = void* const*;

/// Past a frame whose size has changed, a slot may lie in any of the thread's own variables.
__attribute__((no_sanitize("address", "thread"))) void* address_in(ReturnSlot slot) { return *slot; }

/// Returns the frames whose return addresses lie at `first` and above.
std::vector<UnwoundFrame> unwind_from(ReturnSlot first) {
  struct Walk {
    ReturnSlot first;
    std::vector<UnwoundFrame> frames{};
  } walk{first};
  constexpr std::size_t most_frames = std::tuple_size_v<CallStackRoom>;
  walk.frames.reserve(most_frames);  // The unwinder's callback must not throw.
  const auto add_frame = [](_Unwind_Context* context, void* state) {
    auto& [lowest, frames] = *static_cast<Walk*>(state);
    const _Unwind_Ptr address = _Unwind_GetIP(context);
    if (address == 0 || frames.size() == most_frames) return _URC_END_OF_STACK;
    const ReturnSlot slot = reinterpret_cast<ReturnSlot>(_Unwind_GetCFA(context)) - 1;
    if (!frames.empty() || slot >= lowest) frames.push_back({reinterpret_cast<void*>(address), slot});
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(add_frame, &walk);
  return std::move(walk.frames);
}

/// Whether the frames can be recognised by their slots. A signal's frame, for one, keeps its return address
/// elsewhere.
bool lie_in_slots(ReturnSlot first, const std::vector<UnwoundFrame>& frames) {
  const auto is_plain = [](const UnwoundFrame& frame) { return address_in(frame.slot) == frame.address; };
  return !frames.empty() && frames[0].slot == first && std::ranges::all_of(frames, is_plain);
}

/// The stacks that start at one slot form a tree, whose root is their innermost frame.
class KnownStacks {
 public:
  /// Returns false, with `stack` unspecified, unless the stack that starts at `first` is a known one.
  bool find(ReturnSlot first, CallStack& stack) const {
    const auto root = roots_.find(first);
    if (root == roots_.end()) return false;
    for (const Node* node = &root->second; node->next != nullptr;) {
      void* const address = address_in(node->next);
      const auto caller = std::ranges::find(node->callers, address, &Node::address);
      if (caller == node->callers.end()) return false;
      stack.push_back(address);
      node = &*caller;
    }
    return true;
  }

  void add(ReturnSlot first, const std::vector<UnwoundFrame>& frames) {
    if (!lie_in_slots(first, frames)) return;
    if (nodes_ >= most_nodes) *this = {};
    Node* node = &roots_.try_emplace(first, Node{nullptr, first}).first->second;
    for (std::size_t i = 0; i < frames.size(); ++i) {
      if (node->size_varies || node->next != frames[i].slot) {
        node->size_varies = true;
        return node->callers.clear();
      }
      const auto caller = std::ranges::find(node->callers, frames[i].address, &Node::address);
      if (caller != node->callers.end()) {
        node = &*caller;
        continue;
      }
      node->callers.push_back({frames[i].address, i + 1 < frames.size() ? frames[i + 1].slot : nullptr});
      node = &node->callers.back();
      ++nodes_;
    }
  }

 private:
  static constexpr std::size_t most_nodes = 1 << 15;

  struct Node {
    void* address = nullptr;
    /// The slot of the next return address. It is null in the outermost frame.
    ReturnSlot next = nullptr;
    /// The frame has had two sizes, as under `alloca`, so a stack that has it is always unwound.
    bool size_varies = false;
    std::vector<Node> callers{};
  };

  std::unordered_map<ReturnSlot, Node> roots_;
  std::size_t nodes_ = 0;
};

}  // namespace

[[gnu::noinline]] CallStack take_known_call_stack() {
  const ReturnSlot first = static_cast<ReturnSlot>(__builtin_frame_address(0)) + 1;
  KnownStacks& known = PerThread<KnownStacks>::get();
  CallStack stack;
  stack.reserve(std::tuple_size_v<CallStackRoom>);
  if (known.find(first, stack)) return stack;
  const std::vector<UnwoundFrame> frames = unwind_from(first);
  known.add(first, frames);
  stack.clear();
  for (const UnwoundFrame& frame : frames) stack.push_back(frame.address);
  return stack;
}

StackMark::StackMark(const void* frame) {
  const ReturnSlot first = static_cast<ReturnSlot>(frame) + 1;
  if (const std::vector<UnwoundFrame> frames = unwind_from(first); lie_in_slots(first, frames))
    frames_ = frames;
}

bool StackMark::matches(const void* frame) const {
  if (frames_.empty() || frames_[0].slot != static_cast<ReturnSlot>(frame) + 1) return false;
  return std::ranges::all_of(frames_,
                             [](const UnwoundFrame& one) { return address_in(one.slot) == one.address; });
}
#else
CallStack take_known_call_stack() { return take_call_stack(); }

StackMark::StackMark(const void* /*frame*/) {}

bool StackMark::matches(const void* /*frame*/) const { return !frames_.empty(); }
#endif

}  // namespace opx
