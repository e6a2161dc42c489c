#pragma once

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "support/checks.hpp"
#include "support/profile.hpp"

namespace opx_test {

using opx::profiler::Report;

/// A made-up run of one second, with a row in every list.
inline Json every_list() {
  return Json::parse(std::ifstream(OPX_SOURCE_DIR "/tests/profiler/views/every-list.json"));
}

/// A made-up run in which two lines call one helper, from two layers.
inline Json shared_helper() {
  return Json::parse(std::ifstream(OPX_SOURCE_DIR "/tests/profiler/views/shared-helper.json"));
}

/// Returns the smallest valid report, updated with the keys of `more`.
inline Json least_with(const char* more = "{}") {
  Json report = Json::parse(
      R"({"format": "opx-profile", "version": 1, "ops": [], "sites": [], "blas": [], "panics": []})");
  report.update(Json::parse(more));
  return report;
}

inline Report opened(const Json& report) { return Report::from_json(report.dump()); }

/// Replaces each run of spaces and line ends with one space.
inline std::string squeezed(const std::string& text) {
  std::string words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words += word + ' ';
  return words;
}

inline void expect_in_order(const std::string& text, const std::vector<std::string>& parts) {
  const std::string words = squeezed(text);
  std::size_t at = 0;
  for (const std::string& part : parts) {
    at = words.find(part, at);
    ASSERT_NE(at, std::string::npos) << "no \"" << part << "\" at its place in\n" << text;
  }
}

/// Takes characters of three bytes or more to be two columns wide, which holds for those in these tests.
inline void expect_fit(const std::string& text, std::size_t columns) {
  for (const std::string& line : lines_of(text)) {
    std::size_t width = 0;
    for (const unsigned char byte : line) {
      ASSERT_TRUE(byte >= ' ' && byte != 0x7F) << line;
      width += byte >= 0xE0 ? 2 : (byte & 0xC0) != 0x80;
    }
    ASSERT_LE(width, columns) << line;
  }
  EXPECT_NO_THROW(static_cast<void>(Json(text).dump())) << "A character was cut in two.";
}

}  // namespace opx_test
