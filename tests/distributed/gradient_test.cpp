#include "ranks.hpp"

namespace opx::test {
namespace {

TEST(Gradients, AddUpDenselyInTheHeaderAndBeyondIt) {
  for (const DType dtype : {DType::f16, DType::f32, DType::f64, DType::c64}) {
    for (const std::int64_t size : {0, 103, 206, 207, 5000}) {
      const Array x = full({size}, own_rank() + 1, {.dtype = dtype});
      EXPECT_TRUE(same(mpi::sum_over_ranks(all_ranks(), x),
                       full({size}, rank_count() * (rank_count() + 1) / 2, {.dtype = dtype})));
      EXPECT_TRUE(same(x, full({size}, own_rank() + 1, {.dtype = dtype})));
    }
  }
}

TEST(Gradients, TakeOneStepAndKeepTheResidualInAnyLayout) {
  for (const mpi::Encoding encoding :
       {mpi::Encoding::threshold, mpi::Encoding::bitmap, mpi::Encoding::shorter}) {
    const Array residual = array<float>({2.5, 0.25, -1, 0, 0, own_rank() == 0 ? 1.5F : 0}, {2, 3})
                               .copy(own_rank() % 2 == 0 ? Order::c : Order::f);
    const auto ranks = static_cast<float>(rank_count());
    EXPECT_TRUE(same(mpi::exchange_gradient(all_ranks(), residual, 1, {encoding}).sum,
                     array<float>({ranks, 0, -ranks, 0, 0, 1}, {2, 3})));
    EXPECT_TRUE(same(residual, array<float>({1.5, 0.25, 0, 0, 0, own_rank() == 0 ? 0.5F : 0}, {2, 3})));
  }
}

TEST(Gradients, AtOnePercentTakeLittleMoreOfTheBytes) {
  const Array residual = zeros({100'000});
  residual.slice(0, {.start = own_rank(), .step = 100}).assign(1);
  const auto [total, sent_bytes] = mpi::exchange_gradient(all_ranks(), residual, 1);
  EXPECT_EQ(sent_bytes, 4 * (4 + 1000));
  EXPECT_EQ(sum(total).item<int>(), 1000 * rank_count());
}

TEST(Gradients, StayWholeIfAnotherRankFails) {
  const Array residual = ones({8});
  const int threshold = is_last() ? -1 : 1;
  EXPECT_THAT(message_of<ConfigError>([&] { mpi::exchange_gradient(all_ranks(), residual, threshold); }),
              testing::HasSubstr("threshold is -1"));
  EXPECT_TRUE(same(residual, ones({8})));
}

TEST(Gradients, PanicOnEveryRankForANanOnOneAndStayWhole) {
  const Array residual = array<float>({2, 2, is_last() ? NAN : 0});
  const Array before = residual.copy();
  const ModeScope scope(Mode::any_panic);
  EXPECT_THAT(message_of<Panic>([&] { mpi::exchange_gradient(all_ranks(), residual, 1); }),
              testing::HasSubstr("x[2] = nan"));
  EXPECT_TRUE(same(residual, before));
}

}  // namespace
}  // namespace opx::test
