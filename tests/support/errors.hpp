#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include <opx/opx.hpp>

namespace opx_test {

template <class Error, class Action>
std::optional<Error> thrown_by(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

/// Returns an empty string if nothing is thrown.
template <class Error, class Action>
std::string message_of(const Action& action) {
  const std::optional<Error> error = thrown_by<Error>(action);
  return error ? error->what() : "";
}

/// Returns the panic that `action` must throw. If there is none, the test fails and gets a blank one.
template <class Action>
opx::Panic panic_of(const Action& action, opx::Site site = opx::Site::here()) {
  if (const std::optional<opx::Panic> panic = thrown_by<opx::Panic>(action)) return *panic;
  ADD_FAILURE_AT(site.file, site.line) << "nothing panicked";
  return {"", "", {}, -1, -1, {}};
}

inline testing::AssertionResult says(const std::string& text, const std::string& fact) {
  if (text.find(fact) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << fact << "\" isn't in \"" << text << '"';
}

/// Returns the profile's JSON report with no spaces or line breaks, for `says` to search.
inline std::string compact_report() {
  std::string text = opx::profiler::report().json();
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  return text;
}

}  // namespace opx_test

namespace opx::test {
using opx_test::compact_report;
using opx_test::message_of;
using opx_test::says;
using opx_test::thrown_by;
}  // namespace opx::test

/// Expects the call to throw `Error`, with `fact` in its message.
#define EXPECT_THROW_SAYING(Error, call, fact) \
  EXPECT_TRUE(opx_test::says(opx_test::message_of<Error>([&] { static_cast<void>(call); }), fact))
