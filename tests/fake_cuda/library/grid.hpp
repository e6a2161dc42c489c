#pragma once

// A kernel's threads run one at a time, each until it ends or has to wait for others.

#include "kernel_interface.hpp"
#include "memory.hpp"

namespace fake_cuda {

struct Grid {
  const Kernel* kernel;
  void* const* parameters;
  unsigned blocks;
  unsigned threads;
  Span shared_memory;
};

/// Throws `Failure` if a thread faults.
void run_grid(const Grid& grid);

/// Returns the memory where the threads keep their local variables.
Span thread_stacks();

/// Ends the kernel from within its running thread. `reason` must outlive the kernel.
[[noreturn]] void fault(CUresult status, const char* reason);

}  // namespace fake_cuda
