#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cctype>
#include <filesystem>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include <opx/opx.hpp>

#include "support/errors.hpp"
#include "support/gpu.hpp"
#include "support/random.hpp"

namespace opx_test {

using opx::Array;
using opx::Dims;
using opx::DType;
using opx::Mode;
using opx::Order;
using testing::AllOf;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::Not;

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

/// Creates an empty folder, which the caller removes.
inline std::filesystem::path new_folder() {
  std::string name = testing::TempDir() + "opx-XXXXXX";
  EXPECT_NE(mkdtemp(name.data()), nullptr);
  return name;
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

inline void expect_message(const std::string& message, const std::vector<std::string>& facts,
                           opx::Site site = opx::Site::here()) {
  const testing::ScopedTrace trace(site.file, site.line, "the refused call");
  ASSERT_NE(message, "") << "nothing was thrown";
  EXPECT_TRUE(names_site(message, site)) << message;
  EXPECT_THAT(message, mentions(facts));
}

}  // namespace opx_test

/// Declares a suite for `TEST_P` that runs on the CPU and on the GPU.
#define OPX_SUITE_ON_EACH_DEVICE(Suite) \
  using Suite = opx_test::FreshDevice;  \
  OPX_RUN_ON_EACH_DEVICE(Suite)

/// Expects the call to throw `Error`, with a message that names this line and each of the facts.
#define EXPECT_REFUSED(Error, call, ...) \
  opx_test::expect_message(opx_test::message_of<Error>([&] { static_cast<void>(call); }), {__VA_ARGS__})
