#include "support/process/call_stack.hpp"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <fmt/format.h>
#include <unwind.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <system_error>

#include "support/process/debug_info.hpp"
#include "support/process/lifetime.hpp"
#include "support/process/side_thread.hpp"
#include "support/process/source_places.hpp"

namespace opx {
namespace {

/// What one return address stands for.
struct Frame {
  /// The functions at the address, innermost first, of which there are several if some were inlined. Those of
  /// opx and the standard library are left out.
  std::vector<std::string> names;
  bool is_main = false;
};

/// Reading symbols takes milliseconds, so each address is looked up once.
struct KnownFrames {
  std::mutex mutex;
  std::map<void*, Frame> by_address;
};

const LockedAcrossFork<KnownFrames> known_frames_fork_lock;

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Demangles a name, and drops its return type, template arguments and parameters, which can be kilobytes.
std::string function_name(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> plain(
      std::string_view(symbol).starts_with("_Z") ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                                                 : nullptr,
      std::free);
  std::string name;
  int depth = 0;
  for (const char letter : std::string_view(plain ? plain.get() : symbol)) {
    if (letter == '<' || letter == '(' || letter == '[') ++depth;
    if (depth == 0 && !(letter == ':' && (name.empty() || name.ends_with("::") || name.ends_with(' '))))
      name += letter;
    if (depth > 0 && (letter == '>' || letter == ')' || letter == ']')) --depth;
  }
  for (std::size_t at = 0; (at = name.find(" const")) != std::string::npos;) name.erase(at, 6);
  name.erase(name.find_last_not_of(" &") + 1);
  return name.substr(name.rfind(' ') + 1);
}

void add_name(Frame& frame, std::string_view function, const SourcePlace& place) {
  const auto is_under = [&](const char* folder) {
    return std::string_view(place.file).find(folder) != std::string_view::npos;
  };
  if (!is_under("include/opx/") && !is_under("include/c++/"))
    frame.names.push_back(fmt::format("{} ({}:{})", function, last_part(place.file), place.line));
}

Frame frame_at(const DebugInfo& debug_info, void* return_address) {
  const char* const inside_call = static_cast<const char*>(return_address) - 1;
  const auto call = reinterpret_cast<Dwarf_Addr>(inside_call);
  Dwfl_Module* const module = debug_info.module_at(inside_call);
  if (module == nullptr) return {{fmt::format("{:#x}", call)}};
  Dwarf_Addr start = 0;
  const std::string_view file =
      last_part(dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr));
  for (const char* const hidden : {"libopx.so", "libc.so", "libasan.so", "libtsan.so"}) {
    if (file.starts_with(hidden)) return {};
  }

  const char* const symbol = dwfl_module_addrname(module, call);
  const std::string function = symbol != nullptr ? function_name(symbol) : "?";
  Frame frame{{}, function == "main"};
  if (const std::vector<SourcePlace> places = source_places(module, call); !places.empty()) {
    for (auto inlined = places.begin(); inlined + 1 != places.end(); ++inlined)
      add_name(frame, inlined->function != nullptr ? function_name(inlined->function) : "?", *inlined);
    add_name(frame, function, places.back());
  } else if (!function.starts_with("opx::") && !function.starts_with("std::")) {
    frame.names.push_back(fmt::format("{} ({}+{:#x})", function, file, call - start));
  }
  return frame;
}

/// Adds the frames that aren't known yet, and says whether there was the memory for it.
bool look_up(const CallStack& stack, std::map<void*, Frame>& known) {
  if (std::ranges::all_of(stack, [&](void* address) { return known.contains(address); })) return true;
  try {
    // The caller's stack may be too small for libdw.
    run_on_side_thread([&] {
      const DebugInfo debug_info;
      for (void* const address : stack) {
        if (!known.contains(address)) known.emplace(address, frame_at(debug_info, address));
      }
    });
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace

std::span<void*> take_call_stack(CallStackRoom& room) {
  // glibc's `backtrace` would load the same unwinder by `dlopen`, which locks and allocates.
  const auto add_frame = [](_Unwind_Context* context, void* state) {
    auto& unfilled = *static_cast<std::span<void*>*>(state);
    const _Unwind_Ptr address = _Unwind_GetIP(context);
    if (address == 0 || unfilled.empty()) return _URC_END_OF_STACK;
    unfilled.front() = reinterpret_cast<void*>(address);
    unfilled = unfilled.subspan(1);
    return _URC_NO_REASON;
  };
  std::span<void*> unfilled(room);
  _Unwind_Backtrace(add_frame, &unfilled);
  return std::span(room).first(room.size() - unfilled.size());
}

CallStack take_call_stack() {
  CallStackRoom room;
  const std::span<void*> stack = take_call_stack(room);
  return {stack.begin(), stack.end()};
}

std::vector<std::string> frame_names(const CallStack& stack) {
  auto& known = process_wide<KnownFrames>();
  const std::lock_guard lock(known.mutex);
  if (!look_up(stack, known.by_address)) return {};
  std::vector<std::string> names;
  for (void* const address : stack) {
    const Frame& frame = known.by_address.at(address);
    names.insert(names.end(), frame.names.begin(), frame.names.end());
    if (frame.is_main) break;
  }
  return names;
}

}  // namespace opx
