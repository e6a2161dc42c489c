#include <algorithm>

#include "backends/cuda/linalg/calls.hpp"
#include "backends/cuda/linalg/matrix_work.hpp"
#include "backends/cuda/linalg/types.hpp"
#include "backends/cuda/linalg/warm_up.hpp"

namespace opx::cuda {

namespace {

/// Declares a routine's entry point in each of the four precisions.
#define OPX_CUBLAS_ROUTINE(name)                \
  OPX_ENTRY_POINT(s##name, cublasS##name##_v2); \
  OPX_ENTRY_POINT(d##name, cublasD##name##_v2); \
  OPX_ENTRY_POINT(c##name, cublasC##name##_v2); \
  OPX_ENTRY_POINT(z##name, cublasZ##name##_v2)

struct CublasRoutines {
  const Library& library = loaded<Cublas>().library;

  OPX_CUBLAS_ROUTINE(gemv);
  OPX_CUBLAS_ROUTINE(symv);
  OPX_CUBLAS_ROUTINE(trsv);
  OPX_CUBLAS_ROUTINE(gemm);
  OPX_CUBLAS_ROUTINE(symm);
  OPX_CUBLAS_ROUTINE(syrk);
  OPX_CUBLAS_ROUTINE(syr2k);
  OPX_CUBLAS_ROUTINE(trmm);
  OPX_CUBLAS_ROUTINE(trsm);
  OPX_ENTRY_POINT(cherk, cublasCherk_v2);
  OPX_ENTRY_POINT(zherk, cublasZherk_v2);
  OPX_ENTRY_POINT(strsm_batched, cublasStrsmBatched);
  OPX_ENTRY_POINT(dtrsm_batched, cublasDtrsmBatched);
  OPX_ENTRY_POINT(ctrsm_batched, cublasCtrsmBatched);
  OPX_ENTRY_POINT(ztrsm_batched, cublasZtrsmBatched);

  /// This gemm serves batches and 16-bit floats. The header overloads its name, so its type is spelt out.
  using GeneralGemm = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                         const void*, const void*, cudaDataType, int, long long, const void*,
                                         cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                         long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  EntryPoint<decltype(static_cast<GeneralGemm>(&::cublasGemmStridedBatchedEx))> general_gemm{
      library, "cublasGemmStridedBatchedEx"};
};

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

/// A plan in cuBLAS's terms. `T` is the compute type.
template <class T>
class Arguments {
 public:
  Arguments(Submission& submission, const LinalgCalls& calls, const CallKind& kind, const BlasPlan& plan,
            const Transpositions& transposed)
      : plan_(plan),
        calls_(calls),
        kind_(kind),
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
    calls.set_up(loaded<Cublas>().set_stream, calls.handles().blas, submission.stream());
  }

  void call_level_2() const {
    if (plan_.routine == Routine::gemm) {
      call(in_precision<T>(cublas_.sgemv, cublas_.dgemv, cublas_.cgemv, cublas_.zgemv), a_.trans,
           to_blas(a_.shape.rows), to_blas(a_.shape.columns), &alpha_, a_.data, a_.leading, b_.data,
           b_.increment, &beta_, c_.data, c_.increment);
    } else if (plan_.routine == Routine::symm) {
      call(in_precision<T>(cublas_.ssymv, cublas_.dsymv, cublas_.csymv, cublas_.zsymv), uplo_, m_, &alpha_,
           a_.data, a_.leading, b_.data, b_.increment, &beta_, c_.data, c_.increment);
    } else {
      call(in_precision<T>(cublas_.strsv, cublas_.dtrsv, cublas_.ctrsv, cublas_.ztrsv), uplo_, a_.trans,
           diagonal_, m_, a_.data, a_.leading, c_.data, c_.increment);
    }
  }

  void call_general_gemm(bool allows_tf32) const {
    const cudaDataType type = data_type(plan_.a.view.dtype);
    const bool rounds = allows_tf32 && !plan_.has_halves();
    const cublasComputeType_t compute_type =
        in_precision<T>(rounds ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F);
    call(cublas_.general_gemm, a_.trans, b_.trans, m_, n_, k_, &alpha_, a_.data, type, a_.leading,
         plan_.a.item_stride, b_.data, type, b_.leading, plan_.b.item_stride, &beta_, c_.data,
         data_type(plan_.dtype()), c_.leading, plan_.c.item_stride, to_blas(plan_.batch.items), compute_type,
         CUBLAS_GEMM_DEFAULT);
  }

  void call_batched_trsm(Submission& submission) const {
    const auto items_of = [&](const Matrix& matrix) {
      return reinterpret_cast<Native<T>**>(list_items(submission, matrix, plan_.batch.items));
    };
    Native<T>** const triangles = items_of(plan_.a);
    call(in_precision<T>(cublas_.strsm_batched, cublas_.dtrsm_batched, cublas_.ctrsm_batched,
                         cublas_.ztrsm_batched),
         side_mode(plan_.side), uplo_, a_.trans, diagonal_, m_, n_, &alpha_, triangles, a_.leading,
         items_of(plan_.c), c_.leading, to_blas(plan_.batch.items));
  }

  void call_level_3() const {
    const cublasSideMode_t side = side_mode(plan_.side);
    switch (plan_.routine) {
      case Routine::gemm:
        return call(in_precision<T>(cublas_.sgemm, cublas_.dgemm, cublas_.cgemm, cublas_.zgemm), a_.trans,
                    b_.trans, m_, n_, k_, &alpha_, a_.data, a_.leading, b_.data, b_.leading, &beta_, c_.data,
                    c_.leading);
      case Routine::symm:
        return call(in_precision<T>(cublas_.ssymm, cublas_.dsymm, cublas_.csymm, cublas_.zsymm), side, uplo_,
                    m_, n_, &alpha_, a_.data, a_.leading, b_.data, b_.leading, &beta_, c_.data, c_.leading);
      case Routine::syrk:
        return call(in_precision<T>(cublas_.ssyrk, cublas_.dsyrk, cublas_.csyrk, cublas_.zsyrk), uplo_,
                    a_.trans, n_, k_, &alpha_, a_.data, a_.leading, &beta_, c_.data, c_.leading);
      case Routine::syr2k:
        return call(in_precision<T>(cublas_.ssyr2k, cublas_.dsyr2k, cublas_.csyr2k, cublas_.zsyr2k), uplo_,
                    a_.trans, n_, k_, &alpha_, a_.data, a_.leading, b_.data, b_.leading, &beta_, c_.data,
                    c_.leading);
      case Routine::herk:
        if constexpr (ComplexElement<T>) {
          call(in_precision<T>(cublas_.cherk, cublas_.zherk), uplo_, a_.trans, n_, k_, &alpha_.x, a_.data,
               a_.leading, &beta_.x, c_.data, c_.leading);
        }
        return;
      case Routine::trmm:  // cuBLAS works in place if the last two matrices are the same.
        return call(in_precision<T>(cublas_.strmm, cublas_.dtrmm, cublas_.ctrmm, cublas_.ztrmm), side, uplo_,
                    a_.trans, diagonal_, m_, n_, &alpha_, a_.data, a_.leading, c_.data, c_.leading, c_.data,
                    c_.leading);
      case Routine::trsm:
        return call(in_precision<T>(cublas_.strsm, cublas_.dtrsm, cublas_.ctrsm, cublas_.ztrsm), side, uplo_,
                    a_.trans, diagonal_, m_, n_, &alpha_, a_.data, a_.leading, c_.data, c_.leading);
    }
  }

 private:
  template <class Entry, class... Values>
  void call(const Entry& entry, Values... values) const {
    const bool overwrites_operand =
        plan_.beta != 0.0 || plan_.routine == Routine::trmm || plan_.routine == Routine::trsm;
    calls_.run(kind_, overwrites_operand, entry, calls_.handles().blas, values...);
  }

  const CublasRoutines& cublas_ = loaded<CublasRoutines>();
  const BlasPlan& plan_;
  const LinalgCalls& calls_;
  const CallKind& kind_;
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
  // Without this mode, cuBLAS may add up partial sums in the result's 16 bits.
  if (dtypes::halves.has(dtype)) return CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  return allows_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
}

bool takes_batched_trsm(const BlasPlan& plan) {
  return plan.routine == Routine::trsm &&
         suits_batched_call(plan.batch.items, std::max(plan.c.rows, plan.c.columns));
}

CallKind kind_of(const BlasPlan& plan, bool allows_tf32) {
  const bool is_batched = plan.routine == Routine::trsm ? takes_batched_trsm(plan) : plan.batch.items > 1;
  const auto orientation = [](const Matrix& matrix) {
    return matrix.conjugated ? 2 : matrix.column_major() ? 0 : 1;
  };
  return call_kind('B', plan.routine, plan.dtype(), allows_tf32, orientation(plan.a), orientation(plan.b),
                   plan.order, plan.uplo, plan.side, plan.unit_diagonal, plan.alpha == 1.0, plan.beta == 0.0,
                   is_batched, size_class(plan.c.rows), size_class(plan.c.columns),
                   size_class(plan.a.columns), plan.a.view.dtype);
}

void call_cublas(Gpu& gpu, Submission& submission, const BlasPlan& plan, bool allows_tf32) {
  const LinalgCalls calls(gpu);
  const CallKind kind = kind_of(plan, allows_tf32);
  calls.set_up(loaded<Cublas>().set_math_mode, calls.handles().blas,
               math_mode(plan.a.view.dtype, allows_tf32));
  const auto call = [&](const BlasPlan& part) {
    visit_blas_dtype(compute_dtype(part.dtype()), [&]<class T>(T /*type*/) {
      if (const std::optional<BlasPlan> line = part.for_one_vector())
        return Arguments<T>(submission, calls, kind, *line, {*line, true}).call_level_2();
      const BlasPlan turned = part.in_column_major();
      const Arguments<T> arguments(submission, calls, kind, turned, {turned, false});
      if (takes_batched_trsm(part)) return arguments.call_batched_trsm(submission);
      if (part.batch.items > 1 || part.has_halves()) return arguments.call_general_gemm(allows_tf32);
      arguments.call_level_3();
    });
  };
  if (plan.routine == Routine::gemm || takes_batched_trsm(plan)) return call(plan);
  BlasPlan one = plan;
  one.batch = {};
  for (std::int64_t item = 0; item < plan.batch.items; ++item) {
    one.a = plan.a.item(item);
    one.c = plan.c.item(item);
    call(one);
  }
}

void warm_up_cublas(Gpu& gpu, BlasPlan plan, bool allows_tf32) {
  warm_up(gpu, [&](WarmUpMatrices& matrices) {
    plan.batch.items = std::min(plan.batch.items, WarmUpMatrices::most_items);
    plan.a = WarmUpMatrices::corner(plan.a);
    plan.b = WarmUpMatrices::corner(plan.b);
    plan.c = matrices.zeros_for(plan.c, plan.order, plan.batch.items);
    Submission submission(gpu, {});
    call_cublas(gpu, submission, plan, allows_tf32);
  });
}

}  // namespace

template <>
Outcome run(const BlasPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.c.view).gpu;
  if (plan.only_scales() || plan.mirror) gpu.kernel({&skeletons::edit_matrix});
  if (takes_batched_trsm(plan)) gpu.kernel({&skeletons::list_items});
  BlasCheck::get_ready(gpu, options.watch);
  loaded<CublasRoutines>();  // A missing symbol must be found before anything is queued.
  make_handle(gpu, &LinalgHandles::blas, loaded<Cublas>().create);
  if (options.timed && !plan.only_scales() && !is_loaded(gpu, kind_of(plan, options.allows_tf32)))
    warm_up_cublas(gpu, plan, options.allows_tf32);

  Submission submission(gpu, options);
  submission.use(plan.c.view, Access::write);
  const BlasDependencies dependencies(plan);
  BlasCheck check(submission, dependencies, options.watch);
  const bool hermitian = plan.routine == Routine::herk;
  if (plan.only_scales()) {
    // An empty operand has no address to give cuBLAS.
    scale(submission, dependencies.result, plan.beta, plan.batch.items);
    if (hermitian) make_diagonal_real(submission, plan.c);
  } else {
    call_cublas(gpu, submission, plan, options.allows_tf32);
    if (plan.mirror)
      edit(submission, {plan.c, opposite(plan.uplo), true},
           hermitian ? Edit::mirror_conjugate : Edit::mirror);
  }
  check.classify_non_finite();
  return {submission.finish()};
}

}  // namespace opx::cuda
