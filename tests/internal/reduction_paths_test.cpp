// A reduction has the same results on its quick paths as on its general one, so these tests ask which it
// takes.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

#include "backends/cpu/reduce/reducers.hpp"
#include "backends/cpu/reduce/simpler_plan.hpp"
#include "backends/cpu/reduce/tiling.hpp"
#include "backends/formula_id.hpp"

namespace opx::cpu::reduction_paths {
namespace {

/// Reduces one axis of a row-major matrix. The views have no buffers.
ReducePlan plan_for(Reduction reduction, DType dtype, std::array<std::int64_t, 2> shape, std::size_t axis) {
  const std::array<std::int64_t, 2> strides{shape[1], 1};
  ReducePlan plan;
  plan.reduction = reduction;
  plan.compute = dtype == DType::boolean ? DType::u8 : dtype;
  plan.x.dtype = plan.z.dtype = dtype;
  plan.kept.add({shape[1 - axis], {strides[1 - axis], 0, 0, 1}, 1});
  plan.reduced.add({shape[axis], {strides[axis], 0, 0, 0}, 1});
  return plan;
}

/// The partial results of f32 rows that one block holds whole.
class WholeRows {
 public:
  static constexpr std::int64_t rows = 5;
  static constexpr std::int64_t length = 100;

  WholeRows(const Reducer& reducer, const std::vector<float>& values) : reducer_(reducer) {
    const Reducing reducing;
    bool is_trusted = false;
    reducer.along({reinterpret_cast<const std::byte*>(values.data()), length, rows, length, 0, 1, &reducing,
                   nullptr, 0, nullptr, &is_trusted},
                  results());
  }

  std::int64_t first_suspect() { return reducer_.next_suspect(results(), 0, rows); }
  float result(std::int64_t row) { return results().plane<float>(0)[row]; }

 private:
  Partials results() { return {planes_.data(), max_vector_bytes, length}; }

  alignas(max_vector_bytes) std::array<std::byte, 3 * max_vector_bytes> planes_{};
  Reducer reducer_;
};

TEST(ReductionPaths, ShortRowsAreFoldedInPlaceButTransposedForAnArgmax) {
  const ReductionTiling sums(plan_for(Reduction::sum, DType::f64, {1000, 9}, 1));
  EXPECT_TRUE(sums.along);
  EXPECT_GE(sums.panel.piece, 4);
  EXPECT_FALSE(ReductionTiling(plan_for(Reduction::argmax, DType::f32, {1000, 20}, 1)).along);
  EXPECT_TRUE(ReductionTiling(plan_for(Reduction::argmax, DType::f32, {1000, 200}, 1)).along);
}

TEST(ReductionPaths, AnArgmaxDownManyBlocksUpdatesOneRow) {
  const ReductionTiling tiling(plan_for(Reduction::argmax, DType::f32, {200, 301}, 0));
  EXPECT_TRUE(tiling.updates_in_place);
  EXPECT_GT(tiling.blocks.size, 1);
}

TEST(ReductionPaths, BlocksOfRowsFromMemoryInterleaveAndShareLeaves) {
  for (const Reduction reduction : {Reduction::sum, Reduction::var, Reduction::norm2, Reduction::argmax}) {
    const ReductionTiling tiling(plan_for(reduction, DType::f32, {270, 4001}, 0));
    EXPECT_EQ(tiling.block.whole.strides[x_slot], 34 * 4001);
    EXPECT_EQ(tiling.full_blocks, 32);
    EXPECT_EQ(tiling.leaf_blocks, reduction == Reduction::argmax ? 34 : 4);
  }
  const ReductionTiling cached(plan_for(Reduction::var, DType::f32, {250, 1024}, 0));
  EXPECT_EQ(cached.full_blocks, 0);
  EXPECT_EQ(cached.leaf_blocks, 4);
}

TEST(ReductionPaths, PanelsAreWidenedForStreamsUnlessTheirTilesAreComputed) {
  const ReducePlan rows = plan_for(Reduction::mean, DType::f32, {4099, 1031}, 1);
  EXPECT_GE(ReductionTiling(rows).panel.piece * 1031, least_streamed_elements);
  EXPECT_LT(ReductionTiling(rows, true).panel.piece * 1031, least_streamed_elements);
  const ReducePlan points = plan_for(Reduction::sum, DType::f32, {200'003, 3}, 1);
  EXPECT_GT(ReductionTiling(points).panel.piece, widest_panel);
  EXPECT_LE(ReductionTiling(points, true).panel.piece, widest_panel);
}

TEST(ReductionPaths, TwoOperandsAreRecordsOnlyIfBothAre) {
  ReducePlan plan = plan_for(Reduction::summation, DType::f64, {1003, 3}, 1);
  plan.summation = formula_id<formulas::Dot>;
  Buffer unread(nullptr, Device::cpu());
  plan.y = View(&unread, 0, DType::f64);
  plan.reduced.axes[0].strides[y_slot] = 1;
  EXPECT_FALSE(ReductionTiling(plan).is_records);
  plan.kept.axes[0].strides[y_slot] = 3;
  const ReductionTiling tiling(plan);
  EXPECT_EQ(tiling.is_records, tiling.reducer.lanes > 1);
}

TEST(ReductionPaths, AnyDownColumnsIsAMaximumThatStopsEarly) {
  const Intervals is_true{{0, 0}, true};
  const Intervals is_false{{0, 0}};
  ReducePlan plan = plan_for(Reduction::any, DType::boolean, {200, 300}, 0);
  plan.condition = &is_true;
  const ReductionTiling tiling(plan);
  EXPECT_EQ(tiling.reducing.reduction, Reduction::max);
  EXPECT_NE(tiling.reducer.is_settled, nullptr);
  plan.condition = &is_false;
  EXPECT_EQ(ReductionTiling(plan).reducing.reduction, Reduction::any);
}

TEST(ReductionPaths, ASumOfBoolsIsACount) {
  ReducePlan plan = plan_for(Reduction::sum, DType::boolean, {200, 300}, 0);
  plan.compute = plan.z.dtype = DType::i64;
  ASSERT_TRUE(has_simpler_plan(plan));
  EXPECT_EQ(simpler_plan(plan).reduction, Reduction::count);
}

TEST(ReductionPaths, AComplexMeanOfColumnsIsARealOneOfTwiceAsMany) {
  ReducePlan plan;
  plan.reduction = Reduction::summation;
  plan.summation = formula_id<formulas::ComplexMean>;
  plan.z.dtype = DType::c64;
  plan.kept.add({9, {2, 2, 0, 1}, 1});
  plan.reduced.add({40, {18, 18, 0, 0}, 1});
  ASSERT_TRUE(has_simpler_plan(plan));
  const ReducePlan simpler = simpler_plan(plan);
  EXPECT_EQ(simpler.reduction, Reduction::mean);
  EXPECT_EQ(simpler.kept.rank, 1U);
  EXPECT_EQ(simpler.kept.size, 18);
}

TEST(ReductionPaths, ConstantRowsAreNotSuspect) {
  std::vector<float> values(WholeRows::rows * WholeRows::length, 0.1F);
  WholeRows means(fold_reducer(Reduction::mean, DType::f32), values);
  EXPECT_EQ(means.first_suspect(), WholeRows::rows);
  EXPECT_EQ(means.result(0), 0.1F);
  const Reducer variance = squares_reducer(Reduction::var, DType::f32);
  EXPECT_EQ(WholeRows(variance, values).first_suspect(), WholeRows::rows);

  values.assign(values.size(), 0);
  values[3 * WholeRows::length + 7] = 0x1p-100F;  // Its square vanishes.
  EXPECT_EQ(WholeRows(variance, values).first_suspect(), 3);
}

TEST(ReductionPaths, TheBoundOnAProductIsAboveItAndClose) {
  for (const float factor : {0.01F, -0.36F, 0.93F, 1.45F, 3e30F}) {
    const std::vector<float> values(WholeRows::rows * WholeRows::length, factor);
    const double bound = WholeRows(product_exponent_reducer(DType::f32), values).result(0);
    const double exponent = WholeRows::length * std::log2(std::abs(double{factor}));
    EXPECT_GE(bound, exponent) << factor;
    EXPECT_LE(bound, exponent + 0.2 * WholeRows::length) << factor;
  }
}

}  // namespace
}  // namespace opx::cpu::reduction_paths
