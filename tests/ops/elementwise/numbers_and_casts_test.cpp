#include "support/checks.hpp"

namespace opx_test {
namespace {

OPX_SUITE_ON_EACH_DEVICE(NumbersBesideHalves);
OPX_SUITE_ON_EACH_DEVICE(CastsToIntegers);

TEST_P(NumbersBesideHalves, StayF32InEveryPlace) {
  struct Case {
    double x;
    Array (*compute)(const Array&);
    double wanted;
  };
  // 0.03 lies nearest to 1966 * 2^-16 among the f16s.
  const std::vector<Case> cases{
      {3000, [](const Array& x) { return x / 100000; }, 1966 * 0x1p-16},
      {0.125, [](const Array& x) { return x * 131072; }, 16384},
      {1024, [](const Array& x) { return 131072 / x; }, 128},
      {32768, [](const Array& x) { return x * 0x1p-30; }, 0x1p-15},
      {2048, [](const Array& x) { return 2049 - x; }, 1},
      {0, [](const Array& x) { return x < 1e-10; }, 1},
      {inf, [](const Array& x) { return x > 1e5; }, 1},
      // These are rounded, as in NumPy and PyTorch.
      {-9999, [](const Array& x) { return x == -9999; }, 1},
      {1, [](const Array& x) { return opx::clip(x, 0, 0.3) <= 0.3; }, 1},
      {-9999, [](const Array& x) { return opx::all(x + 0, opx::cond::equal(-9999)); }, 1},
      {5, [](const Array& x) { return opx::clip(x, -1e9, 1e9); }, 5},
      {0, [](const Array& x) { return opx::all(x + 0, opx::cond::less(1e-10)); }, 1}};
  opx::set_mode(opx::Mode::any_panic);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Array whole = opx::full({70, 66}, cases[i].x, {.dtype = DType::f16});
    for (const Array& x :
         {whole, whole.slice(1, {.step = 2}), whole.transpose(), whole.tad(0, {1}).slice(0, {0, 1})}) {
      EXPECT_THAT(values_of(cases[i].compute(x)), testing::Each(cases[i].wanted)) << i;
      EXPECT_THAT(values_of(opx::fuse(cases[i].compute)(x)), testing::Each(cases[i].wanted)) << i;
    }
  }
  EXPECT_EQ((opx::full({3}, 256, {.dtype = DType::bf16}) - 257).at<double>({2}), -1);
}

TEST_P(NumbersBesideHalves, PanicWhereTheResultOverflows) {
  opx::set_mode(opx::Mode::any_panic);
  const Array x = opx::array<float>({0.125, 1}).astype(DType::f16);
  const opx::Panic panic = panic_of([&] { return values_of(x * 131072); });
  EXPECT_EQ(panic.index(), opx::Dims{1});
  EXPECT_THAT(panic.what(), mentions({"x = 1 and y = 131072", "made by this op", "overflow of f16"}));
}

TEST_P(CastsToIntegers, PanicAtANanOrInf) {
  for (const DType from : {DType::f32, DType::f16, DType::c128}) {
    const Array short_one = opx::array<double>({1, nan, inf}).astype(from);
    const Array long_one = opx::concatenate({opx::ones({70000}, {.dtype = from}), short_one});
    for (const DType to : {DType::i32, DType::u8}) {
      for (const opx::PanicOn on : {opx::PanicOn::unintended, opx::PanicOn::new_values}) {
        opx::set_panic({.on = on});
        const opx::ModeScope scope(opx::Mode::any_panic);
        for (const Array& x : {short_one, long_one, long_one.slice(0, {.step = -1})}) {
          const opx::Panic panic = panic_of([&] { return values_of(x.astype(to)); });
          EXPECT_EQ(panic.op(), "astype");
          EXPECT_EQ(panic.nan_count(), 1);
          EXPECT_EQ(panic.inf_count(), 1);
        }
      }
    }
  }
}

TEST_P(CastsToIntegers, SayWhatWasLostAndHeedOnlyTheirMode) {
  const Array x = opx::array<double>({1, nan, 1e30});
  opx::set_mode(opx::Mode::nan_panic);
  EXPECT_THAT(panic_of([&] { return values_of(x.astype(DType::i32)); }).what(),
              mentions({"x[1] = nan", "i32 has no NaN", "came in by array"}));
  EXPECT_EQ(values_of(opx::full({1}, inf).astype(DType::i8)), Values{127});
  opx::set_mode(opx::Mode::inf_panic);
  EXPECT_EQ(values_of(x.astype(DType::i8)), (Values{1, 0, 127}));
  EXPECT_EQ(panic_of([] { return values_of(opx::full({1}, inf).astype(DType::i8)); }).inf_count(), 1);
}

}  // namespace
}  // namespace opx_test
