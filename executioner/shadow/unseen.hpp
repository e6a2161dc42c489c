#pragma once

#include <exception>
#include <new>
#include <optional>
#include <utility>

#include "executioner/config/settings.hpp"
#include "executioner/device/queue.hpp"
#include "executioner/memory/workspaces.hpp"
#include "opx/workspace.hpp"
#include "profiler/shadow_rows.hpp"
#include "support/process/float_mode.hpp"

namespace opx::shadow {

/// Turns the thread's mode off. It is inline, unlike `ExactModeScope`.
class NoMode {
 public:
  NoMode() = default;
  NoMode(const NoMode&) = delete;
  NoMode& operator=(const NoMode&) = delete;
  ~NoMode() { scoped_mode = before_; }

 private:
  std::optional<Mode> before_ = std::exchange(scoped_mode, Mode::disabled);
};

/// While this exists, the thread's ops leave no mark on the profile, a workspace or a GPU's queue.
class Unseen {
 public:
  [[gnu::always_inline]] Unseen() {
    if (in_workspace()) unattached_.emplace();
  }
  Unseen(const Unseen&) = delete;
  Unseen& operator=(const Unseen&) = delete;
  [[gnu::always_inline]] ~Unseen() {
    is_measuring = was_measuring_;
    has_queued = had_queued_;
  }

 private:
  DefaultFloatMode float_mode_;
  NoMode mode_;
  std::optional<NoWorkspaceScope> unattached_;
  bool was_measuring_ = std::exchange(is_measuring, true);
  /// An op on the twins must not collect the panic of an earlier op on a GPU.
  bool had_queued_ = std::exchange(has_queued, false);
};

/// Returns whether the work was done. An op may fail on the twins alone, as on a matrix that only they show
/// to be singular.
template <class Work>
bool try_unseen(const Work& work) noexcept {
  try {
    const Unseen unseen;
    work();
    return true;
  } catch (const std::bad_alloc&) {
    profiler::record_shadow_gap(profiler::ShadowGap::memory);
  } catch (const std::exception&) {
    // The caller gives up the result's twin.
  }
  return false;
}

}  // namespace opx::shadow
