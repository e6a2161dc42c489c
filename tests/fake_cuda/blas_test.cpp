#include <cublas_v2.h>
#include <cusolverDn.h>

#include <cmath>

#include "fake_cuda/rig.hpp"

// The fake CUDA has the version of this function that CUDA 12.0 has, which later headers hide.
#undef cuEventElapsedTime
// NOLINTNEXTLINE(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end);

namespace opx_test {
namespace {

using testing::_;
using testing::Contains;
using testing::ElementsAre;
using testing::IsNan;

constexpr float one = 1;
constexpr float two = 2;
constexpr float zero = 0;
constexpr auto plain = CUBLAS_OP_N;
constexpr auto transposed = CUBLAS_OP_T;
constexpr auto lower = CUBLAS_FILL_MODE_LOWER;
constexpr auto upper = CUBLAS_FILL_MODE_UPPER;

class FakeCudaBlas : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    ok(cublasCreate(&handle_));
    a_ = uploaded<float>({1, 4, 2, 5, 3, 6});
    c_ = allocated<float>(4);
  }

  cublasStatus_t square(int lda = 2, int ldb = 2, int ldc = 2) {
    return cublasSgemm(handle_, plain, transposed, 2, 2, 3, &one, a_, lda, a_, ldb, &zero, c_, ldc);
  }

  cublasHandle_t handle_ = nullptr;
  /// The rows of this matrix are 1 2 3 and 4 5 6.
  float* a_ = nullptr;
  float* c_ = nullptr;
};

TEST_F(FakeCudaBlas, ProductsReadAndWriteOnlyWhatTheyShould) {
  ok(square());
  EXPECT_THAT(downloaded(c_, 4), ElementsAre(14, 32, 32, 77));
  ok(cublasSsyrk(handle_, upper, plain, 2, 3, &two, a_, 2, &one, c_, 2));
  EXPECT_THAT(downloaded(c_, 4), ElementsAre(42, 32, 96, 231));
  ok(cublasSsyrk(handle_, lower, transposed, 2, 2, &one, a_, 2, &zero, c_, 2));
  EXPECT_THAT(downloaded(c_, 4), ElementsAre(17, 22, 96, 29));
}

TEST_F(FakeCudaBlas, TrsmReadsOneTriangle) {
  const auto solve = [&](cublasSideMode_t side, cublasOperation_t trans, cublasDiagType_t diag) {
    const int m = side == CUBLAS_SIDE_LEFT ? 2 : 1;
    float* b = uploaded<float>({2, 8});
    ok(cublasStrsm(handle_, side, lower, trans, diag, m, 3 - m, &two, uploaded<float>({2, 1, NAN, 4}), 2, b,
                   m));
    return downloaded(b, 2);
  };
  EXPECT_THAT(solve(CUBLAS_SIDE_LEFT, plain, CUBLAS_DIAG_NON_UNIT), ElementsAre(2, 3.5));
  EXPECT_THAT(solve(CUBLAS_SIDE_LEFT, transposed, CUBLAS_DIAG_NON_UNIT), ElementsAre(0, 4));
  EXPECT_THAT(solve(CUBLAS_SIDE_RIGHT, plain, CUBLAS_DIAG_NON_UNIT), ElementsAre(0, 4));
  EXPECT_THAT(solve(CUBLAS_SIDE_RIGHT, transposed, CUBLAS_DIAG_UNIT), ElementsAre(4, 12));
}

TEST_F(FakeCudaBlas, WrongArgumentsAreRefused) {
  constexpr auto invalid = CUBLAS_STATUS_INVALID_VALUE;
  const std::vector<float> on_host(6);
  EXPECT_EQ(square(1, 2, 2), invalid);
  EXPECT_EQ(square(2, 1, 2), invalid);
  EXPECT_EQ(square(2, 2, 1), invalid);
  EXPECT_EQ(square(3, 2, 2), invalid) << "it runs past the allocation";
  EXPECT_EQ(cublasSsyrk(handle_, CUBLAS_FILL_MODE_FULL, plain, 2, 3, &one, a_, 2, &zero, c_, 2), invalid);
  EXPECT_EQ(cublasSsyrk(handle_, lower, CUBLAS_OP_CONJG, 2, 2, &one, a_, 2, &zero, c_, 2), invalid);
  EXPECT_EQ(cublasSsyrk(handle_, lower, plain, 2, -1, &one, a_, 2, &zero, c_, 2), invalid);
  EXPECT_EQ(cublasSsyrk(handle_, lower, plain, 2, 3, a_, a_, 2, &zero, c_, 2), invalid);
  EXPECT_EQ(cublasSsyrk(handle_, lower, plain, 2, 3, &one, on_host.data(), 2, &zero, c_, 2), invalid);
  use_device(1);
  EXPECT_EQ(square(), CUBLAS_STATUS_EXECUTION_FAILED);
}

TEST_F(FakeCudaBlas, EachRoutineHasItsOwnRules) {
  constexpr auto invalid = CUBLAS_STATUS_INVALID_VALUE;
  constexpr auto left = CUBLAS_SIDE_LEFT;
  const cuComplex unit{1, 0};
  const auto* const z = reinterpret_cast<const cuComplex*>(a_);
  auto* const product = reinterpret_cast<cuComplex*>(c_);
  ok(cublasSgemv(handle_, transposed, 2, 3, &one, a_, 2, a_, 2, &zero, c_, 1));
  EXPECT_THAT(downloaded(c_, 3), ElementsAre(9, 12, 15));
  EXPECT_EQ(cublasSgemv(handle_, plain, 2, 3, &one, a_, 2, a_, 0, &zero, c_, 1), invalid);
  EXPECT_EQ(cublasSgemv(handle_, plain, 2, 3, &one, a_, 2, a_, 3, &zero, c_, 1), invalid);
  ok(cublasCherk(handle_, lower, CUBLAS_OP_C, 1, 3, &one, z, 3, &zero, product, 1));
  EXPECT_THAT(downloaded(c_, 2), ElementsAre(91, 0));
  EXPECT_EQ(cublasCherk(handle_, lower, transposed, 1, 3, &one, z, 3, &zero, product, 1), invalid);
  EXPECT_EQ(cublasCsyrk(handle_, lower, CUBLAS_OP_C, 1, 3, &unit, z, 3, &unit, product, 1), invalid);
  EXPECT_EQ(cublasStrmm(handle_, left, lower, plain, CUBLAS_DIAG_UNIT, 1, 2, &one, a_, 1, c_, 1, c_, 2),
            invalid);
}

TEST_F(FakeCudaBlas, SixteenBitSumsStallUnlessTheModeForbidsIt) {
  constexpr unsigned short bf16_one = 0x3F80;
  const unsigned short* const ones = uploaded(std::vector(512, bf16_one));
  auto* const total = allocated<unsigned short>(1);
  const auto add_up = [&](cublasComputeType_t compute_type) {
    return cublasGemmStridedBatchedEx(handle_, plain, plain, 1, 1, 512, &one, ones, CUDA_R_16BF, 1, 0, ones,
                                      CUDA_R_16BF, 512, 0, &zero, total, CUDA_R_16BF, 1, 0, 1, compute_type,
                                      CUBLAS_GEMM_DEFAULT);
  };
  ok(add_up(CUBLAS_COMPUTE_32F));
  EXPECT_THAT(downloaded(total, 1), ElementsAre(0x4380)) << "256";
  ok(cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  ok(add_up(CUBLAS_COMPUTE_32F));
  EXPECT_THAT(downloaded(total, 1), ElementsAre(0x4400)) << "512";
  EXPECT_EQ(add_up(CUBLAS_COMPUTE_64F), CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(FakeCudaBlas, AResultThatOverlapsAnInputIsSpoilt) {
  ok(cublasSgemm(handle_, plain, plain, 2, 2, 2, &one, a_, 2, a_, 2, &zero, a_ + 2, 2));
  EXPECT_THAT(downloaded(a_ + 2, 4), Contains(IsNan()));
}

TEST_F(FakeCudaBlas, Tf32RoundsTheOperands) {
  const auto times_one = [&](cublasMath_t mode) {
    ok(cublasSetMathMode(handle_, mode));
    ok(cublasSgemm(handle_, plain, plain, 1, 1, 1, &one, uploaded<float>({0x1.001p0F}), 1, a_, 1, &zero, c_,
                   1));
    return downloaded(c_, 1)[0];
  };
  EXPECT_EQ(times_one(CUBLAS_TF32_TENSOR_OP_MATH), 1);
  EXPECT_EQ(times_one(CUBLAS_DEFAULT_MATH), 0x1.001p0F);
}

TEST_F(FakeCudaBlas, ACallTakesAMillisecondOnTheHandlesStream) {
  CUstream stream = new_stream();
  ok(cublasSetStream(handle_, stream));
  ok(square());  // A routine's first call takes longer.
  CUevent start = recorded_on(stream);
  ok(square());
  ok(square());
  CUevent end = recorded_on(stream);
  EXPECT_THAT(downloaded(c_, 1), ElementsAre(IsNan()));

  float milliseconds = 0;
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
  CUevent untimed = recorded_on(stream, CU_EVENT_DISABLE_TIMING);
  ok(cuEventSynchronize(untimed));
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, untimed), CUDA_ERROR_INVALID_HANDLE);
  ok(cuEventElapsedTime(&milliseconds, start, end));
  EXPECT_EQ(milliseconds, 2);
}

class FakeCudaSolver : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    ok(cusolverDnCreate(&handle_));
    ok(cusolverDnXpotrf_bufferSize(handle_, nullptr, lower, 2, CUDA_R_64F, nullptr, 2, CUDA_R_64F,
                                   &device_bytes_, &host_bytes_));
    host_workspace_.resize(host_bytes_);
    info_ = allocated<int>(1);
  }

  cusolverStatus_t potrf(cublasFillMode_t uplo, const std::vector<double>& values, int lda = 2) {
    a_ = uploaded(values);
    return cusolverDnXpotrf(handle_, nullptr, uplo, 2, CUDA_R_64F, a_, lda, CUDA_R_64F,
                            allocated<char>(device_bytes_), device_bytes_, host_workspace_.data(),
                            host_bytes_, info_);
  }

  cusolverDnHandle_t handle_ = nullptr;
  std::size_t device_bytes_ = 0;
  std::size_t host_bytes_ = 0;
  std::vector<char> host_workspace_;
  double* a_ = nullptr;
  int* info_ = nullptr;
};

TEST_F(FakeCudaSolver, LosesTheOtherTriangle) {
  ok(potrf(lower, {4, 2, 7, 10}));
  EXPECT_THAT(downloaded(a_, 4), ElementsAre(2, 1, IsNan(), 3));
  ok(potrf(upper, {4, 7, 2, 10}));
  EXPECT_THAT(downloaded(a_, 4), ElementsAre(2, IsNan(), 1, 3));
  EXPECT_THAT(downloaded(info_, 1), ElementsAre(0));
}

TEST_F(FakeCudaSolver, ReportsANegativePivotButNotANan) {
  ok(potrf(lower, {4, 2, 2, -1}));
  EXPECT_THAT(downloaded(info_, 1), ElementsAre(2));
  ok(potrf(lower, {4, 2, 2, NAN}));
  EXPECT_THAT(downloaded(info_, 1), ElementsAre(0));
  EXPECT_THAT(downloaded(a_, 4), ElementsAre(2, 1, _, IsNan()));
}

TEST_F(FakeCudaSolver, WrongArgumentsAreRefused) {
  const std::vector<double> identity = {1, 0, 0, 1};
  EXPECT_EQ(potrf(lower, identity, 1), CUSOLVER_STATUS_INVALID_VALUE);
  for (std::size_t* bytes : {&device_bytes_, &host_bytes_}) {
    --*bytes;
    EXPECT_EQ(potrf(lower, identity), CUSOLVER_STATUS_INVALID_VALUE);
    ++*bytes;
  }
  int on_host = 0;
  info_ = &on_host;
  EXPECT_EQ(potrf(lower, identity), CUSOLVER_STATUS_INVALID_VALUE);
}

TEST_F(FakeCudaSolver, GesvdAndOrgqrWantTallMatrices) {
  constexpr auto invalid = CUSOLVER_STATUS_INVALID_VALUE;
  const auto gesvd = [&](int m, int n, int ldu, cudaDataType values_type) {
    return cusolverDnXgesvd_bufferSize(handle_, nullptr, 'N', 'N', m, n, CUDA_C_32F, nullptr, m, values_type,
                                       nullptr, CUDA_C_32F, nullptr, ldu, CUDA_C_32F, nullptr, n, CUDA_C_32F,
                                       &device_bytes_, &host_bytes_);
  };
  ok(gesvd(3, 2, 3, CUDA_R_32F));
  EXPECT_EQ(gesvd(2, 3, 3, CUDA_R_32F), invalid);
  EXPECT_EQ(gesvd(3, 2, 1, CUDA_R_32F), invalid);
  EXPECT_EQ(gesvd(3, 2, 3, CUDA_C_32F), invalid);
  int elements = 0;
  ok(cusolverDnDorgqr_bufferSize(handle_, 3, 2, 2, nullptr, 3, nullptr, &elements));
  EXPECT_EQ(cusolverDnDorgqr_bufferSize(handle_, 2, 3, 2, nullptr, 2, nullptr, &elements), invalid);
}

}  // namespace
}  // namespace opx_test
