#include <opx/adapters/dlpack.hpp>

#include "backends/cuda/fixture.hpp"
#include "backends/cuda/program_cuda.hpp"

namespace opx_test {
namespace {

using ManagedMemory = OnGpu;

TEST_F(ManagedMemory, ComesFromDlpackAsTheDevicesWithNoCopy) {
  constexpr unsigned attach_global = 1;
  float* first = nullptr;
  {
    const program::PrimaryContext context;
    program::call("cuMemAllocManaged", &first, 3 * sizeof(float), attach_global);
  }
  for (int i = 0; i < 3; ++i) first[i] = static_cast<float>(i + 1);
  std::int64_t extent = 3;
  DLManagedTensor tensor{
      {first, {kDLCUDAManaged, 0}, 1, {kDLFloat, 32, 1}, &extent, nullptr, 0}, nullptr, nullptr};
  const opx::Array x = opx::from_dlpack(&tensor);
  EXPECT_EQ(x.device(), gpu);
  x += x;
  opx::synchronize();
  EXPECT_THAT(std::vector(first, first + 3), testing::ElementsAre(2, 4, 6));
}

}  // namespace
}  // namespace opx_test
