// cuBLAS: the documented argument checks, then plain loops on the handle's stream.

#include <cublas_v2.h>

#include <functional>
#include <utility>
#include <vector>

#include "cublas_loops.hpp"

struct cublasContext {  // NOLINT(readability-identifier-naming): the type behind cuBLAS's handle.
  stand_in::Context* context;
  CUstream stream = nullptr;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

using namespace stand_in;
using std::int64_t;

namespace {

Handles<cublasContext>& handles = *new Handles<cublasContext>;

cublasStatus_t status_of(CUresult result) {
  switch (result) {
    case CUDA_SUCCESS: return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE: return CUBLAS_STATUS_INVALID_VALUE;
    case CUDA_ERROR_NOT_INITIALIZED: return CUBLAS_STATUS_NOT_INITIALIZED;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

/// What every entry point has.
struct Call {
  const char* name;
  cublasHandle_t handle;
  cudaDataType type;

  template <class Body, class... Details>
  cublasStatus_t run(const Body& body, const Details&... details) const {
    return status_of(enter(name, body, details...));
  }

  /// The default pointer mode: alpha and beta are the host's, and are read during the call.
  [[nodiscard]] Number factor(const void* pointer, bool real = false) const {
    const Matrix number{pointer, width_of(type) == 2 ? CUDA_R_32F : real ? part_of(type) : type, 1, 1, 1};
    require_host_memory(number.span());
    return number.get(0, 0);
  }

  [[nodiscard]] Operand matrix(const void* first, int64_t rows, int64_t columns, int64_t leading_dimension,
                               cublasOperation_t trans = CUBLAS_OP_N) const {
    REQUIRE_ARGUMENT(trans == CUBLAS_OP_N || trans == CUBLAS_OP_T || trans == CUBLAS_OP_C);
    const bool transposed = trans != CUBLAS_OP_N;
    return {{first, type, transposed ? columns : rows, transposed ? rows : columns, leading_dimension},
            transposed,
            trans == CUBLAS_OP_C};
  }

  /// As a column. cuBLAS takes a negative increment too, but opx gives none.
  [[nodiscard]] Operand vector(const void* first, int64_t length, int64_t increment) const {
    return matrix(first, length, 1, increment, CUBLAS_OP_T);
  }

  [[nodiscard]] Operand square(const void* first, int64_t order, int64_t leading_dimension,
                               cublasFillMode_t uplo, Shape shape,
                               cublasOperation_t trans = CUBLAS_OP_N) const {
    Operand operand = matrix(first, order, order, as_received(leading_dimension), trans);
    operand.part = is_lower(uplo) ? Part::lower : Part::upper;
    operand.shape = shape;
    return operand;
  }

  /// Checks the operands, and queues `compute(tf32)`.
  void queue(const std::vector<Operand>& operands, const std::function<void(bool)>& compute) const {
    const cublasContext& state = handles.find(handle);
    for (const Operand& operand : operands) operand.stored.check(*state.context);
    enqueue_computation(own_stream(state.stream),
                        [=, tf32 = state.mode == CUBLAS_TF32_TENSOR_OP_MATH](const Work& work) {
                          for (const Operand& operand : operands) use(operand.stored.span(), work);
                          compute(tf32);
                        });
  }

  void queue(const Product& product) const {
    queue({product.a, product.b, product.c}, [product](bool tf32) { product.compute(tf32); });
  }
};

bool is_left(cublasSideMode_t side) {
  REQUIRE_ARGUMENT(side == CUBLAS_SIDE_LEFT || side == CUBLAS_SIDE_RIGHT);
  return side == CUBLAS_SIDE_LEFT;
}

Shape triangular(cublasDiagType_t diag) {
  REQUIRE_ARGUMENT(diag == CUBLAS_DIAG_NON_UNIT || diag == CUBLAS_DIAG_UNIT);
  return diag == CUBLAS_DIAG_UNIT ? Shape::unit_triangular : Shape::triangular;
}

cublasStatus_t gemv(Call call, cublasOperation_t trans, int m, int n, const void* alpha, const void* a,
                    int lda, const void* x, int incx, const void* beta, void* y, int incy) {
  const auto body = [&] {
    const int rows = trans == CUBLAS_OP_N ? m : n;
    const int depth = trans == CUBLAS_OP_N ? n : m;
    call.queue({call.factor(alpha), call.matrix(a, rows, depth, as_received(lda), trans),
                call.vector(x, depth, incx), call.factor(beta), call.vector(y, rows, incy)});
  };
  return call.run(body, " trans=", trans, " m=", m, " n=", n, " lda=", lda, " incx=", incx, " incy=", incy);
}

cublasStatus_t symv(Call call, cublasFillMode_t uplo, int n, const void* alpha, const void* a, int lda,
                    const void* x, int incx, const void* beta, void* y, int incy) {
  const auto body = [&] {
    call.queue({call.factor(alpha), call.square(a, n, lda, uplo, Shape::symmetric), call.vector(x, n, incx),
                call.factor(beta), call.vector(y, n, incy)});
  };
  return call.run(body, " uplo=", uplo, " n=", n, " lda=", lda, " incx=", incx, " incy=", incy);
}

cublasStatus_t trsv(Call call, cublasFillMode_t uplo, cublasOperation_t trans, cublasDiagType_t diag, int n,
                    const void* a, int lda, void* x, int incx) {
  const auto body = [&] {
    const Operand triangle = call.square(a, n, lda, uplo, triangular(diag), trans);
    const Operand column = call.vector(x, n, incx);
    call.queue({triangle, column}, [=](bool tf32) { substitute(triangle, 1, column, tf32); });
  };
  return call.run(body, " uplo=", uplo, " trans=", trans, " diag=", diag, " n=", n, " lda=", lda,
                  " incx=", incx);
}

cublasStatus_t gemm(Call call, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
                    const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta,
                    void* c, int ldc) {
  const auto body = [&] {
    call.queue({call.factor(alpha), call.matrix(a, m, k, as_received(lda), transa),
                call.matrix(b, k, n, ldb, transb), call.factor(beta), call.matrix(c, m, n, ldc)});
  };
  return call.run(body, " transa=", transa, " transb=", transb, " m=", m, " n=", n, " k=", k, " lda=", lda,
                  " ldb=", ldb, " ldc=", ldc);
}

cublasStatus_t symm(Call call, cublasSideMode_t side, cublasFillMode_t uplo, int m, int n, const void* alpha,
                    const void* a, int lda, const void* b, int ldb, const void* beta, void* c, int ldc) {
  const auto body = [&] {
    Product product{call.factor(alpha), call.square(a, is_left(side) ? m : n, lda, uplo, Shape::symmetric),
                    call.matrix(b, m, n, ldb), call.factor(beta), call.matrix(c, m, n, ldc)};
    if (!is_left(side)) std::swap(product.a, product.b);
    call.queue(product);
  };
  return call.run(body, " side=", side, " uplo=", uplo, " m=", m, " n=", n, " lda=", lda, " ldb=", ldb,
                  " ldc=", ldc);
}

/// syrk, syr2k and herk. Only syr2k has a b.
cublasStatus_t update(Call call, Update kind, cublasFillMode_t uplo, cublasOperation_t trans, int n, int k,
                      const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta,
                      void* c, int ldc) {
  const auto body = [&] {
    const bool hermitian = kind == Update::hermitian;
    REQUIRE_ARGUMENT(!is_complex(call.type) || trans != (hermitian ? CUBLAS_OP_T : CUBLAS_OP_C));
    const Operand left = call.matrix(a, n, k, as_received(lda), trans);
    Operand right = (kind == Update::both_ways ? call.matrix(b, n, k, ldb, trans) : left).turned();
    right.conjugated = right.conjugated != hermitian;
    Operand triangle = call.matrix(c, n, n, ldc);
    triangle.part = is_lower(uplo) ? Part::lower : Part::upper;
    call.queue({call.factor(alpha, hermitian), left, right, call.factor(beta, hermitian), triangle, kind});
  };
  return call.run(body, " uplo=", uplo, " trans=", trans, " n=", n, " k=", k, " lda=", lda, " ldb=", ldb,
                  " ldc=", ldc);
}

cublasStatus_t trmm(Call call, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans,
                    cublasDiagType_t diag, int m, int n, const void* alpha, const void* a, int lda,
                    const void* b, int ldb, void* c, int ldc) {
  const auto body = [&] {
    REQUIRE_ARGUMENT(b != c || ldb == ldc);
    Product product{
        call.factor(alpha),        call.square(a, is_left(side) ? m : n, lda, uplo, triangular(diag), trans),
        call.matrix(b, m, n, ldb), 0,
        call.matrix(c, m, n, ldc), b == c ? Update::in_place : Update::plain};
    if (!is_left(side)) std::swap(product.a, product.b);
    call.queue(product);
  };
  return call.run(body, " side=", side, " uplo=", uplo, " trans=", trans, " diag=", diag, " m=", m, " n=", n,
                  " lda=", lda, " ldb=", ldb, " ldc=", ldc);
}

cublasStatus_t trsm(Call call, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans,
                    cublasDiagType_t diag, int m, int n, const void* alpha, const void* a, int lda, void* b,
                    int ldb) {
  const auto body = [&] {
    const bool left = is_left(side);
    const Operand triangle = call.square(a, left ? m : n, lda, uplo, triangular(diag), trans);
    const Operand sides = call.matrix(b, m, n, ldb);
    // x a = b is aᵀ xᵀ = bᵀ.
    call.queue({triangle, sides}, [=, scale = call.factor(alpha)](bool tf32) {
      substitute(left ? triangle : triangle.turned(), scale, left ? sides : sides.turned(), tf32);
    });
  };
  return call.run(body, " side=", side, " uplo=", uplo, " trans=", trans, " diag=", diag, " m=", m, " n=", n,
                  " lda=", lda, " ldb=", ldb);
}

/// The rows of cuBLAS's table that have one type for all three matrices.
bool computes_in(cudaDataType type, cublasComputeType_t compute_type) {
  if (width_of(type) == 2) return compute_type == CUBLAS_COMPUTE_32F;
  if (part_of(type) == CUDA_R_64F) return compute_type == CUBLAS_COMPUTE_64F;
  return part_of(type) == CUDA_R_32F &&
         (compute_type == CUBLAS_COMPUTE_32F || compute_type == CUBLAS_COMPUTE_32F_FAST_TF32);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' names aren't in our style.

const char* cublasGetStatusName(cublasStatus_t status) {
  log_call(__func__);
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "CUBLAS_STATUS_SUCCESS";
    case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
    default: return "a status that the stand-in never gives";
  }
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return status_of(enter(__func__, [&] { *handle = handles.create(); }));
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return status_of(enter(__func__, [&] {
    own_stream(stream);
    handles.find(handle).stream = stream;
  }));
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  const auto body = [&] {
    REQUIRE_ARGUMENT(mode == CUBLAS_DEFAULT_MATH || mode == CUBLAS_PEDANTIC_MATH ||
                     mode == CUBLAS_TF32_TENSOR_OP_MATH ||
                     mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    handles.find(handle).mode = mode;
  };
  return status_of(enter(__func__, body, " mode=", mode));
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k, const void* alpha,
                                          const void* a, cudaDataType type, int lda, long long a_stride,
                                          const void* b, cudaDataType b_type, int ldb, long long b_stride,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int items, cublasComputeType_t compute_type,
                                          cublasGemmAlgo_t algorithm) {
  const Call call{__func__, handle, type};
  const auto body = [&] {
    REQUIRE_ARGUMENT(b_type == type && c_type == type && computes_in(type, compute_type));
    REQUIRE_ARGUMENT(items >= 0 && algorithm == CUBLAS_GEMM_DEFAULT && (items <= 1 || c_stride != 0));
    const bool may_join_in_halves =
        width_of(type) == 2 && handles.find(handle).mode != CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    const auto item = [&](const void* first, long long elements) {
      return static_cast<const std::byte*>(first) + elements * width_of(type);
    };
    std::vector<Product> products;
    std::vector<Operand> operands;
    for (int i = 0; i < items; ++i) {
      const Product product{call.factor(alpha),
                            call.matrix(item(a, i * a_stride), m, k, as_received(lda), transa),
                            call.matrix(item(b, i * b_stride), k, n, ldb, transb),
                            call.factor(beta),
                            call.matrix(item(c, i * c_stride), m, n, ldc),
                            may_join_in_halves ? Update::narrow_sums : Update::plain};
      products.push_back(product);
      operands.insert(operands.end(), {product.a, product.b, product.c});
    }
    call.queue(operands, [products, compute_type](bool /*tf32*/) {
      for (const Product& product : products) product.compute(compute_type == CUBLAS_COMPUTE_32F_FAST_TF32);
    });
  };
  return call.run(body, " transa=", transa, " transb=", transb, " m=", m, " n=", n, " k=", k, " type=", type,
                  " lda=", lda, " ldb=", ldb, " ldc=", ldc, " items=", items);
}

#define ROUTINES(letter, T, type)                                                                            \
  cublasStatus_t cublas##letter##gemv_v2(cublasHandle_t handle, cublasOperation_t trans, int m, int n,       \
                                         const T* alpha, const T* a, int lda, const T* x, int incx,          \
                                         const T* beta, T* y, int incy) {                                    \
    return gemv({__func__, handle, type}, trans, m, n, alpha, a, lda, x, incx, beta, y, incy);               \
  }                                                                                                          \
  cublasStatus_t cublas##letter##symv_v2(cublasHandle_t handle, cublasFillMode_t uplo, int n,                \
                                         const T* alpha, const T* a, int lda, const T* x, int incx,          \
                                         const T* beta, T* y, int incy) {                                    \
    return symv({__func__, handle, type}, uplo, n, alpha, a, lda, x, incx, beta, y, incy);                   \
  }                                                                                                          \
  cublasStatus_t cublas##letter##trsv_v2(cublasHandle_t handle, cublasFillMode_t uplo,                       \
                                         cublasOperation_t trans, cublasDiagType_t diag, int n, const T* a,  \
                                         int lda, T* x, int incx) {                                          \
    return trsv({__func__, handle, type}, uplo, trans, diag, n, a, lda, x, incx);                            \
  }                                                                                                          \
  cublasStatus_t cublas##letter##gemm_v2(                                                                    \
      cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,        \
      const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {              \
    return gemm({__func__, handle, type}, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);     \
  }                                                                                                          \
  cublasStatus_t cublas##letter##symm_v2(cublasHandle_t handle, cublasSideMode_t side,                       \
                                         cublasFillMode_t uplo, int m, int n, const T* alpha, const T* a,    \
                                         int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {       \
    return symm({__func__, handle, type}, side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, ldc);            \
  }                                                                                                          \
  cublasStatus_t cublas##letter##syrk_v2(cublasHandle_t handle, cublasFillMode_t uplo,                       \
                                         cublasOperation_t trans, int n, int k, const T* alpha, const T* a,  \
                                         int lda, const T* beta, T* c, int ldc) {                            \
    return update({__func__, handle, type}, Update::plain, uplo, trans, n, k, alpha, a, lda, nullptr, 0,     \
                  beta, c, ldc);                                                                             \
  }                                                                                                          \
  cublasStatus_t cublas##letter##syr2k_v2(cublasHandle_t handle, cublasFillMode_t uplo,                      \
                                          cublasOperation_t trans, int n, int k, const T* alpha, const T* a, \
                                          int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {      \
    return update({__func__, handle, type}, Update::both_ways, uplo, trans, n, k, alpha, a, lda, b, ldb,     \
                  beta, c, ldc);                                                                             \
  }                                                                                                          \
  cublasStatus_t cublas##letter##trmm_v2(cublasHandle_t handle, cublasSideMode_t side,                       \
                                         cublasFillMode_t uplo, cublasOperation_t trans,                     \
                                         cublasDiagType_t diag, int m, int n, const T* alpha, const T* a,    \
                                         int lda, const T* b, int ldb, T* c, int ldc) {                      \
    return trmm({__func__, handle, type}, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, c, ldc);     \
  }                                                                                                          \
  cublasStatus_t cublas##letter##trsm_v2(                                                                    \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans,          \
      cublasDiagType_t diag, int m, int n, const T* alpha, const T* a, int lda, T* b, int ldb) {             \
    return trsm({__func__, handle, type}, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb);             \
  }
ROUTINES(S, float, CUDA_R_32F)
ROUTINES(D, double, CUDA_R_64F)
ROUTINES(C, cuComplex, CUDA_C_32F)
ROUTINES(Z, cuDoubleComplex, CUDA_C_64F)
#undef ROUTINES

cublasStatus_t cublasCherk_v2(cublasHandle_t handle, cublasFillMode_t uplo, cublasOperation_t trans, int n,
                              int k, const float* alpha, const cuComplex* a, int lda, const float* beta,
                              cuComplex* c, int ldc) {
  return update({__func__, handle, CUDA_C_32F}, Update::hermitian, uplo, trans, n, k, alpha, a, lda, nullptr,
                0, beta, c, ldc);
}

cublasStatus_t cublasZherk_v2(cublasHandle_t handle, cublasFillMode_t uplo, cublasOperation_t trans, int n,
                              int k, const double* alpha, const cuDoubleComplex* a, int lda,
                              const double* beta, cuDoubleComplex* c, int ldc) {
  return update({__func__, handle, CUDA_C_64F}, Update::hermitian, uplo, trans, n, k, alpha, a, lda, nullptr,
                0, beta, c, ldc);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
