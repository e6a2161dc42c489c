// These tests cover the promises that scans, rearranging ops and sparse vectors share.

#include <cmath>

#include "support/profile.hpp"
#include "support/sweep/movement_support.hpp"

namespace opx::test::movement {
namespace {

using linalg::SparseVector;

OPX_SUITE_ON(each_device(), Movement, OnEachTarget);

TEST_P(Movement, CopiesNanWithoutPanicking) {
  const Array x = f32({nan, -0.0, inf, 0});
  const Array first = i64({0});
  EXPECT_EQ(panic_of(PanicOn::any,
                     [&] {
                       EXPECT_EQ(doubles(nonzero(x).at(0)), (Doubles{0, 2}));
                       EXPECT_EQ(doubles(choose(x, cond::infinite())), Doubles{inf});
                       for (const Array& moved :
                            {concatenate({x}), stack({x, x}), take(x, first), tear(x, {0}).at(0),
                             extract(x, x), linalg::to_dense(linalg::to_sparse(x))})
                         EXPECT_TRUE(std::isnan(doubles(moved).at(0)));
                     }),
            "none");
}

TEST_P(Movement, EachCallIsOneRowOfTheProfile) {
  const Array y = f32({0, 2, 0, 4});
  const Array indices = i64({3, 1}).astype(DType::u8);
  const SparseVector x{indices, f32({1, 2}), 4};
  const std::vector<std::pair<std::string, std::function<void()>>> calls{
      {"linalg.to_sparse", [&] { linalg::to_sparse(y); }},
      {"linalg.to_dense", [&] { linalg::to_dense(x); }},
      {"linalg.sparse_iamax", [&] { linalg::iamax(x); }},
      {"linalg.sparse_dot", [&] { linalg::dot(x, y); }},
      {"linalg.sparse_axpy", [&] { linalg::axpy(x, y); }},
      {"linalg.sparse_scal", [&] { linalg::scal(x); }},
      {"cumsum", [&] { cumsum(y, {.exclusive = true}); }},
      {"take", [&] { take(y, indices); }},
      {"stack",
       [&] {
         stack({y, y, y, y});
       }},
      {"choose", [&] { choose(y, cond::greater(0)); }}};
  const ModeScope recorded(Mode::operations);
  for (const auto& [name, call] : calls) {
    profiler::reset();
    call();
    const opx_test::Json table = opx_test::profile().at("ops");
    EXPECT_EQ(table.size(), 1U) << table;
    opx_test::expect_row(table, {{"name", name}, {"calls", 1}});
  }
}

OPX_SUITE_ON(std::vector{cpu_targets().front()}, MovementThreads, OnEachTarget);

TEST_P(MovementThreads, GiveTheSameBitsAndFindings) {
  constexpr std::int64_t count = 7 * 69 * 1024;  // This is enough for seven threads.
  Random random;
  Doubles numbers(count);
  Integers positions(count);
  for (std::int64_t i = 0; i < count; ++i) {
    numbers[i] = random.uniform(0.99, 1.01);
    positions[i] = i * 11 % count;
  }
  const Array x = f64(numbers);
  const Array indices = i64(positions);
  const Array mask = match(x, cond::greater(1)).reshape({-1, 69});
  const SparseVector sparse{arange(count, {.dtype = DType::i64}), x, count};
  const auto along = [&](std::int64_t columns, std::int64_t axis) {
    return cumsum(x.reshape({-1, columns}), {.axis = axis});
  };
  const std::vector<std::function<Array()>> calls{
      [&] { return cumsum(x); },        [&] { return cumprod(x, {.reverse = true}); },
      [&] { return along(3, 0); },      [&] { return along(161, 0); },
      [&] { return along(3072, 0); },   [&] { return along(3072, 1); },
      [&] { return take(x, indices); }, [&] { return nonzero(mask).at(0); },
      [&] { return extract(mask, x); }, [&] { return linalg::axpy(sparse, x); }};
  for (std::size_t i = 0; i < calls.size(); ++i) EXPECT_TRUE(bits_ignore_threads(calls[i])) << "call " << i;

  positions[100000] = positions[400000] = count;
  EXPECT_THROW_SAYING(ShapeError, take(x, i64(positions)), "indices[100000]");
  x.slice(0, {.start = count - 10, .stop = count - 9}).assign(inf);
  EXPECT_TRUE(
      says(panic_of(PanicOn::any, calls[0]), "0 NaN, 10 Inf from [" + std::to_string(count - 10) + "]"));
}

}  // namespace
}  // namespace opx::test::movement
