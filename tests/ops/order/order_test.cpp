// The known values are NumPy's, and for `top_k` PyTorch's.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <vector>

#include "ops/order/checks.hpp"
#include "support/profile.hpp"

namespace opx::test::sorting {
namespace {

using movement::Doubles;
using movement::doubles;
using movement::f32;
using movement::f64;
using movement::i64;
using movement::inf;
using movement::nan;
using movement::panic_of;

OPX_SUITE_ON(all_targets(), Sorts, OnEachTarget);
OPX_SUITE_ON(movement::each_device(), OrderOps, OnEachTarget);

/// The values are nearly all distinct, or a few that repeat, or differ only in their last bits.
Tensor drawn_to_sort(Trial& trial, const Shape& shape) {
  const Range range = trial.pick({Range{-3e4, 3e4}, Range{-2, 2}, Range{1, 1 + 0x1p-44L}});
  return with_edge_values(trial, trial.draw(shape, range), trial.pick({4, 300, 1 << 30}));
}

TEST_P(Sorts, AgreeWithAStableSortInAnyShapeAndLayout) {
  for_all("sorts", by_device(100, 12), [](Random& random) {
    const char* const op = random.pick({"sort", "argsort", "top_k"});
    const DType dtype = random.coin() ? random.pick(wide_floats) : random.pick(all_dtypes);
    Trial trial(op, dtype, random);
    const std::int64_t length = trial.between(1, trial.pick({9, 70, 300, 1100, 5000}));
    const std::int64_t lines = trial.between(1, std::min<std::int64_t>(35, by_device(12000, 5000) / length));
    const std::int64_t axis = trial.below(2);
    const std::int64_t k = trial.between(0, trial.coin() ? length : length / 8);
    check_sort(trial, drawn_to_sort(trial, axis == 0 ? Shape{length, lines} : Shape{lines, length}), axis,
               trial.coin(), k);
  });
}

TEST_P(Sorts, TakeLongLines) {
  // A GPU merges twice, with a run left over the first time.
  for (const char* const op : {"sort", "argsort", "top_k"}) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      Trial trial(op, dtype);
      check_sort(trial, drawn_to_sort(trial, {4500}), 0, true, dtype == DType::f32 ? 5 : 2100);
      if (on_gpu()) continue;
      check_sort(trial, drawn_to_sort(trial, {1030, 16}), 0, false, 1);
      check_sort(trial, drawn_to_sort(trial, {4200, 3}), 0, false, 600);
    }
  }
}

TEST_P(Sorts, TakeLongLinesOfAnyPattern) {
  const std::int64_t length = by_device(17000, 2100);
  constexpr std::int32_t most = std::numeric_limits<std::int32_t>::max();
  const std::vector<std::function<std::int32_t(std::int32_t)>> patterns{
      [](std::int32_t i) { return -i; }, [](std::int32_t i) { return i * 7919 % 10007; },
      [](std::int32_t i) { return i % 3 == 0 ? i : most; }, [](std::int32_t i) { return i % 5; },
      [](std::int32_t i) { return std::countr_zero(static_cast<unsigned>(i)); }};
  for (const auto& pattern : patterns) {
    std::vector<std::int32_t> values(length);
    for (std::int32_t i = 0; i < length; ++i) values[i] = pattern(i);
    const Array sorted = sort(array(values, {length}));
    std::ranges::sort(values);
    EXPECT_TRUE(sorted.to_vector<std::int32_t>() == values) << "pattern " << &pattern - patterns.data();
  }
}

TEST_P(Sorts, TakeVectorsWithManyBatchesOfSmallPieces) {
  for_all("pieces", by_device(12, 1), [](Random& random) {
    std::vector<std::int32_t> values(random.between(2049, by_device(random.pick({16000, 90000}), 2100)));
    const std::int64_t reach = random.pick({300, 20000, 1 << 30});
    for (std::int32_t& value : values) value = static_cast<std::int32_t>(random.between(-reach, reach));
    const Array sorted = sort(array(values, {values.size()}));
    std::ranges::sort(values);
    EXPECT_TRUE(sorted.to_vector<std::int32_t>() == values);
  });
}

TEST_P(Sorts, KeepTheBitsAndTheOrderOfZerosAndNans) {
  const std::vector<std::uint32_t> bits{0xFFC00001, 0x80000000, 0x3F800000, 0x7F800002,
                                        0,          0xFF800000, 0x80000000};
  std::vector<float> elements(bits.size());
  std::memcpy(elements.data(), bits.data(), sizeof(float) * bits.size());
  const Array x = array(elements, {bits.size()});
  for (const bool descending : {false, true}) {
    const Array order = descending ? i64({2, 1, 4, 6, 5, 0, 3}) : i64({5, 1, 4, 6, 2, 0, 3});
    EXPECT_EQ(bytes_of(argsort(x, {.descending = descending})), bytes_of(order));
    EXPECT_EQ(bytes_of(sort(x, {.descending = descending})), bytes_of(take(x, order)));
  }
}

TEST_P(Sorts, TopKGivesTiesToTheLowerIndex) {
  const Array x = f32({1, 3, nan, 3, -inf, 1});
  const auto [values, indices] = top_k(x, 4);
  EXPECT_TRUE(holds(values, DType::f32, {nan, 3, 3, 1}));
  EXPECT_TRUE(holds(indices, DType::i64, {2, 1, 3, 0}));
  EXPECT_TRUE(holds(top_k(x, 2, {.largest = false}).indices, DType::i64, {4, 0}));
  for (const double value : {7.0, nan})
    EXPECT_TRUE(holds(top_k(f32({value}).broadcast_to({3000}), 3).indices, DType::i64, {0, 1, 2}));
}

using SortsOnThreads = OnTarget;

TEST_F(SortsOnThreads, ShareOneLongLineOrManyShortOnes) {
  for (const std::int64_t target : cpu_targets()) {
    enter(target);
    set_threads(3);
    Trial values("sort", DType::f32);
    check_sort(values, with_edge_values(values, values.draw({70001}), 50), 0, false, 0);
    Trial indices("argsort", DType::i8);
    check_sort(indices, indices.draw({70001}), 0, true, 0);
  }
  Trial trial("top_k", DType::f64);
  const Array x = trial.place(trial.draw({700, 200}));
  const Array bins = abs(x).astype(DType::i32).reshape({-1});
  EXPECT_TRUE(bits_ignore_threads([&] { return sort(x, {.axis = 0}); }));
  EXPECT_TRUE(bits_ignore_threads([&] { return sort(bins / 7); }));
  EXPECT_TRUE(bits_ignore_threads([&] { return top_k(x, 5).indices; }));
  EXPECT_TRUE(bits_ignore_threads([&] { return searchsorted(sort(x[0]), x); }));
  EXPECT_TRUE(bits_ignore_threads([&] { return bincount(bins, {.weights = x.reshape({-1})}); }));
}

TEST_P(OrderOps, GiveKnownValues) {
  const Array x = f64({3, 1, nan, 3, 2, nan});
  EXPECT_TRUE(holds(searchsorted(sort(x), f64({3, inf, nan})), DType::i64, {2, 4, 4}));
  EXPECT_TRUE(holds(searchsorted(sort(x), f64({3, inf, nan}), {.side = Side::right}), DType::i64, {4, 4, 6}));
  EXPECT_TRUE(holds(isin(x, f64({nan, 3})), DType::boolean, {1, 0, 0, 1, 0, 0}));
  EXPECT_TRUE(holds(unique(x), DType::f64, {1, 2, 3, nan}));
  const UniqueAll all = unique_all(x);
  EXPECT_TRUE(holds(all.indices, DType::i64, {1, 4, 0, 2, 5}));
  EXPECT_TRUE(holds(all.inverse_indices, DType::i64, {2, 0, 3, 2, 1, 4}));
  EXPECT_TRUE(holds(all.counts, DType::i64, {1, 1, 2, 1, 1}));

  const Array table = i64({10, 7, 4, 3, 2, 1}).reshape({2, 3});
  EXPECT_EQ(median(table).item<double>(), 3.5);
  EXPECT_EQ(doubles(quantile(table, 0.25, {.axes = {1}})), (Doubles{5.5, 1.5}));
  EXPECT_EQ(doubles(quantile(table, f64({0, 0.5}), {.axes = {0}})), (Doubles{3, 2, 1, 6.5, 4.5, 2.5}));
  const Histogram bins = histogram(table, {.bins = 3});
  EXPECT_EQ(doubles(bins.counts), (Doubles{3, 1, 2}));
  EXPECT_EQ(doubles(bins.edges), (Doubles{1, 4, 7, 10}));
  EXPECT_EQ(doubles(histogram(x, {.bins = 2, .low = 1.5, .high = 3}).counts), (Doubles{1, 2}));
  EXPECT_EQ(doubles(bincount(i64({3, 0, 3}))), (Doubles{1, 0, 0, 2}));
}

TEST_P(OrderOps, DoNotOverflowOrDrift) {
  constexpr double most = std::numeric_limits<double>::max();
  EXPECT_EQ(median(f64({most, most})).item<double>(), most);
  EXPECT_EQ(median(f64({most, -most})).item<double>(), 0);
  EXPECT_EQ(doubles(histogram(f64({most, -most}), {.bins = 2}).edges), (Doubles{-most, 0, most}));
  EXPECT_EQ(doubles(bincount(i64({0, 0, 0}), {.weights = f64({most, most, -most})})), Doubles{most});

  std::vector<std::int64_t> bins(2000, 1);
  bins[700] = 0;
  Doubles weights(2000, 0.1);
  weights[700] = nan;
  const Doubles sums = doubles(bincount(i64(bins), {.weights = f64(weights)}));
  EXPECT_TRUE(std::isnan(sums[0]));
  EXPECT_DOUBLE_EQ(sums[1], 199.9);
}

TEST_P(OrderOps, MayOverlapTheirResult) {
  const Array x = i64({30, 10, 40, 20});
  sort(x, {.out = x.flip({0})});
  EXPECT_EQ(doubles(x), (Doubles{40, 30, 20, 10}));
  argsort(x, {.out = x});
  EXPECT_EQ(doubles(x), (Doubles{3, 2, 1, 0}));
  searchsorted(x.flip({0}), i64({9, 9, 9, 1}), {.out = x});
  EXPECT_EQ(doubles(x), (Doubles{4, 4, 4, 1}));
  const Array table = f32({1, 2, 5, 8}).reshape({2, 2});
  median(table, {.axes = {1}, .out = table[1]});
  EXPECT_EQ(doubles(table), (Doubles{1, 2, 1.5, 6.5}));
}

TEST_P(OrderOps, PanicOnlyForArithmetic) {
  const Array x = f32({1, inf, 2, 3, nan, 4, -inf, inf}).reshape({4, 2});
  EXPECT_EQ(panic_of(PanicOn::any, [&] { sort(x), top_k(x, 1), unique(x), quantile(x[0], 0.0); }), "none");
  const std::string any = panic_of(PanicOn::any, [&] { median(x, {.axes = {1}}); });
  EXPECT_TRUE(says(any, "2 NaN, 1 Inf from [0]"));
  EXPECT_TRUE(says(any, "inherited: x already held an Inf"));
  const std::string made = panic_of(PanicOn::new_values, [&] { median(x, {.axes = {1}}); });
  EXPECT_TRUE(says(made, "1 NaN, 0 Inf from [3]"));
  EXPECT_TRUE(says(made, "median between -inf and inf"));

  const auto add_up = [] {
    bincount(i64({0, 1, 2, 1, 2}), {.weights = f64({nan, 1e308, inf, 1e308, -inf})});
  };
  EXPECT_TRUE(says(panic_of(PanicOn::any, add_up), "inherited: weights already held a NaN"));
  EXPECT_TRUE(says(panic_of(PanicOn::new_values, add_up), "1 NaN, 1 Inf from [1]"));
}

TEST_P(OrderOps, HaveOneEntryInTheProfileWithAllTheirBytes) {
  const Array x = f32({3, 1, 3, 2});
  const Array bins = i64({0, 1, 1, 0});
  profiler::reset();
  {
    const ModeScope recording(Mode::all);
    top_k(x, 2), unique_all(x), median(x), histogram(x, {.bins = 2}), bincount(bins, {.weights = x});
    synchronize();
  }
  const opx_test::Json entries = opx_test::profile().at("ops");
  for (const auto& [name, bytes] : {std::pair{"top_k", 16 + 8 + 16},
                                    {"unique_all", 16 + 12 + 24 + 32 + 24},
                                    {"median", 16 + 4},
                                    {"histogram", 16 + 16 + 12},
                                    {"bincount", 32 + 16 + 16}})
    opx_test::expect_row(entries, {{"name", name}, {"calls", 1}, {"bytes", bytes}});
  EXPECT_EQ(opx_test::calls_of(opx_test::profile(), "sort"), 0);
}

TEST_P(OrderOps, RefuseWithNothingWritten) {
  const Array x = f32({3, nan, 1});
  const Array out = f32({7, 7, 7});
  EXPECT_THROW_SAYING(ShapeError, sort(x, {.axis = 1, .out = out}), "sort(f32[3])");
  EXPECT_THROW_SAYING(DTypeError, argsort(x, {.out = out}), "i64");
  EXPECT_THROW_SAYING(ShapeError, top_k(x, 4), "Use 0 to 3");
  EXPECT_THROW_SAYING(ShapeError, searchsorted(x.reshape({1, 3}), x), "must be a vector");
  EXPECT_THROW_SAYING(DTypeError, isin(x, i64({1})), "astype");
  EXPECT_THROW_SAYING(ArithmeticError, quantile(x, 95.0), "q is 95");
  EXPECT_THROW_SAYING(ArithmeticError, quantile(x, f32({0, 1, nan}), {.out = out}), "q holds nan");
  EXPECT_THROW_SAYING(ConfigError, execute("quantile", {x}), "needs the attribute \"q\"");
  EXPECT_THROW_SAYING(ArithmeticError, histogram(x), "x has a NaN");
  EXPECT_THROW_SAYING(ShapeError, sort(x[0]), "has no axes");
  EXPECT_THROW_SAYING(ShapeError, x[0][0], "has no axes");
  EXPECT_THROW_SAYING(ArithmeticError, histogram(x, {.low = 1e8, .high = 1e8 + 8}), "fewer bins");
  EXPECT_THROW_SAYING(ShapeError, histogram(x, {.bins = 0}), "at least 1");
  EXPECT_THROW_SAYING(ShapeError, histogram(x, {.bins = std::int64_t{1} << 62U}), "too large");
  EXPECT_THROW_SAYING(ArithmeticError, bincount(i64({1, -2})), "x holds -2");
  EXPECT_THROW_SAYING(ShapeError, bincount(i64({1, -2}).astype(DType::u64)), "18446744073709551614");
  EXPECT_THROW_SAYING(ShapeError, bincount(i64({1}), {.weights = x}), "one weight for each");
  EXPECT_THROW_SAYING(DTypeError, bincount(i64({1}), {.weights = ones({1}, {.dtype = DType::c64})}),
                      "weights is c64");
  EXPECT_EQ(doubles(out), Doubles(3, 7));
}

}  // namespace
}  // namespace opx::test::sorting
