#pragma once

// What each thread has run under a panic mode, so that a panic can say how it got there.

#include <array>
#include <cstdint>

#include "array/provenance.hpp"
#include "executioner/call.hpp"
#include "executioner/profiling/regions.hpp"
#include "support/process/call_stack.hpp"

namespace opx {

/// `name` is a literal. It takes a lock and memory only for one that is new to the thread.
const Origin* origin_at(Origin::Kind kind, const char* name, const Site& site);

/// Of the kind `either`. It takes a lock.
const Origin* either_origin(const Origin* latest, const Origin* other);

/// One call of an op.
struct Step {
  const Origin* op = nullptr;
  /// Among this thread's calls of its site, from 1.
  std::int64_t number = 0;
};

Step take_step(const Call& call);

/// What lay around the thread's latest step.
struct Scene {
  Step step;
  /// The latest first, and then nulls. A run of calls from one site counts once.
  std::array<const Origin*, 5> earlier{};
  RegionPath regions;
  /// Empty if it wasn't taken.
  CallStack stack;
};

Scene scene_of(Step latest, CallStack stack);

}  // namespace opx
