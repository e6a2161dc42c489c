#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "support/checks.hpp"
#include "support/profile.hpp"
#include "support/sanitized.hpp"

namespace opx_test {

using testing::StartsWith;
using Strings = std::vector<std::string>;

struct Outcome {
  /// The exit status as a shell gives it: 128 plus the signal, if one ended the program.
  int status = -1;
  std::string out;
  std::string err;
};

inline constexpr int aborted = 128 + SIGABRT;
/// The panics of the steps "nan" and "inf" begin with these lines.
inline constexpr const char* two_nans = "P.A.N.I.C.! Op.Z() contains 2 NaN value(s)\n";
inline constexpr const char* three_infs = "P.A.N.I.C.! Op.Z() contains 3 Inf value(s)\n";

inline int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// Expects a clean exit with this output, and nothing on stderr.
inline void expect_quiet(const Outcome& outcome, const std::string& out, opx::Site site = opx::Site::here()) {
  const testing::ScopedTrace trace(site.file, site.line, "the run");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, out);
  EXPECT_EQ(outcome.err, "");
}

/// Returns the path of a file beside the test program, wherever the two have been moved.
inline std::string helper(const std::string& name) {
  return std::filesystem::canonical("/proc/self/exe").replace_filename(name);
}

/// The variable that has a child look for libraries in this folder first.
inline std::string libraries_from(const std::string& folder) {
  const char* const others = std::getenv("LD_LIBRARY_PATH");
  return "LD_LIBRARY_PATH=" + folder + (others != nullptr ? ':' + std::string(others) : "");
}

/// Runs programs/main.cpp as a child process, with a temporary folder for its files.
class WithProgram : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }

  [[nodiscard]] std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(path(name)).rdbuf();
    return text.str();
  }

  /// Returns the variable that has a child write its report to this file.
  [[nodiscard]] std::string report_to(const std::string& name = "r.json") const {
    return "OPX_REPORT=" + path(name);
  }
  [[nodiscard]] Json read_report(const std::string& name = "r.json") const { return Json::parse(read(name)); }

  /// Returns a variable that hides these libraries, since the loader stops at the first file of a name.
  [[nodiscard]] std::string without(const Strings& libraries) const {
    const std::string folder = path("without-" + libraries.at(0));
    std::filesystem::create_directory(folder);
    for (const std::string& library : libraries)
      std::ofstream(std::filesystem::path(folder) / library) << "no";
    return libraries_from(folder);
  }

  [[nodiscard]] Outcome run(const Strings& given, Strings steps,
                            const std::string& program = "opx_test_program") const {
    Strings variables = environment_with(given);
    steps.insert(steps.begin(), helper(program));
    const std::string number = std::to_string(++runs_);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    constexpr int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
    const std::string out = path("stdout-" + number);
    const std::string err = path("stderr-" + number);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, out.c_str(), flags, 0600);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, err.c_str(), flags, 0600);
    pid_t child = 0;
    const int error = posix_spawn(&child, steps[0].c_str(), &files, nullptr, pointers(steps).data(),
                                  pointers(variables).data());
    posix_spawn_file_actions_destroy(&files);

    int status = 0;
    if (error != 0 || waitpid(child, &status, 0) != child)
      return {.out = "", .err = "the program didn't start"};
    return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), read(out), read(err)};
  }

 private:
  /// Of opx's and OpenMP's variables, only the kernel cache's is passed on. The first setting of a name wins,
  /// and a bare name leaves it unset.
  static Strings environment_with(Strings variables) {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view variable = *entry;
      const bool is_setting = variable.starts_with("OPX_") || variable.starts_with("OMP_");
      if (!is_setting || variable.starts_with("OPX_CACHE_DIR=")) variables.emplace_back(variable);
    }
    std::set<std::string> names;
    Strings kept;
    for (const std::string& variable : variables) {
      const std::size_t equals = variable.find('=');
      if (names.insert(variable.substr(0, equals)).second && equals != std::string::npos)
        kept.push_back(variable);
    }
    return kept;
  }

  static std::vector<char*> pointers(Strings& strings) {
    std::vector<char*> list;
    for (std::string& text : strings) list.push_back(text.data());
    list.push_back(nullptr);
    return list;
  }

  std::filesystem::path folder_ = new_folder();
  mutable std::atomic<int> runs_ = 0;
};

/// Runs the child under `OPX_DEVICE=cuda`, unless a test sets that variable itself.
class WithProgramOnGpu : public WithProgram {
 protected:
  void SetUp() override {
    WithProgram::SetUp();
    need_gpu();
  }

  [[nodiscard]] Outcome run(Strings variables, const Strings& steps) const {
    variables.emplace_back("OPX_DEVICE=cuda");
    return WithProgram::run(variables, steps);
  }
};

}  // namespace opx_test
