#pragma once

#include <cstdint>

#include "opx/device.hpp"

namespace opx {

/// The time during which a piece of work ran on a device, for a trace.
struct StreamSpan {
  Device device = Device::cpu();
  /// The driver's number for the stream.
  std::uint64_t stream = 0;
  /// The start, on the CPU's steady clock.
  std::int64_t start_ns = 0;
  std::int64_t ns = 0;
};

}  // namespace opx
