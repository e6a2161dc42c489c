// The fake cuBLAS makes the documented argument checks, then runs OpenBLAS on the handle's stream.

#include <cblas.h>
#include <cublas_v2.h>

#include <array>
#include <functional>
#include <vector>

#include "openblas.hpp"

struct cublasContext {  // NOLINT(readability-identifier-naming): the type behind cuBLAS's handle.
  fake_cuda::Context* context;
  CUstream stream = nullptr;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

using namespace fake_cuda;
using std::int64_t;

namespace {

Handles<cublasContext>& handles = *new Handles<cublasContext>;

cublasStatus_t status_of(CUresult result) {
  switch (result) {
    case CUDA_SUCCESS: return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE: return CUBLAS_STATUS_INVALID_VALUE;
    case CUDA_ERROR_NOT_INITIALIZED: return CUBLAS_STATUS_NOT_INITIALIZED;
    case CUDA_ERROR_OUT_OF_MEMORY:
      return std::array{CUBLAS_STATUS_ALLOC_FAILED, CUBLAS_STATUS_NOT_INITIALIZED,
                        CUBLAS_STATUS_INTERNAL_ERROR}[next_shortage()];
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

CBLAS_TRANSPOSE to_cblas(cublasOperation_t trans) {
  REQUIRE_ARGUMENT(trans == CUBLAS_OP_N || trans == CUBLAS_OP_T || trans == CUBLAS_OP_C);
  return trans == CUBLAS_OP_N ? CblasNoTrans : trans == CUBLAS_OP_T ? CblasTrans : CblasConjTrans;
}

CBLAS_SIDE to_cblas(cublasSideMode_t side) {
  REQUIRE_ARGUMENT(side == CUBLAS_SIDE_LEFT || side == CUBLAS_SIDE_RIGHT);
  return side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight;
}

CBLAS_DIAG to_cblas(cublasDiagType_t diag) {
  REQUIRE_ARGUMENT(diag == CUBLAS_DIAG_NON_UNIT || diag == CUBLAS_DIAG_UNIT);
  return diag == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit;
}

CBLAS_UPLO to_cblas(cublasFillMode_t uplo) {
  return uplo == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper;
}

/// One routine's work, which reads `a` and `b` and updates `c`.
struct Product {
  Matrix a;
  Matrix b;
  Matrix c;
  std::function<void(Dense& a, Dense& b, Dense& c)> compute;
  /// Whether `b` is `c` itself.
  bool in_place = false;

  void run(bool tf32) const {
    Dense result(c);
    // An input that overlaps the result then reads NaNs.
    if (!in_place) c.fill_with_nans();
    Dense left(a, tf32);
    Dense right(b, tf32);
    compute(left, right, result);
    result.store(c);
  }
};

/// Every entry point begins with these arguments.
struct Call {
  const char* name;
  cublasHandle_t handle;
  cudaDataType type;

  template <class Body, class... Details>
  cublasStatus_t run(const Body& body, const Details&... details) const {
    return status_of(enter_library(name, body, details...));
  }

  /// In the default pointer mode, alpha and beta are in host memory, and are read during the call.
  [[nodiscard]] Factor factor(const void* pointer, bool real = false) const {
    const Matrix number{pointer, width_of(type) == 2 ? CUDA_R_32F : real ? part_of(type) : type, 1, 1, 1};
    require_host_memory(number.span());
    return {number.get(0, 0)};
  }

  /// The sizes are those after `trans`.
  [[nodiscard]] Matrix matrix(const void* first, int64_t rows, int64_t columns, int64_t leading_dimension,
                              cublasOperation_t trans = CUBLAS_OP_N) const {
    const bool transposed = to_cblas(trans) != CblasNoTrans;
    return {first, type, transposed ? columns : rows, transposed ? rows : columns, leading_dimension};
  }

  /// cuBLAS takes a negative increment too, but opx gives none.
  [[nodiscard]] Matrix vector(const void* first, int64_t length, int64_t increment) const {
    return matrix(first, 1, length, increment);
  }

  [[nodiscard]] Matrix triangle(const void* first, int64_t order, int64_t leading_dimension,
                                cublasFillMode_t uplo) const {
    return matrix(first, order, order, as_received(leading_dimension)).triangle(uplo);
  }

  [[nodiscard]] Matrix none() const { return matrix(nullptr, 0, 0, 1); }

  void queue(const std::vector<Product>& products, bool tf32) const {
    const cublasContext& state = handles.find(handle);
    std::vector<Matrix> operands;
    for (const Product& product : products)
      operands.insert(operands.end(), {product.a, product.b, product.c});
    for (const Matrix& operand : operands) operand.check(*state.context);
    enqueue_routine(own_stream(state.stream), [=](const Work& work) {
      for (const Matrix& operand : operands) use(operand.span(), work);
      const SerialBlas serial;
      for (const Product& product : products) product.run(tf32);
    });
  }

  void queue(const Product& product) const {
    queue({product}, handles.find(handle).mode == CUBLAS_TF32_TENSOR_OP_MATH);
  }
};

cublasStatus_t gemv(Call call, cublasOperation_t trans, int m, int n, const void* alpha, const void* a,
                    int lda, const void* x, int incx, const void* beta, void* y, int incy) {
  const auto body = [&] {
    const auto compute = [=, op = to_cblas(trans), alpha = call.factor(alpha), beta = call.factor(beta)](
                             Dense& a, Dense& x, Dense& y) {
      call_for(call.type, cblas_dgemv, cblas_zgemv, CblasColMajor, op, m, n, alpha, a, a.leading_dimension, x,
               1, beta, y, 1);
    };
    call.queue({call.matrix(a, m, n, as_received(lda)), call.vector(x, trans == CUBLAS_OP_N ? n : m, incx),
                call.vector(y, trans == CUBLAS_OP_N ? m : n, incy), compute});
  };
  return call.run(body, " trans=", trans, " m=", m, " n=", n, " lda=", lda, " incx=", incx, " incy=", incy);
}

/// CBLAS has no complex symv, so that routine uses this too, with one column.
auto symm_of(Call call, CBLAS_SIDE side, cublasFillMode_t uplo, int m, int n, const void* alpha,
             const void* beta) {
  return [=, alpha = call.factor(alpha), beta = call.factor(beta)](Dense& a, Dense& b, Dense& c) {
    call_for(call.type, cblas_dsymm, cblas_zsymm, CblasColMajor, side, to_cblas(uplo), m, n, alpha, a,
             a.leading_dimension, b, std::max(m, 1), beta, c, std::max(m, 1));
  };
}

cublasStatus_t symv(Call call, cublasFillMode_t uplo, int n, const void* alpha, const void* a, int lda,
                    const void* x, int incx, const void* beta, void* y, int incy) {
  const auto body = [&] {
    call.queue({call.triangle(a, n, lda, uplo), call.vector(x, n, incx), call.vector(y, n, incy),
                symm_of(call, CblasLeft, uplo, n, 1, alpha, beta)});
  };
  return call.run(body, " uplo=", uplo, " n=", n, " lda=", lda, " incx=", incx, " incy=", incy);
}

cublasStatus_t trsv(Call call, cublasFillMode_t uplo, cublasOperation_t trans, cublasDiagType_t diag, int n,
                    const void* a, int lda, void* x, int incx) {
  const auto body = [&] {
    const auto compute = [=, op = to_cblas(trans), diag = to_cblas(diag)](Dense& a, Dense& /*b*/, Dense& x) {
      call_for(call.type, cblas_dtrsv, cblas_ztrsv, CblasColMajor, to_cblas(uplo), op, diag, n, a,
               a.leading_dimension, x, 1);
    };
    call.queue({call.triangle(a, n, lda, uplo), call.none(), call.vector(x, n, incx), compute});
  };
  return call.run(body, " uplo=", uplo, " trans=", trans, " diag=", diag, " n=", n, " lda=", lda,
                  " incx=", incx);
}

Product gemm_of(Call call, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
                const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta,
                const void* c, int ldc) {
  const auto compute = [=, alpha = call.factor(alpha), beta = call.factor(beta)](Dense& a, Dense& b,
                                                                                 Dense& c) {
    call_for(call.type, cblas_dgemm, cblas_zgemm, CblasColMajor, to_cblas(transa), to_cblas(transb), m, n, k,
             alpha, a, a.leading_dimension, b, b.leading_dimension, beta, c, c.leading_dimension);
  };
  return {call.matrix(a, m, k, as_received(lda), transa), call.matrix(b, k, n, ldb, transb),
          call.matrix(c, m, n, ldc), compute};
}

cublasStatus_t gemm(Call call, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
                    const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta,
                    void* c, int ldc) {
  const auto body = [&] {
    call.queue(gemm_of(call, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc));
  };
  return call.run(body, " transa=", transa, " transb=", transb, " m=", m, " n=", n, " k=", k, " lda=", lda,
                  " ldb=", ldb, " ldc=", ldc);
}

cublasStatus_t symm(Call call, cublasSideMode_t side, cublasFillMode_t uplo, int m, int n, const void* alpha,
                    const void* a, int lda, const void* b, int ldb, const void* beta, void* c, int ldc) {
  const auto body = [&] {
    call.queue({call.triangle(a, side == CUBLAS_SIDE_LEFT ? m : n, lda, uplo), call.matrix(b, m, n, ldb),
                call.matrix(c, m, n, ldc), symm_of(call, to_cblas(side), uplo, m, n, alpha, beta)});
  };
  return call.run(body, " side=", side, " uplo=", uplo, " m=", m, " n=", n, " lda=", lda, " ldb=", ldb,
                  " ldc=", ldc);
}

enum class Update : std::uint8_t { syrk, syr2k, herk };

/// Only syr2k has a b.
cublasStatus_t update(Call call, Update kind, cublasFillMode_t uplo, cublasOperation_t trans, int n, int k,
                      const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta,
                      void* c, int ldc) {
  const auto body = [&] {
    const bool hermitian = kind == Update::herk;
    REQUIRE_ARGUMENT(!is_complex(call.type) || trans != (hermitian ? CUBLAS_OP_T : CUBLAS_OP_C));
    const auto compute = [=, alpha = call.factor(alpha, hermitian), beta = call.factor(beta, hermitian)](
                             Dense& a, Dense& b, Dense& c) {
      if (kind == Update::syr2k) {
        call_for(call.type, cblas_dsyr2k, cblas_zsyr2k, CblasColMajor, to_cblas(uplo), to_cblas(trans), n, k,
                 alpha, a, a.leading_dimension, b, b.leading_dimension, beta, c, c.leading_dimension);
      } else if (hermitian) {
        cblas_zherk(CblasColMajor, to_cblas(uplo), to_cblas(trans), n, k, alpha, a, a.leading_dimension, beta,
                    c, c.leading_dimension);
      } else {
        call_for(call.type, cblas_dsyrk, cblas_zsyrk, CblasColMajor, to_cblas(uplo), to_cblas(trans), n, k,
                 alpha, a, a.leading_dimension, beta, c, c.leading_dimension);
      }
    };
    call.queue({call.matrix(a, n, k, as_received(lda), trans),
                kind == Update::syr2k ? call.matrix(b, n, k, ldb, trans) : call.none(),
                call.matrix(c, n, n, ldc).triangle(uplo), compute});
  };
  return call.run(body, " uplo=", uplo, " trans=", trans, " n=", n, " k=", k, " lda=", lda, " ldb=", ldb,
                  " ldc=", ldc);
}

cublasStatus_t trmm(Call call, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans,
                    cublasDiagType_t diag, int m, int n, const void* alpha, const void* a, int lda,
                    const void* b, int ldb, void* c, int ldc) {
  const auto body = [&] {
    REQUIRE_ARGUMENT(b != c || ldb == ldc);
    const auto compute = [=, side = to_cblas(side), op = to_cblas(trans), diag = to_cblas(diag),
                          alpha = call.factor(alpha)](Dense& a, Dense& b, Dense& c) {
      c = b;
      call_for(call.type, cblas_dtrmm, cblas_ztrmm, CblasColMajor, side, to_cblas(uplo), op, diag, m, n,
               alpha, a, a.leading_dimension, c, c.leading_dimension);
    };
    call.queue({call.triangle(a, side == CUBLAS_SIDE_LEFT ? m : n, lda, uplo), call.matrix(b, m, n, ldb),
                call.matrix(c, m, n, ldc), compute, b == c});
  };
  return call.run(body, " side=", side, " uplo=", uplo, " trans=", trans, " diag=", diag, " m=", m, " n=", n,
                  " lda=", lda, " ldb=", ldb, " ldc=", ldc);
}

Product trsm_of(Call call, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans,
                cublasDiagType_t diag, int m, int n, const void* alpha, const void* a, int lda, void* b,
                int ldb) {
  const auto compute = [=, side = to_cblas(side), op = to_cblas(trans), diag = to_cblas(diag),
                        alpha = call.factor(alpha)](Dense& a, Dense& /*b*/, Dense& x) {
    call_for(call.type, cblas_dtrsm, cblas_ztrsm, CblasColMajor, side, to_cblas(uplo), op, diag, m, n, alpha,
             a, a.leading_dimension, x, x.leading_dimension);
  };
  return {call.triangle(a, side == CUBLAS_SIDE_LEFT ? m : n, lda, uplo), call.none(),
          call.matrix(b, m, n, ldb), compute};
}

cublasStatus_t trsm(Call call, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans,
                    cublasDiagType_t diag, int m, int n, const void* alpha, const void* a, int lda, void* b,
                    int ldb) {
  const auto body = [&] { call.queue(trsm_of(call, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb)); };
  return call.run(body, " side=", side, " uplo=", uplo, " trans=", trans, " diag=", diag, " m=", m, " n=", n,
                  " lda=", lda, " ldb=", ldb);
}

cublasStatus_t trsm_batched(Call call, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans,
                            cublasDiagType_t diag, int m, int n, const void* alpha, const void* a, int lda,
                            const void* b, int ldb, int count) {
  const auto body = [&] {
    const cublasContext& state = handles.find(call.handle);
    const Product model = trsm_of(call, side, uplo, trans, diag, m, n, alpha, nullptr, lda, nullptr, ldb);
    const Items triangles{a, count, model.a};
    const Items sides{b, count, model.c};
    triangles.check(*state.context);
    sides.check(*state.context);
    const bool tf32 = state.mode == CUBLAS_TF32_TENSOR_OP_MATH;
    enqueue_routine(own_stream(state.stream), [=](const Work& work) {
      const SerialBlas serial;
      for (int i = 0; i < count; ++i)
        Product{triangles.used(i, work), model.b, sides.used(i, work), model.compute}.run(tf32);
    });
  };
  return call.run(body, " side=", side, " uplo=", uplo, " trans=", trans, " diag=", diag, " m=", m, " n=", n,
                  " lda=", lda, " ldb=", ldb, " items=", count);
}

cublasStatus_t getrf_batched(Call call, int n, const void* a, int lda, int* pivots, int* infos, int count) {
  const auto body = [&] {
    const cublasContext& state = handles.find(call.handle);
    const Items items{a, count, call.matrix(nullptr, n, n, as_received(lda))};
    const std::array results{vector_of(pivots, CUDA_R_32I, int64_t{n} * count),
                             vector_of(infos, CUDA_R_32I, count)};
    items.check(*state.context);
    for (const Matrix& result : results) result.check(*state.context);
    enqueue_routine(own_stream(state.stream), [=](const Work& work) {
      for (const Matrix& result : results) use(result.span(), work);
      const SerialBlas serial;
      for (int i = 0; i < count; ++i) infos[i] = factorise_lu(items.used(i, work), pivots + int64_t{n} * i);
    });
  };
  return call.run(body, " n=", n, " lda=", lda, " items=", count);
}

/// Accepts the rows of cuBLAS's table of types in which all three matrices have the same type.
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
    case CUBLAS_STATUS_ALLOC_FAILED: return "CUBLAS_STATUS_ALLOC_FAILED";
    case CUBLAS_STATUS_INTERNAL_ERROR: return "CUBLAS_STATUS_INTERNAL_ERROR";
    default: return "a status that the fake CUDA never gives";
  }
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return status_of(enter_library(__func__, [&] { *handle = handles.create(); }));
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return status_of(enter_library(__func__, [&] {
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
  return status_of(enter_library(__func__, body, " mode=", mode));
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
    REQUIRE_ARGUMENT(b_type == type && computes_in(type, compute_type));
    REQUIRE_ARGUMENT(c_type == type || (width_of(type) == 2 && c_type == CUDA_R_32F));
    REQUIRE_ARGUMENT(items >= 0 && algorithm == CUBLAS_GEMM_DEFAULT && (items <= 1 || c_stride != 0));
    const bool may_join_in_halves =
        width_of(c_type) == 2 &&
        handles.find(handle).mode != CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    const auto item = [&](const void* first, long long elements) {
      return static_cast<const std::byte*>(first) + elements * width_of(type);
    };
    // cuBLAS may round a few partial sums to 16 bits. Here each term is a product of its own, so all are.
    const int depth = may_join_in_halves && k > 0 ? 1 : k;
    const float one = 1;
    std::vector<Product> products;
    for (int i = 0; i < items; ++i) {
      const auto terms = [&](int64_t first, int count) {
        Product product = gemm_of(call, transa, transb, m, n, count, alpha,
                                  item(a, i * a_stride + first * (transa == CUBLAS_OP_N ? lda : 1)), lda,
                                  item(b, i * b_stride + first * (transb == CUBLAS_OP_N ? 1 : ldb)), ldb,
                                  first == 0 ? beta : &one,
                                  static_cast<const std::byte*>(c) + i * c_stride * width_of(c_type), ldc);
        product.c.type = c_type;
        return product;
      };
      const Product whole = terms(0, k);
      whole.a.check_extents();
      whole.b.check_extents();
      products.push_back(terms(0, depth));
      for (int term = depth; term < k; ++term) products.push_back(terms(term, 1));
    }
    call.queue(products, compute_type == CUBLAS_COMPUTE_32F_FAST_TF32);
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
    return update({__func__, handle, type}, Update::syrk, uplo, trans, n, k, alpha, a, lda, nullptr, 0,      \
                  beta, c, ldc);                                                                             \
  }                                                                                                          \
  cublasStatus_t cublas##letter##syr2k_v2(cublasHandle_t handle, cublasFillMode_t uplo,                      \
                                          cublasOperation_t trans, int n, int k, const T* alpha, const T* a, \
                                          int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {      \
    return update({__func__, handle, type}, Update::syr2k, uplo, trans, n, k, alpha, a, lda, b, ldb, beta,   \
                  c, ldc);                                                                                   \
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
  }                                                                                                          \
  cublasStatus_t cublas##letter##trsmBatched(                                                                \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans,          \
      cublasDiagType_t diag, int m, int n, const T* alpha, const T* const a[], int lda, T* const b[],        \
      int ldb, int items) {                                                                                  \
    return trsm_batched({__func__, handle, type}, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb,      \
                        items);                                                                              \
  }                                                                                                          \
  cublasStatus_t cublas##letter##getrfBatched(cublasHandle_t handle, int n, T* const a[], int lda,           \
                                              int* pivots, int* infos, int items) {                          \
    return getrf_batched({__func__, handle, type}, n, a, lda, pivots, infos, items);                         \
  }
ROUTINES(S, float, CUDA_R_32F)
ROUTINES(D, double, CUDA_R_64F)
ROUTINES(C, cuComplex, CUDA_C_32F)
ROUTINES(Z, cuDoubleComplex, CUDA_C_64F)
#undef ROUTINES

cublasStatus_t cublasCherk_v2(cublasHandle_t handle, cublasFillMode_t uplo, cublasOperation_t trans, int n,
                              int k, const float* alpha, const cuComplex* a, int lda, const float* beta,
                              cuComplex* c, int ldc) {
  return update({__func__, handle, CUDA_C_32F}, Update::herk, uplo, trans, n, k, alpha, a, lda, nullptr, 0,
                beta, c, ldc);
}

cublasStatus_t cublasZherk_v2(cublasHandle_t handle, cublasFillMode_t uplo, cublasOperation_t trans, int n,
                              int k, const double* alpha, const cuDoubleComplex* a, int lda,
                              const double* beta, cuDoubleComplex* c, int ldc) {
  return update({__func__, handle, CUDA_C_64F}, Update::herk, uplo, trans, n, k, alpha, a, lda, nullptr, 0,
                beta, c, ldc);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
