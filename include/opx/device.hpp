#pragma once

#include <iosfwd>
#include <string>

#include "opx/export.hpp"
#include "opx/site.hpp"

namespace opx {

/// Where an array lives and its ops run.
class alignas(8) Device {  // The alignment lets one be read atomically with no lock.
 public:
  enum class Kind { cpu, cuda };

  static constexpr Device cpu() { return {Kind::cpu, 0}; }
  static constexpr Device cuda(int index = 0) { return {Kind::cuda, index}; }

  [[nodiscard]] constexpr Kind kind() const { return kind_; }
  [[nodiscard]] constexpr int index() const { return index_; }

  friend constexpr bool operator==(Device, Device) = default;

 private:
  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}

  Kind kind_;
  int index_;
};

/// Returns "cpu", or text such as "cuda:0".
OPX_API std::string to_string(Device device);
OPX_API std::ostream& operator<<(std::ostream& stream, Device device);

/// Waits for every op that this thread has queued, and throws for one that panicked. CPU ops don't queue.
OPX_API void synchronize(Site site = Site::here());

}  // namespace opx
