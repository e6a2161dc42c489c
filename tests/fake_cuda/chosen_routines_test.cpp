// The fake CUDA's log shows which routines opx calls. The tests of linalg check their answers.

#include "fake_cuda/rig.hpp"
#include "opx/opx.hpp"

namespace opx_test {
namespace {

/// `pattern` must be found in the log of `work`, which gets positive definite matrices in C order.
void expect_routines(const opx::Dims& shape, const std::function<void(const opx::Array&)>& work,
                     const std::string& pattern) {
  const auto body = [&] {
    work((opx::eye(shape[-1]) + 1).broadcast_to(shape).copy().to(opx::Device::cuda()));
    return "";
  };
  expect_in_child({{"OPX_FAKE_CUDA_LOG", "/dev/stderr"}}, body, pattern);
}

// The lower triangle of a matrix in C order is the upper one to cuSOLVER, whose number is 1.
TEST(ChosenRoutines, PotrfInCOrderTakesTheLowerTriangle) {
  expect_routines(
      {5, 5}, [](const opx::Array& a) { opx::linalg::potrf(a, {.out = a}); }, "cusolverDnXpotrf uplo=0 n=5");
}

TEST(ChosenRoutines, OneCallTakesABatchOfSmallMatrices) {
  const auto work = [](const opx::Array& a) {
    opx::linalg::potrf(a);
    opx::linalg::solve(a, a);
  };
  expect_routines({7, 5, 5}, work,
                  "cusolverDnSpotrfBatched uplo=0 n=5 lda=5 items=7.*cublasSgetrfBatched n=5 lda=5 items=7"
                  ".*cublasStrsmBatched [a-z0-9= ]* items=7");
}

}  // namespace
}  // namespace opx_test
