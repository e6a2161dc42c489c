#pragma once

#include <string>

#include "support/checks.hpp"

namespace opx_test {

/// Returns the line of the message that starts with the label, or an empty string.
inline std::string line_of(const opx::Panic& panic, const std::string& label) {
  for (const std::string& line : lines_of(panic.what())) {
    if (line.starts_with("  " + label + ' ')) return line;
  }
  return "";
}

constexpr opx::Site app_line(int line) { return {"app.cpp", line, "main"}; }

class Panicking : public FreshDevice {
 protected:
  void SetUp() override {
    FreshDevice::SetUp();
    opx::set_mode(opx::Mode::any_panic);
  }
};

}  // namespace opx_test
