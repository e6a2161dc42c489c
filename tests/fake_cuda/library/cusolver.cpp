// The fake cuSOLVER makes the documented argument checks, then runs LAPACK on the handle's stream.

#include <cusolverDn.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>
#include <functional>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): LAPACKE takes its complex types from these macros.
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
// NOLINTEND(readability-identifier-naming)
#include <lapacke.h>

#include "openblas.hpp"

// NOLINTBEGIN(readability-identifier-naming): the types behind cuSOLVER's handles.
struct cusolverDnContext {
  fake_cuda::Context* context;
  CUstream stream = nullptr;
};

struct cusolverDnParams {};
// NOLINTEND(readability-identifier-naming)

using namespace fake_cuda;
using std::int64_t;

namespace {

Handles<cusolverDnContext>& solvers = *new Handles<cusolverDnContext>;
cusolverDnParams default_params;

cusolverStatus_t solver_status(CUresult result) {
  switch (result) {
    case CUDA_SUCCESS: return CUSOLVER_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE: return CUSOLVER_STATUS_INVALID_VALUE;
    case CUDA_ERROR_NOT_INITIALIZED: return CUSOLVER_STATUS_NOT_INITIALIZED;
    case CUDA_ERROR_OUT_OF_MEMORY:
      return std::array{CUSOLVER_STATUS_ALLOC_FAILED, CUSOLVER_STATUS_NOT_INITIALIZED,
                        CUSOLVER_STATUS_INTERNAL_ERROR}[next_shortage()];
    default: return CUSOLVER_STATUS_EXECUTION_FAILED;
  }
}

/// One call's matrices, of which the first sizes the workspaces, and its work, which gives `info`.
struct Problem {
  std::vector<Matrix> matrices;
  std::function<int()> solve;

  // These sizes are made up. They grow with the matrix, so that a size kept from a smaller one is refused.
  [[nodiscard]] std::size_t device_bytes() const {
    return 512 + 32 * (matrices[0].rows + matrices[0].columns);
  }
  [[nodiscard]] std::size_t host_bytes() const { return 16 + matrices[0].rows + matrices[0].columns; }
};

Matrix first_matrix(cusolverDnParams_t params, int64_t m, int64_t n, cudaDataType type, const void* a,
                    int64_t lda, cudaDataType compute_type) {
  REQUIRE_ARGUMENT(params == nullptr || params == &default_params);
  REQUIRE_ARGUMENT((part_of(type) == CUDA_R_32F || part_of(type) == CUDA_R_64F) && compute_type == type);
  return {a, type, m, n, as_received(lda)};
}

/// The routines that iterate destroy their input. Their docs promise nothing for a NaN or Inf, so here that
/// is a fault.
Dense consume(const Matrix& whole, const Matrix& read) {
  Dense values(read);
  require(values.is_finite(), CUDA_ERROR_LAUNCH_TIMEOUT, "cuSOLVER would iterate on a NaN or Inf");
  whole.fill_with_nans();
  return values;
}

char letter_of(cublasFillMode_t uplo) { return uplo == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U'; }

// The first four routines call LAPACKE's `_work` functions, since its others refuse a NaN.

Problem potrf(cusolverDnParams_t params, cublasFillMode_t uplo, int64_t n, cudaDataType type,
              const void* first, int64_t lda, cudaDataType compute_type) {
  const Matrix a = first_matrix(params, n, n, type, first, lda, compute_type);
  return {{a}, [=, triangle = a.triangle(uplo)] {
            Dense values(triangle);
            const int info = call_for(type, LAPACKE_dpotrf_work, LAPACKE_zpotrf_work, LAPACK_COL_MAJOR,
                                      letter_of(uplo), n, values, values.leading_dimension);
            // The other triangle is lost, which is harsher than the real routine.
            a.fill_with_nans();
            values.store(triangle);
            // The real routine lets a NaN pivot pass.
            return info > 0 && std::isnan(a.get(info - 1, info - 1).real()) ? 0 : info;
          }};
}

Problem getrf(cusolverDnParams_t params, int64_t m, int64_t n, cudaDataType type, const void* first,
              int64_t lda, int64_t* pivots, cudaDataType compute_type) {
  const Matrix a = first_matrix(params, m, n, type, first, lda, compute_type);
  return {{a, vector_of(pivots, CUDA_R_64I, std::min(m, n))}, [=] {
            std::vector<int> rows(std::min(m, n));
            const int info = factorise_lu(a, rows.data());
            std::ranges::copy(rows, pivots);
            return info;
          }};
}

Problem geqrf(cusolverDnParams_t params, int64_t m, int64_t n, cudaDataType type, const void* first,
              int64_t lda, cudaDataType tau_type, const void* tau, cudaDataType compute_type) {
  REQUIRE_ARGUMENT(tau_type == type);
  const Matrix a = first_matrix(params, m, n, type, first, lda, compute_type);
  const Matrix scales = vector_of(tau, type, std::min(m, n));
  return {{a, scales}, [=] {
            Dense values(a);
            Dense taus(scales);
            const int info = call_for(type, LAPACKE_dgeqrf_work, LAPACKE_zgeqrf_work, LAPACK_COL_MAJOR, m, n,
                                      values, values.leading_dimension, taus, Dense(n + 1), n + 1);
            taus.store(scales);
            values.store(a);
            return info;
          }};
}

Problem orgqr(cudaDataType type, int m, int n, int k, const void* first, int lda, const void* tau) {
  REQUIRE_ARGUMENT(m >= n && n >= k && k >= 0);
  const Matrix a = first_matrix(nullptr, m, n, type, first, lda, type);
  const Matrix scales = vector_of(tau, type, k);
  return {{a, scales}, [=] {
            Dense values(a);
            const int info =
                call_for(type, LAPACKE_dorgqr_work, LAPACKE_zungqr_work, LAPACK_COL_MAJOR, m, n, k, values,
                         values.leading_dimension, Dense(scales), Dense(n + 1), n + 1);
            values.store(a);
            return info;
          }};
}

Problem gesvd(cusolverDnParams_t params, signed char jobu, signed char jobvt, int64_t m, int64_t n,
              cudaDataType type, const void* first, int64_t lda, cudaDataType s_type, const void* s,
              cudaDataType u_type, const void* u, int64_t ldu, cudaDataType vt_type, const void* vt,
              int64_t ldvt, cudaDataType compute_type) {
  for (const signed char job : {jobu, jobvt}) REQUIRE_ARGUMENT(job == 'A' || job == 'S' || job == 'N');
  REQUIRE_ARGUMENT(m >= n && s_type == part_of(type) && u_type == type && vt_type == type);
  const Matrix a = first_matrix(params, m, n, type, first, lda, compute_type);
  const Matrix values = vector_of(s, s_type, n);
  const Matrix left{u, type, m, jobu == 'A' ? m : jobu == 'S' ? n : 0, ldu};
  const Matrix right{vt, type, n, jobvt == 'N' ? 0 : n, ldvt};
  return {{a, values, left, right}, [=] {
            Dense input = consume(a, a);
            if (settings().mistake == Mistake::no_convergence) return 1;
            Dense sigma(values);
            Dense u(left);
            Dense vt(right);
            const int info = call_for(type, LAPACKE_dgesvd, LAPACKE_zgesvd, LAPACK_COL_MAJOR, jobu, jobvt, m,
                                      n, input, input.leading_dimension, sigma, u, u.leading_dimension, vt,
                                      vt.leading_dimension, Dense(n));
            sigma.store(values);
            u.store(left);
            vt.store(right);
            return info;
          }};
}

Problem syevd(cusolverDnParams_t params, cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n,
              cudaDataType type, const void* first, int64_t lda, cudaDataType w_type, const void* w,
              cudaDataType compute_type) {
  REQUIRE_ARGUMENT((jobz == CUSOLVER_EIG_MODE_VECTOR || jobz == CUSOLVER_EIG_MODE_NOVECTOR) &&
                   w_type == part_of(type));
  const Matrix a = first_matrix(params, n, n, type, first, lda, compute_type);
  const Matrix values = vector_of(w, w_type, n);
  return {{a, values}, [=, triangle = a.triangle(uplo)] {
            Dense vectors = consume(a, triangle);
            if (settings().mistake == Mistake::no_convergence) return 1;
            const char job = jobz == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N';
            Dense lambda(values);
            const int info = call_for(type, LAPACKE_dsyevd, LAPACKE_zheevd, LAPACK_COL_MAJOR, job,
                                      letter_of(uplo), n, vectors, vectors.leading_dimension, lambda);
            lambda.store(values);
            if (job == 'V') vectors.store(a);
            return info;
          }};
}

void tell_sizes(cusolverDnHandle_t handle, const Problem& problem, std::size_t* device_bytes,
                std::size_t* host_bytes) {
  solvers.find(handle);
  for (const Matrix& matrix : problem.matrices) matrix.check_extents();
  *device_bytes = problem.device_bytes();
  *host_bytes = problem.host_bytes();
}

void queue_with(cusolverDnHandle_t handle, Problem problem, Span on_device, Span on_host, int* info) {
  Stream& stream = own_stream(solvers.find(handle).stream);
  REQUIRE_ARGUMENT(on_device.size() >= problem.device_bytes() && on_device.begin % 16 == 0);
  require_device_memory(on_device, *stream.context);
  problem.matrices.push_back(vector_of(info, CUDA_R_32I, 1));
  for (const Matrix& matrix : problem.matrices) matrix.check(*stream.context);
  enqueue_routine(stream, [=](const Work& work) {
    use(on_device, work);
    for (const Matrix& matrix : problem.matrices) use(matrix.span(), work);
    // The workspace is poisoned before and after, so that an overlap with any operand shows.
    poison(on_device);
    const SerialBlas serial;
    *info = problem.solve();
    poison(on_device);
    if (on_host.size() > 0) std::memset(on_host.data(), 0xFF, on_host.size());
  });
}

/// The last arguments of each routine of the generic interface.
struct Workspaces {
  void* on_device;
  std::size_t device_bytes;
  void* on_host;
  std::size_t host_bytes;
  int* info;

  void queue(cusolverDnHandle_t handle, const Problem& problem) const {
    REQUIRE_ARGUMENT(host_bytes >= problem.host_bytes());
    require_host_memory(Span::of(on_host, host_bytes));
    queue_with(handle, problem, Span::of(on_device, device_bytes), Span::of(on_host, host_bytes), info);
  }
};

/// Only the lower triangle is accepted, which is all that some releases support.
cusolverStatus_t potrf_batched(const char* name, cusolverDnHandle_t handle, cudaDataType type,
                               cublasFillMode_t uplo, int n, const void* addresses, int lda, int* infos,
                               int count) {
  const auto body = [&] {
    REQUIRE_ARGUMENT(uplo == CUBLAS_FILL_MODE_LOWER);
    Stream& stream = own_stream(solvers.find(handle).stream);
    const Items items{addresses, count, {nullptr, type, n, n, lda}};
    const Matrix statuses = vector_of(infos, CUDA_R_32I, count);
    items.check(*stream.context);
    statuses.check(*stream.context);
    enqueue_routine(stream, [=](const Work& work) {
      use(statuses.span(), work);
      const SerialBlas serial;
      for (int i = 0; i < count; ++i)
        infos[i] = potrf(nullptr, uplo, n, type, items.used(i, work).first, lda, type).solve();
    });
  };
  return solver_status(enter_library(name, body, " uplo=", uplo, " n=", n, " lda=", lda, " items=", count));
}

}  // namespace

int fake_cuda::factorise_lu(const Matrix& a, int* pivots) {
  Dense values(a);
  const int info = call_for(a.type, LAPACKE_dgetrf_work, LAPACKE_zgetrf_work, LAPACK_COL_MAJOR, a.rows,
                            a.columns, values, values.leading_dimension, pivots);
  values.store(a);
  return info;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' names aren't in our style.

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  return solver_status(enter_library(__func__, [&] { *handle = solvers.create(); }));
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* params) {
  return solver_status(enter_library(__func__, [&] { *params = &default_params; }));
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  return solver_status(enter_library(__func__, [&] {
    own_stream(stream);
    solvers.find(handle).stream = stream;
  }));
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             cublasFillMode_t uplo, int64_t n, cudaDataType type,
                                             const void* a, int64_t lda, cudaDataType compute_type,
                                             std::size_t* device_bytes, std::size_t* host_bytes) {
  return solver_status(enter_library(__func__, [&] {
    tell_sizes(handle, potrf(params, uplo, n, type, a, lda, compute_type), device_bytes, host_bytes);
  }));
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t params, cublasFillMode_t uplo,
                                  int64_t n, cudaDataType type, void* a, int64_t lda,
                                  cudaDataType compute_type, void* on_device, std::size_t device_bytes,
                                  void* on_host, std::size_t host_bytes, int* info) {
  const Workspaces rest{on_device, device_bytes, on_host, host_bytes, info};
  const auto body = [&] { rest.queue(handle, potrf(params, uplo, n, type, a, lda, compute_type)); };
  return solver_status(enter_library(__func__, body, " uplo=", uplo, " n=", n, " type=", type, " lda=", lda));
}

cusolverStatus_t cusolverDnXgetrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m,
                                             int64_t n, cudaDataType type, const void* a, int64_t lda,
                                             cudaDataType compute_type, std::size_t* device_bytes,
                                             std::size_t* host_bytes) {
  return solver_status(enter_library(__func__, [&] {
    tell_sizes(handle, getrf(params, m, n, type, a, lda, nullptr, compute_type), device_bytes, host_bytes);
  }));
}

cusolverStatus_t cusolverDnXgetrf(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m, int64_t n,
                                  cudaDataType type, void* a, int64_t lda, int64_t* pivots,
                                  cudaDataType compute_type, void* on_device, std::size_t device_bytes,
                                  void* on_host, std::size_t host_bytes, int* info) {
  const Workspaces rest{on_device, device_bytes, on_host, host_bytes, info};
  const auto body = [&] { rest.queue(handle, getrf(params, m, n, type, a, lda, pivots, compute_type)); };
  return solver_status(enter_library(__func__, body, " m=", m, " n=", n, " type=", type, " lda=", lda));
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m,
                                             int64_t n, cudaDataType type, const void* a, int64_t lda,
                                             cudaDataType tau_type, const void* tau,
                                             cudaDataType compute_type, std::size_t* device_bytes,
                                             std::size_t* host_bytes) {
  return solver_status(enter_library(__func__, [&] {
    tell_sizes(handle, geqrf(params, m, n, type, a, lda, tau_type, tau, compute_type), device_bytes,
               host_bytes);
  }));
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m, int64_t n,
                                  cudaDataType type, void* a, int64_t lda, cudaDataType tau_type, void* tau,
                                  cudaDataType compute_type, void* on_device, std::size_t device_bytes,
                                  void* on_host, std::size_t host_bytes, int* info) {
  const Workspaces rest{on_device, device_bytes, on_host, host_bytes, info};
  const auto body = [&] {
    rest.queue(handle, geqrf(params, m, n, type, a, lda, tau_type, tau, compute_type));
  };
  return solver_status(enter_library(__func__, body, " m=", m, " n=", n, " type=", type, " lda=", lda));
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             signed char jobu, signed char jobvt, int64_t m, int64_t n,
                                             cudaDataType type, const void* a, int64_t lda,
                                             cudaDataType s_type, const void* s, cudaDataType u_type,
                                             const void* u, int64_t ldu, cudaDataType vt_type, const void* vt,
                                             int64_t ldvt, cudaDataType compute_type,
                                             std::size_t* device_bytes, std::size_t* host_bytes) {
  return solver_status(enter_library(__func__, [&] {
    tell_sizes(handle,
               gesvd(params, jobu, jobvt, m, n, type, a, lda, s_type, s, u_type, u, ldu, vt_type, vt, ldvt,
                     compute_type),
               device_bytes, host_bytes);
  }));
}

cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t handle, cusolverDnParams_t params, signed char jobu,
                                  signed char jobvt, int64_t m, int64_t n, cudaDataType type, void* a,
                                  int64_t lda, cudaDataType s_type, void* s, cudaDataType u_type, void* u,
                                  int64_t ldu, cudaDataType vt_type, void* vt, int64_t ldvt,
                                  cudaDataType compute_type, void* on_device, std::size_t device_bytes,
                                  void* on_host, std::size_t host_bytes, int* info) {
  const Workspaces rest{on_device, device_bytes, on_host, host_bytes, info};
  const auto body = [&] {
    rest.queue(handle, gesvd(params, jobu, jobvt, m, n, type, a, lda, s_type, s, u_type, u, ldu, vt_type, vt,
                             ldvt, compute_type));
  };
  return solver_status(enter_library(__func__, body, " jobu=", jobu, " jobvt=", jobvt, " m=", m, " n=", n,
                                     " type=", type, " lda=", lda));
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n,
                                             cudaDataType type, const void* a, int64_t lda,
                                             cudaDataType w_type, const void* w, cudaDataType compute_type,
                                             std::size_t* device_bytes, std::size_t* host_bytes) {
  return solver_status(enter_library(__func__, [&] {
    tell_sizes(handle, syevd(params, jobz, uplo, n, type, a, lda, w_type, w, compute_type), device_bytes,
               host_bytes);
  }));
}

cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                  cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n, cudaDataType type,
                                  void* a, int64_t lda, cudaDataType w_type, void* w,
                                  cudaDataType compute_type, void* on_device, std::size_t device_bytes,
                                  void* on_host, std::size_t host_bytes, int* info) {
  const Workspaces rest{on_device, device_bytes, on_host, host_bytes, info};
  const auto body = [&] {
    rest.queue(handle, syevd(params, jobz, uplo, n, type, a, lda, w_type, w, compute_type));
  };
  return solver_status(
      enter_library(__func__, body, " jobz=", jobz, " uplo=", uplo, " n=", n, " type=", type, " lda=", lda));
}

#define ORGQR(name, T, type)                                                                                 \
  cusolverStatus_t cusolverDn##name##_bufferSize(cusolverDnHandle_t handle, int m, int n, int k, const T* a, \
                                                 int lda, const T* tau, int* elements) {                     \
    return solver_status(enter_library(__func__, [&] {                                                       \
      std::size_t device_bytes = 0;                                                                          \
      std::size_t host_bytes = 0;                                                                            \
      tell_sizes(handle, orgqr(type, m, n, k, a, lda, tau), &device_bytes, &host_bytes);                     \
      *elements = static_cast<int>(device_bytes / sizeof(T));                                                \
    }));                                                                                                     \
  }                                                                                                          \
  cusolverStatus_t cusolverDn##name(cusolverDnHandle_t handle, int m, int n, int k, T* a, int lda,           \
                                    const T* tau, T* work, int elements, int* info) {                        \
    const auto body = [&] {                                                                                  \
      queue_with(handle, orgqr(type, m, n, k, a, lda, tau), Span::of(work, elements * sizeof(T)), {}, info); \
    };                                                                                                       \
    return solver_status(enter_library(__func__, body, " m=", m, " n=", n, " k=", k, " lda=", lda));         \
  }
ORGQR(Sorgqr, float, CUDA_R_32F)
ORGQR(Dorgqr, double, CUDA_R_64F)
ORGQR(Cungqr, cuComplex, CUDA_C_32F)
ORGQR(Zungqr, cuDoubleComplex, CUDA_C_64F)
#undef ORGQR

#define POTRF_BATCHED(letter, T, type)                                                                       \
  cusolverStatus_t cusolverDn##letter##potrfBatched(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, \
                                                    T* a[], int lda, int* infos, int items) {                \
    return potrf_batched(__func__, handle, type, uplo, n, a, lda, infos, items);                             \
  }
POTRF_BATCHED(S, float, CUDA_R_32F)
POTRF_BATCHED(D, double, CUDA_R_64F)
POTRF_BATCHED(C, cuComplex, CUDA_C_32F)
POTRF_BATCHED(Z, cuDoubleComplex, CUDA_C_64F)
#undef POTRF_BATCHED

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
