#include "executioner/memory/workspaces.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>
#include <vector>

#include "array/state.hpp"
#include "executioner/config/log.hpp"
#include "executioner/memory/arena.hpp"
#include "opx/workspace.hpp"
#include "support/lasting_text.hpp"

namespace opx {
namespace {

using detail::ScopeFrame;

constinit thread_local ScopeFrame* innermost_scope = nullptr;

/// Copies the file's name, since an error may give it after its plug-in has been unloaded.
Site kept_place(const Site& site) { return {lasting_text(site.file), site.line, ""}; }

/// A buffer that the program points into. It takes a spare header, which keeps a warm loop off the heap.
struct Pin {
  static void* operator new(std::size_t /*bytes*/) { return SpareHeaders::take(); }
  static void operator delete(void* pin) { SpareHeaders::give_back(pin); }

  std::weak_ptr<Buffer> buffer;
  Pin* next = nullptr;
};

/// The list needs no lock, so a fork can't leave one held.
struct CycleWithPins : Cycle {
  mutable std::atomic<Pin*> pins{nullptr};
};

}  // namespace

class detail::WorkspaceState {
 public:
  WorkspaceState(std::string called, const WorkspaceOptions& options)
      : name(std::make_shared<const std::string>(std::move(called))), options_(options) {}
  WorkspaceState(const WorkspaceState&) = delete;
  WorkspaceState& operator=(const WorkspaceState&) = delete;
  ~WorkspaceState() {
    while (pins_ != nullptr) delete std::exchange(pins_, pins_->next);
  }

  static const std::shared_ptr<WorkspaceState>& of(const Workspace& workspace) { return workspace.state_; }

  /// Returns false if another thread has the workspace open.
  [[nodiscard]] bool claim() {
    const void* holder = nullptr;
    return holder_.compare_exchange_strong(holder, &innermost_scope) || holder == &innermost_scope;
  }
  [[nodiscard]] bool is_open_here() const { return holder_ == &innermost_scope && depth_ > 0; }

  void open(const Site& site) {
    if (depth_ == 0) {
      try {
        begin_cycle(site);
      } catch (...) {
        holder_ = nullptr;
        throw;
      }
    }
    ++depth_;
  }

  void close(const std::optional<Site>& site) noexcept {
    if (--depth_ > 0) return;
    cycle_->closed_at = site;
    cycle_->is_open.store(false, std::memory_order_release);
    pins_ = cycle_->pins.exchange(nullptr);
    cycle_.reset();
    for (Arena& arena : arenas_) learn(arena);
    holder_ = nullptr;
  }

  std::shared_ptr<Buffer> buffer(std::size_t bytes, Device device, const Site& site, Take take) {
    Arena& arena = arena_on(device);
    const std::int64_t storage = arena.storage_for(bytes);
    std::shared_ptr<Buffer> made;
    if (const std::optional<std::size_t> offset = arena.take(storage)) {
      made = is_cpu(device) ? piece_of_host_buffer(arena.block, *offset)
                            : gpu_backend().make_piece(arena.block, *offset, bytes);
      made->account(static_cast<std::int64_t>(bytes), nullptr);
      made->will_be_reused.store(true, std::memory_order_relaxed);
    } else if (options_.when_full == WhenFull::spill) {
      made = new_buffer(bytes, device, take);
      arena.use.spilled += storage;
    } else {
      throw DeviceFault(fmt::format(
          "the workspace \"{}\" is full: {} of its {} bytes on {} are taken, and this needs {}. Give it more "
          "initial_bytes, or let it spill.{}",
          *name, arena.extent(), arena.use.capacity, to_string(device), storage,
          arena.has_pinned()
              ? "\nArrays of earlier cycles keep their bytes, since pointers to them were taken. "
                "Let those arrays go, or detach them first."
              : ""));
    }
    made->workspace_ref = {cycle_, kept_place(site)};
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
  void begin_cycle(const Site& site) {
    for (; pins_ != nullptr; delete std::exchange(pins_, pins_->next)) {
      if (const std::shared_ptr<Buffer> buffer = pins_->buffer.lock()) arena_on(buffer->device()).pin(buffer);
    }
    for (Arena& arena : arenas_) arena.rewind();
    auto cycle = std::allocate_shared<CycleWithPins>(HeaderAllocator<CycleWithPins>());
    cycle->workspace = name;
    cycle->opened_at = kept_place(site);
    cycle->generation = ++generation;
    cycle_ = std::move(cycle);
  }

  Arena& arena_on(Device device) {
    const auto found = std::ranges::find(arenas_, device, &Arena::device);
    if (found != arenas_.end()) return *found;
    Arena arena(device);
    if (options_.initial_bytes > 0) arena.resize(options_.initial_bytes);
    return arenas_.emplace_back(std::move(arena));
  }

  void learn(Arena& arena) const noexcept {
    const bool is_first = !std::exchange(arena.has_learned, true);
    const bool learns = options_.learning == Learning::every_cycle ||
                        (options_.learning == Learning::first_cycle && is_first);
    if (!learns || arena.use.spilled == 0 || arena.use.capacity >= options_.max_bytes) return;
    const DefaultFloatMode float_mode;
    const double wanted = static_cast<double>(arena.extent() + arena.use.spilled) * (1 + options_.headroom);
    try {
      arena.resize(wanted < static_cast<double>(options_.max_bytes) ? std::llround(wanted)
                                                                    : options_.max_bytes);
    } catch (const std::exception&) {
      // With no block, the next cycle spills.
    }
  }

  WorkspaceOptions options_;
  std::vector<Arena> arenas_;
  std::shared_ptr<CycleWithPins> cycle_;
  /// The last cycle's pins, until the next cycle begins.
  Pin* pins_ = nullptr;
  int depth_ = 0;
  /// Identifies the thread that has the workspace open.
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
    // The scope's own thread would go on to use it, and a destructor can't throw.
    print_to_stderr("opx: a workspace's scope has ended on another thread than the one that opened it.\n");
    std::terminate();
  }
  *link = frame.outer;
  follow_innermost_scope();
}

void end_scope(ScopeFrame& frame, const std::optional<Site>& site) {
  frame.workspace->close(site);  // This comes first, so that the workspace gets the cycle's header back.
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

void pin_in_workspace(const std::shared_ptr<Buffer>& buffer) {
  if (!buffer->will_be_reused.load(std::memory_order_relaxed)) return;
  auto* const pin = new Pin{buffer};
  buffer->will_be_reused.store(false, std::memory_order_relaxed);
  // The list is read only once the cycle has ended.
  pin->next = static_cast<const CycleWithPins&>(*buffer->workspace_ref.cycle).pins.exchange(pin);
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
  const WorkspaceRef& workspace_ref = state_of(x).buffer->workspace_ref;
  if (!workspace_ref.cycle) return std::nullopt;
  return Attachment{*workspace_ref.cycle->workspace, workspace_ref.cycle->generation,
                    !workspace_ref.has_ended()};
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
