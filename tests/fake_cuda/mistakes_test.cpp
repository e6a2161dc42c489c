// The fake CUDA makes one mistake on opx's behalf, and an answer that was right must then be wrong or
// refused.

#include <numeric>

#include "fake_cuda/rig.hpp"
#include "opx/cuda.hpp"
#include "opx/opx.hpp"

namespace opx_test {
namespace {

using Floats = std::vector<float>;

opx::Array on_gpu(const Floats& values, const opx::Dims& shape) {
  return opx::array<float>(values, shape).to(opx::Device::cuda());
}

Floats counting(int count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

bool add_is_right() { return (on_gpu(counting(3000), {3000}) + 1).to_vector<float>().back() == 3000; }

bool transposed_add_is_right() {
  constexpr int side = 100;
  const opx::Array x = on_gpu(counting(side * side), {side, side});
  Floats expected;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) expected.push_back((row + column) * (side + 1));
  }
  return (x + x.transpose()).to_vector<float>() == expected;
}

bool sum_is_right() { return opx::sum(on_gpu(counting(5000), {5000})).item<float>() == 4999 * 2500; }

bool product_is_right(const opx::Array& a) {
  return opx::linalg::gemm(a, a).to_vector<float>() == Floats{7, 10, 15, 22};
}

bool dense_product_is_right() { return product_is_right(on_gpu({1, 2, 3, 4}, {2, 2})); }

bool padded_product_is_right() {
  return product_is_right(on_gpu({1, 2, 0, 3, 4, 0}, {2, 3}).slice(1, {.stop = 2}));
}

bool programs_stream_is_right() {
  opx::Array x = on_gpu({1, 2}, {2});
  opx::synchronize();
  use_device(0);
  x += 1;
  {
    const opx::cuda::StreamScope scope(new_stream());
    x *= 10;
  }
  return x.to_vector<float>() == Floats{20, 30};
}

void expect_caught(const char* mistake, bool (*is_right)(), const std::string& pattern) {
  const auto verdict = [&]() -> std::string {
    try {
      return is_right() ? "right" : "wrong";
    } catch (const opx::DeviceError& error) {
      return error.what();
    }
  };
  expect_in_child({}, verdict, "^right$");
  expect_in_child({{"OPX_FAKE_CUDA_FAULT", mistake}}, verdict, pattern);
}

TEST(FakeCudaCatches, ADroppedUpload) { expect_caught("drop_upload", add_is_right, "^wrong$"); }

TEST(FakeCudaCatches, ADroppedDownload) { expect_caught("drop_download", add_is_right, "^wrong$"); }

TEST(FakeCudaCatches, ADroppedBarrierInATranspose) {
  expect_caught("drop_syncthreads", transposed_add_is_right, "^wrong$");
}

TEST(FakeCudaCatches, ADroppedBarrierInAReduction) {
  expect_caught("drop_syncthreads", sum_is_right, "^wrong$");
}

TEST(FakeCudaCatches, AnIllegalLeadingDimension) {
  expect_caught("wrong_leading_dimension", dense_product_is_right,
                "leading_dimension >= rows.*CUBLAS_STATUS_INVALID_VALUE");
}

TEST(FakeCudaCatches, ALegalButWrongLeadingDimension) {
  expect_caught("wrong_leading_dimension", padded_product_is_right, "^wrong$");
}

TEST(FakeCudaCatches, ADroppedWaitBetweenStreams) {
  expect_caught("drop_stream_wait", programs_stream_is_right, "^wrong$");
}

TEST(FakeCudaCatches, AFailureToConverge) {
  const auto verdicts = [] {
    std::string text;
    for (const char* const op : {"linalg.gesvd", "linalg.syev"}) {
      try {
        opx::execute(op, {on_gpu({2, 1, 1, 2}, {2, 2})});
        text += "converged ";
      } catch (const opx::LinalgError& error) {
        text += error.what();
      }
    }
    return text;
  };
  expect_in_child({}, verdicts, "^converged converged $");
  expect_in_child({{"OPX_FAKE_CUDA_FAULT", "no_convergence"}}, verdicts,
                  "gesvd.*failed to converge.*syev.*failed to converge");
}

}  // namespace
}  // namespace opx_test
