#include <cblas.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "array/elements/convert.hpp"
#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/drivers.hpp"
#include "backends/cpu/linalg/narrow_product.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/precision.hpp"

// The complex symv is LAPACK's, and neither CBLAS nor LAPACKE declares it. The last argument is Fortran's
// length of the first.
using ComplexSymv = void(const char*, const blasint*, const void*, const void*, const blasint*, const void*,
                         const blasint*, const void*, void*, const blasint*, std::size_t);
extern "C" ComplexSymv csymv_, zsymv_;  // NOLINT(readability-identifier-naming)

namespace opx::cpu {
namespace {

/// A matrix as column-major BLAS takes it: a row-major one is the transpose of what is stored.
template <class T>
struct Stored {
  Stored(const Matrix& matrix, bool transposed)
      : shape(transposed ? matrix.transposed() : matrix),
        data(matrix.view.buffer != nullptr ? reinterpret_cast<T*>(address_of(matrix.view)) : nullptr),
        trans(matrix.conjugated ? CblasConjTrans
              : transposed      ? CblasTrans
                                : CblasNoTrans),
        leading(to_blas(shape.leading_dimension())),
        increment(to_blas(matrix.increment())) {}

  Matrix shape;
  T* data;
  CBLAS_TRANSPOSE trans;
  blasint leading;
  blasint increment;
};

/// CBLAS takes a real factor by value, and a complex one by address.
template <class T>
auto as_factor(const std::complex<PartOf<T>>& factor) {
  if constexpr (ComplexElement<T>) {
    return &factor;
  } else {
    return factor.real();
  }
}

/// A plan in CBLAS's terms.
template <class T>
class Arguments {
 public:
  Arguments(const BlasPlan& plan, const Transpositions& transposed)
      : plan_(plan),
        a_(plan.a, transposed.a),
        b_(plan.b, transposed.b),
        c_(plan.c, false),
        uplo_(transposed.uplo == Uplo::lower ? CblasLower : CblasUpper),
        diagonal_(plan.unit_diagonal ? CblasUnit : CblasNonUnit),
        alpha_(plan.alpha),
        beta_(plan.beta) {}

  void call_level_2() const {
    const blasint n = to_blas(plan_.c.rows);
    if (plan_.routine == Routine::trsm) {
      return in_precision<T>(cblas_strsv, cblas_dtrsv, cblas_ctrsv, cblas_ztrsv)(
          CblasColMajor, uplo_, a_.trans, diagonal_, n, a_.data, a_.leading, c_.data, c_.increment);
    }
    // These begin by scaling c, and some versions of scal let a NaN through a factor of 0.
    for (std::int64_t i = 0; plan_.beta == 0.0 && i < n; ++i) c_.data[i * c_.increment] = 0;
    if (plan_.routine == Routine::gemm) {
      in_precision<T>(cblas_sgemv, cblas_dgemv, cblas_cgemv, cblas_zgemv)(
          CblasColMajor, a_.trans, to_blas(a_.shape.rows), to_blas(a_.shape.columns), as_factor<T>(alpha_),
          a_.data, a_.leading, b_.data, b_.increment, as_factor<T>(beta_), c_.data, c_.increment);
    } else if constexpr (ComplexElement<T>) {
      in_precision<T>(csymv_, zsymv_)(uplo_ == CblasLower ? "L" : "U", &n, &alpha_, a_.data, &a_.leading,
                                      b_.data, &b_.increment, &beta_, c_.data, &c_.increment, 1);
    } else {
      in_precision<T>(cblas_ssymv, cblas_dsymv)(CblasColMajor, uplo_, n, alpha_.real(), a_.data, a_.leading,
                                                b_.data, b_.increment, beta_.real(), c_.data, c_.increment);
    }
  }

  void call_level_3() const {
    const blasint m = to_blas(plan_.c.rows);
    const blasint n = to_blas(plan_.c.columns);
    // With alpha = 0, BLAS isn't to read a or b. Not all of its kernels keep to that.
    const blasint k = plan_.only_scales() ? 0 : to_blas(plan_.a.columns);
    const CBLAS_SIDE side = plan_.side == Side::left ? CblasLeft : CblasRight;
    const auto alpha = as_factor<T>(alpha_);
    const auto beta = as_factor<T>(beta_);
    switch (plan_.routine) {
      case Routine::gemm:
        return in_precision<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm)(
            CblasColMajor, a_.trans, b_.trans, m, n, k, alpha, a_.data, a_.leading, b_.data, b_.leading, beta,
            c_.data, c_.leading);
      case Routine::symm:
        return in_precision<T>(cblas_ssymm, cblas_dsymm, cblas_csymm, cblas_zsymm)(
            CblasColMajor, side, uplo_, m, n, alpha, a_.data, a_.leading, b_.data, b_.leading, beta, c_.data,
            c_.leading);
      case Routine::syrk:
        return in_precision<T>(cblas_ssyrk, cblas_dsyrk, cblas_csyrk, cblas_zsyrk)(
            CblasColMajor, uplo_, a_.trans, n, k, alpha, a_.data, a_.leading, beta, c_.data, c_.leading);
      case Routine::syr2k:
        return in_precision<T>(cblas_ssyr2k, cblas_dsyr2k, cblas_csyr2k, cblas_zsyr2k)(
            CblasColMajor, uplo_, a_.trans, n, k, alpha, a_.data, a_.leading, b_.data, b_.leading, beta,
            c_.data, c_.leading);
      case Routine::herk:
        return in_precision<T>(cblas_cherk, cblas_zherk)(CblasColMajor, uplo_, a_.trans, n, k, alpha_.real(),
                                                         a_.data, a_.leading, beta_.real(), c_.data,
                                                         c_.leading);
      case Routine::trmm:
        return in_precision<T>(cblas_strmm, cblas_dtrmm, cblas_ctrmm, cblas_ztrmm)(
            CblasColMajor, side, uplo_, a_.trans, diagonal_, m, n, alpha, a_.data, a_.leading, c_.data,
            c_.leading);
      case Routine::trsm:
        return in_precision<T>(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm)(
            CblasColMajor, side, uplo_, a_.trans, diagonal_, m, n, alpha, a_.data, a_.leading, c_.data,
            c_.leading);
    }
  }

 private:
  const BlasPlan& plan_;
  Stored<T> a_;
  Stored<T> b_;
  Stored<T> c_;
  CBLAS_UPLO uplo_;
  CBLAS_DIAG diagonal_;
  std::complex<PartOf<T>> alpha_;
  std::complex<PartOf<T>> beta_;
};

/// Fills the other triangle of a column-major c, in bands that stay in the cache.
template <class T>
void mirror(const BlasPlan& plan) {
  constexpr std::int64_t band = 32;
  const Stored<T> c(plan.c, false);
  const std::int64_t n = plan.c.rows;
  const bool lower = plan.uplo == Uplo::lower;
  // In these steps, [i, j] is in the filled triangle for i > j.
  const std::int64_t i_step = lower ? 1 : c.leading;
  const std::int64_t j_step = lower ? c.leading : 1;
  for (std::int64_t begin = 0; begin < n; begin += band) {
    const std::int64_t end = std::min(begin + band, n);
    for (std::int64_t j = begin; j < end; ++j) {
      for (std::int64_t i = j + 1; i < end; ++i)
        c.data[j * i_step + i * j_step] = c.data[i * i_step + j * j_step];
    }
    if (end == n) break;
    const auto* const from = reinterpret_cast<const std::byte*>(c.data + end * i_step + begin * j_step);
    auto* const to = reinterpret_cast<std::byte*>(c.data + begin * i_step + end * j_step);
    copy_block(from, {1, c.leading}, to, {c.leading, 1}, lower ? n - end : end - begin,
               lower ? end - begin : n - end, sizeof(T));
  }
  if constexpr (ComplexElement<T>) {
    const Region filled{plan.c, opposite(plan.uplo), true};
    for (std::int64_t j = 0; plan.routine == Routine::herk && j < n; ++j) {
      T* const column = c.data + j * c.leading;
      for (std::int64_t i = filled.begin(j); i < filled.end(j); ++i) column[i] = std::conj(column[i]);
    }
  }
}

template <class T>
void call(const BlasPlan& plan) {
  if (const std::optional<BlasPlan> line = plan.for_one_vector())
    return Arguments<T>(*line, {*line, true}).call_level_2();
  const BlasPlan turned = plan.in_column_major();
  Arguments<T>(turned, {turned, false}).call_level_3();
  if (plan.mirror) mirror<T>(turned);
}

/// An f32 twin of a matrix of 16-bit floats, for which CBLAS has no gemm.
class Widened {
 public:
  Widened(const Matrix& narrow, Order order)
      : by_columns_(order == Order::f),
        narrow_(by_columns_ ? narrow : narrow.transposed()),
        memory_(
            allocate_host_buffer(static_cast<std::size_t>(narrow.rows * narrow.columns) * sizeof(float))) {}
  explicit Widened(const Matrix& narrow) : Widened(narrow, narrow.column_major() ? Order::f : Order::c) {}

  [[nodiscard]] Matrix matrix() const {
    const Matrix wide{{memory_.get(), 0, DType::f32}, narrow_.rows, narrow_.columns, 1, narrow_.rows};
    return by_columns_ ? wide : wide.transposed();
  }
  void fill() const { cast(true); }
  void write_back() const { cast(false); }

 private:
  void cast(bool widens) const {
    const DType half = narrow_.view.dtype;
    const MapKernel kernel = widens ? cast_kernel(half, DType::f32) : cast_kernel(DType::f32, half);
    for (std::int64_t column = 0; column < narrow_.columns && narrow_.rows > 0; ++column) {
      std::byte* const narrow = address_of(narrow_.view) + column * narrow_.column_stride * size_of(half);
      std::byte* const wide = memory_->address() + column * narrow_.rows * size_of(DType::f32);
      kernel({.x = widens ? narrow : wide, .z = widens ? wide : narrow, .count = narrow_.rows});
    }
  }

  bool by_columns_;
  /// Column-major.
  Matrix narrow_;
  std::shared_ptr<Buffer> memory_;
};

void multiply_halves(BlasPlan plan) {
  const Widened a(plan.a);
  const Widened b(plan.b);
  const Widened c(plan.c, plan.order);
  a.fill();
  b.fill();
  if (plan.beta != 0.0) c.fill();
  plan.a = a.matrix();
  plan.b = b.matrix();
  plan.c = c.matrix();
  call<float>(plan);
  c.write_back();
}

void call_blas(const BlasPlan& plan) {
  if (dtypes::halves.has(plan.dtype())) return multiply_halves(plan);
  visit_blas_dtype(plan.dtype(), [&]<class T>(T /*type*/) { call<T>(plan); });
}

/// `compute(plan)` does one item.
template <class Compute>
Findings run_items(const BlasPlan& plan, Watch watch, std::int64_t begin, std::int64_t end,
                   const Compute& compute) {
  const std::optional<Lineage> lineage = watch.any() ? std::optional(Lineage(plan)) : std::nullopt;
  Findings findings;
  BlasPlan one = plan;
  one.batch = {};
  for (std::int64_t item = begin; item < end; ++item) {
    one.a = plan.a.item(item);
    one.b = plan.b.item(item);
    one.c = plan.c.item(item);
    std::optional<BlasCheck> check;
    if (lineage) check.emplace(*lineage, item, watch);
    compute(one);
    if (check) findings.merge(check->findings());
  }
  return findings;
}

}  // namespace

Outcome run_blas(const BlasPlan& plan, const RunOptions& options) {
  const double of_one_item =
      static_cast<double>(plan.c.rows * plan.c.columns) * static_cast<double>(plan.a.columns);
  const auto threads_for = [&](double multiplications) {
    return multiplications >= least_multiplications_for_threads ? options.threads : 1;
  };
  if (const std::optional<NarrowProduct> narrow = NarrowProduct::of(plan)) {
    return {.findings = run_items(plan, options.watch, 0, 1, [&](const BlasPlan& /*only*/) {
              narrow->run(Team(threads_for(of_one_item)));
            })};
  }
  // Either BLAS shares out each item, or the team shares out the items.
  const int within_items = threads_for(of_one_item);
  const BlasThreads threads(within_items);
  constexpr int most_callers = 32;  // OpenBLAS has buffers for only so many, and prints if it runs out.
  const int across_items =
      std::min(threads_for(of_one_item * static_cast<double>(plan.batch.items)), most_callers);
  const Team team(within_items > 1 ? 1 : across_items);
  return {.findings = team.share(plan.batch.items, [&](std::int64_t begin, std::int64_t end) {
    return run_items(plan, options.watch, begin, end, call_blas);
  })};
}

}  // namespace opx::cpu
