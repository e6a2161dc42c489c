#pragma once

// This header gives g++ as much of CUDA C++ as opx's kernels use. It is read for every kernel, so it includes
// no standard header.

#include "kernel_interface.hpp"

// NOLINTBEGIN(readability-identifier-naming): CUDA's own names.

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
// One block runs at a time, so a module's zero-filled data can serve as its shared memory.
#define __shared__ static

#define threadIdx (opx_fake_cuda_position.thread)
#define blockIdx (opx_fake_cuda_position.block)
#define gridDim (opx_fake_cuda_position.grid_size)

#ifdef OPX_FAKE_CUDA_DROP_SYNCTHREADS
#define __syncthreads() static_cast<void>(0)
#else
#define __syncthreads() opx_fake_cuda_barrier(__LINE__)
#endif

inline unsigned __shfl_down_sync(unsigned mask, unsigned value, unsigned delta) {
  return opx_fake_cuda_shuffle_down(mask, value, delta);
}

// Threads take turns only at barriers and shuffles, so these are atomic as they stand.
inline unsigned long long atomicAdd(unsigned long long* target, unsigned long long value) {
  const unsigned long long old = *target;
  *target = old + value;
  return old;
}

inline unsigned long long atomicMax(unsigned long long* target, unsigned long long value) {
  const unsigned long long old = *target;
  *target = old < value ? value : old;
  return old;
}

inline unsigned atomicOr(unsigned* target, unsigned value) {
  const unsigned old = *target;
  *target = old | value;
  return old;
}

inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<__uint128_t>(x) * y >> 64;
}

inline int __popc(unsigned bits) {
  // The builtin would need the compiler's support library.
  int count = 0;
  for (; bits != 0; bits &= bits - 1) ++count;
  return count;
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }

// NOLINTEND(readability-identifier-naming)

extern "C" {
void* memcpy(void*, const void*, unsigned long) noexcept;
float fabsf(float) noexcept;
float sqrtf(float) noexcept;
float expf(float) noexcept;
float logf(float) noexcept;
float tanhf(float) noexcept;
float fmaf(float, float, float) noexcept;
double fabs(double) noexcept;
double sqrt(double) noexcept;
double exp(double) noexcept;
double log(double) noexcept;
double tanh(double) noexcept;
double fma(double, double, double) noexcept;
float expm1f(float) noexcept;
double expm1(double) noexcept;
float log1pf(float) noexcept;
double log1p(double) noexcept;
float log2f(float) noexcept;
double log2(double) noexcept;
float log10f(float) noexcept;
double log10(double) noexcept;
float sinf(float) noexcept;
double sin(double) noexcept;
float cosf(float) noexcept;
double cos(double) noexcept;
float asinf(float) noexcept;
double asin(double) noexcept;
float acosf(float) noexcept;
double acos(double) noexcept;
float atanf(float) noexcept;
double atan(double) noexcept;
float coshf(float) noexcept;
double cosh(double) noexcept;
float erff(float) noexcept;
double erf(double) noexcept;
float floorf(float) noexcept;
double floor(double) noexcept;
float ceilf(float) noexcept;
double ceil(double) noexcept;
float truncf(float) noexcept;
double trunc(double) noexcept;
float rintf(float) noexcept;
double rint(double) noexcept;
double tan(double) noexcept;
double sinh(double) noexcept;
double asinh(double) noexcept;
double acosh(double) noexcept;
double atanh(double) noexcept;
double erfc(double) noexcept;
double frexp(double, int*) noexcept;
double ldexp(double, int) noexcept;
float copysignf(float, float) noexcept;
double copysign(double, double) noexcept;
float fmodf(float, float) noexcept;
double fmod(double, double) noexcept;
float remainderf(float, float) noexcept;
double remainder(double, double) noexcept;
double atan2(double, double) noexcept;
double hypot(double, double) noexcept;
double pow(double, double) noexcept;
}

// Under the real NVRTC, these are inline PTX.
#define OPX_NARROWS_TO_BF16
inline float f16_to_f32(unsigned short half) { return opx_fake_cuda_widen(half); }
inline unsigned short f32_to_f16(float value) { return opx_fake_cuda_narrow(value); }
inline unsigned short f32_to_bf16(float value) { return opx_fake_cuda_narrow_to_bf16(value); }

namespace fake_cuda {

template <class T>
struct Parameter {
  static const T& at(const void* bytes) { return *static_cast<const T*>(bytes); }
};

template <class T>
struct Parameter<const T&> : Parameter<T> {};

template <auto function>
struct Entry;

template <class... Parameters, void (*function)(Parameters...)>
struct Entry<function> {
  static constexpr unsigned sizes[] = {sizeof(Parameters)..., 0};

  /// This is a constructor because arguments in braces are evaluated in order.
  explicit Entry(const Parameters&... values) { function(values...); }

  static void run([[maybe_unused]] void* const* next) { Entry{Parameter<Parameters>::at(*next++)...}; }
};

}  // namespace fake_cuda

/// The fake CUDA's NVRTC appends one for each `__global__` function.
#define OPX_FAKE_CUDA_EXPORT(name, max_threads)                                                     \
  extern "C" [[gnu::visibility("default")]] const fake_cuda::Kernel opx_fake_cuda_kernel_##name = { \
      fake_cuda::Entry<name>::run, fake_cuda::Entry<name>::sizes, max_threads};
