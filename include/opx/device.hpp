#pragma once

/// @file
/// The devices that arrays live on, and how to wait for a GPU. docs/guides/cuda.md is the guide.

#include <iosfwd>
#include <string>

#include "opx/export.hpp"
#include "opx/site.hpp"

namespace opx {

/// A device is where an array lives and its ops run: the CPU, or one GPU.
class alignas(8) Device {  // The alignment lets one be read atomically with no lock.
 public:
  /// The kinds of device, each of which has a back end.
  enum class Kind { cpu, cuda };

  /// Returns the CPU.
  static constexpr Device cpu() { return {Kind::cpu, 0}; }
  /// Returns the GPU that has this index in CUDA.
  static constexpr Device cuda(int index = 0) { return {Kind::cuda, index}; }

  /// Returns the kind of device.
  [[nodiscard]] constexpr Kind kind() const { return kind_; }
  /// Returns a GPU's index, or 0 for the CPU.
  [[nodiscard]] constexpr int index() const { return index_; }

  /// Says whether two devices are the same.
  friend constexpr bool operator==(Device, Device) = default;

 private:
  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}

  Kind kind_;
  int index_;
};

/// Returns "cpu", or text such as "cuda:0".
OPX_API std::string to_string(Device device);
/// Prints `to_string(device)`.
OPX_API std::ostream& operator<<(std::ostream& stream, Device device);

/// Waits for every op that this thread has queued on a GPU, and throws if one of them panicked. Ops on the
/// CPU aren't queued.
///
/// Apart from this function, the host waits for a GPU only in these cases:
///
/// - It reads values, by `item`, `at`, `to_vector`, `data`, `to`, `save` or printing.
/// - An op needs an answer: `iamax`, `allclose`, LAPACK's status, or the size of the result of `nonzero` and
///   similar ops.
/// - An op tests its integer divisors, exponents, indices or probabilities for bad ones.
/// - An op uploads more than 1 KiB, or its `out` is staged host memory.
/// - It calls `profiler::report()` or `profiler::reset()`.
/// - 1024 ops are being watched for panics or timed. It then waits for the oldest.
/// - It calls `cuda::release_idle_memory()`, runs short of device memory, or drops a `cuda::wrap` that has an
///   owner. The profile doesn't list these three waits.
OPX_API void synchronize(Site site = Site::here());

}  // namespace opx
