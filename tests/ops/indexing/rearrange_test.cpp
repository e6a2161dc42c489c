#include <numeric>

#include "support/sweep/movement_support.hpp"

namespace opx::test::movement {
namespace {

OPX_SUITE_ON(each_device(), Rearranging, OnEachTarget);

TEST_P(Rearranging, WorksInManyBlocks) {
  Trial taking("take", DType::f32);
  const Tensor table = taking.draw({3, 5000});
  check_take(taking, table, taking.draw(DType::i32, {4500}, {-5000, 4999}), 1);
  check_take(taking, table, taking.draw(DType::i8, {4}, {-3, 2}), 0);

  // The mask has whole blocks that select all and nothing, then a sparse stretch, then a dense one.
  Trial finding("nonzero", DType::boolean);
  Tensor mask = finding.draw({7, 1, 13, 131});
  for (std::size_t i = 0; i < 9000; ++i) mask.values[i] = i < 2500 || (i > 6500 && i % 97 == 0) ? 1 : 0;
  check_nonzero(finding, mask);
  Trial extracting("extract", DType::c64, Form::strided);
  check_extract(extracting, mask, extracting.draw({size_of(mask.shape)}));
}

TEST_P(Rearranging, TakesShortRowsAndColumnsOfATable) {
  constexpr std::int64_t height = 50;
  for (std::int64_t width = 2; width <= 9; ++width) {
    const Array table = arange(0, height * width, 1, {.dtype = DType::i16}).reshape({height, width});
    std::vector<std::int64_t> rows;
    std::vector<std::int64_t> columns;
    for (const std::int64_t row : {7, 49, 0}) {
      for (std::int64_t column = 0; column < width; ++column) rows.push_back(row * width + column);
    }
    for (std::int64_t row = 0; row < height; ++row)
      columns.insert(columns.end(), {row * width + width - 1, row * width});
    EXPECT_EQ(take(table, array<std::int64_t>({7, -1, 0}), {.axis = 0}).to_vector<std::int64_t>(), rows);
    EXPECT_EQ(take(table, array<std::int64_t>({-1, 0}), {.axis = 1}).to_vector<std::int64_t>(), columns);
  }
}

TEST_P(Rearranging, OutMayOverlapAnything) {
  const Array x = i64({3, 0, 1, 2});
  concatenate({x.slice(0, {.start = 1}), x.slice(0, {.stop = 1})}, {.out = x});
  EXPECT_EQ(doubles(x), (Doubles{0, 1, 2, 3}));
  stack({x.slice(0, {.start = 2}), x.slice(0, {.stop = 2})}, {.axis = 1, .out = x.reshape({2, 2})});
  EXPECT_EQ(doubles(x), (Doubles{2, 0, 3, 1}));
  take(x, x, {.out = x});
  EXPECT_EQ(doubles(x), (Doubles{3, 2, 1, 0}));
  take(i64({5, 6, 7, 8}), x, {.out = x.slice(0, {.step = -1})});
  EXPECT_EQ(doubles(x), (Doubles{5, 6, 7, 8}));
}

TEST_P(Rearranging, JoinsWrappedArraysOnTheOthersDevice) {
  const Array resident = f64({9});
  set_default_device(Device::cpu());
  const Doubles host{1};
  const Array wrapped = wrap(host.data(), {1});
  const Array joined = concatenate({wrapped, wrapped, wrapped, resident, wrapped});
  EXPECT_EQ(joined.device(), resident.device());
  EXPECT_EQ(doubles(joined), (Doubles{1, 1, 1, 9, 1}));
  const Array columns = zeros({2, 3}, {.order = Order::f});
  EXPECT_EQ(concatenate({columns, columns}).order(), Order::f);
}

TEST_P(Rearranging, JoinsRowsOfAnyWidthAcrossTilesAndThreads) {
  set_threads(3);
  for (const auto& [rows, widths] :
       {std::pair{2, Integers{1, 5000}}, {701, {1, 0, 2, 3, 5, 200}}, {1500, {1, 1}}, {2, {3, 600}}}) {
    const std::int64_t total = std::accumulate(widths.begin(), widths.end(), std::int64_t{0});
    const Array whole = arange(rows * total).reshape({rows, total});
    std::vector<Array> parts;
    std::int64_t first = 0;
    for (const std::int64_t width : widths) {
      parts.push_back(whole.slice(1, {first, first + width}).copy());
      first += width;
    }
    EXPECT_TRUE(doubles(concatenate(parts, {.axis = 1})) == doubles(whole)) << rows << " rows";
  }
}

TEST_P(Rearranging, JoinsRowsIntoAHugeUnalignedOut) {
  if (default_device() != Device::cpu()) GTEST_SKIP() << "Only the CPU streams such a result.";
  set_threads(3);
  constexpr std::int64_t rows = 30'000;
  const Array whole = arange(rows * 71).astype(DType::f64).reshape({rows, 71});
  const Array memory = zeros({rows * 71 + 2}, {.dtype = DType::f64});
  const Array out = memory.slice(0, {1, -1}).reshape({rows, 71});
  concatenate({whole.slice(1, {0, 30}).copy(), whole.slice(1, {30, 71}).copy()}, {.axis = 1, .out = out});
  EXPECT_TRUE(all(equal(out, whole)).item<bool>());
  EXPECT_EQ(memory.at<double>({-1}), 0);
}

TEST_P(Rearranging, TakesFromALargeSteppedSource) {
  constexpr std::int64_t count = 500'000;
  Integers positions;
  Doubles wanted;
  for (std::int64_t i = 0; i < 300; ++i) {
    positions.push_back(i * 3333 - count);
    wanted.push_back(static_cast<double>(2 * (i * 3333 % count)));
  }
  EXPECT_EQ(doubles(take(arange(2 * count).astype(DType::f64).slice(0, {.step = 2}), i64(positions))),
            wanted);
}

TEST_P(Rearranging, TakeNamesTheFirstBadIndexAndWritesNothing) {
  const Array x = f32({1, 2, 3});
  Integers positions(9000, -3);
  positions[4501] = 3;
  positions[8999] = -4;
  const Array out = full({2, 4500}, 7.0, {.dtype = DType::f32});
  const Array indices = i64(positions).reshape({2, 4500});
  EXPECT_THROW_SAYING(ShapeError, take(x, indices, {.axis = 0, .out = out}),
                      "indices[1, 1] is 3, but axis 0 of x has 3 element(s). Use -3 to 2.");
  EXPECT_EQ(doubles(out), Doubles(9000, 7));
  for (const std::int64_t index : {std::int64_t{-4}, INT64_MIN, INT64_MAX})
    EXPECT_THROW_SAYING(ShapeError, take(x, i64({0, index})), "indices[1] is " + std::to_string(index));
  EXPECT_THROW_SAYING(ShapeError, take(x, i64({-1}).astype(DType::u64)), "is 18446744073709551615");
  EXPECT_THROW_SAYING(ShapeError, take(f32({}), i64({0})), "Nothing can be taken");
  EXPECT_THROW_SAYING(DTypeError, take(x, x), "indices is f32");
}

TEST_P(Rearranging, RefusesBadShapes) {
  const Array x = f32({1, 2, 3});
  const Array lone = f32({1}).reshape({});
  const Array vast = lone.broadcast_to({std::int64_t{1} << 58});
  const Array deep = lone.reshape(Integers(32, 1));
  const Array out = full({6}, 7.0, {.dtype = DType::f32});
  EXPECT_THROW_SAYING(ShapeError, concatenate({}), "there are no arrays");
  EXPECT_THROW_SAYING(ShapeError, concatenate({lone, lone}), "Use stack");
  EXPECT_THROW_SAYING(ShapeError, concatenate({x, x.reshape({3, 1})}, {.out = out}), "arrays[1] is [3, 1]");
  EXPECT_THROW_SAYING(ShapeError, concatenate({x, x, x}, {.out = out}), "the result is [9]");
  EXPECT_THROW_SAYING(ShapeError, concatenate(std::vector(64, vast)), "too large");
  EXPECT_THROW_SAYING(ShapeError, stack({x, x, x, x, out}), "arrays[4] is [6]");
  EXPECT_THROW_SAYING(ShapeError, stack({x}, {.axis = 2}), "stack(f32[3])");
  EXPECT_THROW_SAYING(ShapeError, stack({deep}), "33 axes");
  EXPECT_THROW_SAYING(ShapeError, tear(x, Integers()), "no axis runs");
  EXPECT_THROW_SAYING(ShapeError, tear(x.broadcast_to({std::int64_t{1} << 40, 3}), {1}),
                      "1099511627776 arrays");
  EXPECT_THROW_SAYING(ShapeError, nonzero(lone), "no axis");
  EXPECT_THROW_SAYING(ShapeError, extract(out, x), "mask has 6 element(s), and x has 3");
  EXPECT_THROW_SAYING(DTypeError, concatenate({x, x, x, f64({1})}), "arrays[3] is f64");
  EXPECT_THROW_SAYING(ScopeError, stack({x, x, x, Array()}), "arrays[3]");
  EXPECT_EQ(doubles(out), Doubles(6, 7));
}

TEST_P(Rearranging, TearCopiesAndRefusesWhatCannotFit) {
  const Array x = f32({1, 2, 3, 4}).reshape({2, 2});
  const std::vector<Array> columns = tear(x, {0});
  columns.at(0).assign(0);
  EXPECT_EQ(doubles(x), (Doubles{1, 2, 3, 4}));
  EXPECT_EQ(doubles(columns.at(1)), (Doubles{2, 4}));
  if (sanitized()) GTEST_SKIP() << "A sanitizer ends the process on so large a request.";
  EXPECT_THROW_SAYING(DeviceError, tear(x.broadcast_to({std::int64_t{1} << 50, 2, 2}), {0}), "out of memory");
}

}  // namespace
}  // namespace opx::test::movement
