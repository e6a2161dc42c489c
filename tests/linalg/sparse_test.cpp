#include <numeric>

#include "support/sweep/movement_support.hpp"

namespace opx::test::movement {
namespace {

using linalg::SparseVector;

OPX_SUITE_ON(each_device(), SparseVectors, OnEachTarget);

TEST_P(SparseVectors, IamaxGivesThePositionInTheFullVector) {
  constexpr std::int64_t far = (std::int64_t{1} << 40) + 1;
  struct Case {
    Integers indices;
    Doubles values;
    std::int64_t position;
  };
  const std::vector<Case> cases{{{3, 7, far}, {1, -2, 5}, far},
                                {{9, 4, 6}, {-5, 1, 5}, 6},
                                {{8, 2, 5}, {nan, inf, nan}, 5},
                                {{4, 6}, {0, -0.0}, 0},
                                {{}, {}, 0},
                                {{4, 6}, {0, 0x1p-24}, 6}};
  for (const DType dtype : {DType::f16, DType::f32, DType::f64}) {
    for (const auto& [indices, values, position] : cases)
      EXPECT_EQ(linalg::iamax(SparseVector{i64(indices), f64(values).astype(dtype), far + 1}), position)
          << dtype;
  }
  EXPECT_THROW_SAYING(ShapeError, linalg::iamax(SparseVector{i64({}), f32({}), 0}), "of nothing");
}

TEST_P(SparseVectors, EveryRoutineRefusesBadIndicesWithNothingWritten) {
  const Array y = f32({7, 7, 7, 7, 7});
  const Array values = f32({1, 2, 3});
  Integers changed{0, 2, 4};
  const SparseVector once_good{wrap(changed.data(), {3}), values, 5};
  EXPECT_EQ(linalg::dot(once_good, y).item<double>(), 42);
  changed[2] = 5;
  const std::vector<std::pair<SparseVector, const char*>> cases{
      {once_good, "indices[2] is 5, but the vector's length is 5"},
      {{i64({-1, 2, 3}), values, 5}, "indices[0] is -1"},
      {{i64({0, 1, -1}).astype(DType::u64), values, 5}, "is 18446744073709551615"},
      {{i64({1, 3, 3}), values, 5}, "indices[1] and indices[2] are both 3"},
      {{i64({4, 0, 4}), values, 5}, "indices[0] and indices[2] are both 4"},
      {{i64({1, 2}), values, 5}, "vectors of one size"},
      {{i64({0, 1, 2}), values, -1}, "length is -1"}};
  const std::vector<std::function<void(const SparseVector&)>> routines{
      [&](const SparseVector& x) { linalg::to_dense(x, {.out = y}); },
      [&](const SparseVector& x) { linalg::axpy(x, y, {.out = y}); },
      [&](const SparseVector& x) { linalg::scal(x, {.alpha = 2, .out = values}); },
      [&](const SparseVector& x) { linalg::dot(x, y); },
      [](const SparseVector& x) { linalg::asum(x); },
      [](const SparseVector& x) { linalg::nrm2(x); },
      [](const SparseVector& x) { linalg::iamax(x); }};
  for (const auto& bad : cases) {
    for (const auto& routine : routines) EXPECT_THROW_SAYING(ShapeError, routine(bad.first), bad.second);
  }
  EXPECT_THROW_SAYING(ShapeError, linalg::dot({i64({0, 1, 5}), values, 6}, y), "y is [5]");
  EXPECT_THROW_SAYING(ShapeError, linalg::to_sparse(y.reshape({5, 1})), "must be a vector");
  EXPECT_THROW_SAYING(ConfigError, execute("linalg.to_dense", {values, i64({0, 1, 2})}), "length");
  EXPECT_EQ(doubles(y), Doubles(5, 7));
  EXPECT_EQ(doubles(values), (Doubles{1, 2, 3}));
}

TEST_P(SparseVectors, ARepeatIsFoundAtTheEdgeOfABlockAndInABroadcast) {
  Integers indices(5000);
  std::iota(indices.begin(), indices.end(), 0);
  indices[4096] = 4095;
  const SparseVector x{i64(indices), ones({5000}), 5000};
  EXPECT_THROW_SAYING(ShapeError, linalg::asum(x), "are both 4095");
  const Dims vast{std::int64_t{1} << 40};
  const SparseVector same{i64({6}).broadcast_to(vast), f32({1}).broadcast_to(vast), vast[0]};
  EXPECT_THROW_SAYING(ShapeError, linalg::asum(same), "are both 6");
}

TEST_P(SparseVectors, OutMayOverlapTheStoredArrays) {
  const Array y = f64({1, 2, 3, 4});
  const SparseVector x{i64({1, 2, 3}), y.slice(0, {.stop = 3}), 4};
  linalg::axpy(x, y, {.alpha = 10, .out = y});
  EXPECT_EQ(doubles(y), (Doubles{1, 12, 23, 34}));
  linalg::to_dense(x, {.out = y});
  EXPECT_EQ(doubles(y), (Doubles{0, 1, 12, 23}));
  const Array both = i64({2, 1, 0});
  linalg::to_dense({both, i64({5, 6, 7}), 3}, {.out = both});
  EXPECT_EQ(doubles(both), (Doubles{7, 6, 5}));

  Doubles host{1, 2, 3, 4};
  const Array wrapped = wrap(host.data(), {4});
  linalg::axpy({i64({2}), f64({5}), 4}, wrapped, {.out = wrapped});
  EXPECT_EQ(host, (Doubles{1, 2, 8, 4}));
}

TEST_P(SparseVectors, PanicChecksOnlyTheStoredPositions) {
  const SparseVector x{i64({5, 1, 3}), f32({3e38, inf, 1}), 6};
  const Array y = f32({nan, 1, inf, 1, 1, 3e38});
  const auto add = [&] { linalg::axpy(x, y); };
  const std::string any = panic_of(PanicOn::any, add);
  EXPECT_TRUE(says(any, "0 NaN, 2 Inf from [1]"));
  EXPECT_TRUE(says(any, "values already held an Inf"));
  EXPECT_TRUE(says(panic_of(PanicOn::new_values, add), "0 NaN, 1 Inf from [5]"));
  EXPECT_EQ(linalg::axpy(x, y, {.alpha = 0}).at<double>({1}), 1) << "x's Inf isn't read";

  const SparseVector missing{i64({1, 4}), f32({2, 3}), 6};
  EXPECT_EQ(panic_of(PanicOn::any, [&] { EXPECT_EQ(linalg::dot(missing, y).item<double>(), 5); }), "none");
  const SparseVector meeting{i64({0, 4}), missing.values, 6};
  EXPECT_TRUE(says(panic_of(PanicOn::any, [&] { linalg::dot(meeting, y); }), "y already held a NaN"));
  EXPECT_TRUE(says(panic_of(PanicOn::any, [&] { linalg::nrm2(x); }), "values already held an Inf"));
  EXPECT_TRUE(
      says(panic_of(PanicOn::new_values, [&] { linalg::scal(x, {.alpha = 2}); }), "0 NaN, 1 Inf from [0]"));
  EXPECT_TRUE(says(panic_of(PanicOn::any, [&] { linalg::scal(missing, {.alpha = nan}); }), "in alpha"));
}

}  // namespace
}  // namespace opx::test::movement
