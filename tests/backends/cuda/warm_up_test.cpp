// A profile runs each routine once before its first timed call. That must leave the program's arrays alone.

#include <cmath>

#include "backends/cuda/fixture.hpp"

namespace opx_test {
namespace {

class CudaWarmUp : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    opx::set_mode(opx::Mode::all);
  }

  static opx::Array filled(const opx::Dims& shape, double value, opx::Order order) {
    return opx::full(shape, value, {.dtype = opx::DType::f64, .order = order});
  }
};

// An extent of 600 is longer than the part of an axis that a warm-up uses.
TEST_F(CudaWarmUp, OfBlasWritesNoOperand) {
  for (const opx::Order order : {opx::Order::c, opx::Order::f}) {
    const opx::Array tall = filled({600, 2}, 1, order);
    const opx::Array square = filled({2, 2}, 1, order);
    const opx::Array c = filled({600, 2}, 5, order);
    EXPECT_EQ(values_of(linalg::gemm(tall, square, {.beta = 1, .out = c})), Values(1200, 7));
    // [[1, 0], [1, 1]] takes (7, 7) to (7, 0).
    const opx::Array wide = c.transpose();
    linalg::trsm(square, wide, {.out = wide});
    EXPECT_EQ(values_of(c.tad(0, {0})), Values(600, 7));
    EXPECT_EQ(values_of(c.tad(1, {0})), Values(600, 0));
    EXPECT_EQ(values_of(linalg::gemv(tall, filled({2}, 3, order))), Values(600, 6));
    EXPECT_EQ(values_of(linalg::syrk(tall, {.trans = true})), Values(4, 600));
    EXPECT_EQ(values_of(linalg::gemm(tall.broadcast_to({3, 600, 2}), square)), Values(3600, 2));
  }
}

TEST_F(CudaWarmUp, OfLapackWritesNoOperand) {
  const opx::Array a = opx::array<double>({4, 0, 0, 16}, {2, 2});
  EXPECT_EQ(values_of(linalg::potrf(a)), (Values{2, 0, 0, 4}));
  EXPECT_EQ(values_of(linalg::inverse(a)), (Values{0.25, 0, 0, 0.0625}));
  EXPECT_EQ(values_of(linalg::syev(a).values), (Values{4, 16}));
  const opx::Array column = filled({625, 1}, 1, opx::Order::c);
  EXPECT_NEAR(linalg::gesvd(column).s.item<double>(), 25, 1e-12);
  EXPECT_NEAR(std::abs(linalg::geqrf(column).r.item<double>()), 25, 1e-12);
  EXPECT_EQ(values_of(a), (Values{4, 0, 0, 16}));
}

}  // namespace
}  // namespace opx_test
