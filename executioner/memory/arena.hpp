#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "array/buffer.hpp"
#include "opx/workspace.hpp"

namespace opx {

/// A workspace's memory on one device. Each array keeps its block alive, so none ever points at freed memory.
class Arena {
 public:
  explicit Arena(Device where) : device(where) {}

  /// Allocates a new block. If that throws, the arena has none.
  void resize(std::int64_t bytes);
  /// Keeps later cycles off a buffer's bytes for as long as it exists. `rewind` must follow.
  void pin(const std::shared_ptr<Buffer>& buffer);
  /// Begins a cycle.
  void rewind();

  /// Returns the number of the block's bytes that a buffer of that size takes.
  [[nodiscard]] std::int64_t storage_for(std::size_t bytes) const;
  /// Returns the offset of the next `storage` bytes that aren't pinned, or nothing if the block has too few.
  [[nodiscard]] std::optional<std::size_t> take(std::int64_t storage);

  [[nodiscard]] bool has_pinned() const { return !pinned_.empty(); }
  /// The end of the last bytes that this cycle has taken, or that are pinned.
  [[nodiscard]] std::int64_t extent() const;

  Device device;
  std::shared_ptr<Buffer> block;
  WorkspaceUse use;
  bool has_learned = false;

 private:
  struct Pinned {
    std::int64_t begin;
    std::int64_t end;
    std::weak_ptr<Buffer> buffer;
  };

  /// The entries are sorted by offset.
  std::vector<Pinned> pinned_;
  /// The number of pinned ranges that this cycle has passed.
  std::size_t passed_ = 0;
};

}  // namespace opx
