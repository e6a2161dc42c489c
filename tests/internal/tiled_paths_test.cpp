// No result shows whether the kernels for all pairs or for tall tables made it, so these tests ask.

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <vector>

#include "backends/cpu/linalg/tall_routines.hpp"
#include "backends/cpu/reduce/all_pairs.hpp"
#include "backends/formula_id.hpp"

namespace opx::cpu {
namespace {

std::int64_t best_target() { return hwy::SupportedAndGeneratedTargets().front(); }

/// Pairs 20 points of 3 coordinates, which are all `value`, with themselves.
bool tiles_all_pairs(float value) {
  std::vector<float> points(20 * 3, value);
  std::vector<float> results(20 * 20);
  Buffer x(reinterpret_cast<std::byte*>(points.data()), Device::cpu());
  Buffer z(reinterpret_cast<std::byte*>(results.data()), Device::cpu());
  ReducePlan plan;
  plan.reduction = Reduction::summation;
  plan.summation = formula_id<formulas::Euclidean>;
  plan.x = plan.y = View(&x, 0, DType::f32);
  plan.z = View(&z, 0, DType::f32);
  plan.kept.add({20, {0, 3, 0, 1}, 1});
  plan.kept.add({20, {3, 0, 0, 20}, 20});
  plan.reduced.add({3, {1, 1, 0, 0}, 1});
  return try_all_pairs(plan, Team(1));
}

TEST(TiledPaths, AllPairsTakeEqualPointsUnlessTheyAreExtreme) {
  EXPECT_EQ(tiles_all_pairs(0.1F), best_target() != HWY_SCALAR);
  EXPECT_FALSE(tiles_all_pairs(1e-30F));
}

TEST(TiledPaths, OnlyALongTableIsTall) {
  const bool has_kernels = best_target() == HWY_AVX2 || best_target() == HWY_AVX3;
  for (const std::int64_t rows : {100, 256}) {
    const Matrix square{.view = {}, .rows = 64, .columns = 64};
    const Matrix table{.view = {}, .rows = 64, .columns = rows};
    EXPECT_EQ(is_tall({.routine = Routine::trsm, .a = square, .c = table}), has_kernels && rows == 256);
    EXPECT_EQ(is_tall({.routine = Routine::syrk, .a = table, .c = square}), has_kernels && rows == 256);
  }
}

}  // namespace
}  // namespace opx::cpu
