#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cctype>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include <opx/opx.hpp>

#include "cuda/gpu.hpp"

namespace opx_test {

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();

/// Starts from the default settings and an empty profile, whatever the environment or the last test left.
class FreshSettings : public testing::Test {
 protected:
  void SetUp() override {
    opx::set_mode(opx::Mode::disabled);
    opx::set_panic({});
    opx::set_default_dtype(opx::DType::f32);
    opx::profiler::reset();
  }
};

using FreshDevice = OnEachDevice<FreshSettings>;

/// Seeded choices that are the same under every standard library, which its distributions are not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool coin() { return between(0, 1) == 1; }
  /// In [-1, 1], and exact in f32.
  double real() { return static_cast<double>(between(-(1 << 20), 1 << 20)) / (1 << 20); }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

using Values = std::vector<double>;

inline Values values_of(const opx::Array& x) { return x.to_vector<double>(); }

inline testing::Matcher<const Values&> same_values(const Values& expected) {
  return testing::Pointwise(testing::NanSensitiveDoubleEq(), expected);
}

inline testing::Matcher<const std::string&> mentions(const std::vector<std::string>& facts) {
  std::vector<testing::Matcher<const std::string&>> each;
  each.reserve(facts.size());
  for (const std::string& fact : facts) each.emplace_back(testing::HasSubstr(fact));
  return testing::AllOfArray(each);
}

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// Whether the text has "file.cpp:12", and not just "file.cpp:123".
inline bool names_site(const std::string& text, opx::Site site) {
  const std::string place =
      std::filesystem::path(site.file).filename().string() + ':' + std::to_string(site.line);
  const std::size_t start = text.find(place);
  return start != std::string::npos && std::isdigit(text[start + place.size()]) == 0;
}

template <class Error, class Action>
std::optional<Error> thrown_by(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

template <class Error, class Action>
std::string message_of(const Action& action) {
  const std::optional<Error> error = thrown_by<Error>(action);
  return error ? error->what() : "";
}

inline void expect_message(const std::string& message, const std::vector<std::string>& facts,
                           opx::Site site = opx::Site::here()) {
  const testing::ScopedTrace trace(site.file, site.line, "the refused call");
  ASSERT_NE(message, "") << "nothing was thrown";
  EXPECT_TRUE(names_site(message, site)) << message;
  EXPECT_THAT(message, mentions(facts));
}

/// The panic that `action` must throw. If it doesn't, the test fails, and goes on with a blank one.
template <class Action>
opx::Panic panic_of(const Action& action, opx::Site site = opx::Site::here()) {
  if (const std::optional<opx::Panic> panic = thrown_by<opx::Panic>(action)) return *panic;
  ADD_FAILURE_AT(site.file, site.line) << "nothing panicked";
  return {"", "", {}, -1, -1, {}};
}

}  // namespace opx_test

/// Declares a suite for `TEST_P` that runs on the CPU and on the GPU.
#define OPX_SUITE_ON_EACH_DEVICE(Suite) \
  using Suite = opx_test::FreshDevice;  \
  OPX_RUN_ON_EACH_DEVICE(Suite)

/// The call throws `Error`, whose message names this line and each of the facts.
#define EXPECT_REFUSED(Error, call, ...) \
  opx_test::expect_message(opx_test::message_of<Error>([&] { static_cast<void>(call); }), {__VA_ARGS__})
