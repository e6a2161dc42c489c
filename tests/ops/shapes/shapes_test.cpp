// The expected values are NumPy's.

#include "support/profile.hpp"
#include "support/sweep/movement_support.hpp"

namespace opx::test::movement {
namespace {

OPX_SUITE_ON(each_device(), Shapes, OnEachTarget);

TEST_P(Shapes, PadTakesEachFormOfWidths) {
  const Array x = f32({1, 2, 3});
  EXPECT_EQ(doubles(pad(x, 2, {.value = 9})), (Doubles{9, 9, 1, 2, 3, 9, 9}));
  EXPECT_EQ(doubles(pad(x, {1, 2}, {.mode = PadMode::edge})), (Doubles{1, 1, 2, 3, 3, 3}));
  EXPECT_EQ(doubles(pad(x, {{7, 1}}, {.mode = PadMode::reflect})),
            (Doubles{2, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(doubles(pad(x, {7, 1}, {.mode = PadMode::symmetric})),
            (Doubles{1, 1, 2, 3, 3, 2, 1, 1, 2, 3, 3}));
  EXPECT_EQ(doubles(execute("pad", {x}, {{"widths", {4, 0}}, {"mode", PadMode::wrap}}).at(0)),
            (Doubles{3, 1, 2, 3, 1, 2, 3}));
  EXPECT_EQ(pad(x.reshape({3, 1}), {{0, 1}, {2, 3}}).shape(), (Dims{4, 6}));
  EXPECT_EQ(doubles(pad(x[0], 4)), Doubles{1});
}

TEST_P(Shapes, TheFunctionsGiveKnownValues) {
  const Array x = f32({1, 2, 3, 4, 5, 6}).reshape({2, 3});
  EXPECT_EQ(doubles(tril(x)), (Doubles{1, 0, 0, 4, 5, 0}));
  EXPECT_EQ(doubles(triu(x, {.k = 1})), (Doubles{0, 2, 3, 0, 0, 6}));
  EXPECT_EQ(doubles(diag(diag(x, {.k = 1}), {.k = -1})), (Doubles{0, 0, 0, 2, 0, 0, 0, 6, 0}));
  EXPECT_EQ(trace(x).item<double>(), 6);
  EXPECT_EQ(doubles(tile(x[0], {2})), (Doubles{1, 2, 3, 1, 2, 3}));
  EXPECT_EQ(tile(x, {0, 2}).shape(), (Dims{0, 6}));
  EXPECT_EQ(doubles(repeat(x[0], 2)), (Doubles{1, 1, 2, 2, 3, 3}));
  EXPECT_EQ(doubles(repeat(x, i64({0, 2, 0, 0, 1, 0}))), (Doubles{2, 2, 5}));
  EXPECT_EQ(doubles(repeat(x, i64({2}), {.axis = 0})), (Doubles{1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6}));
  EXPECT_EQ(doubles(roll(x, 1)), (Doubles{6, 1, 2, 3, 4, 5}));
  EXPECT_EQ(doubles(roll(x, INT64_MIN, {.axis = 1})), (Doubles{3, 1, 2, 6, 4, 5}));
  EXPECT_EQ(doubles(diff(x * x)), (Doubles{3, 5, 9, 11}));
}

TEST_P(Shapes, OutMayOverlapX) {
  const Array memory = f32(Doubles(9));
  const Array square = memory.reshape({3, 3});
  const Array last = memory.slice(0, {.start = 6});
  const std::vector<std::function<Array(const Array&)>> calls{
      [&](const Array& out) { return triu(square.transpose(), {.out = out}); },
      [&](const Array& out) { return diag(last, {.out = out}); },
      [&](const Array& out) {
        return pad(square.slice(0, {.stop = 2}), {{1, 0}, {0, 0}}, {.out = out});
      },
      [&](const Array& out) {
        return tile(last.flip(), {3, 1}, {.out = out});
      },
      [&](const Array& out) {
        return repeat(square.slice(0, {.stop = 1}).transpose(), 3, {1, out});
      },
      [&](const Array& out) { return roll(square, 1, {.out = out}); }};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    memory.assign(f32({1, 2, 3, 4, 5, 6, 7, 8, 9}));
    const Doubles wanted = doubles(calls[i](Array()));
    EXPECT_EQ(doubles(calls[i](square)), wanted) << "call " << i;
  }
}

TEST_P(Shapes, AMaskStaysIntendedThroughEachMover) {
  const std::vector<std::function<Array(const Array&)>> movers{
      [](const Array& x) { return triu(x, {.k = 1}); },
      [](const Array& x) { return tril(x); },
      [](const Array& x) { return diag(diag(x)); },
      [](const Array& x) { return pad(x, 1); },
      [](const Array& x) { return pad(x, 1, {.mode = PadMode::reflect}); },
      [](const Array& x) { return tile(x, {2}); },
      [](const Array& x) { return repeat(x, 2); },
      [](const Array& x) { return repeat(x, i64({2})); },
      [](const Array& x) { return roll(x, 1); },
      [](const Array& x) {
        return take_along_axis(x, i64({1}).reshape({1, 1}));
      },
      [](const Array& x) {
        return put_along_axis(zeros({3, 4}), i64({1, 0, 3}).reshape({1, 3}), x);
      },
      [](const Array& x) { return pad(x, 1, {.value = -inf}); }};
  for (std::size_t i = 0; i < movers.size(); ++i) {
    const auto panics = [&](const std::function<Array()>& make) {
      return panic_of(PanicOn::unintended, [&] { doubles(movers[i](make()) + 1); }) != "none";
    };
    EXPECT_FALSE(panics([] { return full({3, 3}, -inf); })) << "mover " << i;
    EXPECT_TRUE(panics([] { return f32(Doubles(9, -inf)).reshape({3, 3}); })) << "mover " << i;
  }
  const auto padded_with = [](double value) {
    return panic_of(PanicOn::unintended,
                    [=] { doubles(pad(ones({2}, {.dtype = DType::f16}), 1, {.value = value}) + 1); });
  };
  EXPECT_EQ(padded_with(-inf), "none");
  EXPECT_TRUE(says(padded_with(-1e9), "was first made by pad"));
  EXPECT_TRUE(says(padded_with(nan), "was a number passed to pad"));
}

TEST_P(Shapes, AnOpThatStoresAnOverflowingNumberIsTheSourceOfItsInf) {
  const auto halves = [] { return ones({3}, {.dtype = DType::f16}); };
  const auto after = [](const std::function<Array()>& make) {
    return panic_of(PanicOn::unintended, [&] { doubles(make() + 1); });
  };
  EXPECT_TRUE(says(after([&] { return put_along_axis(halves(), i64({1}), -1e9); }),
                   "was first made by put_along_axis"));
  EXPECT_TRUE(says(after([&] { return full_like(halves(), 1e9); }), "was first made by full"));
  EXPECT_TRUE(says(after([&] {
                     return execute("assign", {}, {{"x", 1e300}, {"out", f32({1})}})[0];
                   }),
                   "was first made by assign"));
}

TEST_P(Shapes, TraceAndDiffPanicUnderTheirOwnNames) {
  const Array x = f32({3e38, -3e38, nan, 3e38}).reshape({2, 2});
  const std::string of_trace = panic_of(PanicOn::any, [&] { doubles(trace(x)); });
  EXPECT_TRUE(says(of_trace, "trace(f32[2, 2])") && says(of_trace, "made by this op"));
  EXPECT_TRUE(says(panic_of(PanicOn::any, [&] { doubles(trace(x, {.k = -1})); }), "inherited: x"));
  EXPECT_TRUE(says(panic_of(PanicOn::new_values, [&] { doubles(diff(x)); }), "0 NaN, 1 Inf from [0, 0]"));
  EXPECT_TRUE(says(panic_of(PanicOn::any, [&] { doubles(diff(x[1])); }), "inherited: x"));
}

TEST_P(Shapes, EachCallIsOneRowOfTheProfile) {
  const Array x = ones({4, 4}, {.dtype = DType::f32});
  const Array counts = i64({1, 0, 0, 1});
  const ModeScope recorded(Mode::operations);
  profiler::reset();
  for (const Array& result : {tril(x), diag(x), trace(x), pad(x, 1), tile(x, {2}),
                              repeat(x, counts, {.axis = 0}), roll(x, 1), diff(x), take(x, counts)})
    EXPECT_GT(result.size(), 0);
  const opx_test::Json table = opx_test::profile().at("ops");
  EXPECT_EQ(table.size(), 9U) << table;
  opx_test::expect_row(table, {{"name", "take"}, {"bytes", 4 * (4 + 8 + 4)}});
  for (const auto& [name, elements] : {std::pair{"tril", 32}, {"diag", 8}, {"trace", 5}, {"pad", 52}})
    opx_test::expect_row(table, {{"name", name}, {"calls", 1}, {"bytes", 4 * elements}});
}

TEST_P(Shapes, RefusesWhatCannotBeDone) {
  const Array x = f32({1, 2, 3});
  const std::int64_t vast = std::int64_t{1} << 58;
  EXPECT_THROW_SAYING(ShapeError, tril(x), "two axes");
  EXPECT_THROW_SAYING(ShapeError, trace(x), "trace(f32[3])");
  EXPECT_THROW_SAYING(ShapeError, diag(x.reshape({1, 1, 3})), "diagonal()");
  EXPECT_THROW_SAYING(ShapeError, diag(x, {.k = INT64_MIN}), "too large");
  EXPECT_THROW_SAYING(ShapeError, pad(x, {1, 2, 3}), "a pair for each axis");
  EXPECT_THROW_SAYING(ShapeError, pad(x, {0, -1}), "slice to crop");
  EXPECT_THROW_SAYING(ShapeError, pad(x, INT64_MAX), "too large");
  EXPECT_THROW_SAYING(ShapeError, pad(f32({}), 1, {.mode = PadMode::wrap}), "axis 0 is empty");
  EXPECT_THROW_SAYING(DTypeError, pad(i64({1}), 1, {.value = 0.5}), "value is 0.5");
  EXPECT_THROW_SAYING(ConfigError, execute("pad", {x}, {{"widths", 1}, {"mode", "mean"}}), "symmetric");
  EXPECT_THROW_SAYING(ShapeError, tile(x, {-1}), "0 or more");
  EXPECT_THROW_SAYING(ShapeError, tile(x, {INT64_MAX}), "too large");
  EXPECT_THROW_SAYING(ShapeError, repeat(x, -1), "repeats is -1");
  EXPECT_THROW_SAYING(ShapeError, repeat(x, INT64_MAX), "2^58");
  EXPECT_THROW_SAYING(ShapeError, repeat(x, i64({1, -2, 1})), "repeats[1] is -2");
  EXPECT_THROW_SAYING(ShapeError, repeat(x, i64({1, 2})), "3 slice(s)");
  EXPECT_THROW_SAYING(ShapeError, repeat(x[0].broadcast_to({64}), i64({vast})), "add up to more");
  EXPECT_THROW_SAYING(DTypeError, repeat(x, x), "repeats is f32");
  EXPECT_THROW_SAYING(ScopeError, repeat(x, Array()), "repeats is a handle to nothing");
  EXPECT_THROW_SAYING(ConfigError, execute("repeat", {x}), "\"repeats\"");
  EXPECT_THROW_SAYING(ShapeError, diff(x[0]), "diff(f32[])");
}

TEST_P(Shapes, BroadcastsAndGridsAreViews) {
  const Array x = f32({1, 2, 3});
  const Array y = i64({7, 8});
  EXPECT_EQ(broadcast_shapes({{2, 1}, {3}, {1, 1, 1}}), (Dims{1, 2, 3}));
  EXPECT_THROW_SAYING(ShapeError, broadcast_shapes({{2}, {3}}), "[2] and [3] don't broadcast");
  const std::vector<Array> pair = broadcast_arrays({x, y.reshape({2, 1})});
  const std::vector<Array> grid = meshgrid({x, y});
  x[0].assign(0);
  for (const std::vector<Array>& each : {pair, grid}) {
    EXPECT_EQ(doubles(each.at(0)), (Doubles{0, 2, 3, 0, 2, 3}));
    EXPECT_EQ(doubles(each.at(1)), (Doubles{7, 7, 7, 8, 8, 8}));
  }
  EXPECT_EQ(meshgrid({x, y, x}, {.indexing = Indexing::ij}).at(2).shape(), (Dims{3, 2, 3}));
  EXPECT_THROW_SAYING(ShapeError, meshgrid({x, pair[0]}), "vectors[1] is f32[2, 3]");
}

TEST_P(Shapes, ArraysLikeAnotherHaveItsDTypeOrderAndDevice) {
  const Array x = zeros({2, 3}, {.dtype = DType::i16, .order = Order::f});
  set_default_device(Device::cpu());
  for (const Array& like : {full_like(x, 7), empty_like(x)}) {
    EXPECT_EQ(like.dtype(), DType::i16);
    EXPECT_EQ(like.strides(), x.strides());
    EXPECT_EQ(like.device(), x.device());
  }
  EXPECT_EQ(doubles(full_like(x, 7)), Doubles(6, 7));
}

TEST(Limits, AreThoseOfEachFormat) {
  for (const DType dtype : (floats | complexes).members()) {
    const FloatInfo info = finfo(dtype);
    const Format& format = format_of(part_of(dtype));
    EXPECT_EQ(info.bits, 8 * format.bytes);
    EXPECT_EQ(info.eps, epsilon_of(dtype));
    EXPECT_EQ(info.max, format.highest);
    EXPECT_EQ(info.min, format.lowest);
    EXPECT_EQ(info.smallest_normal, std::ldexp(1.0, format.min_exponent));
  }
  for (const DType dtype : integer_dtypes) {
    const CreationOptions options{.dtype = dtype, .device = Device::cpu()};
    EXPECT_EQ(iinfo(dtype).bits, 8 * width_of(dtype));
    EXPECT_TRUE(holds(full({}, iinfo(dtype).min, options), dtype, {format_of(dtype).lowest}));
    EXPECT_TRUE(holds(full({}, iinfo(dtype).max, options), dtype, {format_of(dtype).highest}));
  }
  EXPECT_THROW_SAYING(DTypeError, finfo(DType::i32), "Use iinfo");
  EXPECT_THROW_SAYING(DTypeError, iinfo(DType::boolean), "iinfo(bool)");
}

}  // namespace
}  // namespace opx::test::movement
