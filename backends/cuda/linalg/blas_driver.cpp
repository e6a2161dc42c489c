#include <fmt/core.h>

#include "backends/cuda/drivers.hpp"
#include "backends/cuda/linalg/types.hpp"
#include "backends/cuda/linalg/matrix_work.hpp"

namespace opx::cuda {

template <>
void throw_failure(const char* entry_point, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw_out_of_memory(entry_point);
  throw DeviceFault(fmt::format("cuBLAS failed ({} gave {}).", entry_point,
                                loaded<Cublas>().status_name.unchecked(status)));
}

namespace {

/// A matrix as cuBLAS takes it: a row-major one is the transpose of what is stored.
template <class T>
struct Stored {
  Stored(Submission& submission, const Matrix& matrix, bool transposed)
      : shape(transposed ? matrix.transposed() : matrix),
        data(static_cast<Native<T>*>(submission.use(matrix.view, Access::read))),
        trans(matrix.conjugated ? CUBLAS_OP_C
              : transposed      ? CUBLAS_OP_T
                                : CUBLAS_OP_N),
        leading(to_blas(shape.leading_dimension())),
        increment(to_blas(matrix.increment())) {}

  Matrix shape;
  Native<T>* data;
  cublasOperation_t trans;
  int leading;
  int increment;
};

template <class T>
Native<T> as_factor(std::complex<double> factor) {
  const std::complex<PartOf<T>> narrow(factor);
  if constexpr (ComplexElement<T>) {
    return {narrow.real(), narrow.imag()};
  } else {
    return narrow.real();
  }
}

/// A plan in cuBLAS's terms. `T` is what it computes in.
template <class T>
class Arguments {
 public:
  Arguments(Submission& submission, cublasHandle_t handle, const BlasPlan& plan,
            const Transpositions& transposed)
      : plan_(plan),
        handle_(handle),
        a_(submission, plan.a, transposed.a),
        b_(submission, plan.b, transposed.b),
        c_(submission, plan.c, false),
        m_(to_blas(plan.c.rows)),
        n_(to_blas(plan.c.columns)),
        k_(to_blas(plan.a.columns)),
        uplo_(fill_mode(transposed.uplo)),
        diagonal_(plan.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT),
        alpha_(as_factor<T>(plan.alpha)),
        beta_(as_factor<T>(plan.beta)) {
    cublas_.set_stream(handle, submission.stream());
  }

  void call_level_2() const {
    if (plan_.routine == Routine::gemm) {
      in_precision<T>(cublas_.sgemv, cublas_.dgemv, cublas_.cgemv, cublas_.zgemv)(
          handle_, a_.trans, to_blas(a_.shape.rows), to_blas(a_.shape.columns), &alpha_, a_.data, a_.leading,
          b_.data, b_.increment, &beta_, c_.data, c_.increment);
    } else if (plan_.routine == Routine::symm) {
      in_precision<T>(cublas_.ssymv, cublas_.dsymv, cublas_.csymv, cublas_.zsymv)(
          handle_, uplo_, m_, &alpha_, a_.data, a_.leading, b_.data, b_.increment, &beta_, c_.data,
          c_.increment);
    } else {
      in_precision<T>(cublas_.strsv, cublas_.dtrsv, cublas_.ctrsv, cublas_.ztrsv)(
          handle_, uplo_, a_.trans, diagonal_, m_, a_.data, a_.leading, c_.data, c_.increment);
    }
  }

  void call_general_gemm(bool allows_tf32) const {
    const cudaDataType type = data_type(plan_.dtype());
    const bool rounds = allows_tf32 && !dtypes::halves.has(plan_.dtype());
    const cublasComputeType_t compute_type =
        in_precision<T>(rounds ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F);
    cublas_.general_gemm(handle_, a_.trans, b_.trans, m_, n_, k_, &alpha_, a_.data, type, a_.leading,
                         plan_.a.item_stride, b_.data, type, b_.leading, plan_.b.item_stride, &beta_, c_.data,
                         type, c_.leading, plan_.c.item_stride, to_blas(plan_.batch.items), compute_type,
                         CUBLAS_GEMM_DEFAULT);
  }

  void call_level_3() const {
    const cublasSideMode_t side = plan_.side == Side::left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
    switch (plan_.routine) {
      case Routine::gemm:
        return in_precision<T>(cublas_.sgemm, cublas_.dgemm, cublas_.cgemm, cublas_.zgemm)(
            handle_, a_.trans, b_.trans, m_, n_, k_, &alpha_, a_.data, a_.leading, b_.data, b_.leading,
            &beta_, c_.data, c_.leading);
      case Routine::symm:
        return in_precision<T>(cublas_.ssymm, cublas_.dsymm, cublas_.csymm, cublas_.zsymm)(
            handle_, side, uplo_, m_, n_, &alpha_, a_.data, a_.leading, b_.data, b_.leading, &beta_, c_.data,
            c_.leading);
      case Routine::syrk:
        return in_precision<T>(cublas_.ssyrk, cublas_.dsyrk, cublas_.csyrk, cublas_.zsyrk)(
            handle_, uplo_, a_.trans, n_, k_, &alpha_, a_.data, a_.leading, &beta_, c_.data, c_.leading);
      case Routine::syr2k:
        return in_precision<T>(cublas_.ssyr2k, cublas_.dsyr2k, cublas_.csyr2k, cublas_.zsyr2k)(
            handle_, uplo_, a_.trans, n_, k_, &alpha_, a_.data, a_.leading, b_.data, b_.leading, &beta_,
            c_.data, c_.leading);
      case Routine::herk:
        if constexpr (ComplexElement<T>) {
          in_precision<T>(cublas_.cherk, cublas_.zherk)(handle_, uplo_, a_.trans, n_, k_, &alpha_.x, a_.data,
                                                        a_.leading, &beta_.x, c_.data, c_.leading);
        }
        return;
      case Routine::trmm:  // It works in place if its last two matrices are one.
        return in_precision<T>(cublas_.strmm, cublas_.dtrmm, cublas_.ctrmm, cublas_.ztrmm)(
            handle_, side, uplo_, a_.trans, diagonal_, m_, n_, &alpha_, a_.data, a_.leading, c_.data,
            c_.leading, c_.data, c_.leading);
      case Routine::trsm:
        return in_precision<T>(cublas_.strsm, cublas_.dtrsm, cublas_.ctrsm, cublas_.ztrsm)(
            handle_, side, uplo_, a_.trans, diagonal_, m_, n_, &alpha_, a_.data, a_.leading, c_.data,
            c_.leading);
    }
  }

 private:
  const Cublas& cublas_ = loaded<Cublas>();
  const BlasPlan& plan_;
  cublasHandle_t handle_;
  Stored<T> a_;
  Stored<T> b_;
  Stored<T> c_;
  int m_;
  int n_;
  int k_;
  cublasFillMode_t uplo_;
  cublasDiagType_t diagonal_;
  Native<T> alpha_;
  Native<T> beta_;
};

cublasMath_t math_mode(DType dtype, bool allows_tf32) {
  // Else cuBLAS may join partial sums in the result's 16 bits.
  if (dtypes::halves.has(dtype)) return CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  return allows_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
}

void call_cublas(Submission& submission, cublasHandle_t handle, const BlasPlan& plan, bool allows_tf32) {
  loaded<Cublas>().set_math_mode(handle, math_mode(plan.dtype(), allows_tf32));
  visit_blas_dtype(compute_dtype(plan.dtype()), [&]<class T>(T /*type*/) {
    if (const std::optional<BlasPlan> line = plan.for_one_vector())
      return Arguments<T>(submission, handle, *line, {*line, true}).call_level_2();
    const BlasPlan turned = plan.in_column_major();
    const Arguments<T> arguments(submission, handle, turned, {turned, false});
    if (plan.batch.items > 1 || dtypes::halves.has(plan.dtype()))
      return arguments.call_general_gemm(allows_tf32);
    arguments.call_level_3();
  });
}

}  // namespace

Outcome run_blas(const BlasPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.c.view).gpu;
  if (plan.only_scales() || plan.mirror) gpu.kernel({&skeletons::edit_matrix});
  BlasCheck::get_ready(gpu, options.watch);
  make_handle(gpu, &LinalgHandles::blas, loaded<Cublas>().create);

  Submission submission(gpu, options);
  submission.use(plan.c.view, Access::write);
  const Lineage lineage(plan);
  BlasCheck check(submission, lineage, options.watch);
  const bool hermitian = plan.routine == Routine::herk;
  if (plan.only_scales()) {
    // An empty operand has no address to give cuBLAS.
    scale(submission, lineage.result, plan.beta, plan.batch.items);
    if (hermitian) make_diagonal_real(submission, plan.c);
  } else {
    call_cublas(submission, gpu.linalg->blas, plan, options.allows_tf32);
    if (plan.mirror)
      edit(submission, {plan.c, opposite(plan.uplo), true},
           hermitian ? Edit::mirror_conjugate : Edit::mirror);
  }
  check.judge();
  return {submission.finish()};
}

void load_linalg_libraries() {
  loaded<Cublas>();
  loaded<Cusolver>();
}

}  // namespace opx::cuda
