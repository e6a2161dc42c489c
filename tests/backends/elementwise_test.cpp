#include <array>
#include <utility>

#include "opx/opx.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Elementwise);
OPX_SUITE_ON_EACH_CPU_TARGET(ElementwiseOnCpu);

TEST_P(Elementwise, MatchesTheReferenceOnAnyLayoutAndOverlapOrRefusesTheDType) {
  for (const std::string& op : typical_elementwise_ops()) {
    for (const DType dtype : all_dtypes) {
      for_all(op + " of " + to_string(dtype), takes(op, dtype) ? 120 : 10, [&](Random& random) {
        EXPECT_TRUE(agrees(random_call(random, op, dtype, random_budget(random, 3600))));
      });
    }
  }
}

TEST_P(Elementwise, RefusesOperandsOfTwoDTypes) {
  for (const std::string& op : typical_elementwise_ops()) {
    if (arity(op) != 2) continue;
    for (const DType first : all_dtypes) {
      for (const DType second : all_dtypes) {
        Call call{op, {vector_of(first, {1, 1}), vector_of(second, {1, 1})}};
        call.out = allocate(first, {2});
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(Elementwise, TakesEveryEdgeValueAsANumberOnEitherSide) {
  for (const std::string& op : typical_elementwise_ops()) {
    for (const DType dtype : all_dtypes) {
      if (arity(op) != 2 || !takes(op, dtype)) continue;
      const Values& edges = edge_values(dtype);
      const View x = vector_of(dtype, edges);
      for (const Real edge : edges) {
        ASSERT_TRUE(agrees({.op = op, .inputs = {x}, .number = NumberOperand{edge}}));
        // The values go in one at a time, since one zero among integer divisors makes the whole call fail.
        for (const Real other : edges) {
          ASSERT_TRUE(
              agrees({.op = op, .inputs = {vector_of(dtype, {other})}, .number = NumberOperand{edge, true}}));
        }
      }
    }
  }
}

TEST_P(Elementwise, HandlesEveryPairOfBytes) {
  for (const DType dtype : {DType::u8, DType::i8}) {
    Values all;
    for (std::uint64_t bits = 0; bits < 256; ++bits) all.push_back(from_bits(dtype, bits));
    const View column = view_of(dtype, all, {256, 1});
    const View nonzero = vector_of(dtype, Values(all.begin() + 1, all.end()));
    for (const std::string& op : typical_elementwise_ops()) {
      if (arity(op) == 2) {
        EXPECT_TRUE(agrees({op, {column, nonzero}}));
      }
    }
  }
}

TEST_P(Elementwise, RefusesAZeroDivisorAtAnyPositionAndWritesNothing) {
  constexpr std::int64_t length = 5003;
  for (const DType dtype : integer_dtypes) {
    for (const std::int64_t position : {0, 1, 63, 64, 4096, 5002}) {
      Values divisors(length, 3);
      divisors[position] = 0;
      const View x = vector_of(dtype, Values(length, 100));
      Call call{"divide", {x, view_of(dtype, divisors, {length}, {position % 2 + 1})}};
      call.out = x;
      EXPECT_TRUE(agrees(call));
    }
  }
}

TEST_P(Elementwise, RefusesANumberThatAnIntegerDTypeCannotHold) {
  for (const DType dtype : integer_dtypes) {
    const Format& format = format_of(dtype);
    const Array x = vector_of(dtype, {5, 6}).array();
    for (const Real number : {format.highest + 1, format.lowest - 1, 0.5L, infinity, not_a_number}) {
      EXPECT_THROW(add(x, number, {.out = x}), DTypeError) << dtype << " and " << number;
      EXPECT_THROW(subtract(number, x, {.out = x}), DTypeError) << dtype << " and " << number;
    }
    EXPECT_TRUE(holds(x + 2.0, dtype, {7, 8}));
  }
}

TEST_P(Elementwise, OperatorsAreTheirOps) {
  const Array x = array<double>({6, -8});
  const Array y = array<double>({3, 2});
  EXPECT_TRUE(holds(x + y, DType::f64, {9, -6}));
  EXPECT_TRUE(holds(x - y, DType::f64, {3, -10}));
  EXPECT_TRUE(holds(x * y, DType::f64, {18, -16}));
  EXPECT_TRUE(holds(x / y, DType::f64, {2, -4}));
  EXPECT_TRUE(holds(1 + x, DType::f64, {7, -7}));
  EXPECT_TRUE(holds(1 - x, DType::f64, {-5, 9}));
  EXPECT_TRUE(holds(2 * x, DType::f64, {12, -16}));
  EXPECT_TRUE(holds(24 / x, DType::f64, {4, -3}));
  x += y;
  x *= 4;
  x -= 6;
  x.slice(0, {.start = 1}) /= y.slice(0, {.stop = 1});
  EXPECT_TRUE(holds(x, DType::f64, {30, -10}));
}

TEST_P(Elementwise, RefusesShapesThatDoNotBroadcast) {
  const Array x = allocate(DType::i32, {2, 3}).array();
  for (const Shape& shape : {Shape{2}, Shape{3, 3}, Shape{0}, Shape{3, 2}, Shape{5, 4, 1}}) {
    EXPECT_THROW(add(x, allocate(DType::i32, shape).array()), ShapeError) << Dims(shape);
  }
}

TEST_P(Elementwise, RefusesAnOutThatDoesNotFitAndWritesNothing) {
  const View x = view_of(DType::f32, {1, 2, 3, 4, 5, 6}, {2, 3});
  const auto expect_refusal = [&]<class Refusal>(const View& out) {
    EXPECT_TRUE(refuses<Refusal>({.op = "negative", .inputs = {x}, .out = out}));
    EXPECT_TRUE(refuses<Refusal>({.op = "add", .inputs = {x, x}, .out = out}));
  };
  expect_refusal.operator()<DTypeError>(allocate(DType::f64, {2, 3}));
  for (const Shape& shape : {Shape{3, 2}, Shape{6}, Shape{1, 2, 3}, Shape{1, 3}}) {
    expect_refusal.operator()<ShapeError>(allocate(DType::f32, shape));
  }
  for (const Shape& strides : {Shape{0, 1}, Shape{3, 0}, Shape{1, 1}, Shape{2, 1}, Shape{-4, 2}}) {
    expect_refusal.operator()<ShapeError>(allocate(DType::f32, {2, 3}, strides));
  }
}

TEST_P(Elementwise, TakesAnOutWhoseAxesInterleaveWithoutMeeting) {
  Random random;
  Call call = plain_call(random, "add", DType::f32, {2, 3});
  call.out = allocate(DType::f32, {2, 3}, {3, 2});
  EXPECT_TRUE(agrees(call));
}

TEST_P(Elementwise, TransposedOperandsCrossTiles) {
  Random random;
  set_threads(3);
  for (const Shape& shape : {Shape{8, 8}, Shape{15, 17}, Shape{64, 64}, Shape{65, 63}, Shape{257, 130},
                             Shape{3, 4099}, Shape{4099, 5}, Shape{33, 5, 67}}) {
    for (const DType dtype : {DType::u8, DType::i16, DType::f16, DType::f32, DType::f64}) {
      const Values x = random_values(random, dtype, size_of(shape), Data::mixed);
      const Values y = random_values(random, dtype, size_of(shape), Data::mixed);
      // The three bits say which of x, y and out are in F order.
      for (unsigned orders = 1; orders < 7; ++orders) {
        const auto strides = [&](unsigned bit) {
          return strides_of(shape, orders & bit ? Order::f : Order::c);
        };
        ASSERT_TRUE(
            agrees({.op = "subtract",
                    .inputs = {view_of(dtype, x, shape, strides(1)), view_of(dtype, y, shape, strides(2))},
                    .out = allocate(dtype, shape, strides(4), 3)}));
      }
    }
  }
}

// Each op and dtype has a kernel of its own for this on a GPU.
TEST_P(Elementwise, EveryElementwiseOpTakesATransposedInputOfEveryDType) {
  Random random;
  const Shape shape{67, 35};
  for (const std::string& op : typical_elementwise_ops()) {
    for (const DType dtype : all_dtypes) {
      if (!takes(op, dtype)) continue;
      Call call = plain_call(random, op, dtype, shape, strides_of(shape, Order::f));
      if (arity(op) == 2 && !random.one_in(3))
        call.inputs[random.below(2)] = plain_call(random, op, dtype, shape).inputs[0];
      call.out = allocate(result_dtype(call), shape, {}, 3);
      ASSERT_TRUE(agrees(call));
    }
  }
}

TEST_P(Elementwise, BroadcastsAlongShortAndLongAxes) {
  Random random;
  set_threads(3);
  for (const std::int64_t width : {2, 3, 4, 5, 13, 1025}) {
    const std::int64_t height = 150000 / width + 1;
    const std::string op = width % 2 == 0 ? "divide" : "subtract";
    Call call = plain_call(random, op, random_dtype(random, op), {height, width});
    const View table = call.inputs[0];
    const View row = plain_call(random, op, table.dtype, {width}).inputs[0];
    const View column = plain_call(random, op, table.dtype, {height, 1}).inputs[0];
    for (const std::vector<View>& inputs : {std::vector{table, row}, {column, table}, {row, column}}) {
      call.inputs = inputs;
      ASSERT_TRUE(agrees(call));
    }
  }
}

// These widths lie around one and two vectors, and around the limits at which the driver joins rows.
constexpr std::array row_widths{3, 4, 7, 8, 9, 16, 17, 31, 47, 48, 255, 513, 2047};

TEST_P(ElementwiseOnCpu, BroadcastsAlongRowsOfAnyWidthAndFindsANanInThem) {
  Random random;
  for (const std::int64_t width : row_widths) {
    for (const DType dtype : {DType::f32, DType::f64, DType::i16}) {
      // One operand is a table, and the other a table, a row or a column, on either side.
      for (int form = 0; form < 6; ++form) {
        const Shape shape{random.pick({0, 100, 5000}) / width + 2, width};
        const std::string op = random.pick({"add", "subtract", "multiply", "divide", "maximum"});
        Call call = plain_call(random, op, dtype, shape, {width + random.pick({0, 0, 3}), 1});
        if (form % 3 != 0)
          call.inputs[1] =
              plain_call(random, op, dtype, form % 3 == 1 ? Shape{width} : Shape{shape[0], 1}).inputs[1];
        call.out =
            random.coin() ? call.inputs[0] : allocate(dtype, shape, {width + random.pick({0, 1}), 1}, 16);
        if (dtype != DType::i16 && random.coin()) {
          Values values = call.inputs[0].read();
          values[random.coin() ? std::ssize(values) - 1 : random.below(std::ssize(values))] = not_a_number;
          call.inputs[0].write(values);
          call.mode = Mode::nan_panic;
        }
        if (form >= 3) std::swap(call.inputs[0], call.inputs[1]);
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(ElementwiseOnCpu, CopiesPermutedAndBroadcastRowsOfAnyWidth) {
  Random random;
  for (const std::int64_t width : row_widths) {
    for (const DType dtype : {DType::u8, DType::f32, DType::f64}) {
      const Shape shape{2, width < 100 ? 19 : 3, width};
      const Values values = random_values(random, dtype, size_of(shape), Data::positive);
      View x = view_of(dtype, values, shape, {width, 2 * width, 1});
      for (const Shape& strides : {x.strides, Shape{width, 0, 1}, Shape{1, 2, 0}}) {
        x.strides = strides;
        const std::int64_t pitch = width + random.pick({0, 0, 2});
        const View z = allocate(dtype, shape, {shape[1] * pitch, pitch, 1}, 32);
        const View expected = allocate(dtype, shape, z.strides, 32);
        expected.write(x.read());
        z.array().assign(x.array());
        ASSERT_TRUE(*z.memory == *expected.memory) << x.text() << " to " << z.text();
      }
    }
  }
}

TEST_P(Elementwise, AnOutThatOverlapsAnInputIsRightOnSeveralThreads) {
  Random random;
  set_threads(7);
  Call call = plain_call(random, "subtract", DType::f32, {613, 613});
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

TEST_P(ElementwiseOnCpu, StreamsAHugeUnalignedSumWithATransposedOperand) {
  constexpr std::int64_t side = 1451;
  std::vector<double> x(side * side);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<double>(i);
  const Array table = wrap(x.data(), {side, side});
  const std::vector found = subtract(table, table.transpose()).to_vector<double>();
  std::int64_t wrong = 0;
  for (std::int64_t row = 0; row < side; ++row) {
    for (std::int64_t column = 0; column < side; ++column)
      wrong += found[row * side + column] != static_cast<double>((row - column) * (side - 1)) ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0);
}

TEST_P(Elementwise, AHugeUnalignedOutIsWrittenExactly) {
  for (const int count : {1, 3}) {
    set_threads(count);
    expect_streamed_result<std::uint8_t>(count);
    expect_streamed_result<float>(count);
    expect_streamed_result<double>(count);
  }
}

}  // namespace
}  // namespace opx::test
