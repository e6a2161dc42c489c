// A workspace's blocks and cycles, and each thread's stack of scopes.

#include "executioner/memory/workspaces.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>
#include <vector>

#include "array/state.hpp"
#include "executioner/config/log.hpp"
#include "opx/workspace.hpp"
#include "support/arithmetic.hpp"
#include "support/lasting_text.hpp"

namespace opx {
namespace {

using detail::ScopeFrame;

constinit thread_local ScopeFrame* innermost_scope = nullptr;

/// An error may name it after its plug-in has been unloaded.
Site kept_place(const Site& site) { return {lasting_text(site.file), site.line, ""}; }

/// A workspace's memory on one device. Each array keeps its block alive, so none ever points at freed memory.
struct Arena {
  Device device;
  std::shared_ptr<Buffer> block{};
  WorkspaceUse use{};
  bool has_learned = false;

  void resize(std::int64_t bytes) {
    block.reset();
    use.capacity = 0;
    block = new_buffer(static_cast<std::size_t>(bytes), device);
    use.capacity = bytes;
  }
};

}  // namespace

class detail::WorkspaceState {
 public:
  WorkspaceState(std::string called, const WorkspaceOptions& options)
      : name(std::make_shared<const std::string>(std::move(called))), options_(options) {}

  static const std::shared_ptr<WorkspaceState>& of(const Workspace& workspace) { return workspace.state_; }

  /// False if another thread has it open.
  [[nodiscard]] bool claim() {
    const void* holder = nullptr;
    return holder_.compare_exchange_strong(holder, &innermost_scope) || holder == &innermost_scope;
  }
  [[nodiscard]] bool is_open_here() const { return holder_ == &innermost_scope && depth_ > 0; }

  void open(const Site& site) {
    if (depth_ == 0) {
      std::shared_ptr<Cycle> cycle = std::allocate_shared<Cycle>(HeaderAllocator<Cycle>());
      cycle->workspace = name;
      cycle->opened_at = kept_place(site);
      cycle->generation = ++generation;
      cycle_ = std::move(cycle);
      for (Arena& arena : arenas_) arena.use.used = arena.use.spilled = 0;
    }
    ++depth_;
  }

  void close(const std::optional<Site>& site) noexcept {
    if (--depth_ > 0) return;
    cycle_->closed_at = site;
    cycle_->is_open.store(false, std::memory_order_release);
    cycle_.reset();
    for (Arena& arena : arenas_) learn(arena);
    holder_ = nullptr;
  }

  std::shared_ptr<Buffer> buffer(std::size_t bytes, Device device, const Site& site, Take take) {
    Arena& arena = arena_on(device);
    // A cache line, or what cuBLAS likes.
    const auto room = round_up<std::int64_t>(std::max<std::int64_t>(bytes, 1), is_cpu(device) ? 64 : 256);
    std::shared_ptr<Buffer> made;
    if (room <= arena.use.capacity - arena.use.used) {
      const auto offset = static_cast<std::size_t>(arena.use.used);
      made = is_cpu(device) ? piece_of_host_buffer(arena.block, offset)
                            : gpu_backend().make_piece(arena.block, offset, bytes);
      made->account(static_cast<std::int64_t>(bytes), nullptr);
      arena.use.used += room;
    } else if (options_.when_full == WhenFull::spill) {
      made = new_buffer(bytes, device, take);
      arena.use.spilled += room;
    } else {
      throw DeviceFault(fmt::format(
          "the workspace \"{}\" is full: {} of its {} bytes on {} are taken, and this needs {}. Give it more "
          "initial_bytes, or let it spill.",
          *name, arena.use.used, arena.use.capacity, to_string(device), room));
    }
    made->tenancy = {cycle_, kept_place(site)};
    return made;
  }

  [[nodiscard]] WorkspaceUse use(Device device) const {
    const auto found = std::ranges::find(arenas_, device, &Arena::device);
    return found == arenas_.end() ? WorkspaceUse() : found->use;
  }

  const std::shared_ptr<const std::string> name;
  std::atomic<std::int64_t> generation{0};
  SpareHeaders headers;

 private:
  Arena& arena_on(Device device) {
    const auto found = std::ranges::find(arenas_, device, &Arena::device);
    if (found != arenas_.end()) return *found;
    Arena arena{device};
    if (options_.initial_bytes > 0) arena.resize(options_.initial_bytes);
    return arenas_.emplace_back(std::move(arena));
  }

  void learn(Arena& arena) const noexcept {
    const bool is_first = !std::exchange(arena.has_learned, true);
    const bool learns = options_.learning == Learning::every_cycle ||
                        (options_.learning == Learning::first_cycle && is_first);
    if (!learns || arena.use.spilled == 0 || arena.use.capacity >= options_.max_bytes) return;
    const DefaultFloatMode float_mode;
    const double wanted = static_cast<double>(arena.use.used + arena.use.spilled) * (1 + options_.headroom);
    try {
      arena.resize(wanted < static_cast<double>(options_.max_bytes) ? std::llround(wanted)
                                                                    : options_.max_bytes);
    } catch (const std::exception&) {
      // With no block, the next cycle spills.
    }
  }

  WorkspaceOptions options_;
  std::vector<Arena> arenas_;
  std::shared_ptr<Cycle> cycle_;
  int depth_ = 0;
  /// Stands for the thread that has it open.
  std::atomic<const void*> holder_{nullptr};
};

namespace {

void follow_innermost_scope() {
  const bool has_one = innermost_scope != nullptr && innermost_scope->workspace;
  SpareHeaders::current = has_one ? &innermost_scope->workspace->headers : nullptr;
}

void push_scope(ScopeFrame& frame) {
  frame.outer = std::exchange(innermost_scope, &frame);
  follow_innermost_scope();
}

/// Scopes that live on the heap may end in any order.
void remove_scope(const ScopeFrame& frame) {
  ScopeFrame** link = &innermost_scope;
  while (*link != nullptr && *link != &frame) link = &(*link)->outer;
  if (*link == nullptr) {
    // Its own thread would go on to use it, and a destructor can't throw.
    print_to_stderr("opx: a workspace's scope has ended on another thread than the one that opened it.\n");
    std::terminate();
  }
  *link = frame.outer;
  follow_innermost_scope();
}

void end_scope(ScopeFrame& frame, const std::optional<Site>& site) {
  frame.workspace->close(site);  // First, so that the workspace gets the cycle's header back.
  remove_scope(frame);
  frame.workspace.reset();
}

/// `workspace` is open on this thread, or null for ordinary memory.
Array copy_into(std::shared_ptr<detail::WorkspaceState> workspace, const char* asked, const Array& x,
                const Site& site) {
  state_for(asked, x, site);
  struct Visit : ScopeFrame {
    ~Visit() { remove_scope(*this); }
  } visit{{std::move(workspace)}};
  push_scope(visit);
  return x.copy(x.order(), site);
}

}  // namespace

std::shared_ptr<Buffer> workspace_buffer(std::size_t bytes, Device device, const Site& site, Take take) {
  return innermost_scope->workspace->buffer(bytes, device, site, take);
}

Workspace::Workspace(std::string name, const WorkspaceOptions& options, Site site) {
  const auto refuse_options = [&](std::string_view problem) {
    refuse<ConfigError>(fmt::format("Workspace(\"{}\")", name), site, problem);
  };
  if (options.initial_bytes < 0 || options.max_bytes < 0)
    refuse_options("initial_bytes or max_bytes is negative. Give 0 or more.");
  if (!std::isfinite(options.headroom) || options.headroom < 0)
    refuse_options(fmt::format("headroom is {}. Give a share of 0 or more, such as 0.3.", options.headroom));
  if (options.when_full == WhenFull::fail && options.initial_bytes == 0)
    refuse_options("it has no memory, and may not spill, so it can't learn either. Give it initial_bytes.");
  state_ = std::make_shared<detail::WorkspaceState>(std::move(name), options);
}

const std::string& Workspace::name() const { return *state_->name; }

std::int64_t Workspace::generation() const { return state_->generation; }

WorkspaceUse Workspace::use(Device device) const { return state_->use(device); }

WorkspaceScope::WorkspaceScope(const Workspace& workspace, Site site)
    : frame_{detail::WorkspaceState::of(workspace)} {
  if (!frame_.workspace->claim()) {
    refuse<ScopeError>(fmt::format("WorkspaceScope(\"{}\")", workspace.name()), site,
                       "another thread has it open. Give each thread a Workspace of its own.");
  }
  push_scope(frame_);
  try {
    frame_.workspace->open(site);
  } catch (...) {
    remove_scope(frame_);
    throw;
  }
}

WorkspaceScope::~WorkspaceScope() {
  if (frame_.workspace) end_scope(frame_, std::nullopt);
}

void WorkspaceScope::close(Site site) {
  if (!frame_.workspace) return;
  if (innermost_scope != &frame_) {
    refuse<ScopeError>(fmt::format("close(\"{}\")", *frame_.workspace->name), site,
                       "it isn't this thread's innermost scope. Close those inside it first.");
  }
  end_scope(frame_, kept_place(site));
}

NoWorkspaceScope::NoWorkspaceScope() { push_scope(frame_); }

NoWorkspaceScope::~NoWorkspaceScope() { remove_scope(frame_); }

std::optional<Attachment> attachment(const Array& x) {
  const Tenancy& tenancy = state_of(x).buffer->tenancy;
  if (!tenancy.cycle) return std::nullopt;
  return Attachment{*tenancy.cycle->workspace, tenancy.cycle->generation, !tenancy.has_ended()};
}

Array detach(const Array& x, Site site) { return copy_into(nullptr, "detach", x, site); }

Array leverage(const Array& x, Site site) {
  // A cycle lasts as long as its outermost scope.
  const ScopeFrame* around = nullptr;
  for (const ScopeFrame* scope = in_workspace() ? innermost_scope : nullptr; scope != nullptr;
       scope = scope->outer) {
    if (scope->workspace == innermost_scope->workspace) around = scope->outer;
  }
  return copy_into(around != nullptr ? around->workspace : nullptr, "leverage", x, site);
}

Array leverage(const Array& x, const Workspace& to, Site site) {
  const std::shared_ptr<detail::WorkspaceState>& workspace = detail::WorkspaceState::of(to);
  if (!workspace->is_open_here()) {
    refuse<ScopeError>(fmt::format("leverage({}, \"{}\")", describe(x), to.name()), site,
                       "this thread doesn't have that workspace open. Open it first, or use detach.");
  }
  return copy_into(workspace, "leverage", x, site);
}

}  // namespace opx
