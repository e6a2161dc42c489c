#include <cmath>

#include "opx/opx.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Reduce);

TEST_P(Reduce, MatchesTheReferenceOnAnyLayoutAxesAndOverlap) {
  for (const std::string& op : typical_reductions()) {
    for (const DType dtype : all_dtypes) {
      for_all(op + " of " + to_string(dtype), 120, [&](Random& random) {
        EXPECT_TRUE(agrees(random_call(random, op, dtype, random_budget(random, 3600))));
      });
    }
  }
}

TEST_P(Reduce, GivesAnyWiderDTypeAndRefusesTheRest) {
  Random random;
  for (const std::string& op : typical_reductions()) {
    if (!takes_dtype_option(op)) continue;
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
  for (const std::string& op : typical_reductions()) {
    for (const DType dtype : all_dtypes) {
      for (const Shape& axes : {Shape{0}, Shape{1}, Shape{0, 2}, Shape{1, 2}, Shape{0, 1, 2}, Shape{}}) {
        Call call{op, {allocate(dtype, {3, 0, 2})}};
        call.axes = axes;
        call.out = allocate(result_dtype(call), result_shape(call));
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(Reduce, SeesAnOutlierAtEveryPosition) {
  constexpr std::int64_t length = 143;  // This leaves a tail at every vector width.
  for (const std::string& op : typical_reductions()) {
    for (const DType dtype : {DType::u8, DType::i16, DType::u64, DType::f32, DType::f64}) {
      // Row p has its outlier at p, and the two layouts make each row the fast axis and then the slow one.
      const Real outlier = op.ends_with("min") || takes_condition(op) ? 0 : 100;
      Values values(length * length, 1);
      for (std::int64_t position = 0; position < length; ++position)
        values[position * (length + 1)] = outlier;
      for (const Shape& strides : {Shape{length, 1}, Shape{1, length}}) {
        Call call{op, {view_of(dtype, values, {length, length}, strides)}};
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
        EXPECT_TRUE(agrees({name, {vector_of(dtype, values)}}));
      }
    }
  }
}

TEST_P(Reduce, FindsTheFirstOfValuesThatAllEqualTheStartingPoint) {
  for (const DType dtype : all_dtypes) {
    for (const Real value : edge_values(dtype)) {
      for (const char* name : {"max", "min", "argmax", "argmin"}) {
        Call call{name, {view_of(dtype, Values(std::size_t{35} * 19, value), {35, 19})}};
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
  for (const std::string& op : typical_reductions()) {
    Call call = plain_call(random, op, DType::f32, {2, 3});
    const DType dtype = result_dtype(call);
    const auto expect_refusal = [&]<class Refusal>(std::int64_t axis, const View& out) {
      call.axes = Shape{axis};
      call.out = out;
      EXPECT_TRUE(refuses<Refusal>(call));
    };
    expect_refusal.operator()<ShapeError>(2, allocate(dtype, {3}));
    expect_refusal.operator()<ShapeError>(-3, allocate(dtype, {2}));
    expect_refusal.operator()<ShapeError>(0, allocate(dtype, {2}));
    expect_refusal.operator()<ShapeError>(0, allocate(dtype, {1, 3}));
    expect_refusal.operator()<ShapeError>(0, allocate(dtype, {3}, {0}));
    expect_refusal.operator()<DTypeError>(0, allocate(DType::f64, {3}));
  }
}

TEST_P(Reduce, MaxAndArgmaxAgreeAboutANanAtEveryPosition) {
  for (std::size_t position = 0; position < 70; ++position) {
    Values values(70);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = i;
    values[position] = not_a_number;
    const Array x = vector_of(DType::f32, values).array();
    EXPECT_TRUE(holds(max(x), DType::f32, {not_a_number})) << position;
    EXPECT_TRUE(holds(min(x), DType::f32, {not_a_number})) << position;
    EXPECT_TRUE(holds(argmax(x), DType::i64, {static_cast<Real>(position)}));
    EXPECT_TRUE(holds(argmin(x), DType::i64, {static_cast<Real>(position)}));
  }
  const Array table = array<float>({4, NAN, 1, NAN, 2, 8, 6, NAN, 3}, {3, 3});
  EXPECT_TRUE(holds(max(table, {.axes = {0}}), DType::f32, {not_a_number, not_a_number, 8}));
  EXPECT_TRUE(holds(argmax(table, {.axes = {0}}), DType::i64, {1, 0, 1}));
}

TEST_P(Reduce, ReductionsHandleShortAxesOnEitherSide) {
  Random random;
  set_threads(3);
  for (const std::string& op : typical_reductions()) {
    for (std::int64_t width = 2; width <= 5; ++width) {
      for (const Shape& shape : {Shape{9001, width}, Shape{width, 9001}}) {
        Call call = plain_call(random, op, random_dtype(random, op), shape);
        for (const std::int64_t axis : {0, 1}) {
          call.axes = Shape{axis};
          ASSERT_TRUE(agrees(call));
        }
      }
    }
  }
}

TEST_P(Reduce, ReductionsOfPointsWriteOnlyTheirOut) {
  Random random;
  for (const std::string& op : typical_reductions()) {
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

TEST_P(Reduce, ReductionsCrossBlocksOverAnyAxes) {
  Random random;
  set_threads(3);
  for (const std::string& op : typical_reductions()) {
    for (const Shape& shape : {Shape{1, 70, 4099}, Shape{4099, 1, 70}, Shape{67, 65, 66}}) {
      const DType dtype = random_dtype(random, op);
      Call call = plain_call(random, op, dtype, shape, random_strides(random, shape));
      for (const Shape& axes : {Shape{0, 1}, Shape{1}, Shape{2}, Shape{0, 2}}) {
        call.axes = axes;
        if (size_of(result_shape(call)) < size_of(shape)) {
          ASSERT_TRUE(agrees(call));
        }
      }
    }
  }
}

TEST_P(Reduce, ReductionsHandleMillionsOfElements) {
  Random random;
  set_threads(3);
  Call call = plain_call(random, "sum", DType::f32, {700001, 3});
  for (const char* name : {"sum", "var", "argmin"}) {
    call.op = name;
    for (const Shape& axes : {Shape{0}, Shape{0, 1}}) {
      call.axes = axes;
      EXPECT_TRUE(agrees(call));
    }
  }
}

TEST_P(Reduce, TheFirstOfEqualExtremesWinsAcrossBlocksAndThreads) {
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
TEST_P(Reduce, NarrowIntegersAddUpWithoutWrapping) {
  set_threads(1);
  constexpr std::int64_t size = 18'000'000;
  const Array x = array(std::vector<std::uint8_t>(size, 255));
  EXPECT_TRUE(holds(sum(x), DType::u64, {255 * size}));
  EXPECT_TRUE(holds(count(x, cond::equal(255)), DType::i64, {size}));
  EXPECT_TRUE(
      holds(count(x.reshape({-1, 72}), cond::equal(255), {.axes = {0}}), DType::i64, Values(72, 250'000)));
}

bool too_slow_for_billions(std::int64_t target) {
  if (target == cuda_target) return opx_test::gpu_is_fake();
  return sanitized() || target == HWY_SCALAR || target == HWY_EMU128;
}

TEST_P(Reduce, ACountIsNotKeptIn32Bits) {
  if (too_slow_for_billions(GetParam()))
    GTEST_SKIP() << "Billions of elements need a real GPU, or vectors and no sanitizer.";
  const Array x = array<std::uint8_t>({3}).broadcast_to({4'294'967'301});
  EXPECT_TRUE(holds(sum(x), DType::u64, {12'884'901'903}));
  EXPECT_TRUE(holds(count(x, cond::greater(2)), DType::i64, {4'294'967'301}));
}

TEST_P(Reduce, AnIndexIsNotKeptIn32Bits) {
  if (too_slow_for_billions(GetParam()))
    GTEST_SKIP() << "Billions of elements need a real GPU, or vectors and no sanitizer.";
  const Array x = array<std::uint8_t>({0, 0, 9}, {3, 1}).broadcast_to({3, 1'100'000'000});
  EXPECT_TRUE(holds(max(x), DType::u8, {9}));
  EXPECT_TRUE(holds(argmax(x), DType::i64, {2'200'000'000}));
}

}  // namespace
}  // namespace opx::test
