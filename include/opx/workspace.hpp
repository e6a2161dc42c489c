#pragma once

/// @file
/// Workspaces, which are memory arenas for loops that make the same arrays again and again.
/// docs/guides/memory.md has examples.
///
/// While a `WorkspaceScope` is open, the thread's new arrays take the next bytes of the workspace's block. A
/// cycle is the time from opening a workspace to closing it. Nothing is freed within a cycle, and all its
/// arrays end with it. An array that doesn't fit in the block spills: it takes ordinary memory, but still
/// ends with the cycle.
///
/// Once the block is large enough, a loop of elementwise ops, reductions and BLAS calls on the CPU takes
/// nothing from the heap, not even for the arrays' headers. Ops that use several threads, arrays of many
/// axes, 16-bit `gemm`, LAPACK, joins and the gradient encoders still make a few small allocations. On a GPU
/// the loop allocates no device memory, but each op takes a little host memory.
///
/// Loaded, decompressed and `utf8` arrays are never in a workspace. Nor are the arrays that a listener or a
/// codec makes.
///
/// A pointer from `Array::data` or from a `cuda::DevicePointer` is valid for as long as its array is held, as
/// in ordinary memory. Later cycles step over those bytes, which count against the block until the array is
/// gone. A `cuda::DevicePointer` holds its array, and so does what an adapter returns, so an Eigen map of one
/// cycle's result keeps that cycle's values. An array that wraps such a pointer needs the original array as
/// its owner, or held elsewhere.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "opx/array.hpp"
#include "opx/config.hpp"

namespace opx {

/// Which cycles resize a workspace's block, if they spilled: all of them, only the first, or none.
enum class Learning : std::uint8_t { every_cycle, first_cycle, never };
/// What happens to an array that doesn't fit in the block: it spills into ordinary memory, or the op fails
/// with a `DeviceError`.
enum class WhenFull : std::uint8_t { spill, fail };

/// The options of a `Workspace`. The sizes apply to each device.
struct WorkspaceOptions {
  /// The block's first size. With 0, the first cycle spills, and its use sizes the block.
  std::int64_t initial_bytes = 0;
  /// The greatest size that learning gives the block. The default is 4 GiB.
  std::int64_t max_bytes = std::int64_t{4} << 30U;
  /// What learning adds to the size that a cycle took, as a share of that size.
  double headroom = 0.3;
  /// Which cycles resize the block.
  Learning learning = Learning::every_cycle;
  /// What happens to an array that doesn't fit. `WhenFull::fail` needs `initial_bytes` above 0.
  WhenFull when_full = WhenFull::spill;
};

/// A workspace's memory on one device, in bytes.
struct WorkspaceUse {
  /// The size of the block.
  std::int64_t capacity = 0;
  /// The bytes that the open cycle, or else the last one, took from the block.
  std::int64_t used = 0;
  /// The bytes that the same cycle took outside the block.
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

/// A shared handle to an arena, which has a block of memory on each device that it is used on. One thread at
/// a time may have it open. Other threads may use its arrays, and must be done before it closes.
class OPX_API Workspace {
 public:
  /// Makes a workspace. Error messages use its name. A bad option is a `ConfigError`.
  explicit Workspace(std::string name = "workspace", const WorkspaceOptions& options = {},
                     Site site = Site::here());
  /// Makes another handle to the same arena. Moving copies too, so a handle is never empty.
  Workspace(const Workspace&) = default;
  /// Makes this handle refer to another arena.
  Workspace& operator=(const Workspace&) = default;
  /// Releases the handle. An open scope keeps its workspace alive.
  ~Workspace() = default;

  /// Returns the name that the workspace was given.
  [[nodiscard]] const std::string& name() const;
  /// Returns the number of cycles that have begun. Opening a workspace that is already open begins none.
  [[nodiscard]] std::int64_t generation() const;
  /// Returns the size and use of the block on a device. Don't call this while another thread has the
  /// workspace open.
  [[nodiscard]] WorkspaceUse use(Device device = default_device()) const;

 private:
  friend class detail::WorkspaceState;

  std::shared_ptr<detail::WorkspaceState> state_;
};

/// While this object lives, the thread's new arrays take their memory from a workspace. Scopes nest, and a
/// cycle ends with the outermost scope of its workspace.
///
/// After that, any op on the cycle's arrays or their views, and any read or save of them, is a `ScopeError`,
/// in every mode. A scope that ends on another thread than its own, as a coroutine's may, terminates the
/// process with a message.
class OPX_API WorkspaceScope {
 public:
  /// Opens the workspace. It is a `ScopeError` if another thread has it open.
  [[nodiscard]] explicit WorkspaceScope(const Workspace& workspace, Site site = Site::here());
  WorkspaceScope(const WorkspaceScope&) = delete;
  WorkspaceScope& operator=(const WorkspaceScope&) = delete;
  /// Ends the scope, unless `close` has.
  ~WorkspaceScope();

  /// Ends the scope early. It must be the thread's innermost scope, or closed already. A later `ScopeError`
  /// then names this line, whereas a destructor doesn't know its line.
  void close(Site site = Site::here());

 private:
  detail::ScopeFrame frame_;
};

/// While this object lives, the thread's new arrays take ordinary memory. The arrays of open workspaces stay
/// valid.
class OPX_API NoWorkspaceScope {
 public:
  /// Stops new arrays from using the thread's workspace.
  [[nodiscard]] NoWorkspaceScope();
  NoWorkspaceScope(const NoWorkspaceScope&) = delete;
  NoWorkspaceScope& operator=(const NoWorkspaceScope&) = delete;
  /// Lets new arrays use that workspace again.
  ~NoWorkspaceScope();

 private:
  detail::ScopeFrame frame_;
};

/// The workspace and cycle that an array was made in.
struct Attachment {
  /// The workspace's name.
  std::string workspace;
  /// The number of the cycle, from 1.
  std::int64_t generation = 0;
  /// Whether that cycle is still open, so that the array can be used.
  bool is_valid = false;
};

/// Returns the workspace that x, or the array that it views, was made in. For ordinary memory it returns
/// nothing.
[[nodiscard]] OPX_API std::optional<Attachment> attachment(const Array& x);

/// Returns a copy in ordinary memory. Like `leverage`, it always copies, since even a wrapped array may point
/// into a workspace.
[[nodiscard]] OPX_API Array detach(const Array& x, Site site = Site::here());
/// Returns a copy in the workspace around the current one, or in ordinary memory if there is none.
[[nodiscard]] OPX_API Array leverage(const Array& x, Site site = Site::here());
/// Returns a copy in the workspace `to`. It is a `ScopeError` unless this thread has that workspace open.
[[nodiscard]] OPX_API Array leverage(const Array& x, const Workspace& to, Site site = Site::here());

}  // namespace opx
