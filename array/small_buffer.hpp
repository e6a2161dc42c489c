#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "array/buffer.hpp"
#include "array/free_list.hpp"

namespace opx {

/// A host buffer that holds its few elements inside itself, to save an allocation.
template <std::size_t most_bytes>
class SmallBuffer final : public Buffer {
 public:
  SmallBuffer() : Buffer(nullptr, Device::cpu()) {
    set_address(storage_.data() + -reinterpret_cast<std::uintptr_t>(storage_.data()) % alignment);
  }

  static std::shared_ptr<Buffer> make() {
    constexpr std::size_t for_counts = 32;
    return std::allocate_shared<SmallBuffer>(
        BlockAllocator<SmallBuffer, ThreadBlocks<sizeof(SmallBuffer) + for_counts>>());
  }

 private:
  static constexpr std::size_t alignment = 64;

  std::array<std::byte, most_bytes + alignment> storage_;
};

/// The larger sizes gain only by being kept, and their spare room would hide an overrun from a sanitizer.
inline std::size_t most_small_buffer_bytes() { return keeps_freed_blocks() ? 1024 : 256; }

/// `bytes` is at most `most_small_buffer_bytes()`.
inline std::shared_ptr<Buffer> new_small_buffer(std::size_t bytes) {
  if (bytes <= 256) return SmallBuffer<256>::make();
  return bytes <= 512 ? SmallBuffer<512>::make() : SmallBuffer<1024>::make();
}

}  // namespace opx
