#pragma once

// Runs a kernel's threads, each until it ends or has to wait for others.

#include "kernel_interface.hpp"
#include "memory.hpp"

namespace stand_in {

struct Grid {
  const Kernel* kernel;
  void* const* parameters;
  unsigned blocks;
  unsigned threads;
  Span shared_memory;
};

/// Throws `Failure` if a thread faults.
void run_grid(const Grid& grid);

/// Where the threads keep their local variables.
Span thread_stacks();

/// For the running thread: ends the kernel. `reason` must outlive it.
[[noreturn]] void fault(CUresult status, const char* reason);

}  // namespace stand_in
