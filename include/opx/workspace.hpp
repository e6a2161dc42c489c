#pragma once

// Workspaces are arenas for loops that make the same arrays again and again. docs/workspaces.md says more.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "opx/array.hpp"
#include "opx/config.hpp"

namespace opx {

/// Which cycles size a workspace's block, if they took more than it has.
enum class Learning : std::uint8_t { every_cycle, first_cycle, never };
/// What becomes of an array that doesn't fit in the block: it takes ordinary memory, or is a `DeviceError`.
enum class WhenFull : std::uint8_t { spill, fail };

/// The sizes are in bytes, for each device.
struct WorkspaceOptions {
  std::int64_t initial_bytes = 0;
  /// Learning doesn't make the block larger than this.
  std::int64_t max_bytes = std::int64_t{4} << 30U;
  /// What learning adds to the size that a cycle took, as a share of it.
  double headroom = 0.3;
  Learning learning = Learning::every_cycle;
  WhenFull when_full = WhenFull::spill;
};

/// All sizes are in bytes.
struct WorkspaceUse {
  std::int64_t capacity = 0;
  /// The bytes that the open cycle, or else the last one, took from the block and spilled outside it.
  std::int64_t used = 0;
  std::int64_t spilled = 0;
};

namespace detail {
class WorkspaceState;

/// One of a thread's open scopes. `workspace` is null for a `NoWorkspaceScope`.
struct ScopeFrame {
  std::shared_ptr<WorkspaceState> workspace{};
  ScopeFrame* outer = nullptr;
};
}  // namespace detail

/// A shared handle to an arena, with a block of memory on each device that it is used on. One thread at a
/// time may have it open.
class OPX_API Workspace {
 public:
  explicit Workspace(std::string name = "workspace", const WorkspaceOptions& options = {},
                     Site site = Site::here());
  /// There is no move, so a handle is never empty.
  Workspace(const Workspace&) = default;
  Workspace& operator=(const Workspace&) = default;
  ~Workspace() = default;

  [[nodiscard]] const std::string& name() const;
  /// The number of times that the workspace has been opened. Reopening it while it is open doesn't count.
  [[nodiscard]] std::int64_t generation() const;
  /// Don't call this while another thread has the workspace open.
  [[nodiscard]] WorkspaceUse use(Device device = default_device()) const;

 private:
  friend class detail::WorkspaceState;

  std::shared_ptr<detail::WorkspaceState> state_;
};

/// For one thread and block, new arrays take their memory from the workspace. Once its outermost scope has
/// closed, any use of their elements is a `ScopeError`. Ending on another thread terminates the process.
class OPX_API WorkspaceScope {
 public:
  [[nodiscard]] explicit WorkspaceScope(const Workspace& workspace, Site site = Site::here());
  WorkspaceScope(const WorkspaceScope&) = delete;
  WorkspaceScope& operator=(const WorkspaceScope&) = delete;
  ~WorkspaceScope();

  /// Ends the scope before its block does. It must be the thread's innermost scope, or closed already.
  void close(Site site = Site::here());

 private:
  detail::ScopeFrame frame_;
};

/// For one thread and block, new arrays take ordinary memory. Those of open workspaces stay valid.
class OPX_API NoWorkspaceScope {
 public:
  [[nodiscard]] NoWorkspaceScope();
  NoWorkspaceScope(const NoWorkspaceScope&) = delete;
  NoWorkspaceScope& operator=(const NoWorkspaceScope&) = delete;
  ~NoWorkspaceScope();

 private:
  detail::ScopeFrame frame_;
};

struct Attachment {
  std::string workspace;
  std::int64_t generation = 0;
  /// Whether that cycle is still open, so that the array can be used.
  bool is_valid = false;
};

/// The workspace that an array, or the one that it is a view of, was made in.
[[nodiscard]] OPX_API std::optional<Attachment> attachment(const Array& x);

// These always copy, since a wrapped array may be a view of a workspace's memory.

/// A copy in ordinary memory.
[[nodiscard]] OPX_API Array detach(const Array& x, Site site = Site::here());
/// A copy in the workspace around the current one, or in ordinary memory if there is none.
[[nodiscard]] OPX_API Array leverage(const Array& x, Site site = Site::here());
/// A copy in a workspace that this thread has open.
[[nodiscard]] OPX_API Array leverage(const Array& x, const Workspace& to, Site site = Site::here());

}  // namespace opx
