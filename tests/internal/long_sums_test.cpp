// On constant data the rounding errors of a serial sum all lean one way, so they show how a product adds up
// its terms. The terms are in f32, where f64 gives the exact result.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <opx/opx.hpp>

#include "backends/cpu/linalg/tall_kernels.hpp"

namespace opx::long_sums {
namespace {

using std::int64_t;

/// BLAS adds up blocks of up to 384 terms one by one. On the values below, that is off by up to 45 roundings.
constexpr double allowed_error = 64 * 0x1p-24;

/// Returns the worst relative error, over several values, of a product of `depth` equal terms.
template <class Product>
double worst_error(int64_t depth, const Product& product) {
  double worst = 0;
  for (const float value : {0.1F, 0.7F, 1.3F}) {
    const double exact = static_cast<double>(depth) * value * value;
    const Array result = product(value);
    for (const double found : result.to_vector<double>())
      worst = std::max(worst, std::abs(found / exact - 1));
  }
  return worst;
}

Array constant_matrix(int64_t rows, int64_t columns, float value, Order order = Order::c) {
  return full({rows, columns}, value, {.dtype = DType::f32, .order = order, .device = Device::cpu()});
}

class LongSums : public testing::Test {
 protected:
  void SetUp() override {
    if (cpu::tall_kernels(DType::f32) == nullptr) GTEST_SKIP() << "This target leaves these to BLAS.";
  }
};

TEST_F(LongSums, AProductOfFewRowsIsAboutAsAccurateAsBlas) {
  struct Case {
    int64_t rows, columns, depth;
  };
  for (const Case& one :
       {Case{1, 3, 300'000}, Case{1, 37, 20'000}, Case{1, 160, 8'000}, Case{3, 64, 20'000},
        Case{3, 64, 32'768}, Case{16, 64, 6'000}, Case{32, 128, 3'000}, Case{3, 3, 300'000}}) {
    for (const Order order : {Order::c, Order::f}) {
      if (one.columns == one.rows && order == Order::f) continue;  // BLAS takes this one.
      const auto product = [&](float value) {
        return linalg::gemm(constant_matrix(one.rows, one.depth, value),
                            constant_matrix(one.depth, one.columns, value, order));
      };
      EXPECT_LT(worst_error(one.depth, product), allowed_error)
          << one.rows << " x " << one.columns << " x " << one.depth;
    }
  }
}

TEST_F(LongSums, AProductOfTwoTablesIsAboutAsAccurateAsBlas) {
  constexpr int64_t depth = 50'000;
  const auto product = [](float value) {
    return linalg::gemm(constant_matrix(depth, 37, value).transpose(), constant_matrix(depth, 5, value));
  };
  EXPECT_LT(worst_error(depth, product), allowed_error);
}

TEST_F(LongSums, TheErrorOfATallSyrkDoesNotGrowWithItsRows) {
  for (const int64_t rows : {4'000, 3'000'000}) {
    const auto product = [&](float value) {
      return linalg::syrk(constant_matrix(rows, 2, value), {.trans = true});
    };
    EXPECT_LT(worst_error(rows, product), allowed_error) << rows;
  }
}

}  // namespace
}  // namespace opx::long_sums
