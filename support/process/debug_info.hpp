#pragma once

#include <memory>
#include <set>
#include <string>

struct Dwfl;
struct Dwfl_Module;

namespace opx {

/// The symbols and debug information inside the modules that the process has loaded. Reading them takes
/// over 150 KiB of stack, and may throw `std::bad_alloc`.
class DebugInfo {
 public:
  DebugInfo();

  /// Returns null if no module holds the address.
  [[nodiscard]] Dwfl_Module* module_at(const void* address) const;
  /// The folders in which the compiler ran, for the modules that say so, other than opx's.
  [[nodiscard]] std::set<std::string> compile_folders() const;

 private:
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
};

}  // namespace opx
