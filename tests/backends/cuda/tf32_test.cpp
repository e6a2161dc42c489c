// f32 products keep all their bits unless the host gives some up.

#include "cuda/fixture.hpp"

namespace opx_test {
namespace {

using opx::Array;
using testing::DoubleNear;
using testing::Each;

using CudaTf32 = OnGpu;

TEST_F(CudaTf32, IsUsedOnlyWhileItIsAllowed) {
  // Large enough for the tensor cores. TF32 has 10 bits of fraction, and so would make the value 1.
  constexpr std::int64_t n = 256;
  constexpr double value = 1 + 0x1p-20;
  const Array a = opx::full({n, n}, value);
  const Array identity = opx::eye(n);
  EXPECT_THAT(values_of(opx::linalg::gemm(a, identity)), Each(value));

  opx::cuda::set_tf32(true);
  EXPECT_TRUE(opx::cuda::tf32());
  // cuBLAS is free to use it or not.
  EXPECT_THAT(values_of(opx::linalg::gemm(a, identity)),
              Each(gpu_is_stand_in() ? DoubleNear(1, 0) : DoubleNear(1, 0x1p-10)));
  const opx::DType f64 = opx::DType::f64;
  EXPECT_THAT(values_of(opx::linalg::gemm(a.astype(f64), identity.astype(f64))), Each(value));

  opx::cuda::set_tf32(false);
  EXPECT_THAT(values_of(opx::linalg::gemm(a, identity)), Each(value));
}

}  // namespace
}  // namespace opx_test
