// In the gradient encodings, a thread takes one element of a bitmap, or one entry.

#pragma once

#include "backends/cuda/scan/kernels.inc"

namespace opx::cuda {

/// The fields mirror those of `opx::EncodingPlan`.
struct EncodingArguments {
  void* x;
  /// The index of x's dtype in `DType`.
  int dtype;
  bool encodes;
  bool is_bitmap;
  std::int64_t size;
  double step;
  double half_step;
  std::int32_t* message;
  std::int64_t words;
  std::int32_t header[4];
  const std::int64_t* positions;
  unsigned long long* count;
};

#ifdef OPX_DEVICE_CODE

template <class T>
__forceinline__ void code_bitmap(const EncodingArguments& arguments, std::int64_t position) {
  T* const x = static_cast<T*>(arguments.x);
  auto* const words = reinterpret_cast<unsigned*>(arguments.message + 4);
  const auto step = static_cast<T>(arguments.step);
  const auto half_step = static_cast<T>(arguments.half_step);
  const unsigned lane = threadIdx.x % 16;
  bool whole = false;
  bool negative = false;
  if (position < arguments.size) {
    const T old = x[position];
    const unsigned bits = arguments.encodes ? 0 : words[position / 16] >> lane;
    whole = arguments.encodes ? old >= step || old <= -step : (bits & 1U) != 0;
    negative = arguments.encodes ? old <= -step || old <= -half_step : (bits >> 16U & 1U) != 0;
    const T size = whole ? step : half_step;
    const T carried = negative ? -size : size;
    if (whole || negative) x[position] = arguments.encodes ? old - carried : old + carried;
  }
  if (!arguments.encodes) return;

  // The first thread of each 16 ends up with the bits of all 16.
  unsigned word = (static_cast<unsigned>(whole) | static_cast<unsigned>(negative) << 16U) << lane;
#pragma unroll
  for (unsigned distance = 8; distance > 0; distance /= 2) word |= __shfl_down_sync(~0U, word, distance);
  if (lane == 0 && position / 16 < arguments.words) words[position / 16] = word;
  const auto counts =
      scan_lanes<formulas::SumScan<int>>(whole || negative ? 1 : 0, threadIdx.x, block_threads, 1);
  if (threadIdx.x == 0 && counts.all > 0)
    atomicAdd(arguments.count, static_cast<unsigned long long>(counts.all));
}

template <class T>
__forceinline__ void code_entry(const EncodingArguments& arguments, std::int64_t place) {
  if (place >= arguments.words) return;
  T* const x = static_cast<T*>(arguments.x);
  std::int32_t& entry = arguments.message[4 + place];
  const auto step = static_cast<T>(arguments.step);
  if (arguments.encodes) {
    const std::int64_t position = arguments.positions[place];
    const T old = x[position];
    entry = static_cast<std::int32_t>(old < 0 ? -position - 1 : position + 1);
    x[position] = old - (old < 0 ? -step : step);
  } else {
    x[(entry < 0 ? -entry : entry) - 1] += entry < 0 ? -step : step;
  }
}

template <class = void>
__forceinline__ void code_gradient(const EncodingArguments& arguments) {
  const std::int64_t place = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  if (arguments.encodes && place < 4) arguments.message[place] = arguments.header[place];
  const auto code = [&](auto type) {
    if (arguments.is_bitmap) return code_bitmap<decltype(type)>(arguments, place);
    code_entry<decltype(type)>(arguments, place);
  };
  visit_among(arguments.dtype, code, float{}, double{});
}

#endif

}  // namespace opx::cuda
