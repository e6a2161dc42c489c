// The CPU has special walks for short rows, for many blocks of a column, and for complex numbers and bools.

#include <algorithm>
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

// An array of this shape is taken to come from memory, so its blocks interleave. The last two lack a row, and
// the last vector of a row overlaps the one before.
constexpr std::int64_t tall_rows = 270;
constexpr std::int64_t tall_columns = 4001;

TEST_P(RowsAndColumns, InterleavedBlocksTakeEachRowOnce) {
  std::vector<float> values(tall_rows * tall_columns);
  std::vector<double> sums(tall_columns);
  std::vector<double> squares(tall_columns);
  std::vector<double> least(tall_columns, HUGE_VAL);
  for (std::int64_t row = 0; row < tall_rows; ++row) {
    for (std::int64_t column = 0; column < tall_columns; ++column) {
      const double value = values[row * tall_columns + column] =
          static_cast<float>((row * 37 + column) % 239 - 90);
      sums[column] += value;
      squares[column] += value * value;
      least[column] = std::min(least[column], value);
    }
  }
  const Array x = array(values, {tall_rows, tall_columns});
  EXPECT_EQ(sum(x, {.axes = {0}}).to_vector<double>(), sums);
  EXPECT_EQ(min(x, {.axes = {0}}).to_vector<double>(), least);
  const std::vector<double> means = mean(x, {.axes = {0}}).to_vector<double>();
  const std::vector<double> norms = norm2(x, {.axes = {0}}).to_vector<double>();
  const std::vector<double> variances = var(x + 1e7, {.axes = {0}}).to_vector<double>();
  for (std::int64_t column = 0; column < tall_columns; ++column) {
    ASSERT_FLOAT_EQ(means[column], sums[column] / tall_rows) << column;
    ASSERT_FLOAT_EQ(norms[column], std::sqrt(squares[column])) << column;
    const double variance = (squares[column] - sums[column] * sums[column] / tall_rows) / (tall_rows - 1);
    ASSERT_NEAR(variances[column], variance, variance * 0x1p-21) << column;
  }
}

TEST_P(RowsAndColumns, InterleavedBlocksGiveTheFirstNanOrElseTheFirstOfEquals) {
  std::vector<float> values(tall_rows * tall_columns);
  Integers wanted(tall_columns);
  for (std::int64_t column = 0; column < tall_columns; ++column) {
    wanted[column] = column * 7 % tall_rows;
    for (std::int64_t row = wanted[column]; row < tall_rows; row += 1 + column % 43)
      values[row * tall_columns + column] = column % 11 == 0 ? NAN : 500;
  }
  const Array x = array(values, {tall_rows, tall_columns});
  for (const int threads : {1, 3}) {
    set_threads(threads);
    EXPECT_EQ(argmax(x, {.axes = {0}}).to_vector<std::int64_t>(), wanted) << threads;
  }
  for (std::int64_t column = 0; column < tall_columns; column += 11) wanted[column] = 0;  // A NaN becomes 0.
  EXPECT_EQ(argmax(x.astype(DType::i32), {.axes = {0}}).to_vector<std::int64_t>(), wanted);
}

TEST_P(RowsAndColumns, InterleavedBlocksHaveTheSameBitsOnThreadsAndFused) {
  const Array x = uniform({tall_rows, tall_columns}, {.generator = Generator(1), .dtype = DType::f32});
  for (const char* const op : {"sum", "var"}) {
    const auto chain = [op](const Array& values) { return execute(op, {values * 2}, {{"axes", 0}})[0]; };
    set_threads(1);
    const std::vector<float> alone = chain(x).to_vector<float>();
    EXPECT_EQ(fuse(chain)(x).to_vector<float>(), alone) << op;
    set_threads(2);
    EXPECT_EQ(chain(x).to_vector<float>(), alone) << op;
  }
}

TEST_P(RowsAndColumns, AnUpdatedLeafKeepsTheEndsOfTheRange) {
  // Each column has one outlier, and so each row of a leaf's later blocks has some.
  constexpr std::int64_t rows = 250;
  constexpr std::int64_t columns = 1024;
  const std::vector<float> outliers{0, 0x1p-140F, 0x1p-80F, 1, 0x1p70F, 0x1p127F, NAN};
  std::vector<float> values(rows * columns);
  for (std::int64_t column = 0; column < columns; ++column)
    values[column % rows * columns + column] = outliers[column % outliers.size()];
  const Array x = array(values, {rows, columns});
  const std::vector<float> norms = norm2(x, {.axes = {0}}).to_vector<float>();
  const std::vector<float> deviations = stddev(x, {.axes = {0}}).to_vector<float>();
  const std::vector<float> greatest = max(x, {.axes = {0}}).to_vector<float>();
  for (std::int64_t column = 0; column < columns; ++column) {
    const float outlier = outliers[column % outliers.size()];
    if (std::isnan(outlier)) {
      ASSERT_TRUE(std::isnan(norms[column]) && std::isnan(deviations[column]) &&
                  std::isnan(greatest[column]));
      continue;
    }
    ASSERT_EQ(norms[column], outlier) << column;
    ASSERT_EQ(greatest[column], outlier) << column;
    const double deviation = outlier / std::sqrt(double{rows});
    ASSERT_NEAR(deviations[column], deviation, deviation * 0x1p-20 + (outlier > 0 ? 0x1p-149 : 0)) << column;
  }
}

TEST_P(RowsAndColumns, ALongRowHasTheSameBitsAloneAsInStepWithOthers) {
  // The last panel is too small for streams.
  const Array part = uniform({7, 4221}, {.generator = Generator(2), .dtype = DType::f32});
  part[4].assign(0.1);
  const Array x = part.reshape({1, 7, 4221}).broadcast_to({143, 7, 4221}).copy().reshape({1001, 4221});
  for (const char* const op : {"sum", "mean"}) {
    const std::vector<double> together = execute(op, {x}, {{"axes", 1}})[0].to_vector<double>();
    for (std::int64_t row = 0; row < 7; ++row) {
      const auto alone = execute(op, {part[row]})[0].item<double>();
      for (std::int64_t copy = row; copy < 1001; copy += 7) ASSERT_EQ(together[copy], alone) << op << copy;
    }
  }
}

TEST_P(RowsAndColumns, PointsOfOneOrTwoOperandsAreEachReducedOnce) {
  for (const auto& [count, fields] : {std::pair{200'003, 3}, std::pair{1003, 2}, std::pair{37, 4}}) {
    std::vector<float> values(count * fields);
    std::vector<float> sums(count);
    std::vector<float> dots(count);
    for (int i = 0; i < count * fields; ++i) {
      sums[i / fields] += values[i] = static_cast<float>(i % 1009);
      dots[i / fields] += values[i] * (values[i] - 5);
    }
    const Array x = array(values, {count, fields});
    EXPECT_EQ(sum(x, {.axes = {1}}).to_vector<float>(), sums) << fields;
    EXPECT_EQ(dot(x, x - 5, {.axes = {1}}).to_vector<float>(), dots) << fields;
  }
  const Array far = zeros({37, 3}, {.dtype = DType::f32});
  far[20][1].assign(0x1p100);
  std::vector<float> distances(37);
  distances[20] = 0x1p101F;
  EXPECT_EQ(euclidean_distance(far, -far, {.axes = {1}}).to_vector<float>(), distances);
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
