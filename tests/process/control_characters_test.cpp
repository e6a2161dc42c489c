// No text from the program or from a file can steer the terminal that shows an error, a log or a report.

#include "process/child.hpp"

namespace opx_test {
namespace {

/// This has ESC, CSI in UTF-8 and in Latin-1, DEL, a right-to-left override, and letters with the byte 0x9B.
const std::string steering_text =
    "a\x1b[2J\u009b1m\x9b"
    "2m\x7f\xe2\x80\xae"
    "ě丛";
const std::string steering_shown = "a?[2J?1m?2m??ě丛";

TEST(ControlCharacters, AreShownAsTextInErrors) {
  const opx::Workspace workspace(steering_text);
  const opx::Array late = [&] {
    const opx::WorkspaceScope scope(workspace);
    return opx::ones({2});
  }();
  const std::vector<std::function<void()>> mistakes{
      [&] { opx::exp(late); },
      [] { opx::Workspace(steering_text, {.initial_bytes = -1}); },
      [] { opx::load(steering_text + ".npy"); },
      [] { opx::register_op({.name = steering_text}); },
      [] { opx::execute(steering_text, {}); },
      [] {
        opx::execute("exp", {opx::ones({1})}, {{steering_text, 1}});
      },
      [] {
        opx::add(opx::ones({2}), opx::ones({3}), {}, {steering_text.c_str(), 1});
      },
      [] { opx::profiler::report().save(steering_text); }};
  for (const auto& mistake : mistakes)
    EXPECT_THAT(message_of<opx::Error>(mistake), HasSubstr(steering_shown));
}

TEST(ControlCharacters, AreShownAsTextInPanicsAndReports) {
  const opx::ModeScope modes(opx::Mode::all | opx::Mode::any_panic);
  opx::profiler::reset();
  {
    const opx::profiler::Region region(steering_text);
    const std::string panic =
        message_of<opx::Error>([] { opx::check(opx::array<double>({NAN}), steering_text); });
    EXPECT_THAT(panic, mentions({"label   " + steering_shown, "region  " + steering_shown}));
  }
  const opx::profiler::Report report = opx::profiler::report();
  const auto merged = opx::profiler::Report::merge({report, report});
  for (const std::string& view : {report.text(), report.html(), report.json(), merged.json()}) {
    EXPECT_THAT(view, HasSubstr("[2J"));
    for (const char* const control : {"\x1b", "\u009b", "\x7f", "\xe2\x80\xae"})
      EXPECT_THAT(view, testing::Not(HasSubstr(control)));
  }
}

using ControlCharactersOnStderr = WithProgram;

TEST_F(ControlCharactersOnStderr, AreShownAsTextInTheLog) {
  EXPECT_THAT(run({"OPX_LOG=trace", "SOURCE=" + steering_text}, {"quoted-elsewhere"}, "opx_test_endings").err,
              HasSubstr(steering_shown));
}

}  // namespace
}  // namespace opx_test
