#pragma once

namespace opx {

/// A signal's handler calls these, so they may neither allocate nor wait for a lock without a limit.
struct SignalHooks {
  /// Runs just before the signal ends the process. Returns false if it has arranged for the signal to recur.
  bool (*before_ending)(int number);
  /// Runs instead if the process may go on, as when the program has a handler of its own.
  void (*before_handling)(int number);
};

/// Has the signals that end a program call a hook, and then do what they would have done. Only the first call
/// does anything, and returns true. A forked child has its parent's handlers.
bool hook_ending_signals(SignalHooks hooks);

}  // namespace opx
