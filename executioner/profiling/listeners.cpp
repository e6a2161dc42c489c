#include "executioner/profiling/listeners.hpp"

#include <map>
#include <mutex>
#include <utility>

#include "opx/profiler.hpp"
#include "opx/workspace.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

using Listener = std::function<void(const profiler::OpEvent&)>;
using ListenerList = std::map<profiler::ListenerId, std::shared_ptr<const Listener>>;

struct Listeners {
  std::mutex mutex;
  std::uint64_t added = 0;
  ListenerList all;
};

const LockedAcrossFork<Listeners> listeners_fork_lock;

/// Returns the list as it was, so that the program's listeners are called and destroyed outside the lock, and
/// may add and remove listeners.
template <class Change>
ListenerList change_listeners(Change change) {
  auto& listeners = process_wide<Listeners>();
  const std::lock_guard lock(listeners.mutex);
  ListenerList before = listeners.all;
  change(listeners);
  has_listeners = !listeners.all.empty();
  return before;
}

}  // namespace

profiler::ListenerId profiler::add_listener(std::function<void(const OpEvent&)> listener) {
  if (!listener) throw ConfigError("add_listener: the function is empty. Pass one that can be called.");
  ListenerId id{};
  change_listeners([&](Listeners& listeners) {
    listeners.all.emplace(id = ListenerId{++listeners.added},
                          std::make_shared<Listener>(std::move(listener)));
  });
  return id;
}

void profiler::remove_listener(ListenerId id) {
  change_listeners([id](Listeners& listeners) { listeners.all.erase(id); });
}

void drop_listeners() {
  change_listeners([](Listeners& listeners) { listeners.all.clear(); });
}

void tell_listeners(const Observation& observation) {
  const Call& call = observation.call;
  profiler::OpEvent event{
      call.op->name, name_of(call.op->op_class), call.site, {}, observation.attributes(), observation.device};
  for (const Input& input : call.inputs) {
    if (input.array != nullptr) event.operands.push_back(*input.array);
  }
  const ModeScope unobserved(Mode::disabled);
  const NoWorkspaceScope unattached;
  for (const auto& entry : change_listeners([](Listeners& /*unchanged*/) {})) (*entry.second)(event);
}

}  // namespace opx
