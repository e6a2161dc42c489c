// With sharded indices and a plain target, scatter_add gives every rank the sum over all ranks.

#include <limits>

#include "ranks.hpp"

namespace opx::test {
namespace {

Array in_even_shares(const Array& whole) { return mpi::scatter(all_ranks(), whole); }

TEST(ShardedScatterAdd, CountsEachValueAndTheOldContentsOnce) {
  std::mt19937 engine(1);
  for (const DType dtype : {DType::i8, DType::u16, DType::i64, DType::f16, DType::f32, DType::f64}) {
    // The wider target doesn't fit the first message, and the sums of i8 wrap around.
    for (const std::int64_t width : {2, 70}) {
      const Array before = drawn(engine, {width, 5}, dtype).transpose();
      const Array indices = drawn(engine, {9, 2}, DType::i32);
      const Array values = drawn(engine, {9, 2, width}, dtype) * 30;
      const Array own_indices = unevenly(engine, indices);
      const Array own_values = mpi::with_rows(
          own_indices, values.slice(0, {mpi::first_row(own_indices),
                                        mpi::first_row(own_indices) + mpi::local(own_indices).shape()[0]}));
      const Array expected = scatter_add(before.copy(), indices, values, {.axis = 0});
      for (const auto& [where, what] : {std::pair(own_indices, own_values), std::pair(own_indices, values),
                                        std::pair(indices, own_values)}) {
        const Array target = before.copy(is_last() ? Order::f : Order::c);
        scatter_add(target, where, what, {.axis = 0});
        EXPECT_TRUE(same(target, expected)) << dtype;
      }
      EXPECT_TRUE(same(scatter_add(before.copy(), own_indices, 3), scatter_add(before.copy(), indices, 3)));
    }
  }
}

TEST(ShardedScatterAdd, RoundsOnceAndLeavesOtherElementsAlone) {
  const Array indices = in_even_shares(zeros({4}, {.dtype = DType::i64}));
  for (const std::int64_t length : {2, 300}) {
    const Array target = full({length}, -0.0);
    scatter_add(target, indices, in_even_shares(array<float>({3e38, 3e38, -3e38, -2e38})));
    EXPECT_FLOAT_EQ(target.at<float>({0}), 1e38F);
    EXPECT_TRUE(std::signbit(target.at<float>({1})));
  }
  const Array halves = full({1}, 2048, {.dtype = DType::f16});
  EXPECT_EQ(scatter_add(halves, indices, 0.5).item<int>(), 2050);
}

TEST(ShardedScatterAdd, OneRanksMistakeIsAnErrorOnAllAndWritesNothing) {
  const Array target = ones({3});
  const Array bad = mpi::from_rows(all_ranks(), array<int>({0, is_last() ? 3 : 1}));
  const std::string last_rank = "rank " + std::to_string(rank_count() - 1) + "'s part";
  EXPECT_THAT(message_of<ShapeError>([&] { scatter_add(target, bad, 1); }),
              testing::AllOf(testing::HasSubstr(last_rank), testing::HasSubstr("indices[1] is 3")));
  const Array good = minimum(bad, 2);
  EXPECT_THROW_SAYING(ShapeError, scatter_add(is_last() ? ones({1}).broadcast_to({3}) : target, good, 1),
                      last_rank);
  EXPECT_THROW_SAYING(DTypeError, scatter_add(target, good, good.astype(DType::f16)), "doesn't promote");
  EXPECT_TRUE(same(target, ones({3})));
}

TEST(ShardedScatterAdd, PanicsOnAllRanks) {
  const Array indices = in_even_shares(array<int>({1, 1, 1, 2}));
  const Array large = in_even_shares(full({4}, 2e38));
  const Array with_nan = in_even_shares(array<float>({1, 1, 1, NAN}));
  const ModeScope scope(Mode::any_panic);
  EXPECT_EQ(opx_test::panic_of([&] { scatter_add(zeros({3}), indices, large); }).index(), Dims{1});
  EXPECT_EQ(opx_test::panic_of([&] { scatter_add(zeros({3}), indices, with_nan); }).index(), Dims{2});
}

TEST(ShardedScatterAdd, PanicsForAnOldNanThatOnlyTheLastRankAddsTo) {
  const Array indices = mpi::from_rows(all_ranks(), array<int>({is_last() ? 1 : 0}));
  const ModeScope scope(Mode::any_panic);
  EXPECT_EQ(opx_test::panic_of([&] { scatter_add(array<float>({0, NAN, 0}), indices, 1); }).index(), Dims{1});
  const Array target = scatter_add(array<float>({5, 5, NAN}), indices, 1);
  EXPECT_EQ(target.at<float>({0}) + target.at<float>({1}), static_cast<float>(10 + rank_count()));
}

TEST(ShardedScatterAdd, KeepsAMaskAndNoOtherInf) {
  const float minus_inf = -std::numeric_limits<float>::infinity();
  const Array indices = in_even_shares(array<int>({0, 1, 1, 1}));
  const auto masked = [&] { return where(arange(3) == 0, minus_inf, zeros({3})); };
  const auto use = [](const Array& x) {
    const ModeScope scope(Mode::any_panic);
    const Array sum = x + 1;
    mpi::barrier(all_ranks());
  };
  for (const Mode mode : {Mode::disabled, Mode::any_panic}) {
    const ModeScope scope(mode);
    EXPECT_NO_THROW(use(scatter_add(masked(), indices, 1)));
    EXPECT_NO_THROW(use(scatter_add(zeros({3}), indices, minus_inf)));
  }
  EXPECT_THROW(use(scatter_add(masked(), indices, in_even_shares(array<float>({0, 0, 0, minus_inf})))),
               Panic);
  const ModeScope scope(Mode::any_panic);
  EXPECT_EQ(opx_test::panic_of([&] { scatter_add(masked(), indices, 2e38); }).index(), Dims{1});
  const Array wide = masked().astype(DType::f64);
  EXPECT_NO_THROW(use(scatter_add(wide, indices, 1)));
  EXPECT_EQ(opx_test::panic_of([&] { scatter_add(wide, indices, 7e307); }).index(), Dims{1});
}

}  // namespace
}  // namespace opx::test
