// What scans, rearranging ops and sparse vectors all promise.

#include <cmath>

#include "catalogue/movement_support.hpp"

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
    std::string json = profiler::report().json();
    std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
    const std::size_t begin = json.find("\"ops\":[");
    const std::string table = json.substr(begin, json.find(']', begin) - begin);
    EXPECT_TRUE(says(table, "\"name\":\"" + name + '"'));
    EXPECT_TRUE(says(table, "\"calls\":1,"));
    EXPECT_EQ(table.find('{'), table.rfind('{')) << table;
  }
}

OPX_SUITE_ON(std::vector{cpu_targets().front()}, MovementThreads, OnEachTarget);

TEST_P(MovementThreads, GiveTheSameBitsAndFindings) {
  constexpr std::int64_t count = 7 * 69 * 1024;  // Enough for seven threads.
  Trial source("cumsum", DType::f64);
  Doubles numbers(count);
  Integers positions(count);
  for (std::int64_t i = 0; i < count; ++i) {
    numbers[i] = 0.99 + static_cast<double>(source.bits() >> 11U) * 0x1p-53 / 50;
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
  for (std::size_t i = 0; i < calls.size(); ++i) {
    set_threads(1);
    const Doubles alone = doubles(calls[i]());
    for (const int threads : {2, 7}) {
      set_threads(threads);
      EXPECT_TRUE(doubles(calls[i]()) == alone) << "call " << i << " on " << threads << " threads";
    }
  }

  positions[100000] = positions[400000] = count;
  EXPECT_TRUE(says(refusal<ShapeError>([&] { take(x, i64(positions)); }), "indices[100000]"));
  x.slice(0, {.start = count - 10, .stop = count - 9}).assign(inf);
  EXPECT_TRUE(
      says(panic_of(PanicOn::any, calls[0]), "0 NaN, 10 Inf from [" + std::to_string(count - 10) + "]"));
}

}  // namespace
}  // namespace opx::test::movement
