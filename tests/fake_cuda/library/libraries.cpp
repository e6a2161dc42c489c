#include "libraries.hpp"

#include <atomic>
#include <cstdlib>
#include <set>
#include <utility>

#include "memory.hpp"

namespace fake_cuda {
namespace {

struct Libraries {
  /// The calls seen so far, each as its entry point and sizes.
  std::set<std::string> calls;
  std::set<std::pair<const Context*, std::string>> loaded_routines;
  const char* current_call = "";
  std::atomic<int> shortages = 0;
  std::atomic<bool> has_shut_down = false;
};

/// This is never destroyed, since exit handlers call the libraries.
Libraries& libraries = *new Libraries;

}  // namespace

void begin_library_call(const char* entry_point, const std::string& details) {
  constexpr std::size_t most_exit_handlers = 4096;
  if (libraries.has_shut_down) {
    complain(text(entry_point, " was called after the library's exit handler"));
    std::abort();
  }
  libraries.current_call = entry_point;
  // A new size may choose new code, whose static objects register their destructors.
  if (libraries.calls.size() < most_exit_handlers && libraries.calls.insert(entry_point + details).second)
    std::atexit([] { libraries.has_shut_down = true; });
}

void enqueue_routine(Stream& stream, std::function<void(const Work&)> run) {
  constexpr std::uint64_t loading_milliseconds = 100;
  const std::pair<const Context*, std::string> routine{stream.context, libraries.current_call};
  if (libraries.loaded_routines.contains(routine)) {
    require_reserve(*stream.context);
    return enqueue_computation(stream, std::move(run));
  }
  enqueue_computation(stream, std::move(run), 1 + loading_milliseconds);
  require_reserve(*stream.context);
  libraries.loaded_routines.insert(routine);
}

int next_shortage() { return libraries.shortages++ % 3; }

}  // namespace fake_cuda
