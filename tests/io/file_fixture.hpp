#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <limits>
#include <locale>
#include <opx/opx.hpp>
#include <sstream>
#include <string>

#include "cuda/gpu.hpp"

namespace io_tests {

namespace fs = std::filesystem;

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();

/// Gives each test an empty folder.
class FileTest : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  [[nodiscard]] fs::path path(const std::string& name) const { return folder_ / name; }

  [[nodiscard]] fs::path file(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

 private:
  fs::path folder_ = fs::temp_directory_path() / ("opx-io-test-" + std::to_string(getpid()));
};

inline std::string contents(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline opx::Array parsed(std::string_view bytes, const opx::LoadOptions& options = {}) {
  return opx::from_bytes(std::as_bytes(std::span(bytes)), options);
}

inline std::string written(const opx::Array& x, const opx::SaveOptions& options) {
  const std::vector<std::byte> bytes = opx::to_bytes(x, options);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The message of the error that `action` must throw.
template <class ErrorType = opx::FormatError, class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const ErrorType& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was refused";
  return "";
}

inline std::string load_refusal(const fs::path& path) {
  return refusal([&] { opx::load(path); });
}

inline std::string parse_refusal(std::string_view bytes, const opx::LoadOptions& options = {}) {
  return refusal([&] { parsed(bytes, options); });
}

/// Writes 1234.5 as 1.234,5, with no need for an installed locale.
inline std::locale german_numbers() {
  struct Punctuation : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  return {std::locale::classic(), new Punctuation};
}

}  // namespace io_tests
