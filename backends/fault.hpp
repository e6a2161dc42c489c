#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace opx {

/// Says what is wrong with a device, and what to do. The executioner rethrows it as a `DeviceError`, with the
/// op and the line.
class DeviceFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class OutOfDeviceMemory : public DeviceFault {
 public:
  /// `state` gives the device's sizes, and says what to do.
  OutOfDeviceMemory(const std::string& shortage, const std::string& state)
      : DeviceFault(shortage + state), state_begin_(shortage.size()) {}

  /// Returns the message without the shortage, for a caller that can say better what the memory was for.
  [[nodiscard]] const char* state() const { return what() + state_begin_; }

 private:
  std::size_t state_begin_;
};

}  // namespace opx
