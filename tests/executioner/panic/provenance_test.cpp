// A panic says where its NaN or Inf came from, and how the thread reached the op.

#include <unistd.h>

#include <functional>
#include <thread>

#include "executioner/common.hpp"

namespace opx_test {
namespace {

using Provenance = Panicking;
OPX_RUN_ON_EACH_DEVICE(Provenance);

/// Returns the "source" line that `opx::check` gives for the array's first NaN or Inf.
std::string source_of(const Array& x) {
  const opx::ModeScope scope(Mode::any_panic);
  const opx::PanicOptions options = opx::panic_options();
  opx::set_panic({});
  const opx::Panic panic = panic_of([&] { opx::check(x, "x"); });
  opx::set_panic(options);
  return line_of(panic, "source");
}

TEST_P(Provenance, ANanNamesTheOverflowThatLedToItFiveOpsEarlier) {
  opx::set_mode(Mode::nan_panic);
  const Array scores = opx::exp(opx::array<float>({1, 100, 2, 3}, {2, 2}), {}, app_line(1));
  const Array damped = opx::sqrt(opx::add(scores * 2, 1, {}, app_line(2)), {}, app_line(3));
  const Array sums = opx::sum(damped, {.axes = {1}, .keep_dims = true}, app_line(4));
  const opx::Panic panic = panic_of([&] { opx::divide(damped, sums, {}, app_line(5)); });
  EXPECT_EQ(panic.cause(), "inf / inf");
  EXPECT_EQ(panic.source(), "the Inf in x was first made by exp at app.cpp:1");
  EXPECT_EQ(line_of(panic, "source"), "  source  the Inf in x was first made by exp at app.cpp:1");
  EXPECT_THAT(panic.what(), HasSubstr("  after   sum at app.cpp:4\n          sqrt at app.cpp:3\n"));
}

TEST_P(Provenance, FollowsAValueThroughEveryKindOfOp) {
  const Array ones = opx::ones({2, 2});
  const std::vector<std::function<Array(const Array&)>> steps{
      [&](const Array& x) { return ones + x; },
      [](const Array& x) { return x.transpose().copy(); },
      [](const Array& x) { return x.astype(DType::f64); },
      [](const Array& x) { return x.astype(DType::f16) * 2; },
      [](const Array& x) { return x.astype(DType::c64) * 2; },
      [](const Array& x) { return opx::sum(x, {.axes = {0}}); },
      [](const Array& x) { return opx::cumsum(x); },
      [](const Array& x) { return opx::softmax(x); },
      [](const Array& x) { return opx::dropout(x, {.keep = 1}); },
      [&](const Array& x) {
        return opx::concatenate({ones, x});
      },
      [&](const Array& x) { return opx::linalg::gemm(ones, x); },
      [&](const Array& x) { return opx::where(opx::greater(ones, 0), x, ones); },
      [](const Array& x) { return x.to(opx::Device::cpu()).to(x.device()); },
      [](const Array& x) {
        Array larger = opx::array<float>({1, 2, 3, 4, 5, 6}, {3, 2});
        larger.slice(0, {.stop = 2}).assign(x);
        return larger;
      }};
  opx::set_panic({.on = opx::PanicOn::new_values, .skip = {"app.cpp:7"}});
  for (const Mode mode : {Mode::any_panic, Mode::inf_panic}) {
    opx::set_mode(mode);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Array x = opx::log(opx::array<float>({1, -1, 2, 3}, {2, 2}), {}, app_line(7));
      EXPECT_THAT(source_of(steps[i](x)), mentions({"made", "by log at app.cpp:7"})) << i;
    }
  }
}

TEST_P(Provenance, NamesTheOperandThatHeldTheValueAndNotACleanOne) {
  opx::set_mode(Mode::nan_panic);
  const Array clean = opx::array<double>({1, 2}, {2}, app_line(1));
  const Array masked = opx::array<double>({0, -inf}, {2}, app_line(2));
  EXPECT_THAT(source_of(clean + masked), HasSubstr("came in by array at app.cpp:2"));
  EXPECT_THAT(source_of(masked + clean), HasSubstr("came in by array at app.cpp:2"));
  EXPECT_THAT(source_of(opx::concatenate({clean, masked}, {}, app_line(3))),
              HasSubstr("came in by array at app.cpp:2, or else came in by array at app.cpp:1"));
  EXPECT_THAT(source_of(opx::add(clean, inf, {}, app_line(4))),
              HasSubstr("a number passed to add at app.cpp:4"));
  EXPECT_THAT(source_of(opx::full({2}, inf, {}, app_line(5))),
              HasSubstr("a number passed to full at app.cpp:5"));
  EXPECT_THAT(source_of((clean * 1e5).astype(DType::f16, app_line(6))),
              HasSubstr("first made by astype at app.cpp:6"));
}

TEST_P(Provenance, TellsAnOverflowFromAMaskInTheSameArray) {
  opx::set_mode(Mode::nan_panic);
  const Array scores = opx::exp(opx::array<float>({100, 1, 2}), {}, app_line(1));
  const Array masked = opx::where(opx::array<bool>({false, false, true}), -inf, scores, {}, app_line(2));
  EXPECT_THAT(line_of(panic_of([&] { opx::softmax(masked.slice(0, {.stop = 2})); }), "source"),
              testing::EndsWith("was first made by exp at app.cpp:1"));
  EXPECT_THAT(source_of(masked.slice(0, {.start = 1})),
              testing::EndsWith("was a number passed to where at app.cpp:2"));
  EXPECT_THAT(source_of(-masked), testing::EndsWith("was first made by exp at app.cpp:1"));
}

TEST_P(Provenance, NamesBothSitesWhereEitherMayBeTheSource) {
  opx::set_mode(Mode::nan_panic | Mode::poison);
  const Array clean = opx::array<float>({1});
  const Array first = opx::exp(clean * 100, {}, app_line(1));
  const Array second = opx::divide(clean, 0, {}, app_line(2));
  EXPECT_THAT(
      source_of(opx::concatenate({first, second})),
      testing::EndsWith("first made by divide at app.cpp:2, or else was first made by exp at app.cpp:1"));
  EXPECT_THAT(source_of(opx::concatenate({clean, clean, clean, clean, first})),
              testing::EndsWith("x was first made by exp at app.cpp:1"));
  const Array filled = opx::empty({1}, {}, app_line(3));
  *filled.data<float>(app_line(4)) = std::numeric_limits<float>::quiet_NaN();
  EXPECT_THAT(source_of(filled), mentions({"through data at app.cpp:4, or else is poison", "app.cpp:3"}));
}

TEST_P(Provenance, SaysThatAValueCameInByLoadOrWrap) {
  std::vector<double> values{1, nan};
  const Array wrapped = opx::wrap(values.data(), {2}, {}, {}, app_line(1));
  EXPECT_EQ(line_of(panic_of([&] { opx::exp(wrapped); }), "source"),
            "  source  the NaN in x came in by wrap at app.cpp:1");
  const std::string file = testing::TempDir() + "opx-provenance-" + std::to_string(getpid()) + ".npy";
  opx::save(file, wrapped);
  const Array loaded = opx::load(file, {}, app_line(2));
  std::filesystem::remove(file);
  EXPECT_EQ(line_of(panic_of([&] { 1 - loaded.astype(DType::f32); }), "source"),
            "  source  the NaN in y came in by load at app.cpp:2");
}

TEST_P(Provenance, IsForgottenWhenTheBufferIsWrittenOver) {
  const Array x = opx::array<float>({-1, 1});
  EXPECT_THROW(opx::log(x, {.out = x}, app_line(1)), opx::Panic);
  EXPECT_THAT(source_of(x), HasSubstr("first made by log at app.cpp:1"));
  x.assign(1);
  {
    const opx::ModeScope unwatched(Mode::disabled);
    x *= nan;
  }
  EXPECT_THAT(source_of(x), HasSubstr("while no panic mode was on"));
  x.data<float>(app_line(2))[0] = std::numeric_limits<float>::infinity();
  EXPECT_THAT(source_of(x), HasSubstr("written by the host, through data at app.cpp:2"));
}

TEST_P(Provenance, GivesTheLikelyCause) {
  const auto of = [](double value) { return opx::array<double>({value}); };
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { of(0) / of(0); }, "0 / 0"},
      {[&] { of(1) / 0; }, "division by 0"},
      {[&] { of(inf) - of(inf); }, "inf - inf"},
      {[&] {
         opx::sum(opx::array<double>({inf, -inf}));
       },
       "inf - inf"},
      {[&] { of(0) * of(inf); }, "0 * inf"},
      {[&] { opx::log(of(-1)); }, "log of a negative"},
      {[&] { opx::log(of(0)); }, "log of 0"},
      {[&] { opx::sqrt(of(-1)); }, "square root of a negative"},
      {[&] { opx::power(of(-1), 0.5); }, "a negative to a power that isn't whole"},
      {[&] { opx::exp(of(12).astype(DType::f16)); }, "overflow of f16, whose largest value is 65504"},
      {[&] { static_cast<void>(of(1e39).astype(DType::f32)); },
       "overflow of f32, whose largest value is 3.40e38"},
      {[&] { of(0).astype(DType::f16) * -1e39; }, "the number -1e+39 is -inf in f32"},
      {[&] { opx::mean(opx::zeros({0})); }, "mean of no elements"}};
  for (const auto& [action, cause] : cases)
    EXPECT_EQ(line_of(panic_of(action), "cause"), "  cause   " + cause);
  EXPECT_EQ(line_of(panic_of([&] { of(nan) / 0; }), "cause"), "") << "it was inherited";
}

TEST_P(Provenance, TellsTheInfinitiesApart) {
  const Array x = opx::array<float>({1, -1, -2, 3, -4});
  const opx::Panic panic = panic_of([&] { x / 0; });
  EXPECT_EQ(panic.inf_count(), 5);
  EXPECT_EQ(panic.negative_inf_count(), 3);
  EXPECT_EQ(line_of(panic, "signs"), "  signs   2 +Inf and 3 -Inf");
  EXPECT_THAT(line_of(panic_of([&] { opx::log(x + 1); }), "also"), HasSubstr("0 +Inf and 1 -Inf"));
  const Array column = opx::array<float>({-3e38, -3e38, 3e38, 3e38, -3e38, -3e38}, {3, 2});
  EXPECT_EQ(panic_of([&] { opx::sum(column, {.axes = {1}}); }).negative_inf_count(), 2);
}

TEST_P(Provenance, GivesTheCallTheOpenRegionsAndTheStack) {
  const opx::profiler::Region outer("train\nloop");
  { const opx::profiler::Region closed("warm-up"); }
  const opx::Site site{"countdown.cpp", GetParam() == opx::Device::cpu() ? 1 : 2, "main"};
  const opx::Panic panic = panic_of([&] {
    for (int i = 3; i >= 0; --i) {
      const opx::profiler::Region inner("step " + std::to_string(i));
      opx::log(opx::full({2}, i), {}, site);
    }
  });
  EXPECT_EQ(line_of(panic, "call"), "  call    number 4 of this site on this thread");
  EXPECT_EQ(line_of(panic, "region"), "  region  train?loop > step 0");
  EXPECT_THAT(line_of(panic, "stack"), HasSubstr("opx_test::"));
  std::thread([] { EXPECT_EQ(line_of(panic_of([] { opx::zeros({1}) / 0; }), "region"), ""); }).join();
}

TEST_P(Provenance, PoisonCatchesAReadOfWhatNobodyWrote) {
  opx::set_mode(Mode::poison | Mode::nan_panic);
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64, DType::c64}) {
    const Array x = opx::empty({4}, {.dtype = dtype}, app_line(3));
    x.slice(0, {.stop = 3}).assign(1);
    EXPECT_THAT(line_of(panic_of([&] { x + x; }), "source"), mentions({"poison", "empty at app.cpp:3"}));
    x.slice(0, {.start = 3}).assign(1);
    EXPECT_EQ(opx::sum(x).item<double>(), 4);
  }
  EXPECT_EQ(opx::empty({2}, {.dtype = DType::i32}).size(), 2);
}

}  // namespace
}  // namespace opx_test
