#include <algorithm>

#include "support/sweep/custom_op_support.hpp"
#include "support/sweep/sweep.hpp"

namespace opx::test::custom {
namespace {

void check_reference(Trial& trial) {
  const ModeScope scope(Mode::any_panic);
  Tensor x = trial.draw({trial.extent(3), 37});
  trial.expect(trial.run({trial.place(x)}, {{"label", "clean"}}).at(0), x);
  if (!(floats | complexes).has(trial.dtype) || x.values.empty()) return;

  const bool complex = complexes.has(trial.dtype);
  for (std::size_t row = trial.form == Form::broadcast ? 0 : 1; row < 3; ++row) {
    x.values[row * 37 + 5] = complex ? Value(1, -infinity) : -infinity;
    x.values[row * 37 + 20] = x.values[row * 37 + 36] = complex ? Value(1, not_a_number) : not_a_number;
  }
  const std::int64_t rows = trial.form == Form::broadcast ? 3 : 2;
  const Panic panic = opx_test::panic_of([&] { trial.run({trial.place(x)}); });
  trial.expect(
      panic.inf_count() == rows && panic.nan_count() == 2 * rows && panic.index() == Dims{3 - rows, 5},
      panic.what());
}

const References check_references({{"check", every_dtype, check_reference}});

OPX_SUITE_ON_EACH_DEVICE(Check);

TEST_P(Check, FiresForWhatTheModeWatchesWhateverCountsAsNew) {
  const Array x = array<float>({1, inf, nan});
  const auto message = [&] { return message_of<Panic>([&] { check(x, "weights", line_12); }); };
  EXPECT_EQ(message(), "");
  set_panic({.on = PanicOn::new_values});
  set_mode(Mode::inf_panic);
  EXPECT_TRUE(says(message(), "first   x[1] = inf\n"));
  set_mode(Mode::nan_panic);
  EXPECT_TRUE(
      message().starts_with("P.A.N.I.C.! Op.Z() contains 1 NaN value(s)\n"
                            "  op      check(f32[3]) on " +
                            to_string(GetParam()) +
                            "\n"
                            "  label   weights\n"
                            "  at      app.cpp:12 in main\n"
                            "  first   x[2] = nan\n"
                            "  origin  written before this check\n"
                            "  source  the NaN in x came in by array at "))
      << message();
  EXPECT_TRUE(message().ends_with("  hint    if this is meant, set OPX_PANIC_SKIP=app.cpp:12"));
  set_panic({.skip = {"check"}});
  EXPECT_EQ(message(), "");
}

TEST_P(Check, KeepsItsLabelAsPlainTextUntilALatePanic) {
  set_mode(Mode::any_panic);
  cuda::set_sync(false);
  const Array x = array<float>({nan});
  const std::string message = message_of<Panic>([&] {
    std::string label = "{}%s<b>\"layer\"\n\x1b[2J\xff-and-more";
    check(x, label);
    std::ranges::fill(label, '#');
    synchronize();
  });
  EXPECT_TRUE(says(message, "  label   {}%s<b>\"layer\"??[2J\xff-and-more\n"));
  EXPECT_TRUE(says(compact_report(), R"("label":"{}%s<b>\"layer\"\n\u001b[2J)"));
  EXPECT_TRUE(says(profiler::report().text(), "{}%s<b>\"layer\"??[2J"));
}

TEST_P(Check, ScansWrappedMemoryInPlace) {
  const std::vector<float> values{1, nan, 3, inf};
  set_mode(Mode::any_panic | Mode::all);
  EXPECT_EQ(check(wrap(values.data(), {2}, {2})).data<const float>(), values.data());
  EXPECT_THROW_SAYING(Panic, check(wrap(&values[3], {2}, {-1})), "x[0] = inf");
  EXPECT_TRUE(says(compact_report(), R"("name":"check","class":"host","calls":2)"));
  EXPECT_TRUE(says(compact_report(), R"("transfers":[])"));
  EXPECT_THROW(check(Array()), ScopeError);
}

}  // namespace
}  // namespace opx::test::custom
