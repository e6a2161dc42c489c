// f32 products keep all their bits unless the program allows TF32.

#include "backends/cuda/fixture.hpp"

namespace opx_test {
namespace {

using CudaTf32 = OnGpu;

TEST_F(CudaTf32, IsUsedOnlyWhileItIsAllowed) {
  // The matrices are large enough for tensor cores. TF32 has 10 bits of fraction, so it rounds `value` to 1.
  constexpr std::int64_t n = 256;
  constexpr double value = 1 + 0x1p-20;
  const Array a = opx::full({n, n}, value);
  const Array identity = opx::eye(n);
  EXPECT_THAT(values_of(opx::linalg::gemm(a, identity)), Each(value));

  opx::cuda::set_tf32(true);
  EXPECT_TRUE(opx::cuda::tf32());
  // cuBLAS is free to use it or not.
  EXPECT_THAT(values_of(opx::linalg::gemm(a, identity)),
              Each(gpu_is_fake() ? DoubleNear(1, 0) : DoubleNear(1, 0x1p-10)));
  const opx::DType f64 = opx::DType::f64;
  EXPECT_THAT(values_of(opx::linalg::gemm(a.astype(f64), identity.astype(f64))), Each(value));

  opx::cuda::set_tf32(false);
  EXPECT_THAT(values_of(opx::linalg::gemm(a, identity)), Each(value));
}

}  // namespace
}  // namespace opx_test
