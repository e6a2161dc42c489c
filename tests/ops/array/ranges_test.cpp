// These tests cover arange and linspace where rounding or the dtype's range could give wrong values.

#include <cmath>
#include <set>

#include "support/checks.hpp"

namespace opx_test::evenly_spaced {
namespace {

using opx::arange;
using opx::DType;
using opx::DTypeError;
using opx::linspace;
using testing::ElementsAre;

OPX_SUITE_ON_EACH_DEVICE(Ranges);

TEST_P(Ranges, ArangeLeavesOutAValueThatMissesTheStopOnlyByRounding) {
  EXPECT_THAT(arange(2.0, 2.6, 0.2).to_vector<float>(), ElementsAre(2.0F, 2.2F, 2.4F));
  for (const DType dtype : {DType::f32, DType::f64}) {
    // The bounds are counted in tenths, so that integer arithmetic gives the exact count.
    for (int start = -30; start <= 30; start += 5) {
      for (int step = -9; step <= 9; step += 2) {
        for (int count = 1; count <= 12; ++count) {
          const int stop = start + count * step;
          ASSERT_EQ(arange(start / 10.0, stop / 10.0, step / 10.0, {.dtype = dtype}).size(), count)
              << start << ' ' << stop << ' ' << step;
          const auto tenths = [](int whole) { return static_cast<float>(whole) / 10; };
          ASSERT_EQ(arange(tenths(start), tenths(stop), tenths(step), {.dtype = dtype}).size(), count)
              << start << ' ' << stop << ' ' << step;
        }
      }
    }
  }
  EXPECT_EQ(arange(0, 1, 0.33333333).size(), 3);
  EXPECT_EQ(arange(0, 1 + 1e-14, 0.25, {.dtype = DType::f64}).size(), 5);
  EXPECT_EQ(arange(0x1p53 - 5, 0x1p53, 4, {.dtype = DType::f64}).size(), 2);
}

TEST_P(Ranges, ArangeRefusesADTypeThatWouldRepeatValuesAndNamesOneThatServes) {
  EXPECT_REFUSED(DTypeError, arange(20000000, 20000006), "f32 would repeat", "DType::f64 or DType::i64");
  EXPECT_EQ(arange(20000000, 20000006, {.dtype = DType::f64}).at<double>({1}), 20000001);
  EXPECT_REFUSED(DTypeError, arange(0, 3, 0.001, {.dtype = DType::f16}), "Pass DType::f32 as");
  EXPECT_REFUSED(DTypeError, arange(0, 1e5, 1e4, {.dtype = DType::f16}), "90000", "can't hold");
  EXPECT_REFUSED(DTypeError, arange(2050, 2052, {.dtype = DType::f16}), "2051", "the stop");
  EXPECT_REFUSED(DTypeError, arange(-2e7, -2e7 + 6, {.dtype = DType::c64}), "DType::c128");
  EXPECT_REFUSED(DTypeError, arange(1e12), "DType::f64");
  constexpr std::int64_t big = std::int64_t{1} << 60;
  EXPECT_REFUSED(DTypeError, arange(big, big + 5, {.dtype = DType::f64}), "Pass DType::i64 as");
  EXPECT_REFUSED(DTypeError, arange(1e17, 1e17 + 64, 0.5, {.dtype = DType::f64}), "No dtype serves");
}

TEST_P(Ranges, ArangeIsRefusedExactlyWhereItWouldRepeatValuesOrReachTheStop) {
  int refusals = 0;
  for_all("arange", 600, [&](Random& random) {
    // Around 2^24, f32's values go from 1 to 2 apart.
    const double start =
        static_cast<double>(random.between(-40, 40)) / 2 + (random.coin() ? 0x1p24 : -0x1p24);
    const double step = static_cast<double>(random.between(3, 10)) / (random.coin() ? 4 : -4);
    const std::int64_t count = random.between(2, 12);
    std::set<float> distinct;
    for (std::int64_t i = 0; i <= count; ++i)
      distinct.insert(static_cast<float>(start + static_cast<double>(i) * step));
    const bool refused = thrown_by<DTypeError>([&] {
                           arange(start, start + static_cast<double>(count) * step, step);
                         }).has_value();
    EXPECT_EQ(refused, std::ssize(distinct) <= count) << start << ' ' << step << ' ' << count;
    refusals += refused ? 1 : 0;
  });
  EXPECT_THAT(refusals, testing::AllOf(testing::Gt(100), testing::Lt(500)));
}

TEST_P(Ranges, LinspaceRepeatsValuesOnlyIfItIsAskedTo) {
  EXPECT_REFUSED(DTypeError, linspace(1.7e9, 1.7e9 + 100, 101), "f32 would repeat", "DType::f64");
  EXPECT_REFUSED(DTypeError, linspace(0, 1e5, 3, {.dtype = DType::f16}), "can't hold", "DType::f32");
  EXPECT_THAT(values_of(linspace(3, 3, 2)), ElementsAre(3, 3));
  EXPECT_THAT(values_of(linspace(0x1p24, 0x1p24 + 2, 3, {.dtype = DType::f32})),
              ElementsAre(0x1p24, 0x1p24, 0x1p24 + 2));
}

TEST_P(Ranges, ScaleUpToTheEndsOfTheRange) {
  for (const double unit : {0x1p1022, 1.0, 0x1p-1074}) {
    const Values wanted{-3 * unit, -unit, unit, 3 * unit};
    EXPECT_EQ(values_of(arange(-3 * unit, 3 * unit, 2 * unit, {.dtype = DType::f64})),
              Values(wanted.begin(), wanted.end() - 1));
    EXPECT_THAT(values_of(linspace(-3 * unit, 3 * unit, 4, {.dtype = DType::f64})), same_values(wanted));
  }
  EXPECT_THAT(values_of(arange(0, 1e-200, 1e200, {.dtype = DType::f64})), ElementsAre(0));
  // The step would round to 0.
  EXPECT_EQ(linspace(0, 0x1p-1070, 65, {.dtype = DType::f64}).at<double>({48}), 0x1.8p-1071);
}

}  // namespace
}  // namespace opx_test::evenly_spaced
