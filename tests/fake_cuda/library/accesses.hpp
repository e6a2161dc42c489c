#pragma once

// Kernels are compiled with the sanitizers' instrumentation, but linked to the checks in accesses.cpp.

#include <initializer_list>

#include "memory.hpp"

namespace fake_cuda {

/// Call this before a kernel runs. The kernel may touch its stacks, its parameters, the `other` spans, and
/// what `note_use` allows.
void watch_accesses(const Work& work, Span parameters, std::initializer_list<Span> other);

}  // namespace fake_cuda
