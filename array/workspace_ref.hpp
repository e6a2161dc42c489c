#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "opx/site.hpp"

namespace opx {

/// One opening of a workspace. It lasts as long as any array that was made in it.
struct Cycle {
  std::shared_ptr<const std::string> workspace;
  std::int64_t generation = 0;
  Site opened_at{};
  /// This is unset if the scope ended with its block, since a destructor doesn't know its line.
  std::optional<Site> closed_at{};
  std::atomic<bool> is_open{true};
};

/// A buffer's place in a workspace. `cycle` is null if it has none.
struct WorkspaceRef {
  std::shared_ptr<const Cycle> cycle;
  Site made_at{};

  [[nodiscard]] bool has_ended() const { return cycle && !cycle->is_open.load(std::memory_order_acquire); }
  /// Returns the error text for the array `name`, which has outlived its workspace.
  [[nodiscard]] std::string problem(std::string_view name) const;
};

}  // namespace opx
