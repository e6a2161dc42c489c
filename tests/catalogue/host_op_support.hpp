#pragma once

#include <functional>
#include <limits>
#include <string>

#include "cuda/gpu.hpp"

namespace opx::test::hosted {

inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float inf = std::numeric_limits<float>::infinity();
inline constexpr Site line_12{"app.cpp", 12, "main"};

/// Starts and ends with no mode, the default panic options and an empty profile.
class Observed : public opx_test::OnEachDevice<> {
 protected:
  void SetUp() override {
    reset();
    OnEachDevice::SetUp();
  }
  void TearDown() override {
    OnEachDevice::TearDown();
    reset();
  }

 private:
  static void reset() {
    set_mode(Mode::disabled);
    set_panic({});
    profiler::reset();
  }
};

/// The message of the `Thrown` that an action ends in; empty if it throws nothing.
template <class Thrown>
std::string message_of(const std::function<void()>& action) {
  try {
    action();
    synchronize();
  } catch (const Thrown& error) {
    return error.what();
  }
  return {};
}

inline testing::AssertionResult has(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << part << "\" isn't in \"" << text << '"';
}

/// The JSON report, with no spaces or line breaks.
inline std::string compact_report() {
  std::string text = profiler::report().json();
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  return text;
}

}  // namespace opx::test::hosted
