// One kernel moves the elements that a mask selects, for all dtypes.

#pragma once

#include "backends/cuda/indexing/gather_kernels.inc"
#include "backends/cuda/scan/kernels.inc"

namespace opx::cuda {

/// The fields mirror those of `opx::CompactPlan`.
struct CompactArguments {
  const unsigned char* mask;
  std::int64_t size;
  /// If this is null, the kernel only counts each block's selected elements.
  const std::int64_t* ends;
  /// If this is null, the kernel writes coordinates instead of elements.
  const void* x;
  std::int64_t x_step;
  int element_bytes;
  /// The column count is the plan's divisor, and the row count its extent.
  Space coordinates;
  void* z;
};

#ifdef OPX_DEVICE_CODE

/// A block first lists its selected positions, so that neighbouring threads write neighbouring elements.
template <class = void>
__forceinline__ void compact(const CompactArguments& arguments) {
  __shared__ std::uint16_t selected[block_threads * scan_run];
  const std::int64_t first = std::int64_t{blockIdx.x} * block_threads * scan_run;
  const int own = static_cast<int>(threadIdx.x) * scan_run;
  unsigned flags = 0;
#pragma unroll
  for (int i = 0; i < scan_run; ++i) {
    if (first + own + i < arguments.size && arguments.mask[first + own + i] != 0) flags |= 1U << i;
  }
  const auto counts = scan_lanes<formulas::SumScan<int>>(__popc(flags), threadIdx.x, block_threads, 1);
  if (arguments.ends == nullptr) {
    if (threadIdx.x == 0) static_cast<std::int64_t*>(arguments.z)[blockIdx.x] = counts.all;
    return;
  }
  for (int place = counts.before; flags != 0; flags &= flags - 1)
    selected[place++] = static_cast<std::uint16_t>(own + __ffs(static_cast<int>(flags)) - 1);
  __syncthreads();

  const std::int64_t written = blockIdx.x > 0 ? arguments.ends[blockIdx.x - 1] : 0;
  const int count = available(written, arguments.ends[blockIdx.x], counts.all);
  for (int i = static_cast<int>(threadIdx.x); i < count; i += block_threads) {
    const std::int64_t position = first + selected[i];
    if (arguments.x == nullptr) {
      static_cast<std::int64_t*>(arguments.z)[written + i] = locate(arguments.coordinates, position).row;
      continue;
    }
    visit_bits(arguments.element_bytes, [&](auto type) {
      using T = decltype(type);
      static_cast<T*>(arguments.z)[written + i] =
          static_cast<const T*>(arguments.x)[position * arguments.x_step];
    });
  }
}

#endif

}  // namespace opx::cuda
