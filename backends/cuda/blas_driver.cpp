#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/cuda/drivers.hpp"
#include "backends/cuda/libraries/cublas.hpp"
#include "backends/cuda/libraries/cusolver.hpp"
#include "backends/cuda/matrix_work.hpp"

namespace opx::cuda {

template <>
void throw_failure(const char* entry_point, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw_out_of_memory(entry_point);
  throw DeviceFault(fmt::format("cuBLAS failed ({} gave {}).", entry_point,
                                loaded<Cublas>().status_name.unchecked(status)));
}

template <>
void throw_failure(const char* entry_point, cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) throw_out_of_memory(entry_point);
  throw DeviceFault(
      fmt::format("cuSOLVER failed ({} gave status {}).", entry_point, static_cast<int>(status)));
}

/// Each is made at its first use. The device's lock keeps two threads from using one at once.
struct LinalgHandles {
  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
  cusolverDnParams_t solver_params = nullptr;
};

namespace {

/// With alpha = 0 the inputs aren't to be read, and an empty one has no address to give cuBLAS.
bool only_scales(const BlasPlan& plan) {
  return plan.routine != Routine::potrf && (plan.alpha == 0 || plan.a.columns == 0);
}

/// Does what is slow the first time, so that it doesn't count as the device's time.
void get_ready(Gpu& gpu, const BlasPlan& plan, Watch watch) {
  const bool factorises = plan.routine == Routine::potrf;
  for (const auto& [skeleton, needed] : {std::pair{&skeletons::scale, factorises || only_scales(plan)},
                                         {&skeletons::mirror, plan.mirror},
                                         {&skeletons::find_nan, factorises},
                                         {&skeletons::survey, watch.any()},
                                         {&skeletons::judge_matrix, watch.any()}}) {
    if (needed) gpu.kernel(matrix_kernel(skeleton, plan.c.view.dtype));
  }
  const Exclusive exclusive(gpu);
  if (gpu.linalg == nullptr) gpu.linalg = new LinalgHandles;
  LinalgHandles& handles = *gpu.linalg;
  const auto create = [&gpu]<class Handle>(Handle& handle, const auto& entry_point) {
    Handle made = handle;  // A call that fails may leave anything there.
    if (made == nullptr) gpu.pool.making_room([&] { entry_point(&made); });
    handle = made;
  };
  if (factorises) {
    create(handles.solver, loaded<Cusolver>().create);
    create(handles.solver_params, loaded<Cusolver>().create_params);
  } else {
    create(handles.blas, loaded<Cublas>().create);
  }
}

int to_blas(std::int64_t extent) { return static_cast<int>(extent); }

cublasFillMode_t to_blas(Uplo uplo) {
  return uplo == Uplo::lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
}

template <class T>
struct Stored {
  Stored(Submission& submission, const Matrix& matrix)
      : data(static_cast<T*>(submission.use(matrix.view, Access::read))),
        trans(matrix.column_major() ? CUBLAS_OP_N : CUBLAS_OP_T),
        leading(to_blas(matrix.stored().leading_dimension())) {}

  T* data;
  cublasOperation_t trans;
  int leading;
};

void scale(Submission& submission, const Region& region, double factor) {
  MatrixArguments arguments = arguments_of(submission, region);
  arguments.factor = factor;
  launch_on_matrix(submission, &skeletons::scale, region.matrix.view.dtype, arguments);
}

template <class T>
void call_blas(Submission& submission, Gpu& gpu, const BlasPlan& plan, bool allows_tf32) {
  const Cublas& cublas = loaded<Cublas>();
  cublasHandle_t handle = gpu.linalg->blas;
  const Stored<T> a(submission, plan.a);
  const Stored<T> b(submission, plan.b);
  const Stored<T> c(submission, plan.c);
  cublas.set_math_mode(handle, allows_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH);
  cublas.set_stream(handle, submission.stream());

  const int m = to_blas(plan.c.rows);
  const int n = to_blas(plan.c.columns);
  const int k = to_blas(plan.a.columns);
  const auto alpha = static_cast<T>(plan.alpha);
  const auto beta = static_cast<T>(plan.beta);
  if (plan.routine == Routine::gemm) {
    in_precision<T>(cublas.sgemm, cublas.dgemm)(handle, a.trans, b.trans, m, n, k, &alpha, a.data, a.leading,
                                                b.data, b.leading, &beta, c.data, c.leading);
  } else if (plan.routine == Routine::syrk) {
    in_precision<T>(cublas.ssyrk, cublas.dsyrk)(handle, to_blas(plan.uplo), a.trans, n, k, &alpha, a.data,
                                                a.leading, &beta, c.data, c.leading);
  } else {
    in_precision<T>(cublas.strsm, cublas.dtrsm)(
        handle, plan.side == Side::left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT,
        to_blas(a.trans == CUBLAS_OP_N ? plan.uplo : opposite(plan.uplo)), a.trans,
        plan.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, m, n, &alpha, a.data, a.leading, c.data,
        c.leading);
  }
}

void multiply_or_solve(Submission& submission, Gpu& gpu, const BlasPlan& plan, bool allows_tf32) {
  const DType dtype = plan.c.view.dtype;
  if (only_scales(plan)) return scale(submission, {plan.c, plan.triangle_of_c()}, plan.beta);
  (dtype == DType::f32 ? call_blas<float> : call_blas<double>)(submission, gpu, plan, allows_tf32);
  if (plan.mirror)
    launch_on_matrix(submission, &skeletons::mirror, dtype,
                     arguments_of(submission, {plan.c, opposite(plan.uplo), true}));
}

/// What potrf owes the host.
struct Verdict {
  /// cuSOLVER's docs don't say what it makes of a NaN pivot, so the diagonal is searched too.
  unsigned long long rows_from_first_nan;
  int info;
};

/// cuSOLVER may use `host_workspace` until the work is done.
void factorise(Submission& submission, Gpu& gpu, const BlasPlan& plan, Verdict* verdict,
               std::vector<std::byte>& host_workspace) {
  const Cusolver& cusolver = loaded<Cusolver>();
  const LinalgHandles& handles = *gpu.linalg;
  const DType dtype = plan.c.view.dtype;
  const cudaDataType type = dtype == DType::f32 ? CUDA_R_32F : CUDA_R_64F;
  const std::int64_t n = plan.c.rows;
  const std::int64_t leading = plan.c.leading_dimension();
  void* const c = submission.use(plan.c.view, Access::write);
  cusolver.set_stream(handles.solver, submission.stream());

  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  cusolver.potrf_workspace(handles.solver, handles.solver_params, to_blas(plan.uplo), n, type, c, leading,
                           type, &device_bytes, &host_bytes);
  host_workspace.resize(host_bytes);
  submission.clear(reinterpret_cast<std::byte*>(verdict), sizeof *verdict);
  cusolver.potrf(handles.solver, handles.solver_params, to_blas(plan.uplo), n, type, c, leading, type,
                 submission.scratch(device_bytes), device_bytes, host_workspace.data(), host_bytes,
                 &verdict->info);

  MatrixArguments diagonal = arguments_of(submission, {{plan.c.view, n, 1, leading + 1, 0}});
  diagonal.rows_from_first_nan = &verdict->rows_from_first_nan;
  launch_on_matrix(submission, &skeletons::find_nan, dtype, diagonal);
  scale(submission, {plan.c, opposite(plan.uplo), true}, 0);
}

Outcome run_potrf(Gpu& gpu, const BlasPlan& plan, const RunOptions& options) {
  GpuBuffer on_device(gpu, sizeof(Verdict));
  on_device.take_memory();
  std::vector<std::byte> host_workspace;
  std::unique_ptr<GpuTicket> ticket;
  Verdict verdict{};
  const auto wait_for_verdict = [&] {
    on_device.download(0, reinterpret_cast<std::byte*>(&verdict), sizeof verdict);
  };
  try {
    Submission submission(gpu, options);
    BlasCheck check(submission, plan, options.watch);
    factorise(submission, gpu, plan.in_column_major(),
              reinterpret_cast<Verdict*>(submission.use(on_device, Access::write)), host_workspace);
    check.judge();
    ticket = submission.finish();
  } catch (const DeviceFault&) {
    wait_for_verdict();  // For the host workspace's sake.
    throw;
  }
  wait_for_verdict();

  if (verdict.info < 0)
    throw DeviceFault(fmt::format("cuSOLVER refused argument {} of potrf.", -verdict.info));
  std::int64_t info = verdict.info;
  if (verdict.rows_from_first_nan > 0) {
    const std::int64_t first_nan = plan.c.rows - static_cast<std::int64_t>(verdict.rows_from_first_nan) + 1;
    info = info == 0 ? first_nan : std::min(info, first_nan);
  }
  if (info != 0 && ticket) ticket->disregard_findings();
  return {std::move(ticket), {}, info, true};
}

}  // namespace

Outcome run_blas(const BlasPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.c.view).gpu;
  get_ready(gpu, plan, options.watch);
  if (plan.routine == Routine::potrf) return run_potrf(gpu, plan, options);
  Submission submission(gpu, options);
  submission.use(plan.c.view, Access::write);
  BlasCheck check(submission, plan, options.watch);
  multiply_or_solve(submission, gpu, plan.in_column_major(), options.allows_tf32);
  check.judge();
  return {submission.finish()};
}

void load_linalg_libraries() {
  loaded<Cublas>();
  loaded<Cusolver>();
}

}  // namespace opx::cuda
