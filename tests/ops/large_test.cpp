#include <cmath>

#include "ops/support/random.hpp"
#include "ops/support/reference.hpp"
#include "ops/support/targets.hpp"
#include "ops/support/verdict.hpp"
#include "opx/opx.hpp"

// Sizes that cross vectors, tiles, blocks, and the thresholds for threads and for streaming stores.

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Large);

DType dtype_for(Random& random, const Op& op) {
  const DType dtype = random.one_in(2) ? random.pick(all_dtypes) : DType::f32;
  return op.accepts(dtype) ? dtype : DType::f64;
}

TEST_P(Large, EveryOpHandlesLengthsAroundEachPowerOfTwo) {
  Random random;
  for (const Op& op : all_ops()) {
    for (const std::int64_t size : {8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 65536}) {
      for (const std::int64_t length : {size - 1, size, size + 1}) {
        Call call = plain_call(random, op, dtype_for(random, op), {length}, {random.pick({1, 1, 1, 2, -1})});
        call.out = allocate(result_dtype(call), result_shape(call), {}, 1 + random.below(16));
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(Large, EveryOpHandlesRandomCallsOnSeveralThreads) {
  Random random;
  for (const Op& op : all_ops()) {
    for (const std::int64_t budget : {20000, 50000, 100000, 200000, 600000}) {
      set_threads(random.pick({2, 3, 7}));
      ASSERT_TRUE(agrees(random_call(random, op, dtype_for(random, op), budget)));
    }
  }
}

TEST_P(Large, TransposedOperandsCrossTiles) {
  Random random;
  set_threads(3);
  for (const Shape& shape : {Shape{8, 8}, Shape{15, 17}, Shape{64, 64}, Shape{65, 63}, Shape{257, 130},
                             Shape{3, 4099}, Shape{4099, 5}, Shape{33, 5, 67}}) {
    for (const DType dtype : {DType::u8, DType::i16, DType::f16, DType::f32, DType::f64}) {
      const Values x = random_values(random, dtype, size_of(shape), Data::mixed);
      const Values y = random_values(random, dtype, size_of(shape), Data::mixed);
      // One bit for the order of each of x, y and out.
      for (unsigned orders = 1; orders < 7; ++orders) {
        const auto strides = [&](unsigned bit) {
          return strides_of(shape, orders & bit ? Order::f : Order::c);
        };
        ASSERT_TRUE(
            agrees({.op = op_named("subtract"),
                    .inputs = {view_of(dtype, x, shape, strides(1)), view_of(dtype, y, shape, strides(2))},
                    .out = allocate(dtype, shape, strides(4), 3)}));
      }
    }
  }
}

// Each op and dtype has a kernel of its own for this on a GPU.
TEST_P(Large, EveryElementwiseOpTakesATransposedInputOfEveryDType) {
  Random random;
  const Shape shape{67, 35};
  for (const Op& op : elementwise_ops()) {
    for (const DType dtype : all_dtypes) {
      if (!op.accepts(dtype)) continue;
      Call call = plain_call(random, op, dtype, shape, strides_of(shape, Order::f));
      if (op.arity() == 2 && !random.one_in(3))
        call.inputs[random.below(2)] = plain_call(random, op, dtype, shape).inputs[0];
      call.out = allocate(result_dtype(call), shape, {}, 3);
      ASSERT_TRUE(agrees(call));
    }
  }
}

TEST_P(Large, BroadcastsAlongShortAndLongAxes) {
  Random random;
  set_threads(3);
  for (const std::int64_t width : {2, 3, 4, 5, 13, 1025}) {
    const std::int64_t height = 150000 / width + 1;
    const Op& op = op_named(width % 2 == 0 ? "divide" : "subtract");
    Call call = plain_call(random, op, dtype_for(random, op), {height, width});
    const View table = call.inputs[0];
    const View row = plain_call(random, op, table.dtype, {width}).inputs[0];
    const View column = plain_call(random, op, table.dtype, {height, 1}).inputs[0];
    for (const std::vector<View>& inputs : {std::vector{table, row}, {column, table}, {row, column}}) {
      call.inputs = inputs;
      ASSERT_TRUE(agrees(call));
    }
  }
}

TEST_P(Large, AnOutThatOverlapsAnInputIsRightOnSeveralThreads) {
  Random random;
  set_threads(7);
  Call call = plain_call(random, op_named("subtract"), DType::f32, {613, 613});
  call.out = call.inputs[0];
  EXPECT_TRUE(agrees(call)) << "in place";

  call.inputs[1] = call.inputs[0];
  call.inputs[1].strides = {1, 613};
  EXPECT_TRUE(agrees(call)) << "with its own transpose";

  call.inputs[1].strides = {0, 1};
  EXPECT_TRUE(agrees(call)) << "with its own first row";

  View early = plain_call(random, call.op, DType::f32, {400001}).inputs[0];
  early.shape = {400000};
  View late = early;
  late.offset += sizeof(float);
  EXPECT_TRUE(agrees({.op = call.op, .inputs = {late, early}, .out = late})) << "one element ahead";
  EXPECT_TRUE(agrees({.op = call.op, .inputs = {late, early}, .out = early})) << "one element behind";
}

TEST_P(Large, ReductionsHandleShortAxesOnEitherSide) {
  Random random;
  set_threads(3);
  for (const Op& op : reductions()) {
    for (std::int64_t width = 2; width <= 5; ++width) {
      for (const Shape& shape : {Shape{9001, width}, Shape{width, 9001}}) {
        Call call = plain_call(random, op, dtype_for(random, op), shape);
        for (const std::int64_t axis : {0, 1}) {
          call.axes = Shape{axis};
          ASSERT_TRUE(agrees(call));
        }
      }
    }
  }
}

TEST_P(Large, ReductionsOfPointsWriteOnlyTheirOut) {
  Random random;
  for (const Op& op : reductions()) {
    for (const std::int64_t points : {5, 37, 4099}) {
      for (std::int64_t width = 2; width <= 4; ++width) {
        Call call = plain_call(random, op, random.pick({DType::f32, DType::f64}), {points, width});
        call.axes = Shape{1};
        call.out = allocate(result_dtype(call), result_shape(call), {}, 1 + random.below(16));
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(Large, ReductionsCrossBlocksOverAnyAxes) {
  Random random;
  set_threads(3);
  for (const Op& op : reductions()) {
    for (const Shape& shape : {Shape{1, 70, 4099}, Shape{4099, 1, 70}, Shape{67, 65, 66}}) {
      const DType dtype = dtype_for(random, op);
      Call call = plain_call(random, op, dtype, shape, random_strides(random, shape));
      for (const Shape& axes : {Shape{0, 1}, Shape{1}, Shape{2}, Shape{0, 2}}) {
        call.axes = axes;
        if (reduced_count(call) > 1) {
          ASSERT_TRUE(agrees(call));
        }
      }
    }
  }
}

TEST_P(Large, ReductionsHandleMillionsOfElements) {
  Random random;
  set_threads(3);
  Call call = plain_call(random, op_named("sum"), DType::f32, {700001, 3});
  for (const char* name : {"sum", "var", "argmin"}) {
    call.op = op_named(name);
    for (const Shape& axes : {Shape{0}, Shape{0, 1}}) {
      call.axes = axes;
      EXPECT_TRUE(agrees(call));
    }
  }
}

TEST_P(Large, TheFirstOfEqualExtremesWinsAcrossBlocksAndThreads) {
  set_threads(7);
  constexpr std::int64_t side = 1500;
  for (const float winner : {9.0F, std::nanf("")}) {
    std::vector<float> values(side * side, 1);
    for (const std::int64_t row : {3, 700, 1499}) values[row * side + side - 1 - row] = winner;
    values[side * side - 1] = winner;
    const Array x = wrap(values.data(), {side, side});
    EXPECT_TRUE(holds(argmax(x), DType::i64, {3 * side + 1496}));
    EXPECT_TRUE(holds(argmax(x.transpose()), DType::i64, {1499}));
    EXPECT_TRUE(holds(argmin(-x.slice(1, {.step = -1})), DType::i64, {3 * side + 3}));
  }
}

// A narrow counter or total in each lane would wrap long before the end.
TEST_P(Large, NarrowIntegersAddUpWithoutWrapping) {
  set_threads(1);
  constexpr std::int64_t size = 18'000'000;
  const Array x = array(std::vector<std::uint8_t>(size, 255));
  EXPECT_TRUE(holds(sum(x), DType::u64, {255 * size}));
  EXPECT_TRUE(holds(count(x, cond::equal(255)), DType::i64, {size}));
  EXPECT_TRUE(
      holds(count(x.reshape({-1, 72}), cond::equal(255), {.axes = {0}}), DType::i64, Values(72, 250'000)));
}

template <class T>
void expect_streamed_result(std::int64_t shift) {
  constexpr std::int64_t length = (std::int64_t{33} << 20) / sizeof(T) + 5;
  constexpr T untouched = 111;
  std::vector<T> x(length);
  std::vector<T> expected(length + 32, untouched);
  for (std::int64_t i = 0; i < length; ++i) {
    x[i] = static_cast<T>(i % 47);
    expected[shift + i] = static_cast<T>(2 * (i % 47));
  }
  std::vector<T> out(length + 32, untouched);
  const Array input = wrap(x.data(), {length});
  add(input, input, {.out = wrap(out.data() + shift, {length})});
  EXPECT_TRUE(out == expected) << dtype_of<T> << " shifted by " << shift;
}

TEST_P(Large, AHugeUnalignedOutIsWrittenExactly) {
  for (const int count : {1, 3}) {
    set_threads(count);
    expect_streamed_result<std::uint8_t>(count);
    expect_streamed_result<float>(count);
    expect_streamed_result<double>(count);
  }
}

}  // namespace
}  // namespace opx::test
