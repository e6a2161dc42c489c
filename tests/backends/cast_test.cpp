#include <cmath>

#include "opx/opx.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Cast);

constexpr std::array half_dtypes{DType::f16, DType::bf16};

testing::AssertionResult casts_correctly(const View& x, DType to) {
  const Array result = x.array().astype(to);
  Values wanted = x.read();
  for (Real& value : wanted) value = cast(x.dtype, to, value);
  EXPECT_EQ(result.shape(), Dims(x.shape));
  return holds(result, to, wanted) << ", from " << x.text();
}

// Returns the values of `from` at and around each of the points.
View around(DType from, const Values& points) {
  const Format& format = format_of(from);
  Values values;
  for (const Real point : points) {
    const Real step = format.is_float && std::isfinite(point) ? ulp(from, point) : 1;
    const Real centre = format.is_float ? point : std::trunc(point);
    for (const Real value : {centre - step, centre, centre + step}) {
      if (format.is_float || (value >= format.lowest && value <= format.highest)) values.push_back(value);
    }
  }
  return vector_of(from, values);
}

// This checks the reference's own rounding against values that follow from the formats' definitions.
TEST(ReferenceRounding, KnowsThe16BitFormats) {
  EXPECT_EQ(from_bits(DType::f16, 0x0001), 0x1p-24);
  EXPECT_EQ(from_bits(DType::f16, 0xBC01), -0x1.004p0);
  EXPECT_EQ(from_bits(DType::f16, 0x7BFF), 65504);
  EXPECT_EQ(from_bits(DType::bf16, 0x4049), 3.140625);
  EXPECT_EQ(from_bits(DType::bf16, 0xFF80), -infinity);
  EXPECT_TRUE(std::isnan(from_bits(DType::f16, 0x7C01)));
  EXPECT_EQ(round_to(DType::f16, 2049), 2048);
  EXPECT_EQ(round_to(DType::f16, 2051), 2052);
  EXPECT_EQ(round_to(DType::f16, 65519), 65504);
  EXPECT_EQ(round_to(DType::f16, 65520), infinity);
  EXPECT_EQ(round_to(DType::bf16, 257.01), 258);
}

TEST_P(Cast, MatchesTheReferenceForEveryPairOfDTypesOnAnyLayout) {
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) {
      for_all(to_string(from) + " to " + to_string(to), 24, [&](Random& random) {
        const Shape shape = random_shape(random, random_budget(random, 4400));
        const Values values =
            random_values(random, from, size_of(shape), random.pick({Data::mixed, Data::wild}));
        EXPECT_TRUE(casts_correctly(view_of(from, values, shape, random_strides(random, shape)), to));
      });
    }
  }
}

TEST_P(Cast, CopiesATransposedArrayOfEveryDType) {
  Random random;
  const Shape shape{67, 35};
  for (const DType dtype : all_dtypes) {
    const View x = view_of(dtype, random_values(random, dtype, size_of(shape), Data::wild), shape, {1, 67});
    const Array copy = x.array().copy();
    EXPECT_EQ(copy.strides(), (Dims{35, 1}));
    EXPECT_TRUE(holds(copy, dtype, x.read()));
  }
}

TEST_P(Cast, HandlesTheEdgesOfEveryDType) {
  Values points{0.5, -0.5, 0.99, -0.99, 1.5, -1.5, 2.5, 254.9};
  for (const DType dtype : all_dtypes) {
    for (const Real edge : edge_values(dtype)) points.push_back(edge);
    points.push_back(format_of(dtype).highest + 1);
  }
  for (const DType from : all_dtypes) {
    const View x = around(from, points);
    for (const DType to : all_dtypes) EXPECT_TRUE(casts_correctly(x, to));
  }
}

TEST_P(Cast, SaturatesALoneValueAmongOnesThatFit) {
  for (const DType from : {DType::f32, DType::f64}) {
    for (const DType to : integer_dtypes) {
      const Format& format = format_of(to);
      const Values points{
          format.lowest - 1, format.lowest, format.highest, format.highest + 1, -1, 0x1p31, 0x1p63,
          std::nan("")};
      for (const Real value : around(from, points).read()) {
        Values values(300, 2.75);
        values[141] = value;
        ASSERT_TRUE(casts_correctly(vector_of(from, values), to));
      }
    }
  }
}

TEST_P(Cast, HandlesEvery16BitPattern) {
  for (const DType from : {DType::f16, DType::bf16, DType::i16, DType::u16}) {
    // The values are written as bits, so that every NaN is among them.
    Values patterns(65536);
    for (std::size_t bits = 0; bits < patterns.size(); ++bits) patterns[bits] = bits;
    View x = vector_of(DType::u16, patterns);
    x.dtype = from;
    for (const DType to : all_dtypes) EXPECT_TRUE(casts_correctly(x, to));
  }
}

TEST_P(Cast, KeepsANanWhosePayloadIsCutOff) {
  View f32 = vector_of(DType::u32, Values(67, 0x7F800001));
  View f64 = vector_of(DType::u64, Values(67, 0xFFF0000000000001));
  f32.dtype = DType::f32;
  f64.dtype = DType::f64;
  for (const DType to : all_dtypes) {
    EXPECT_TRUE(casts_correctly(f32, to));
    EXPECT_TRUE(casts_correctly(f64, to));
  }
}

// An f64 one step from a tie would land on it if it went through f32 first.
TEST_P(Cast, RoundsOnceAndToEvenAtEvery16BitTie) {
  for (const DType to : half_dtypes) {
    Values ties;
    for (std::uint64_t bits = 0; bits < 65536; ++bits) {
      const Real value = from_bits(to, bits);
      if (std::isfinite(value)) ties.push_back(value + std::copysign(ulp(to, value) / 2, value));
    }
    for (const DType from : {DType::f32, DType::f64}) EXPECT_TRUE(casts_correctly(around(from, ties), to));
  }
}

// An integer next to a tie would land on it if it went through f64 or f32 first.
TEST_P(Cast, RoundsWideIntegersOnceAndToEven) {
  Random random;
  for (const DType from : {DType::i32, DType::u32, DType::i64, DType::u64}) {
    for (const DType to : float_dtypes) {
      Values ties;
      for (const Real integer : random_values(random, from, 4000, Data::wild)) {
        const Real value = round_to(to, integer);
        ties.push_back(std::isfinite(value) ? value + ulp(to, value) / 2 : integer);
      }
      EXPECT_TRUE(casts_correctly(around(from, ties), to));
    }
  }
}

TEST_P(Cast, HandlesLargeArraysOnSeveralThreads) {
  Random random;
  set_threads(3);
  const Shape shape{601, 523};
  for (const DType from : {DType::u8, DType::f16, DType::f32, DType::i64}) {
    const Values values = random_values(random, from, size_of(shape), Data::mixed);
    for (const Shape& strides : {Shape{523, 1}, Shape{-1, 602}}) {
      const View x = view_of(from, values, shape, strides);
      EXPECT_TRUE(casts_correctly(x, DType::i16));
      EXPECT_TRUE(casts_correctly(x, DType::f64));
    }
  }
}

}  // namespace
}  // namespace opx::test
