#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace opx_test {

using Strings = std::vector<std::string>;

struct Outcome {
  /// As a shell gives it: 128 plus the signal, if one ended the program.
  int status = -1;
  std::string out;
  std::string err;
};

/// Runs host/main.cpp as a child process, with a temporary folder for its files.
class WithHost : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "opx-test-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }

  [[nodiscard]] std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(path(name)).rdbuf();
    return text.str();
  }

  /// The child gets these variables, and none of opx's or OpenMP's from this process.
  [[nodiscard]] Outcome run(Strings variables, Strings steps) const {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view variable = *entry;
      if (!variable.starts_with("OPX_") && !variable.starts_with("OMP_")) variables.emplace_back(variable);
    }
    steps.insert(steps.begin(), OPX_TEST_HOST);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    constexpr int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
    const std::string out = path("stdout");
    const std::string err = path("stderr");
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, out.c_str(), flags, 0600);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, err.c_str(), flags, 0600);
    pid_t child = 0;
    const int error = posix_spawn(&child, OPX_TEST_HOST, &files, nullptr, pointers(steps).data(),
                                  pointers(variables).data());
    posix_spawn_file_actions_destroy(&files);

    int status = 0;
    if (error != 0 || waitpid(child, &status, 0) != child) return {.out = "", .err = "the host didn't start"};
    return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), read("stdout"),
            read("stderr")};
  }

 private:
  static std::vector<char*> pointers(Strings& strings) {
    std::vector<char*> list;
    for (std::string& text : strings) list.push_back(text.data());
    list.push_back(nullptr);
    return list;
  }

  std::filesystem::path folder_;
};

}  // namespace opx_test
