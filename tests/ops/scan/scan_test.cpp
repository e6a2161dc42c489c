#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "support/sweep/movement_support.hpp"

namespace opx::test::movement {
namespace {

OPX_SUITE_ON(all_targets(), Scans, OnEachTarget);

TEST_P(Scans, CarryFromBlockToBlock) {
  // On a GPU, the third case takes three levels of passes.
  const std::vector<std::pair<Shape, std::int64_t>> cases{
      {{2, 4500}, 1}, {{2100, 3}, 0}, {{4200, 17}, 0}, {{1100, 3}, 1}, {{2, 35, 1030}, 1}};
  for (const auto& [shape, axis] : cases) {
    Trial trial("cumsum", DType::i16, shape[0] == 2 ? Form::strided : Form::contiguous);
    check_scan(trial, trial.draw(shape, {-1000, 1000}),
               {.axis = axis, .exclusive = axis == 0, .reverse = axis == 1});
  }
  for (const char* const op : {"cumsum", "cumprod"}) {
    for (const DType dtype : {DType::u8, DType::bf16, DType::f32, DType::f64, DType::c64}) {
      Trial trial(op, dtype);
      Tensor x = trial.draw({2300, 2}, dtype == DType::u8 ? Range{0, 100} : Range{0.9, 1.1});
      // Odd integers never multiply to 0, and these complex numbers stay near the unit circle.
      for (Value& value : x.values)
        value = dtype == DType::u8    ? Value(2 * value.real() + 1)
                : dtype == DType::c64 ? Value(value.real(), value.imag() / 16)
                                      : value;
      check_scan(trial, x, {});
      check_scan(trial, x, {.axis = 0});
    }
  }
}

TEST_P(Scans, ALongSumDoesNotDriftAlongEitherAxis) {
  const std::int64_t count = by_device(1 << 20, 1 << 16);
  for (const std::int64_t lines : {1, 2, 16}) {
    const std::int64_t length = count / lines;
    const Doubles sums = doubles(cumsum(f64({0.1}).broadcast_to({length, lines}), {.axis = 0}));
    Real worst = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t terms = i / lines + 1;
      worst = std::max(worst, std::abs(sums[i] / (Real{0.1} * terms) - 1));
    }
    // One running total would be off by 270 times epsilon after 4096 terms.
    EXPECT_LE(worst, 8 * 0x1p-52) << lines << " lines";
  }
  EXPECT_EQ(cumsum(ones({1024}, {.dtype = DType::bf16})).at<double>({-1}), 1024);
}

TEST_P(Scans, AProductIsRightWhereverItFits) {
  // Any block but the first overflows on its own.
  Doubles factors(5000, 1e100);
  factors[0] = 0;
  EXPECT_EQ(doubles(cumprod(f64(factors))), Doubles(5000, 0));
  EXPECT_EQ(doubles(cumprod(
                f64({0x1p-1000, 0x1p-74, 0x1p-1000, 0x1p1000, 0x1p1000, 0x1p1000, 0x1p1000, -0x1p-1026}))),
            (Doubles{0x1p-1000, 0x1p-1074, 0, 0x1p-1074, 0x1p-74, 0x1p926, inf, -0x1p900}));
  EXPECT_EQ(doubles(cumprod(f64({0x1p-1000, 0x1p-1000, 0x1p-1000, inf}))).back(), inf);
}

TEST_P(Scans, AProductOfModerateFactorsLeavesTheRangeAndComesBack) {
  // Each line's exponent goes out to 3,000 on one side, and then to the other side.
  constexpr std::int64_t length = 301;
  constexpr std::int64_t lines = 19;
  Doubles factors(length * lines);
  Doubles products(length * lines);
  for (std::int64_t line = 0; line < lines; ++line) {
    double digits = line == 5 ? 0 : 3;
    int exponent = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      const int step = static_cast<int>((30 - line / 2) * (line % 2 == 0 ? 1 : -1) * (i < 100 ? 1 : -1));
      factors[i * lines + line] = i == 0 ? digits : -std::ldexp(1, step);
      if (i > 0) exponent += step;
      products[i * lines + line] = std::ldexp(i % 2 == 0 ? digits : -digits, exponent);
    }
  }
  const Array x = f64(factors).reshape({length, lines});
  EXPECT_EQ(doubles(cumprod(x, {.axis = 0})), products);
  const Array rows = x.transpose().copy(Order::c);
  cumprod(rows, {.axis = 1, .out = rows});
  EXPECT_EQ(doubles(rows.transpose()), products);
  EXPECT_EQ(doubles(cumprod(x.astype(DType::f32), {.axis = 0})), doubles(f64(products).astype(DType::f32)));
  EXPECT_TRUE(says(panic_of(PanicOn::new_values, [&] { cumprod(x, {.axis = 0}); }), "made by this op"));
}

TEST_P(Scans, AProductHasTheSameBitsBesideAnExtremeFactor) {
  // These products pass through the subnormals. The extreme factor takes its tile off the CPU's quick path.
  for (const auto& [length, axis] : {std::pair{100, 0}, std::pair{100, 1}, std::pair{9, 1}}) {
    const Dims shape = axis == 0 ? Dims{length, 21} : Dims{21, length};
    const Array x = (uniform(shape, {.generator = Generator(3), .dtype = DType::f64}) + 0.5) * 0x1p-12;
    const auto other_lines = [&, along = axis] {
      return doubles(cumprod(x, {.axis = along}).slice(1 - along, {.start = 1}));
    };
    const Doubles plain = other_lines();
    x.select(1 - axis, 0).assign(1e200);
    EXPECT_EQ(other_lines(), plain) << length << " " << axis;
  }
}

TEST_P(Scans, ShortLinesMayBeOddInNumberStridedAndInPlace) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Array x = f64({1, 2, 3, 4, 5, 6, 7, 8, -9}).reshape({3, 3}).astype(dtype);
    EXPECT_EQ(doubles(cumsum(x, {.axis = 0})), (Doubles{1, 2, 3, 5, 7, 9, 12, 15, 0}));
    cumprod(x, {.axis = 1, .reverse = true, .out = x});
    EXPECT_EQ(doubles(x), (Doubles{6, 6, 3, 120, 30, 6, -504, -72, -9}));
  }
}

TEST_P(Scans, ShortLinesPanicAtWhatOverflowsOnTheWay) {
  const Array x = f32({1, 2, 3, 3e38, 3e38, -3e38}).reshape({2, 3});
  EXPECT_TRUE(says(panic_of(PanicOn::any, [&] { cumsum(x, {.axis = 1}); }), "0 NaN, 1 Inf from [1, 1]"));
  const Array factors = f32({0x1p30, 0x1p30, 0x1p30, 0x1p30, 0x1p30, 0x1p-30});
  EXPECT_TRUE(says(panic_of(PanicOn::any, [&] { cumprod(factors); }), "0 NaN, 1 Inf from [4]"));
  EXPECT_EQ(doubles(cumprod(f64({0x1p1000, 0x1p1000, 0x1p-1000}))), (Doubles{0x1p1000, inf, 0x1p1000}));
}

TEST_P(Scans, KeepTheSignOfZeroAndTakeALoneElement) {
  EXPECT_TRUE(std::signbit(doubles(cumsum(f32({-0.0, -0.0})))[1]));
  EXPECT_FALSE(std::signbit(doubles(cumsum(f32({-0.0}), {.exclusive = true}))[0]));
  EXPECT_EQ(cumprod(f32({3}).reshape({})).shape(), Dims{1});
  const std::complex<double> far(inf, 1);
  EXPECT_EQ(cumprod(array<std::complex<double>>({far}, {1})).item<std::complex<double>>(), far);
}

TEST_P(Scans, MayOverlapTheirResult) {
  const Array x = f64({1, 2, 3, 4});
  cumsum(x, {.out = x});
  EXPECT_EQ(doubles(x), (Doubles{1, 3, 6, 10}));
  cumsum(x, {.exclusive = true, .out = x});
  EXPECT_EQ(doubles(x), (Doubles{0, 1, 4, 10}));
  cumsum(x, {.out = x.slice(0, {.step = -1})});
  EXPECT_EQ(doubles(x), (Doubles{15, 5, 1, 0}));

  Doubles host(5000, 1);
  const Array wrapped = wrap(host.data(), {host.size()});
  cumsum(wrapped, {.out = wrapped});
  Doubles counted(5000);
  std::iota(counted.begin(), counted.end(), 1);
  EXPECT_EQ(host, counted);
}

TEST_P(Scans, PanicTellsMadeFromInherited) {
  const Array x = f32({1, inf, 2, -inf, 3, nan, 4});
  const std::string any = panic_of(PanicOn::any, [&] { cumsum(x); });
  EXPECT_TRUE(says(any, "4 NaN, 2 Inf from [1]"));
  EXPECT_TRUE(says(any, "inherited: x already held an Inf"));
  const std::string made = panic_of(PanicOn::new_values, [&] { cumsum(x, {.out = x}); });
  EXPECT_TRUE(says(made, "2 NaN, 0 Inf from [3]"));
  EXPECT_TRUE(says(made, "made by this op"));
  EXPECT_TRUE(std::isnan(x.at<double>({-1}))) << "it ran to its end";

  // The NaN lies in another block than most of what inherits it.
  Doubles rows(2 * 5000, 1);
  rows[2 * 4990 + 1] = nan;
  const Array tall = f64(rows).reshape({5000, 2});
  const auto scan = [&] { cumprod(tall, {.axis = 0, .exclusive = true, .reverse = true}); };
  EXPECT_TRUE(says(panic_of(PanicOn::any, scan), "4990 NaN, 0 Inf from [0, 1]"));
  EXPECT_EQ(panic_of(PanicOn::new_values, scan), "none");

  const Array halves = f32({60000, 60000, -60000}).astype(DType::f16);
  EXPECT_TRUE(says(panic_of(PanicOn::new_values, [&] { cumsum(halves); }), "0 NaN, 1 Inf from [1]"));
  const Array parts = array<std::complex<float>>({{1, 3e38F}, {1, 3e38F}}, {2});
  EXPECT_TRUE(says(panic_of(PanicOn::new_values, [&] { cumsum(parts); }), "0 NaN, 1 Inf from [1]"));
  const Array last = f32({1, nan});
  EXPECT_EQ(panic_of(PanicOn::any, [&] { cumsum(last, {.exclusive = true}); }), "none");
}

TEST_P(Scans, RefuseWithNothingWritten) {
  const Array x = f32({1, 2, 3});
  const Array out = f32({7, 7, 7});
  EXPECT_THROW_SAYING(ShapeError, cumsum(x, {.axis = 1, .out = out}), "cumsum(f32[3])");
  EXPECT_THROW_SAYING(DTypeError, cumsum(x, {.dtype = DType::f16, .out = out}), "wider");
  EXPECT_THROW_SAYING(DTypeError, cumprod(x.astype(DType::i32), {.out = out}), "i64");
  EXPECT_THROW_SAYING(ShapeError, cumsum(x, {.exclusive = true, .out = out.slice(0, {.stop = 2})}), "[3]");
  EXPECT_EQ(doubles(out), Doubles(3, 7));
}

}  // namespace
}  // namespace opx::test::movement
