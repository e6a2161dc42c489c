#pragma once

#include <cstdint>
#include <vector>

struct Dwfl_Module;

namespace opx {

/// The texts live as long as the module.
struct SourcePlace {
  /// It is null if it isn't known.
  const char* function = nullptr;
  const char* file = nullptr;
  int line = 0;
  /// The folder in which the compiler ran, or null.
  const char* folder = nullptr;
};

/// Returns the place of the code at an address and then, if that was inlined, each place that it was called
/// from. It returns none without debug information.
std::vector<SourcePlace> source_places(Dwfl_Module* module, std::uint64_t address);

}  // namespace opx
