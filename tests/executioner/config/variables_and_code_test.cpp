// What a program sets in code doesn't switch off what the environment asks for.

#include <cstdlib>
#include <iostream>

#include "executioner/common.hpp"

namespace opx_test {
namespace {

/// opx reads its variables once, so each case runs in a new process, which says what it found on stderr.
class VariablesAndCodeDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  [[noreturn]] static void run_under(const std::vector<std::pair<const char*, std::string>>& variables,
                                     void (*steps)()) {
    for (const auto& [name, value] : variables) setenv(name, value.c_str(), 1);
    steps();
    std::_Exit(0);
  }
};

void say_whether_a_nan_panics() {
  const bool panics = thrown_by<opx::Panic>([] { values_of(opx::log(opx::full({1}, -1))); }).has_value();
  std::cerr << to_string(opx::mode()) << (panics ? " panics; " : " passes; ");
}

TEST_F(VariablesAndCodeDeathTest, TheVariablesModeIsAddedToAnyButDisabled) {
  const auto steps = [] {
    opx::set_mode(Mode::operations);
    say_whether_a_nan_panics();
    {
      const opx::ModeScope scope(Mode::all);
      say_whether_a_nan_panics();
      const opx::ModeScope inner(Mode::disabled);
      say_whether_a_nan_panics();
    }
    opx::set_mode(Mode::disabled);
    say_whether_a_nan_panics();
  };
  EXPECT_EXIT(run_under({{"OPX_MODE", "any_panic"}}, steps), testing::ExitedWithCode(0),
              "^operations,any_panic panics; all,any_panic panics; disabled passes; disabled passes; $");
}

TEST_F(VariablesAndCodeDeathTest, WhatSetPanicLeavesOutKeepsItsVariablesValue) {
  const auto steps = [] {
    opx::set_panic({.on = opx::PanicOn::new_values});
    const opx::PanicOptions options = opx::panic_options();
    std::cerr << (options.on == opx::PanicOn::new_values) << (options.action == opx::PanicAction::log) << ' '
              << options.skip.at(0) << ' ' << options.dump.filename().string() << ' ' << options.dump_limit;
    opx::set_panic({.action = opx::PanicAction::throw_error, .skip = {}});
    std::cerr << ' ' << (opx::panic_options().on == opx::PanicOn::any)
              << (opx::panic_options().action == opx::PanicAction::throw_error)
              << opx::panic_options().skip.size();
  };
  EXPECT_EXIT(run_under({{"OPX_PANIC", "log"},
                         {"OPX_PANIC_ON", "any"},
                         {"OPX_PANIC_SKIP", "exp"},
                         {"OPX_DUMP", testing::TempDir() + "dumps"},
                         {"OPX_DUMP_LIMIT", "1"}},
                        steps),
              testing::ExitedWithCode(0), "^11 exp dumps 1048576 110$");
}

}  // namespace
}  // namespace opx_test
