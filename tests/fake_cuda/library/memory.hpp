#pragma once

// Each allocation is a mapping of its own, with a record that every access is checked against.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "queue.hpp"

namespace fake_cuda {

struct Span {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  static Span of(std::uintptr_t address, std::size_t bytes) { return {address, address + bytes}; }
  static Span of(const void* first, std::size_t bytes) {
    return of(reinterpret_cast<std::uintptr_t>(first), bytes);
  }

  [[nodiscard]] void* data() const { return reinterpret_cast<void*>(begin); }
  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] bool contains(Span part) const {
    return begin <= part.begin && part.end <= end && part.begin <= part.end;
  }
};

/// This word, repeated, is a NaN in every floating type and a large number in every integer type.
constexpr std::uint32_t poison_word = 0x7FFD7FFD;
void poison(Span span);

struct Allocation {
  Span span;
  Context* context;
  /// Whether this is pinned host memory, which the host and every device may touch.
  bool pinned;
  /// Poisoning waits for the first use, so that a test can fill a device without filling the machine.
  bool poisoned = false;
  /// Whether cuMemAllocManaged made it. It is then also pinned, since the host and every device may touch it.
  bool managed = false;
  Clock allocated = {};
  Clock last_uses = {};
  std::optional<Clock> freed = {};
};

std::size_t free_bytes_of(const Context& context);
/// Fails unless `OPX_FAKE_CUDA_RESERVE` bytes are free. Calls that take memory of their own use this.
void require_reserve(const Context& context);
Allocation& allocate(Context& context, std::size_t bytes, bool pinned);
void release(const Allocation& allocation);

/// Returns the allocation that holds this byte, or null.
Allocation* find_allocation(std::uintptr_t address);

/// Checks a call's argument, and fails unless the span is within one live allocation of this device.
void require_device_memory(Span span, const Context& context);
/// Fails if the span starts at null, is device memory, or runs past the end of pinned memory.
void require_host_memory(Span span);

/// Notes that running work touches `span`. Gives the rule that this breaks, or null.
const char* note_use(Span span, const Work& work);
/// Calls `note_use`, and throws `Failure` if a rule is broken.
void use(Span span, const Work& work);

/// Lets the calling thread touch device memory. Otherwise that is a segmentation fault, if the processor
/// has protection keys.
class DeviceMemoryOpen {
 public:
  DeviceMemoryOpen();
  DeviceMemoryOpen(const DeviceMemoryOpen&) = delete;
  DeviceMemoryOpen& operator=(const DeviceMemoryOpen&) = delete;
  ~DeviceMemoryOpen();
};

}  // namespace fake_cuda
