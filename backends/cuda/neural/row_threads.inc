// The layers' kernels give each task, such as a row, to a group of threads in one block.

#pragma once

#ifdef OPX_DEVICE_CODE
namespace opx::layers {
#include "backends/formulas/layers.inc"
}  // namespace opx::layers
#endif

namespace opx::cuda {

struct TaskGroups {
  std::int64_t tasks;
  /// A group has 2^lane_bits threads.
  int lane_bits;
  /// Whether neighbouring threads share a task. Otherwise they have neighbouring tasks.
  bool along;
};

/// A batch of matrices, of floats or bools.
struct LayerMatrix {
  /// This is null if the array wasn't given.
  void* data;
  /// The index in `DType`.
  int dtype;
  MatrixSteps steps;
};

#ifdef OPX_DEVICE_CODE

struct TaskThread {
  __forceinline__ explicit TaskThread(const TaskGroups& groups) : lanes(1U << groups.lane_bits) {
    const unsigned in_block = block_threads >> groups.lane_bits;
    lane = groups.along ? threadIdx.x % lanes : threadIdx.x / in_block;
    gap = groups.along ? 1 : in_block;
    task =
        std::int64_t{blockIdx.x} * in_block + (groups.along ? threadIdx.x / lanes : threadIdx.x % in_block);
    has_task = task < groups.tasks;
    if (!has_task) task = 0;
  }

  /// Gives each thread of a group the join of all their values. Every thread of the block must call it.
  template <class T, class Join>
  __forceinline__ T join_group(T own, Join join) const {
    __shared__ T values[block_threads];
    if (lanes == 1) return own;
    values[threadIdx.x] = own;
    __syncthreads();
#pragma unroll 1
    for (unsigned half = lanes / 2; half > 0; half /= 2) {
      if (lane < half) values[threadIdx.x] = own = join(own, values[threadIdx.x + half * gap]);
      __syncthreads();
    }
    own = values[threadIdx.x - lane * gap];
    __syncthreads();
    return own;
  }

  unsigned lanes;
  unsigned lane;
  /// The distance to the group's next thread.
  unsigned gap;
  std::int64_t task;
  bool has_task;
};

template <class T>
__forceinline__ T read_float(const void* data, int dtype, std::int64_t offset) {
  T value = 0;
  visit_float(dtype, [&](auto type) {
    value = static_cast<T>(computable(static_cast<const decltype(type)*>(data)[offset]));
  });
  return value;
}

/// Returns the kind of NaN or Inf that was stored, if any.
template <class T>
__forceinline__ NonFiniteBits write_float(void* data, int dtype, std::int64_t offset, T value) {
  NonFiniteBits non_finites = 0;
  visit_float(dtype, [&](auto type) {
    non_finites = non_finites_of(static_cast<decltype(type)*>(data)[offset] = convert<decltype(type)>(value));
  });
  return non_finites;
}

__forceinline__ std::int64_t offset_in(const LayerMatrix& matrix, std::int64_t item, std::int64_t row,
                                       std::int64_t column) {
  return item * matrix.steps.item + row * matrix.steps.row + column * matrix.steps.column;
}

#endif

}  // namespace opx::cuda
