#pragma once

#include <filesystem>
#include <fstream>
#include <locale>
#include <sstream>
#include <string>

#include "support/checks.hpp"

namespace io_tests {

namespace fs = std::filesystem;
using namespace std::string_literals;
using opx::Array;
using opx::DType;
using opx_test::inf;
using opx_test::nan;
using opx_test::OnEachDevice;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// Gives each test an empty folder.
class FileTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  [[nodiscard]] fs::path path(const std::string& name) const { return folder_ / name; }

  [[nodiscard]] fs::path file(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

 private:
  fs::path folder_ = opx_test::new_folder();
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
  if (const auto error = opx_test::thrown_by<ErrorType>(action)) return error->what();
  ADD_FAILURE() << "nothing was refused";
  return "";
}

inline std::string load_refusal(const fs::path& path) {
  return refusal([&] { opx::load(path); });
}

inline std::string parse_refusal(std::string_view bytes, const opx::LoadOptions& options = {}) {
  return refusal([&] { parsed(bytes, options); });
}

/// Returns a locale that writes 1234.5 as 1.234,5, so that none need be installed.
inline std::locale german_numbers() {
  struct Punctuation : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  return {std::locale::classic(), new Punctuation};
}

}  // namespace io_tests
