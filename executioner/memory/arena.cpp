#include "executioner/memory/arena.hpp"

#include <algorithm>

#include "executioner/device/devices.hpp"
#include "support/arithmetic.hpp"

namespace opx {

void Arena::resize(std::int64_t bytes) {
  block.reset();
  pinned_.clear();
  use.capacity = 0;
  block = new_buffer(static_cast<std::size_t>(bytes), device);
  use.capacity = bytes;
}

void Arena::pin(const std::shared_ptr<Buffer>& buffer) {
  if (!block) return;
  const std::int64_t begin =
      reinterpret_cast<std::intptr_t>(buffer->address()) - reinterpret_cast<std::intptr_t>(block->address());
  if (begin < 0 || begin >= use.capacity) return;  // It lies in a block that learning has replaced.
  pinned_.insert(std::ranges::upper_bound(pinned_, begin, {}, &Pinned::begin),
                 {begin, begin + storage_for(static_cast<std::size_t>(buffer->bytes())), buffer});
}

void Arena::rewind() {
  std::erase_if(pinned_, [](const Pinned& each) { return each.buffer.expired(); });
  passed_ = 0;
  use.used = use.spilled = 0;
}

std::int64_t Arena::storage_for(std::size_t bytes) const {
  // Buffers are aligned to a cache line, or to what cuBLAS prefers.
  return round_up<std::int64_t>(std::max<std::int64_t>(bytes, 1), is_cpu(device) ? 64 : 256);
}

std::optional<std::size_t> Arena::take(std::int64_t storage) {
  std::int64_t begin = use.used;
  std::size_t passed = passed_;
  while (passed < pinned_.size() && pinned_[passed].begin - begin < storage) begin = pinned_[passed++].end;
  if (storage > use.capacity - begin) return std::nullopt;
  passed_ = passed;
  use.used = begin + storage;
  return static_cast<std::size_t>(begin);
}

std::int64_t Arena::extent() const {
  return has_pinned() ? std::max(use.used, pinned_.back().end) : use.used;
}

}  // namespace opx
