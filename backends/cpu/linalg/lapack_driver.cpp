#include <complex>
// LAPACKE's way of being told the complex types.
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "array/elements/convert.hpp"
#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/drivers.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/plans/lapack.hpp"
#include "backends/precision.hpp"

namespace opx::cpu {
namespace {

template <class T>
T* data_of(const Matrix& matrix) {
  return matrix.view.buffer != nullptr ? reinterpret_cast<T*>(address_of(matrix.view)) : nullptr;
}

/// Its elements start unset.
template <class T>
class Workspace {
 public:
  explicit Workspace(std::int64_t count)
      : size(to_blas(std::clamp<std::int64_t>(count, 1, max_blas_extent))),
        memory_(allocate_host_buffer(static_cast<std::size_t>(size) * sizeof(T))) {}

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_->address()); }

  const lapack_int size;

 private:
  std::shared_ptr<Buffer> memory_;
};

/// LAPACK gives a size as a float, which may have been rounded down to one that it then refuses.
template <class T>
std::int64_t size_from(T answer) {
  return static_cast<std::int64_t>(std::nextafter(std::real(answer), HUGE_VALF));
}

/// Calls `routine(work, size)` once to ask for the best size, whose 32-bit count may have wrapped, and once
/// to work.
template <class T, class Routine>
std::int64_t with_workspace(std::int64_t least, const Routine& routine) {
  T best{};
  routine(&best, -1);
  const Workspace<T> work(std::max(least, size_from(best)));
  return routine(work.data(), work.size);
}

template <class T>
class Steps {
 public:
  explicit Steps(const LapackPlan& plan)
      : plan_(plan),
        a_(data_of<T>(plan.region.matrix)),
        m_(to_blas(plan.region.matrix.rows)),
        n_(to_blas(plan.region.matrix.columns)),
        leading_(to_blas(plan.region.matrix.leading_dimension())) {}

  [[nodiscard]] std::int64_t run() const {
    switch (plan_.step) {
      case LapackStep::find_flaw:
        return is_finite(plan_.region) ? 0
                                       : find([](T value) { return !std::isfinite(judged_value(value)); });
      case LapackStep::find_zero: return find([](T value) { return value == T{0}; });
      case LapackStep::clear: clear(plan_.region); return 0;
      case LapackStep::swap_rows: swap_rows(); return 0;
      case LapackStep::potrf: return potrf();
      case LapackStep::getrf: return getrf();
      case LapackStep::geqrf: return geqrf();
      case LapackStep::orgqr: return orgqr();
      case LapackStep::gesvd: return plan_.divides && gesdd_fits() ? gesdd() : gesvd();
      default: return syevd();
    }
  }

 private:
  using Real = PartOf<T>;

  [[nodiscard]] T& at(std::int64_t row, std::int64_t column) const {
    return a_[row * plan_.region.matrix.row_stride + column * plan_.region.matrix.column_stride];
  }

  [[nodiscard]] std::int64_t find(bool (*is_sought)(T)) const {
    const Region rows = plan_.region.transposed();
    for (std::int64_t row = 0; row < m_; ++row) {
      for (std::int64_t column = rows.begin(row); column < rows.end(row); ++column) {
        if (is_sought(at(row, column))) return row * n_ + column + 1;
      }
    }
    return 0;
  }

  void clear(const Region& region) const {
    const Region lines = region.matrix.row_stride == 1 ? region : region.transposed();
    for (std::int64_t column = 0; column < lines.matrix.columns; ++column) {
      T* const line = a_ + column * lines.matrix.column_stride;
      for (std::int64_t row = lines.begin(column), end = lines.end(column); row < end; ++row)
        line[row * lines.matrix.row_stride] = 0;
    }
  }

  /// Column by column, or all columns at once, whichever follows memory.
  void swap_rows() const {
    const auto* const pivots = data_of<std::int64_t>(plan_.numbers);
    const std::int64_t width = plan_.region.matrix.row_stride == 1 ? 1 : n_;
    for (std::int64_t first = 0; first < n_; first += width) {
      for (std::int64_t turn = 0; turn < m_; ++turn) {
        const std::int64_t row = plan_.backwards ? m_ - 1 - turn : turn;
        const std::int64_t other = pivots[row * plan_.numbers.row_stride];
        for (std::int64_t column = first; column < first + width; ++column)
          std::swap(at(row, column), at(other, column));
      }
    }
  }

  [[nodiscard]] std::int64_t potrf() const {
    const Region stored = plan_.column_major_region();
    const std::int64_t info =
        in_precision<T>(LAPACKE_spotrf_work, LAPACKE_dpotrf_work, LAPACKE_cpotrf_work, LAPACKE_zpotrf_work)(
            LAPACK_COL_MAJOR, stored.triangle == Uplo::lower ? 'L' : 'U', n_, a_,
            to_blas(stored.matrix.leading_dimension()));
    // Some LAPACKs take a NaN pivot for a positive one.
    for (std::int64_t i = 0; i < (info > 0 ? info : n_); ++i) {
      if (std::isnan(std::real(at(i, i)))) return i + 1;
    }
    clear({stored.matrix, opposite(*stored.triangle), true});
    return info;
  }

  [[nodiscard]] std::int64_t getrf() const {
    const Workspace<lapack_int> pivots(plan_.numbers.rows);
    const std::int64_t info =
        in_precision<T>(LAPACKE_sgetrf_work, LAPACKE_dgetrf_work, LAPACKE_cgetrf_work, LAPACKE_zgetrf_work)(
            LAPACK_COL_MAJOR, m_, n_, a_, leading_, pivots.data());
    std::transform(pivots.data(), pivots.data() + pivots.size, data_of<std::int64_t>(plan_.numbers),
                   [](lapack_int from_one) { return from_one - 1; });
    return info;
  }

  [[nodiscard]] std::int64_t geqrf() const {
    return with_workspace<T>(n_, [&](T* work, lapack_int size) {
      return in_precision<T>(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work, LAPACKE_cgeqrf_work,
                             LAPACKE_zgeqrf_work)(LAPACK_COL_MAJOR, m_, n_, a_, leading_,
                                                  data_of<T>(plan_.numbers), work, size);
    });
  }

  [[nodiscard]] std::int64_t orgqr() const {
    return with_workspace<T>(n_, [&](T* work, lapack_int size) {
      return in_precision<T>(LAPACKE_sorgqr_work, LAPACKE_dorgqr_work, LAPACKE_cungqr_work,
                             LAPACKE_zungqr_work)(LAPACK_COL_MAJOR, m_, n_, to_blas(plan_.numbers.rows), a_,
                                                  leading_, data_of<T>(plan_.numbers), work, size);
    });
  }

  [[nodiscard]] std::int64_t gesvd() const {
    const auto call = [&](auto... workspaces) {
      return in_precision<T>(LAPACKE_sgesvd_work, LAPACKE_dgesvd_work, LAPACKE_cgesvd_work,
                             LAPACKE_zgesvd_work)(
          LAPACK_COL_MAJOR, plan_.left_job(), plan_.right_job(), m_, n_, a_, leading_,
          data_of<Real>(plan_.numbers), data_of<T>(plan_.u), to_blas(plan_.u.leading_dimension()),
          data_of<T>(plan_.vt), to_blas(plan_.vt.leading_dimension()), workspaces...);
    };
    const std::int64_t least = 5 * std::int64_t{n_} + m_;
    if constexpr (ComplexElement<T>) {
      const Workspace<Real> reals(5 * std::int64_t{n_});
      return with_workspace<T>(least,
                               [&](T* work, lapack_int size) { return call(work, size, reals.data()); });
    } else {
      return with_workspace<T>(least, call);
    }
  }

  /// Whether 32 bits can count each of gesdd's workspaces.
  [[nodiscard]] bool gesdd_fits() const {
    const std::int64_t n = n_;
    return 6 * n * n + 7 * n + m_ <= max_blas_extent;
  }

  /// With vectors. The sizes cover LAPACK's documented minima, for either `jobz`.
  [[nodiscard]] std::int64_t gesdd() const {
    const std::int64_t n = n_;
    const Workspace<lapack_int> integers(8 * n);
    const auto call = [&](auto... workspaces) {
      return in_precision<T>(LAPACKE_sgesdd_work, LAPACKE_dgesdd_work, LAPACKE_cgesdd_work,
                             LAPACKE_zgesdd_work)(
          LAPACK_COL_MAJOR, plan_.left_job(), m_, n_, a_, leading_, data_of<Real>(plan_.numbers),
          data_of<T>(plan_.u), to_blas(plan_.u.leading_dimension()), data_of<T>(plan_.vt),
          to_blas(plan_.vt.leading_dimension()), workspaces..., integers.data());
    };
    if constexpr (ComplexElement<T>) {
      // 5 n^2 + 5 n, or 2 m n + 2 n^2 + n where m is below 17 n / 9.
      const Workspace<Real> reals(6 * n * n + 7 * n);
      return with_workspace<T>(n * n + 3 * n + m_,
                               [&](T* work, lapack_int size) { return call(work, size, reals.data()); });
    } else {
      return with_workspace<T>(4 * n * n + 7 * n + m_, call);
    }
  }

  [[nodiscard]] std::int64_t syevd() const {
    const auto call = [&](auto... workspaces) {
      return in_precision<T>(LAPACKE_ssyevd_work, LAPACKE_dsyevd_work, LAPACKE_cheevd_work,
                             LAPACKE_zheevd_work)(LAPACK_COL_MAJOR, plan_.vectors ? 'V' : 'N',
                                                  plan_.region.triangle == Uplo::lower ? 'L' : 'U', n_, a_,
                                                  leading_, data_of<Real>(plan_.numbers), workspaces...);
    };
    // LAPACK's documented minima.
    const std::int64_t n = n_;
    const Workspace<lapack_int> integers(3 + 5 * n);
    if constexpr (ComplexElement<T>) {
      const Workspace<Real> reals(plan_.vectors ? 1 + 5 * n + 2 * n * n : n);
      return with_workspace<T>(n + 1, [&](T* work, lapack_int size) {
        return call(work, size, reals.data(), reals.size, integers.data(), integers.size);
      });
    } else {
      return with_workspace<T>(2 * n + 1, [&](T* work, lapack_int size) {
        return call(work, size, integers.data(), integers.size);
      });
    }
  }

  const LapackPlan& plan_;
  T* a_;
  lapack_int m_;
  lapack_int n_;
  lapack_int leading_;
};

}  // namespace

Outcome run_lapack(const LapackPlan& plan, const RunOptions& options) {
  const Matrix& a = plan.region.matrix;
  const Lineage lineage(plan.region);
  BlasCheck check(lineage, 0, options.watch);
  const double multiplications =
      static_cast<double>(a.rows * a.columns) * static_cast<double>(std::min(a.rows, a.columns)) / 3;
  const BlasThreads threads(multiplications >= least_multiplications_for_threads ? options.threads : 1);
  Outcome outcome;
  outcome.info = visit_blas_dtype(plan.dtype(), [&]<class T>(T /*type*/) { return Steps<T>(plan).run(); });
  if (outcome.info == 0) outcome.findings = check.findings();
  return outcome;
}

}  // namespace opx::cpu
