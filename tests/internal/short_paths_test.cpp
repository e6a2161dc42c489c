// A short path has the general path's results, so these tests ask which calls take it.

#include <gtest/gtest.h>

#include <cmath>
#include <opx/opx.hpp>
#include <vector>

#include "linalg/plain_system.hpp"
#include "ops/elementwise/short_map.hpp"
#include "ops/reduce/reduction_op.hpp"

namespace opx::short_paths {
namespace {

Array matrix_of_twos(std::int64_t rows, std::int64_t columns) {
  return full({rows, columns}, 2, {.dtype = DType::f64, .device = Device::cpu()});
}

/// Returns a handle to nothing if the call needs the general path.
template <class Work>
Array by_short_path(const Call& call, const Work& work, const Array& out = {}) {
  settings();
  return dispatch(call, out, ShortPath{work}, [](const Call& /*general*/) { return Array(); });
}

Array short_add(Input x, Input y, const Array& out = {}) {
  const Call call{find_op("add"), {}, {x, y}};
  return by_short_path(
      call, [&](ShortCall& short_call) { return try_short_map<2>(short_call, call); }, out);
}

TEST(ShortPaths, AMapTakesNumbersBroadcastsAndAnOut) {
  const ExactModeScope scope(Mode::any_panic);
  const Array x = matrix_of_twos(20, 20);
  for (const Array& y : {x, x[0], x[0][0], x.transpose(), x.slice(1, {.stop = 1})})
    EXPECT_EQ(short_add(x, y).at<double>({19, 19}), 4);
  EXPECT_EQ(short_add(Scalar(1), x, matrix_of_twos(20, 20)).at<double>({19, 19}), 3);
  EXPECT_FALSE(short_add(x, x, x).has_value());
  EXPECT_FALSE(short_add(x, Scalar(INFINITY)).has_value());
  const Array huge = x * 8e307;
  EXPECT_FALSE(short_add(huge, huge).has_value());
}

TEST(ShortPaths, ARecordedCallTakesNone) {
  const Array x = matrix_of_twos(2, 2);
  const ExactModeScope scope(Mode::operations);
  EXPECT_FALSE(short_add(x, x).has_value());
}

TEST(ShortPaths, AReleasedResultIsUsedAgain) {
  const ExactModeScope scope(Mode::disabled);
  const Array x = matrix_of_twos(30, 30);
  const ArrayState* const first = &state_of(short_add(x, x));
  const Array view = x.transpose();  // It would take a header that had been freed.
  EXPECT_EQ(&state_of(short_add(x, x)), first);
}

TEST(ShortPaths, AReductionTakesRowsColumnsAndAll) {
  const ExactModeScope scope(Mode::any_panic);
  const Array x = matrix_of_twos(100, 20);
  const auto short_sum = [&](const Axes& axes) {
    return by_short_path({find_op("sum"), {}, {x}}, [&](ShortCall& call) {
      return try_short_reduction(call, {.compute = DType::f64}, axes, false, DType::f64);
    });
  };
  EXPECT_EQ(short_sum({}).item<double>(), 4000);
  EXPECT_EQ(short_sum({0}).at<double>({19}), 200);
  EXPECT_EQ(short_sum({1}).at<double>({99}), 40);
}

TEST(ShortPaths, SmallMatricesTakeThem) {
  const ExactModeScope scope(Mode::any_panic);
  const Array a = eye(3, {.dtype = DType::f64, .device = Device::cpu()}) * 4;
  const Array b = matrix_of_twos(3, 5);
  const Array product = by_short_path({find_op("linalg.gemm"), {}, {a, b}}, [](ShortCall& call) {
    return linalg::try_plain_product(call, linalg::GemmOptions());
  });
  EXPECT_EQ(product.at<double>({2, 4}), 8);
  const Array factor = by_short_path({find_op("linalg.potrf"), {}, {a}}, [](ShortCall& call) {
    return linalg::try_plain_system(call, cpu::SmallRoutine::potrf, false);
  });
  EXPECT_EQ(factor.at<double>({2, 2}), 2);
  const Array column = b.select(1, 0);
  const Array solution = by_short_path({find_op("linalg.solve"), {}, {a, column}}, [](ShortCall& call) {
    return linalg::try_plain_system(call, cpu::SmallRoutine::solve, false);
  });
  EXPECT_EQ(solution.to_vector<double>(), std::vector<double>(3, 0.5));
}

}  // namespace
}  // namespace opx::short_paths
