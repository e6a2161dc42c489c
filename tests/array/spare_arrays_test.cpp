// A thread uses its released small results again.

#include <gtest/gtest.h>

#include <opx/opx.hpp>
#include <thread>
#include <vector>

namespace opx::test::spare_arrays {
namespace {

Array filled(const Dims& shape, double value) {
  return full(shape, value, {.dtype = DType::f64, .device = Device::cpu()});
}

TEST(SpareArrays, AViewKeepsItsElementsWhileLaterResultsComeAndGo) {
  const Array x = filled({2, 3}, 1);
  const Array row = (x + 1)[1];
  const Array turned = (x + 2).transpose();
  for (int i = 0; i < 40; ++i) EXPECT_EQ((x + 7).transpose().at<double>({2, 1}), 8);
  EXPECT_EQ(row.to_vector<double>(), std::vector<double>(3, 2));
  EXPECT_EQ(turned.to_vector<double>(), std::vector<double>(6, 3));
}

TEST(SpareArrays, AResultHasNothingOfAnEarlierOnesLayout) {
  const std::vector<Dims> shapes{{4, 3}, {12}, {}, {2, 1, 3}, {5, 1}, {1, 1, 1, 1, 1, 1, 2}, {1, 5}};
  for (const Dims& earlier : shapes) {
    for (const Dims& shape : shapes) {
      const Array model = filled(shape, 1);
      { const Array turned = (filled(earlier, 1) + 1).transpose(); }
      const Array result = model + 1;
      EXPECT_EQ(result.shape(), shape);
      EXPECT_EQ(result.strides(), model.strides());
      EXPECT_EQ(result.order(), Order::c);
      EXPECT_EQ(result.size(), model.size());
      EXPECT_EQ(sum(result).item<double>(), 2 * model.size());
    }
  }
}

TEST(SpareArrays, ResultsOfNeighbouringSizesHaveRoomForAllTheirElements) {
  const Array bytes = ones({17000}, {.dtype = DType::u8, .device = Device::cpu()});
  for (std::int64_t size = 1; size <= bytes.size(); size += size % 128 == 0 ? 1 : 127) {
    const Array x = bytes.slice(0, {.stop = size});
    const Array first = x + 1;
    const Array second = x + 2;
    ASSERT_EQ(sum(first).item<std::int64_t>(), 2 * size);
    ASSERT_EQ(sum(second).item<std::int64_t>(), 3 * size);
  }
}

TEST(SpareArrays, AResultAndItsViewMayBeReleasedOnDifferentThreads) {
  const Array x = filled({4, 4}, 1);
  for (int round = 0; round < 50; ++round) {
    Array result = x + round;
    std::thread reader([view = result.transpose(), &x, round]() mutable {
      EXPECT_EQ(sum(view).item<double>(), 16 * (round + 1));
      view = {};
      EXPECT_EQ(sum(x + x).item<double>(), 32);
    });
    if (round % 2 == 0) std::this_thread::yield();
    result = {};
    EXPECT_EQ(sum(x - x).item<double>(), 0);
    reader.join();
  }
}

}  // namespace
}  // namespace opx::test::spare_arrays
