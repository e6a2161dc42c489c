#include "opx/opx.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Conditions);

testing::AssertionResult match_and_count_agree(const View& x, const Predicate& predicate) {
  const testing::AssertionResult mask = agrees({.op = "match", .inputs = {x}, .predicate = predicate});
  return mask ? agrees({.op = "count", .inputs = {x}, .predicate = predicate}) : mask;
}

// Repeats the edge values, so that each falls in a whole vector and some fall in a tail.
View repeated_edges(DType dtype) {
  const Values& edges = edge_values(dtype);
  Values values(131);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = edges[i % edges.size()];
  return vector_of(dtype, values);
}

TEST_P(Conditions, AllSixteenAndTheirOppositesHoldBetweenEdgeValues) {
  for (const DType dtype : all_dtypes) {
    const View x = repeated_edges(dtype);
    for (const Real value : edge_values(dtype)) {
      for (const Predicate& predicate : predicates(dtype, value)) {
        ASSERT_TRUE(match_and_count_agree(x, predicate));
        ASSERT_TRUE(match_and_count_agree(x, opposite(predicate)));
      }
    }
  }
}

TEST_P(Conditions, EpsilonMayBeOfAnySize) {
  for (const DType dtype : all_dtypes) {
    const View x = repeated_edges(dtype);
    for (const Real value : edge_values(dtype)) {
      for (const double epsilon : {0.0, 0x1p-149, 0.5, 1.0, 1.5, 255.0, 0x1p31, 0x1p63, 0x1p64, 1e300}) {
        for (const Predicate& predicate : predicates(dtype, value, epsilon)) {
          if (!predicate.text.starts_with("eps_")) break;
          ASSERT_TRUE(match_and_count_agree(x, predicate));
        }
      }
    }
  }
}

TEST_P(Conditions, EpsilonSeparatesNeighbouringFloats) {
  for (const DType dtype : float_dtypes) {
    for (const Real value : {0.0L, 1.0L, -0.1L, 1e-5L, 300.0L}) {
      Values values;
      for (const Real boundary : {value - 1e-5L, value + 1e-5L}) {
        for (int step = -9; step <= 9; ++step) values.push_back(boundary + step * ulp(dtype, boundary));
      }
      for (const Predicate& predicate : predicates(dtype, value)) {
        ASSERT_TRUE(match_and_count_agree(vector_of(dtype, values), predicate));
      }
    }
  }
}

TEST_P(Conditions, JoinToAnyTree) {
  for (const DType dtype : all_dtypes) {
    for_all(to_string(dtype), 48, [&](Random& random) {
      const View x = vector_of(dtype, random_values(random, dtype, 150, Data::wild));
      EXPECT_TRUE(match_and_count_agree(x, random_predicate(random, dtype, x.read(), random.between(2, 49))));
    });
  }
}

TEST_P(Conditions, JoinUpTo256DeepOnEitherSide) {
  Values values(600);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = i;
  const Array x = vector_of(DType::f32, values).array();
  Condition left_deep = cond::equal(0);
  Condition right_deep = cond::not_equal(0);
  for (int term = 1; term < 256; ++term) {
    left_deep = left_deep || cond::equal(2 * term);
    right_deep = cond::not_equal(2 * term) && right_deep;
  }
  EXPECT_TRUE(holds(count(x, left_deep), DType::i64, {256}));
  EXPECT_TRUE(holds(count(x, right_deep), DType::i64, {600 - 256}));
}

TEST_P(Conditions, AValueIsRoundedToTheArraysDType) {
  for (const DType dtype : float_dtypes) {
    const Array x = vector_of(dtype, {0.1}).array();
    EXPECT_TRUE(holds(match(x, cond::equal(0.1)), DType::boolean, {1})) << dtype;
    EXPECT_TRUE(holds(match(x, cond::less(0.1) || cond::greater(0.1)), DType::boolean, {0})) << dtype;
  }
}

TEST_P(Conditions, AValueThatAnIntegerDTypeCannotHoldIsRefused) {
  for (const DType dtype : integer_dtypes) {
    const Array x = vector_of(dtype, {1, 2}).array();
    const Array out = array<bool>({true, false});
    const Format& format = format_of(dtype);
    for (const Real value : {format.highest + 1, format.lowest - 1, 1.5L, not_a_number}) {
      EXPECT_THROW(count(x, cond::less(value)), DTypeError) << dtype << " and " << value;
      EXPECT_THROW(match(x, cond::finite() || cond::equal(value), {.out = out}), DTypeError)
          << dtype << " and " << value;
    }
    EXPECT_TRUE(holds(out, DType::boolean, {1, 0}));
  }
}

}  // namespace
}  // namespace opx::test
