#include "ops/support/random.hpp"
#include "ops/support/reference.hpp"
#include "ops/support/targets.hpp"
#include "ops/support/verdict.hpp"
#include "opx/opx.hpp"

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Reduce);

TEST_P(Reduce, MatchesTheReferenceOnAnyLayoutAxesAndOverlap) {
  Random random;
  // The budget grows, so that the first failure is a small one.
  for (std::int64_t trial = 0; trial < 120; ++trial) {
    for (const Op& op : reductions()) {
      for (const DType dtype : all_dtypes) {
        ASSERT_TRUE(agrees(random_call(random, op, dtype, 4 + trial * trial / 4)));
      }
    }
  }
}

TEST_P(Reduce, GivesAnyWiderDTypeAndRefusesTheRest) {
  Random random;
  for (const Op& op : reductions()) {
    if (!op.has_dtype_option()) continue;
    for (const DType input : all_dtypes) {
      Call call = plain_call(random, op, input, {3, 5});
      call.axes = Shape{1};
      for (const DType result : all_dtypes) {
        if (input == DType::boolean && result == DType::boolean) continue;  // A sum in bool is left open.
        call.dtype = result;
        call.out = allocate(result, {3});
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(Reduce, OverNothingGivesTheIdentityOrRefuses) {
  for (const Op& op : reductions()) {
    for (const DType dtype : all_dtypes) {
      for (const Shape& axes : {Shape{0}, Shape{1}, Shape{0, 2}, Shape{1, 2}, Shape{0, 1, 2}, Shape{}}) {
        Call call = call_on(op, {allocate(dtype, {3, 0, 2})});
        call.axes = axes;
        call.out = allocate(result_dtype(call), result_shape(call));
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(Reduce, SeesAnOutlierAtEveryPosition) {
  constexpr std::int64_t length = 143;  // Leaves a tail at every vector width.
  for (const Op& op : reductions()) {
    for (const DType dtype : {DType::u8, DType::i16, DType::u64, DType::f32, DType::f64}) {
      // Row p has its outlier at p, and the two layouts make each row the fast axis and then the slow one.
      const Real outlier = op.name.ends_with("min") || op.has_condition() ? 0 : 100;
      Values values(length * length, 1);
      for (std::int64_t position = 0; position < length; ++position)
        values[position * (length + 1)] = outlier;
      for (const Shape& strides : {Shape{length, 1}, Shape{1, length}}) {
        Call call = call_on(op, {view_of(dtype, values, {length, length}, strides)});
        call.axes = Shape{1};
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(Reduce, TellsNeighbouringIntegersApartAtTheEndsOfTheirRange) {
  Random random;
  for (const DType dtype : integer_dtypes) {
    for (const Real base : {format_of(dtype).lowest, format_of(dtype).highest - 3}) {
      Values values(201);
      for (Real& value : values) value = base + random.below(4);
      for (const char* name : {"max", "min", "argmax", "argmin", "sum", "norm_max", "norm1", "mean"}) {
        EXPECT_TRUE(agrees(call_on(op_named(name), {vector_of(dtype, values)})));
      }
    }
  }
}

TEST_P(Reduce, FindsTheFirstOfValuesThatAllEqualTheStartingPoint) {
  for (const DType dtype : all_dtypes) {
    for (const Real value : edge_values(dtype)) {
      for (const char* name : {"max", "min", "argmax", "argmin"}) {
        Call call = call_on(op_named(name), {view_of(dtype, Values(std::size_t{35} * 19, value), {35, 19})});
        for (const Shape& axes : {Shape{0}, Shape{1}, Shape{0, 1}}) {
          call.axes = axes;
          ASSERT_TRUE(agrees(call));
        }
      }
    }
  }
}

TEST_P(Reduce, CountsAnIndexRowMajorWhateverTheLayout) {
  // In memory the 9 at [1, 0] comes first, and then the one at [0, 2].
  const Array x = view_of(DType::f32, {1, 2, 9, 9, 0, 0}, {2, 3}, {1, 2}).array();
  EXPECT_TRUE(holds(argmax(x), DType::i64, {2}));
  EXPECT_TRUE(holds(argmax(x, {.axes = {1, 0}}), DType::i64, {2}));
  EXPECT_TRUE(holds(argmin(x.slice(1, {.step = -1})), DType::i64, {3}));
}

TEST_P(Reduce, VarianceDividesByTheCountLessDdof) {
  const Array x = array<double>({1, 3, 5, 7});
  EXPECT_TRUE(holds(var(x), DType::f64, {20.0 / 3}));
  EXPECT_TRUE(holds(var(x, {.ddof = 0}), DType::f64, {5}));
  EXPECT_TRUE(holds(var(x, {.ddof = 3}), DType::f64, {20}));
  EXPECT_TRUE(holds(var(x, {.ddof = 4}), DType::f64, {not_a_number}));
  EXPECT_TRUE(holds(stddev(x, {.ddof = 5}), DType::f64, {not_a_number}));
}

TEST_P(Reduce, RefusesAxesOutsideTheRankAndAnOutThatDoesNotFit) {
  Random random;
  for (const Op& op : reductions()) {
    Call call = plain_call(random, op, DType::f32, {2, 3});
    const DType dtype = result_dtype(call);
    const auto expect_refusal = [&]<class Refusal>(std::int64_t axis, const View& out) {
      call.axes = Shape{axis};
      call.out = out;
      EXPECT_THROW(run(call), Refusal) << describe(call);
      EXPECT_EQ(*out.memory, Bytes(out.memory->size(), filler)) << describe(call);
    };
    expect_refusal.operator()<ShapeError>(2, allocate(dtype, {3}));
    expect_refusal.operator()<ShapeError>(-3, allocate(dtype, {2}));
    expect_refusal.operator()<ShapeError>(0, allocate(dtype, {2}));
    expect_refusal.operator()<ShapeError>(0, allocate(dtype, {1, 3}));
    expect_refusal.operator()<ShapeError>(0, allocate(dtype, {3}, {0}));
    expect_refusal.operator()<DTypeError>(0, allocate(DType::f64, {3}));
  }
}

}  // namespace
}  // namespace opx::test
