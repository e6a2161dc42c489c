#include <cblas.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "array/elements/convert.hpp"
#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/linalg/blas_range.hpp"
#include "backends/cpu/linalg/half_product.hpp"
#include "backends/cpu/linalg/narrow_product.hpp"
#include "backends/cpu/linalg/tall_routines.hpp"
#include "backends/cpu/linalg/weight_product.hpp"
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
        data(data_of<T>(matrix)),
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

/// OpenBLAS's complex gemv may read one element past the end of x, unless it transposes. Its trsv is built on
/// it, as LAPACK is. So those two get a dense copy of the vector, with one element to spare.
template <class T>
class SpareVector {
 public:
  SpareVector(T* first, std::int64_t count, std::int64_t increment)
      : first_(first), count_(count), increment_(increment) {
    constexpr std::int64_t most_scratch_bytes = std::int64_t{1} << 20U;
    const std::int64_t bytes = (count + 1) * std::int64_t{sizeof(T)};
    if (bytes > most_scratch_bytes) memory_ = allocate_host_buffer(static_cast<std::size_t>(bytes));
    data_ = reinterpret_cast<T*>(memory_ ? memory_->address() : scratch(Scratch::x_tile, bytes));
    for (std::int64_t i = 0; i < count; ++i) data_[i] = first[i * increment];
    data_[count] = 0;
  }

  [[nodiscard]] T* data() const { return data_; }
  void write_back() const {
    for (std::int64_t i = 0; i < count_; ++i) first_[i * increment_] = data_[i];
  }

 private:
  T* first_;
  std::int64_t count_;
  std::int64_t increment_;
  std::shared_ptr<Buffer> memory_;
  T* data_;
};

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
    const bool solves = plan_.routine == Routine::trsm;
    const Stored<T>& given = solves ? c_ : b_;
    std::optional<SpareVector<T>> spare;
    if (ComplexElement<T> && plan_.routine != Routine::symm && a_.trans == CblasNoTrans)
      spare.emplace(given.data, plan_.a.columns, given.increment);
    T* const x = spare ? spare->data() : given.data;
    const blasint increment = spare ? 1 : given.increment;
    if (solves) {
      in_precision<T>(cblas_strsv, cblas_dtrsv, cblas_ctrsv, cblas_ztrsv)(
          CblasColMajor, uplo_, a_.trans, diagonal_, n, a_.data, a_.leading, x, increment);
      if (spare) spare->write_back();
      return;
    }
    // These begin by scaling c, and some versions of scal let a NaN through a factor of 0.
    for (std::int64_t i = 0; plan_.beta == 0.0 && i < n; ++i) c_.data[i * c_.increment] = 0;
    if (plan_.routine == Routine::gemm) {
      in_precision<T>(cblas_sgemv, cblas_dgemv, cblas_cgemv, cblas_zgemv)(
          CblasColMajor, a_.trans, to_blas(a_.shape.rows), to_blas(a_.shape.columns), as_factor<T>(alpha_),
          a_.data, a_.leading, x, increment, as_factor<T>(beta_), c_.data, c_.increment);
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
    // With alpha = 0, BLAS must not read a or b, but some of its kernels do.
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

void call_unguarded(const BlasPlan& plan) {
  visit_blas_dtype(plan.dtype(), [&]<class T>(T /*type*/) { call<T>(plan); });
}

void call_guarded(const BlasPlan& plan, const BlasThreads& threads) {
  const RangeGuard guard(plan);
  call_unguarded(plan);
  guard.repair(threads.take_range_flags(), call_unguarded);
}

void call_widened(const BlasPlan& plan, const BlasThreads& threads) {
  multiply_in_panels(plan, [&](const BlasPlan& panel) { call_guarded(panel, threads); });
}

/// Runs the batch's items from `begin` to `end`, each by a call of `compute(plan)`.
template <class Compute>
Findings run_items(const BlasPlan& plan, Watch watch, std::int64_t begin, std::int64_t end,
                   const Compute& compute) {
  const std::optional<BlasDependencies> dependencies =
      watch.any() ? std::optional(BlasDependencies(plan)) : std::nullopt;
  Findings findings;
  BlasPlan one = plan;
  one.batch = {};
  for (std::int64_t item = begin; item < end; ++item) {
    one.a = plan.a.item(item);
    one.b = plan.b.item(item);
    one.c = plan.c.item(item);
    one.start = plan.start.item(item);
    std::optional<BlasCheck> check;
    if (dependencies) check.emplace(*dependencies, item, watch);
    compute(one);
    if (check) findings.merge(check->findings());
  }
  return findings;
}

}  // namespace

template <>
Outcome run(const BlasPlan& plan, const RunOptions& options) {
  const double of_one_item =
      static_cast<double>(plan.c.rows * plan.c.columns) * static_cast<double>(plan.a.columns);
  const auto threads_for = [&](double multiplications) {
    return multiplications >= least_multiplications_for_threads ? options.threads : 1;
  };
  if (is_tall(plan))
    return {.findings = run_tall(plan, options.watch, threads_for(of_one_item), call_unguarded)};
  if (const std::optional<NarrowProduct> narrow = NarrowProduct::of(plan)) {
    return {.findings = run_items(plan, options.watch, 0, 1, [&](const BlasPlan& /*only*/) {
              const RangeGuard guard(plan);
              const RangeFlags flags = narrow->run(Team(threads_for(of_one_item)));
              guard.repair(flags, [](const BlasPlan& scaled) {
                const BlasThreads threads(1);
                call_unguarded(scaled);
              });
            })};
  }
  if (const auto own = WeightProduct::of(plan); own && own->try_run(options.threads)) return {};
  // Either BLAS shares out each item, or the team shares out the items.
  const int within_items = threads_for(of_one_item);
  constexpr int most_callers = 32;  // OpenBLAS has a limited number of buffers, and prints if it runs out.
  const int across_items =
      std::min(threads_for(of_one_item * static_cast<double>(plan.batch.items)), most_callers);
  const BlasThreads threads(within_items, within_items > 1 ? 1 : across_items);
  const Team team(threads.callers());
  return {.findings = team.share(plan.batch.items, [&](std::int64_t begin, std::int64_t end) {
    return run_items(plan, options.watch, begin, end, [&](const BlasPlan& item) {
      item.has_halves() ? call_widened(item, threads) : call_guarded(item, threads);
    });
  })};
}

}  // namespace opx::cpu
