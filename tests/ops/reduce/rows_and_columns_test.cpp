// The CPU has special walks for short rows, for many blocks of a column, and for complex numbers and bools.

#include <cmath>
#include <complex>
#include <vector>

#include "opx/opx.hpp"
#include "support/errors.hpp"
#include "support/targets.hpp"

namespace opx::test::rows_and_columns {
namespace {

OPX_SUITE_ON_EACH_CPU_TARGET(RowsAndColumns);

using Integers = std::vector<std::int64_t>;

TEST_P(RowsAndColumns, AShortRowHasTheSameBitsAloneAsAmongOthers) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const std::int64_t length : {16, 21, 95, 383}) {
      const Array x = normal({7, length}, {.generator = Generator(length), .dtype = dtype});
      x[1] *= 0x1p-70;
      x[4].assign(0.1);
      for (const char* const op : {"sum", "mean", "min", "var", "norm2"}) {
        const std::vector<double> together = execute(op, {x}, {{"axes", 1}})[0].to_vector<double>();
        for (std::int64_t row = 0; row < 7; ++row)
          EXPECT_EQ(execute(op, {x[row]})[0].item<double>(), together[row])
              << op << dtype << length << " " << row;
      }
    }
  }
}

TEST_P(RowsAndColumns, AnExtremeTellsInfinitiesOfBothSignsFromANan) {
  constexpr std::int64_t length = 43;
  std::vector<float> values(length * length, -HUGE_VALF);
  for (std::int64_t row = 0; row < length; ++row) values[row * length + row] = row % 2 == 0 ? NAN : HUGE_VALF;
  for (const std::int64_t axis : {0, 1}) {
    const std::vector<float> greatest =
        max(array(values, {length, length}), {.axes = {axis}}).to_vector<float>();
    for (std::int64_t i = 0; i < length; ++i)
      EXPECT_TRUE(i % 2 == 0 ? std::isnan(greatest[i]) : greatest[i] == HUGE_VALF) << axis << " " << i;
  }
}

TEST_P(RowsAndColumns, ArgmaxDownManyBlocksGivesTheFirstNanOrElseTheFirstOfEquals) {
  constexpr std::int64_t rows = 200;
  constexpr std::int64_t columns = 301;
  std::vector<float> values(rows * columns);
  Integers wanted(columns);
  for (std::int64_t column = 0; column < columns; ++column) {
    const std::int64_t first = wanted[column] = column * 7 % rows;
    for (std::int64_t row = 0; row < rows; ++row) {
      const float best = column % 3 == 0 ? NAN : 500;
      values[row * columns + column] =
          row >= first && (row - first) % 11 == 0 ? best : static_cast<float>(row);
    }
  }
  const Array x = array(values, {rows, columns});
  EXPECT_EQ(argmax(x, {.axes = {0}}).to_vector<std::int64_t>(), wanted);
  EXPECT_EQ(argmin((-x).astype(DType::f64), {.axes = {0}}).to_vector<std::int64_t>(), wanted);
}

TEST_P(RowsAndColumns, ADeviationIsNotZeroWhereItsSquaresVanish) {
  // Each block of these columns is constant, and so only the joining of the blocks sees them differ.
  const Array x = zeros({128, 300}, {.dtype = DType::f32});
  x.slice(0, {.start = 64}).assign(0x1p-100);
  EXPECT_EQ(stddev(x, {.axes = {0}, .ddof = 0}).to_vector<float>(), std::vector<float>(300, 0x1p-101F));
  EXPECT_EQ(stddev(x.transpose().copy(), {.axes = {1}, .ddof = 0}).to_vector<float>(),
            std::vector<float>(300, 0x1p-101F));
}

TEST_P(RowsAndColumns, AProductRoundsToZeroOnlyIfItIsThatSmall) {
  for (const auto& [dtype, least] : {std::pair{DType::f32, 149}, std::pair{DType::f64, 1074}}) {
    for (const double factor : {0.5, 0.71, 0.93}) {
      const auto count = static_cast<std::int64_t>(least / -std::log2(factor));
      EXPECT_GT(prod(full({count}, factor, {.dtype = dtype})).item<double>(), 0) << dtype << factor;
      const auto vanished = prod(full({2 * count + 1}, -factor, {.dtype = dtype})).item<double>();
      EXPECT_TRUE(vanished == 0 && std::signbit(vanished)) << dtype << factor;
    }
  }
}

TEST_P(RowsAndColumns, AComplexSumCountsAnElementOnceInAPanic) {
  const Array x = full({40, 9}, std::complex<double>(1, -2), {.dtype = DType::c64});
  x[3][5].assign(std::complex<double>(NAN, NAN));
  const ModeScope scope(Mode::nan_panic);
  const Panic panic = opx_test::panic_of([&] { sum(x, {.axes = {0}}); });
  EXPECT_EQ(panic.nan_count(), 1);
  EXPECT_EQ(panic.index(), Dims{5});
}

TEST_P(RowsAndColumns, BoolsDownManyBlocksStopOnlyOnceEveryColumnIsKnown) {
  const Array x = ones({200, 300}, {.dtype = DType::boolean});
  x.slice(0, {.stop = 199}).select(1, 299).assign(false);
  EXPECT_EQ(any(x, {.axes = {0}}).to_vector<std::int64_t>(), Integers(300, 1));
  EXPECT_EQ(all(logical_not(x), {.axes = {0}}).to_vector<std::int64_t>(), Integers(300, 0));
  EXPECT_EQ(all(x, cond::equal(0), {.axes = {0}}).to_vector<std::int64_t>(), Integers(300, 0));
  Integers counts(300, 200);
  counts.back() = 1;
  EXPECT_EQ(sum(x, {.axes = {0}}).to_vector<std::int64_t>(), counts);
}

}  // namespace
}  // namespace opx::test::rows_and_columns
