#pragma once

// Each thread records what it has run under a panic mode, so that a panic can say how it got there.

#include <array>
#include <cstdint>

#include "array/provenance.hpp"
#include "executioner/call.hpp"
#include "executioner/profiling/regions.hpp"
#include "support/process/call_stack.hpp"

namespace opx {

/// `name` must be a literal. The call locks and allocates only for an origin that is new to the thread.
const Origin* origin_at(Origin::Kind kind, const char* name, const Site& site);

/// Returns an origin of the kind `either`. It takes a lock.
const Origin* either_origin(const Origin* latest, const Origin* other);

/// One call of an op.
struct HistoryEntry {
  const Origin* op = nullptr;
  /// The call's number among this thread's calls of its site, from 1.
  std::int64_t number = 0;
};

HistoryEntry add_to_op_history(const Call& call);
/// Does the same for a caller that has no `Call` in memory. `name` is the op's.
void count_in_op_history(const char* name, const char* file, int line);

/// The context of the thread's latest op.
struct PanicContext {
  HistoryEntry step;
  /// The preceding ops, the latest first, and then nulls. A run of calls from one site counts once.
  std::array<const Origin*, 5> earlier{};
  RegionPath regions;
  /// The stack is empty if it wasn't taken.
  CallStack stack;
};

PanicContext context_of(HistoryEntry latest, CallStack stack);

}  // namespace opx
