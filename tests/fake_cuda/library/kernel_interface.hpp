#pragma once

// This is the interface between a compiled kernel and the fake CUDA. Like the prelude, it includes nothing.

namespace fake_cuda {

struct Index {
  unsigned x;
};

/// The position of the running thread.
struct Position {
  Index thread, block, grid_size;
};

/// A module exports one for each kernel, as `opx_fake_cuda_kernel_NAME`.
struct Kernel {
  /// Runs one thread.
  void (*run)(void* const* parameters);
  /// The list ends with a 0.
  const unsigned* parameter_sizes;
  unsigned max_threads;
};

}  // namespace fake_cuda

extern "C" {
[[gnu::visibility("default")]] extern fake_cuda::Position opx_fake_cuda_position;
void opx_fake_cuda_barrier(int line);
unsigned opx_fake_cuda_shuffle_down(unsigned mask, unsigned value, unsigned delta);
float opx_fake_cuda_widen(unsigned short half);
unsigned short opx_fake_cuda_narrow(float value);
unsigned short opx_fake_cuda_narrow_to_bf16(float value);
}
