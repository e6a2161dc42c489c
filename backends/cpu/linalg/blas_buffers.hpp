#pragma once

namespace opx::cpu {

/// OpenBLAS maps a buffer for each of its threads and each caller, and tries for ever if it can't. So under a
/// limit on the address space, a call first makes sure of its buffers. It may get fewer threads than it
/// wants.
class BlasBuffers {
 public:
  /// Either OpenBLAS shares one call among `threads`, or `callers` threads each make their own call. Throws a
  /// `DeviceFault` if not even one buffer fits.
  BlasBuffers(int threads, int callers);
  BlasBuffers(const BlasBuffers&) = delete;
  BlasBuffers& operator=(const BlasBuffers&) = delete;
  ~BlasBuffers();

  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] int callers() const { return callers_; }

 private:
  void reserve();

  int threads_;
  int callers_;
  bool is_counted_ = false;
};

}  // namespace opx::cpu
