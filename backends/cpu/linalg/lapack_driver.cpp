#include <complex>
// These macros tell LAPACKE which complex types to use.
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "array/elements/convert.hpp"
#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/plans/lapack.hpp"
#include "backends/precision.hpp"
#include "backends/wide_matrix.hpp"
#include "support/process/float_mode.hpp"

namespace opx::cpu {
namespace {

/// A work array for LAPACK, whose elements start uninitialised.
template <class T>
class Workspace {
 public:
  /// LAPACK isn't told of the `spare` elements. See "OpenBLAS's complex gemv" in blas_driver.cpp.
  explicit Workspace(std::int64_t count, std::int64_t spare = 0)
      : size(to_blas(std::clamp<std::int64_t>(count, 1, max_blas_extent))),
        memory_(allocate_host_buffer(static_cast<std::size_t>(size + spare) * sizeof(T))) {}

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
      case LapackStep::find_non_finite:
        return is_finite(plan_.region) ? 0
                                       : find([](T value) { return !std::isfinite(value_for_check(value)); });
      case LapackStep::find_zero: return find([](T value) { return value == T{0}; });
      case LapackStep::clear: clear(plan_.region); return 0;
      case LapackStep::swap_rows: swap_rows(); return 0;
      case LapackStep::potrf: return has_tiny_diagonal() ? scaled_potrf() : potrf();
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

  /// Calls `routine(work, size)` twice: to ask for the best size, and then to do the work. LAPACK's 32-bit
  /// answer may have wrapped, so the size is at least `least`.
  template <class Routine>
  [[nodiscard]] std::int64_t with_workspace(std::int64_t least, const Routine& routine) const {
    T best{};
    routine(&best, -1);
    const Workspace<T> work(std::max(least, size_from(best)), ComplexElement<T> ? n_ : 0);
    return routine(work.data(), work.size);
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

  /// Swaps column by column, or all columns at once, whichever follows memory.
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

  [[nodiscard]] bool has_tiny_diagonal() const {
    const double least_safe = FloatRange(plan_.dtype()).least_safe;
    for (std::int64_t i = 0; i < n_; ++i) {
      if (const Real value = std::real(at(i, i)); value > 0 && value < least_safe) return true;
    }
    return false;
  }

  /// Brings the diagonal near 1 first, since the products that are subtracted from it would be subnormal.
  [[nodiscard]] std::int64_t scaled_potrf() const {
    const DefaultLongDoubleMode float_mode;
    std::vector<int> exponents(static_cast<std::size_t>(n_));
    for (std::int64_t i = 0; i < n_; ++i) {
      if (const Real value = std::real(at(i, i)); value > 0 && std::isfinite(value))
        exponents[i] = -std::ilogb(value) / 2;
    }
    scale_elements(plan_.region,
                   [&](std::int64_t row, std::int64_t column) { return exponents[row] + exponents[column]; });
    const std::int64_t info = potrf();
    scale_elements(plan_.region, [&](std::int64_t row, std::int64_t column) {
      const bool is_failed_pivot = row == column && row + 1 == info;
      return -exponents[std::max(row, column)] * (is_failed_pivot ? 2 : 1);
    });
    return info;
  }

  [[nodiscard]] std::int64_t getrf() const {
    // LAPACK writes its narrower integers where the pivots belong, and they are widened from the last one
    // back.
    auto* const pivots = data_of<std::byte>(plan_.numbers);
    const std::int64_t info =
        in_precision<T>(LAPACKE_sgetrf_work, LAPACKE_dgetrf_work, LAPACKE_cgetrf_work, LAPACKE_zgetrf_work)(
            LAPACK_COL_MAJOR, m_, n_, a_, leading_, reinterpret_cast<lapack_int*>(pivots));
    for (std::int64_t i = plan_.numbers.rows; i-- > 0;) {
      lapack_int from_one = 0;
      std::memcpy(&from_one, pivots + i * sizeof from_one, sizeof from_one);
      const std::int64_t from_zero = from_one - 1;
      std::memcpy(pivots + i * sizeof from_zero, &from_zero, sizeof from_zero);
    }
    return info;
  }

  [[nodiscard]] std::int64_t geqrf() const {
    return with_workspace(n_, [&](T* work, lapack_int size) {
      return in_precision<T>(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work, LAPACKE_cgeqrf_work,
                             LAPACKE_zgeqrf_work)(LAPACK_COL_MAJOR, m_, n_, a_, leading_,
                                                  data_of<T>(plan_.numbers), work, size);
    });
  }

  [[nodiscard]] std::int64_t orgqr() const {
    return with_workspace(n_, [&](T* work, lapack_int size) {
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
      return with_workspace(least, [&](T* work, lapack_int size) { return call(work, size, reals.data()); });
    } else {
      return with_workspace(least, call);
    }
  }

  /// Whether 32 bits can count each of gesdd's workspaces.
  [[nodiscard]] bool gesdd_fits() const {
    const std::int64_t n = n_;
    return 6 * n * n + 7 * n + m_ <= max_blas_extent;
  }

  /// Always computes the vectors. The sizes cover LAPACK's documented minima, for either `jobz`.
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
      // LAPACK needs 5 n^2 + 5 n, or 2 m n + 2 n^2 + n where m is below 17 n / 9.
      const Workspace<Real> reals(6 * n * n + 7 * n);
      return with_workspace(n * n + 3 * n + m_,
                            [&](T* work, lapack_int size) { return call(work, size, reals.data()); });
    } else {
      return with_workspace(4 * n * n + 7 * n + m_, call);
    }
  }

  [[nodiscard]] std::int64_t syevd() const {
    const auto call = [&](auto... workspaces) {
      return in_precision<T>(LAPACKE_ssyevd_work, LAPACKE_dsyevd_work, LAPACKE_cheevd_work,
                             LAPACKE_zheevd_work)(LAPACK_COL_MAJOR, plan_.vectors ? 'V' : 'N',
                                                  plan_.region.triangle == Uplo::lower ? 'L' : 'U', n_, a_,
                                                  leading_, data_of<Real>(plan_.numbers), workspaces...);
    };
    // These sizes are LAPACK's documented minima.
    const std::int64_t n = n_;
    const Workspace<lapack_int> integers(3 + 5 * n);
    if constexpr (ComplexElement<T>) {
      const Workspace<Real> reals(plan_.vectors ? 1 + 5 * n + 2 * n * n : n);
      return with_workspace(n + 1, [&](T* work, lapack_int size) {
        return call(work, size, reals.data(), reals.size, integers.data(), integers.size);
      });
    } else {
      return with_workspace(2 * n + 1, [&](T* work, lapack_int size) {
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

std::int64_t run_one_item(const LapackPlan& plan) {
  return visit_blas_dtype(plan.dtype(), [&]<class T>(T /*type*/) { return Steps<T>(plan).run(); });
}

/// Whether the items follow each other with no gaps, and hold no NaN and no Inf. One scan tells that.
bool is_dense_and_finite(const LapackPlan& plan) {
  const Matrix& a = plan.region.matrix;
  const std::int64_t size = a.rows * a.columns;
  const Matrix stored = a.column_major() ? a : a.transposed();
  return a.item_stride == size && stored.column_major() && stored.leading_dimension() == stored.rows &&
         is_finite({{a.view, size * plan.items, 1, 1}});
}

std::int64_t run_lapack_items(const LapackPlan& plan, int threads) {
  if (plan.step == LapackStep::find_non_finite && is_dense_and_finite(plan)) return 0;
  std::atomic<bool> has_failed{false};
  Team(threads).for_each_range(plan.items, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t item = begin; item < end; ++item) {
      if (run_one_item(plan.item(item)) != 0) has_failed = true;
    }
  });
  return has_failed ? 1 : 0;
}

}  // namespace

template <>
Outcome run(const LapackPlan& plan, const RunOptions& options) {
  const Matrix& a = plan.region.matrix;
  const BlasDependencies dependencies(plan.region);
  BlasCheck check(dependencies, 0, options.watch);
  const double multiplications =
      static_cast<double>(a.rows * a.columns) * static_cast<double>(std::min(a.rows, a.columns)) / 3;
  std::optional<BlasThreads> threads;
  if (plan.step >= LapackStep::potrf) {
    // Either LAPACK shares out each item, or the team shares out the items.
    constexpr int most_callers = 32;  // OpenBLAS has a limited number of buffers.
    const bool item_is_large = multiplications >= least_multiplications_for_threads;
    const bool batch_is_large =
        multiplications * static_cast<double>(plan.items) >= least_multiplications_for_threads;
    threads.emplace(item_is_large ? options.threads : 1,
                    batch_is_large && !item_is_large ? std::min(options.threads, most_callers) : 1);
  }
  Outcome outcome;
  outcome.info =
      plan.items == 1 ? run_one_item(plan) : run_lapack_items(plan, threads ? threads->callers() : 1);
  if (outcome.info == 0) outcome.findings = check.findings();
  return outcome;
}

}  // namespace opx::cpu
