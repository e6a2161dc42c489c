#include "ops/support/random.hpp"
#include "ops/support/targets.hpp"
#include "ops/support/verdict.hpp"
#include "opx/opx.hpp"

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Elementwise);

TEST_P(Elementwise, MatchesTheReferenceOnAnyLayoutAndOverlap) {
  Random random;
  // The budget grows, so that the first failure is a small one.
  for (std::int64_t trial = 0; trial < 120; ++trial) {
    for (const Op& op : elementwise_ops()) {
      for (const DType dtype : all_dtypes) {
        if (op.accepts(dtype)) {
          ASSERT_TRUE(agrees(random_call(random, op, dtype, 4 + trial * trial / 4)));
        }
      }
    }
  }
}

TEST_P(Elementwise, RefusesOtherDTypesAndWritesNothing) {
  Random random;
  for (const Op& op : elementwise_ops()) {
    for (const DType dtype : all_dtypes) {
      for (int trial = 0; trial < 10 && !op.accepts(dtype); ++trial) {
        ASSERT_TRUE(agrees(random_call(random, op, dtype, 40)));
      }
    }
  }
}

TEST_P(Elementwise, RefusesOperandsOfTwoDTypes) {
  for (const Op& op : elementwise_ops()) {
    if (op.arity() != 2) continue;
    for (const DType first : all_dtypes) {
      for (const DType second : all_dtypes) {
        Call call = call_on(op, {vector_of(first, {1, 1}), vector_of(second, {1, 1})});
        call.out = allocate(first, {2});
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(Elementwise, HandlesEveryPairOfEdgeValues) {
  for (const Op& op : elementwise_ops()) {
    for (const DType dtype : all_dtypes) {
      if (!op.accepts(dtype)) continue;
      const Values& edges = edge_values(dtype);
      const View x = vector_of(dtype, edges);
      if (op.arity() == 1) {
        EXPECT_TRUE(agrees(call_on(op, {x})));
        continue;
      }
      for (const Real edge : edges) {
        ASSERT_TRUE(agrees(call_on(op, {x, vector_of(dtype, Values(edges.size(), edge))})));
        ASSERT_TRUE(agrees({.op = op, .inputs = {x}, .number = NumberOperand{edge}}));
        // One at a time, since a single zero among integer divisors refuses them all.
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
    for (const Op& op : elementwise_ops()) {
      if (op.arity() == 2) {
        EXPECT_TRUE(agrees(call_on(op, {column, nonzero})));
      }
    }
  }
}

TEST_P(Elementwise, WrapsAtTheLeastInteger) {
  for (const DType dtype : {DType::i8, DType::i16, DType::i32, DType::i64}) {
    const Values least(67, format_of(dtype).lowest);
    const Array x = vector_of(dtype, least).array();
    EXPECT_TRUE(holds(opx::abs(x), dtype, least));
    EXPECT_TRUE(holds(-x, dtype, least));
    EXPECT_TRUE(holds(x / -1, dtype, least));
    EXPECT_TRUE(holds(x - 1, dtype, Values(67, format_of(dtype).highest)));
  }
}

TEST_P(Elementwise, RefusesAZeroDivisorAtAnyPositionAndWritesNothing) {
  constexpr std::int64_t length = 5003;
  for (const DType dtype : integer_dtypes) {
    for (const std::int64_t position : {0, 1, 63, 64, 4096, 5002}) {
      Values divisors(length, 3);
      divisors[position] = 0;
      const View x = vector_of(dtype, Values(length, 100));
      Call call = call_on(op_named("divide"), {x, view_of(dtype, divisors, {length}, {position % 2 + 1})});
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
  const Array x = view_of(DType::f32, {1, 2, 3, 4, 5, 6}, {2, 3}).array();
  const auto expect_refusal = [&]<class Refusal>(const View& out) {
    Mirror mirror;
    EXPECT_THROW(negative(x, {.out = mirror.array(out)}), Refusal) << out.text();
    EXPECT_THROW(add(x, x, {.out = mirror.array(out)}), Refusal) << out.text();
    mirror.copy_back();
    EXPECT_EQ(*out.memory, Bytes(out.memory->size(), filler)) << out.text();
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
  Call call = plain_call(random, op_named("add"), DType::f32, {2, 3});
  call.out = allocate(DType::f32, {2, 3}, {3, 2});
  EXPECT_TRUE(agrees(call));
}

TEST_P(Elementwise, GivesFOrderOnlyIfAllFullSizedOperandsHaveIt) {
  const Array c = allocate(DType::i32, {3, 4}, {4, 1}).array();
  const Array f = allocate(DType::i32, {3, 4}, {1, 3}).array();
  const Array row = allocate(DType::i32, {4}).array();
  for (const Array& result : {-f, f + f, f + row, 2 * f, match(f, cond::less())}) {
    EXPECT_EQ(result.strides(), f.strides());
  }
  for (const Array& result : {-c, f + c, c + f, c + row}) EXPECT_EQ(result.strides(), c.strides());
}

}  // namespace
}  // namespace opx::test
