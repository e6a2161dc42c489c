#include <numeric>

#include "opx/opx.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

// These shapes reach each path of the GPU's kernels. Every op has the same paths, so few ops are needed.

namespace opx::test {
namespace {

class CudaPaths : public OnTarget {
 protected:
  void SetUp() override { enter(cuda_target); }

  Random random_;
};

// The number of elements in a 16-byte pack depends on their width, so each width is tested.
constexpr std::array widths{DType::u8, DType::f16, DType::f32, DType::f64};

// The axes lie in memory in this order, fastest first, with a gap after each so that none merge.
Shape unmergeable_strides(const Shape& shape, const Shape& fastest_first) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (const std::int64_t axis : fastest_first) {
    strides[axis] = stride;
    stride = stride * shape[axis] + 1;
  }
  return strides;
}

View random_view(Random& random, DType dtype, const Shape& shape, const Shape& strides, std::int64_t margin) {
  return view_of(dtype, random_values(random, dtype, size_of(shape), Data::mixed), shape, strides, margin);
}

// Checks the call on clean data, and then with a few NaNs, of which a panic must name the first.
testing::AssertionResult agrees_with_and_without_nans(Random& random, Call call) {
  call.mode = Mode::nan_panic;
  const View& input = call.inputs[random.below(std::ssize(call.inputs))];
  testing::AssertionResult clean = agrees_without_panic(call);
  if (!clean || !format_of(input.dtype).is_float) return clean;
  const Bytes before = *input.memory;
  Values values = input.read();
  for (int i = 0; i < 3; ++i) values[random.below(std::ssize(values))] = not_a_number;
  input.write(values);
  testing::AssertionResult dirty = agrees(call);
  *input.memory = before;
  return dirty;
}

TEST_F(CudaPaths, PacksAreFullOrRaggedAtAnyAlignment) {
  for (const DType dtype : widths) {
    const std::int64_t pack = 16 / format_of(dtype).bytes;
    // A block takes 512 packs.
    for (const std::int64_t length : {pack - 1, pack, pack + 1, 256 * pack + 1, 512 * pack, 513 * pack - 1}) {
      // The three bits say which of x, y and out are misaligned.
      for (unsigned shifted = 0; shifted < 8; ++shifted) {
        const auto margin = [&](unsigned bit) { return shifted & bit ? 1 + random_.below(pack - 1) : pack; };
        ASSERT_TRUE(agrees({.op = "subtract",
                            .inputs = {random_view(random_, dtype, {length}, {}, margin(1)),
                                       random_view(random_, dtype, {length}, {}, margin(2))},
                            .out = allocate(dtype, {length}, {}, margin(4))}));
      }
    }
  }
}

TEST_F(CudaPaths, TilesAreFullOrRaggedWithEitherInputTransposed) {
  for (const Shape& shape : {Shape{15, 40}, Shape{16, 16}, Shape{17, 31}, Shape{64, 32}, Shape{32, 64},
                             Shape{63, 33}, Shape{65, 97}, Shape{130, 16}, Shape{19, 3, 35}}) {
    for (const DType dtype : widths) {
      for (unsigned orders = 1; orders < 7; ++orders) {
        const auto strides = [&](unsigned bit) {
          Shape chosen = strides_of(shape, orders & bit ? Order::f : Order::c);
          if (random_.one_in(4)) chosen[random_.below(std::ssize(shape))] *= -1;
          return chosen;
        };
        ASSERT_TRUE(agrees_with_and_without_nans(
            random_, {.op = "subtract",
                      .inputs = {random_view(random_, dtype, shape, strides(1), 1),
                                 random_view(random_, dtype, shape, strides(2), 0)},
                      .out = allocate(dtype, shape, strides(4), 3)}));
      }
    }
  }
}

TEST_F(CudaPaths, ATransposedInputMeetsANumberARowAColumnAndItself) {
  const Shape shape{70, 70};
  for (const DType dtype : widths) {
    const View turned = random_view(random_, dtype, shape, {1, 70}, 0);
    const View out = allocate(dtype, shape);
    const std::string op = "subtract";
    for (const bool first : {true, false}) {
      EXPECT_TRUE(agrees({.op = op, .inputs = {turned}, .number = NumberOperand{3, first}, .out = out}));
    }
    EXPECT_TRUE(agrees({.op = op, .inputs = {turned, random_view(random_, dtype, {70}, {}, 0)}, .out = out}));
    EXPECT_TRUE(
        agrees({.op = op, .inputs = {random_view(random_, dtype, {70, 1}, {}, 0), turned}, .out = out}));
    View straight = turned;
    straight.strides = {70, 1};
    EXPECT_TRUE(agrees({.op = op, .inputs = {straight, turned}, .out = straight}));
  }
}

TEST_F(CudaPaths, ManyAxesThatDoNotMergeAreAllWalked) {
  for (const Shape& shape : {Shape{2, 3, 2, 3, 2, 5}, Shape{17, 2, 2, 3, 2, 2, 18}, Shape(13, 2)}) {
    Shape forwards(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) forwards[axis] = axis;
    const Shape backwards(forwards.rbegin(), forwards.rend());
    const View x = random_view(random_, DType::f32, shape, unmergeable_strides(shape, forwards), 1);
    const View y = random_view(random_, DType::f32, shape, unmergeable_strides(shape, backwards), 1);
    const View out = allocate(DType::f32, shape, y.strides, 2);
    for (const std::vector<View>& inputs : {std::vector{x, y}, {y, y}}) {
      EXPECT_TRUE(agrees_with_and_without_nans(random_, {.op = "subtract", .inputs = inputs, .out = out}));
    }

    Shape every_other;
    for (std::int64_t axis = 0; axis < std::ssize(shape); axis += 2) every_other.push_back(axis);
    for (const Shape& axes : {forwards, every_other, Shape{1}, Shape{-1}}) {
      for (const char* name : {"sum", "argmax"}) {
        for (const View& input : {x, y}) {
          EXPECT_TRUE(agrees_with_and_without_nans(random_, {.op = name, .inputs = {input}, .axes = axes}));
        }
      }
    }
  }
}

TEST_F(CudaPaths, AConditionMayHaveAnyNumberOfIntervals) {
  for (const DType dtype : {DType::u8, DType::f32}) {
    Values values(std::size_t{37} * 41);
    for (Real& value : values) value = random_.below(256);
    const auto equal_to = [](int value) {
      return Predicate{cond::equal(value), [=](Real x) { return x == value; }, std::to_string(value)};
    };
    Predicate evens = equal_to(0);
    for (int intervals = 2; intervals <= 128; ++intervals) {
      evens = either(evens, equal_to(2 * (intervals - 1)));
      if (intervals > 5 && intervals % 32 > 1) continue;
      for (const Predicate& predicate : {evens, opposite(evens)}) {
        const View x = view_of(dtype, values, {37, 41}, random_.pick({Shape{41, 1}, Shape{1, 37}}));
        ASSERT_TRUE(agrees({.op = "match",
                            .inputs = {x},
                            .predicate = predicate,
                            .out = allocate(DType::boolean, x.shape)}));
        ASSERT_TRUE(agrees({.op = "count", .inputs = {x}, .predicate = predicate, .axes = Shape{0}}));
      }
    }
  }
}

TEST_F(CudaPaths, AResultHasFromOneThreadToManyBlocksAlongAndAcrossMemory) {
  for (const DType dtype : {DType::u8, DType::f32}) {
    for (const std::int64_t results : {1, 2, 3, 31, 33, 257, 1000}) {
      for (const std::int64_t length : {1, 2, 5, 16, 63, 130, 515, 4097, 40001}) {
        if (results * length > 150000) continue;
        for (const Order order : {Order::c, Order::f}) {
          const Shape shape{results, length};
          const View x = random_view(random_, dtype, shape, strides_of(shape, order), random_.below(2));
          const std::string op = random_.pick({"sum", "var", "argmax"});
          ASSERT_TRUE(agrees_with_and_without_nans(
              random_, {.op = op, .inputs = {x}, .axes = Shape{1}, .ddof = takes_ddof(op) ? 0 : 1}));
        }
      }
    }
  }
}

// Across memory a result has few threads in each block, so here the blocks' results need two passes to join.
TEST_F(CudaPaths, AThirdPassJoinsTheSecondsResults) {
  const View x = random_view(random_, DType::f64, {8501, 65}, {}, 0);
  for (const char* name : {"var", "argmax"}) {
    EXPECT_TRUE(agrees_with_and_without_nans(random_, {.op = name, .inputs = {x}, .axes = Shape{0}}));
  }
}

TEST_F(CudaPaths, RandomCallsPanicLateAsTheyWouldAtOnce) {
  cuda::set_sync(false);
  for (const char* name : {"subtract", "match", "sum", "var", "argmax", "count"}) {
    for_all(name, 150, [&](Random& random) {
      const DType dtype = random.pick({DType::u8, DType::f32});
      Call call = random_call(random, name, dtype, random_budget(random, 5600));
      call.mode = random.pick({Mode::disabled, Mode::any_panic, Mode::all | Mode::any_panic});
      EXPECT_TRUE(agrees(call));
    });
  }
  profiler::reset();
}

// On a card, this runs the instructions that the fake CUDA imitates. Half of the products are ties.
TEST_F(CudaPaths, Every16BitValueIsMultipliedAndRoundedToEven) {
  Values patterns(65536);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (const DType dtype : {DType::f16, DType::bf16}) {
    View x = vector_of(DType::u16, patterns);
    x.dtype = dtype;
    Values wanted = x.read();
    for (Real& value : wanted) value = round_to(dtype, value * 1.5);
    const auto scale = [](const Array& a) { return a * 1.5; };
    EXPECT_TRUE(holds(scale(x.array()), dtype, wanted));
    EXPECT_TRUE(holds(fuse(scale)(x.array()), dtype, wanted));
  }
}

// A reduction takes this many arrays in pieces. They differ in width, and those that repeat end within a
// pack.
TEST_F(CudaPaths, AFusedChainTakesPacksOfAnyWidthAndAlignmentAcrossTheEndsOfRows) {
  const auto chain = [](const Array& x, const Array& bytes, const Array& row, const Array& column,
                        const Array& wide) {
    return (x * bytes.astype(DType::f32) + row) * column - wide.astype(DType::f32);
  };
  const auto total = [&](const Array& x, const Array& bytes, const Array& row, const Array& column,
                         const Array& wide) { return sum(chain(x, bytes, row, column, wide)); };
  for (const std::int64_t length : {1, 3, 16, 31, 64, 259}) {
    for (const std::int64_t margin : {0, 1}) {
      const auto draw = [&](DType dtype, const Shape& shape) {
        Values values(size_of(shape));
        for (Real& value : values) value = random_.below(8);
        return view_of(dtype, values, shape, {}, margin);
      };
      const Shape shape{9, length};
      const std::array in{draw(DType::f32, shape), draw(DType::u8, shape), draw(DType::f32, {length}),
                          draw(DType::f32, {9, 1}), draw(DType::f64, shape)};
      const std::array values{in[0].read(), in[1].read(), in[2].read(), in[3].read(), in[4].read()};
      Values wanted(size_of(shape));
      for (std::int64_t i = 0; i < size_of(shape); ++i)
        wanted[i] =
            (values[0][i] * values[1][i] + values[2][i % length]) * values[3][i / length] - values[4][i];
      const std::array a{in[0].array(), in[1].array(), in[2].array(), in[3].array(), in[4].array()};
      const Array padded = zeros({9, length + 4}, {.dtype = DType::f32});
      const Array out = padded.slice(1, {.stop = length});
      EXPECT_TRUE(holds(fuse(chain)(a[0], a[1], a[2], a[3], a[4], {.out = out}), DType::f32, wanted));
      EXPECT_EQ(padded.slice(1, {.start = length}).to_vector<float>(), std::vector<float>(36));
      EXPECT_EQ(fuse(total)(a[0], a[1], a[2], a[3], a[4]).item<double>(),
                std::accumulate(wanted.begin(), wanted.end(), Real{0}));
    }
  }
}

// With the identity for factors, getrs only swaps. Unlike getrf's, these pivots name earlier rows too.
TEST_F(CudaPaths, RowsAreSwappedAsIfInTurnByAnyPivots) {
  constexpr std::int64_t items = 2;
  for (const auto& [rows, columns] : {std::pair{1, 1}, {5, 40}, {270, 3}}) {
    std::vector<std::int64_t> pivots(items * rows);
    for (std::int64_t& pivot : pivots) pivot = random_.below(rows);
    std::vector<double> before(items * rows * columns);
    std::iota(before.begin(), before.end(), 1);
    const Array identity = eye(rows, {.dtype = DType::f64}).broadcast_to({items, rows, rows});
    for (const bool trans : {false, true}) {
      std::vector<double> wanted = before;
      for (std::int64_t turn = 0; turn < items * rows; ++turn) {
        const std::int64_t row = trans ? items * rows - 1 - turn : turn;
        for (std::int64_t column = 0; column < columns; ++column)
          std::swap(wanted[row * columns + column],
                    wanted[(row / rows * rows + pivots[row]) * columns + column]);
      }
      const Array by_rows = array(before, {items, rows, columns});
      for (const Array& b : {by_rows.copy(), by_rows.swapaxes(1, 2).copy().swapaxes(1, 2)}) {
        linalg::getrs(identity, array(pivots, {items, rows}), b, {.trans = trans, .out = b});
        EXPECT_EQ(b.to_vector<double>(), wanted) << rows << " rows";
      }
    }
  }
}

// No float is added atomically, so the order in which blocks happen to run doesn't show.
TEST_F(CudaPaths, ReducedBitsAreTheSameEachTime) {
  const Array x = random_view(random_, DType::f32, {700, 900}, {}, 0).array();
  for (const Axes& axes : {Axes{}, Axes{0}, Axes{1}}) {
    const Bytes total = bytes_of(sum(x, {.axes = axes}));
    const Bytes spread = bytes_of(var(x, {.axes = axes}));
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(bytes_of(sum(x, {.axes = axes})) == total);
      EXPECT_TRUE(bytes_of(var(x, {.axes = axes})) == spread);
    }
  }
}

}  // namespace
}  // namespace opx::test
