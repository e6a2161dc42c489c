// This mock BLAS has 64-bit integers under the plain names, and does what no installed one can be made to do.

#include <algorithm>
#include <cerrno>
#include <cfenv>
#include <chrono>
#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <thread>

using Integer = std::int64_t;

namespace {
std::jmp_buf escape;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Integer idamax_(const Integer* n, const double* x, const Integer* /*step*/) {
  return *n <= 0 ? 0 : std::max_element(x, x + *n) - x + 1;
}

void dscal_(const Integer* n, const double* alpha, double* x, const Integer* step) {
  for (Integer i = 0; i < *n; ++i) x[i * *step] *= *alpha;
  errno = EDOM;
  std::feraiseexcept(FE_DIVBYZERO);
}

/// Has a worker thread call BLAS. Unless the hidden length is 1, it is returned in the upper half of `info`.
void dpotrf_(const char* /*uplo*/, const Integer* n, double* a, const Integer* step, Integer* info,
             std::size_t length) {
  std::thread([&] {
    dscal_(n, a, a, step);
    *info = length == 1 ? 0 : static_cast<Integer>(length << 32U);
  }).join();
}

double dasum_(const Integer* /*n*/, const double* /*x*/, const Integer* microseconds) {
  std::this_thread::sleep_for(std::chrono::microseconds(*microseconds));
  return 0;
}

/// It serves only products that have one element.
void cblas_dgemm_batch(int /*layout*/, const int* /*trans*/, const int* /*trans_b*/, const Integer* /*m*/,
                       const Integer* /*n*/, const Integer* k, const double* alpha, const double** a,
                       const Integer* /*lda*/, const double** b, const Integer* /*ldb*/, const double* beta,
                       double** c, const Integer* /*ldc*/, Integer groups, const Integer* sizes) {
  for (Integer group = 0; group < groups; ++group) {
    for (Integer item = 0; item < sizes[group]; ++item, ++a, ++b, ++c)
      **c = alpha[group] * std::inner_product(*a, *a + k[group], *b, 0.0) + beta[group] * **c;
  }
}

/// The thread has no Python frame.
void scale_on_a_thread(const Integer* n, double* x) {
  std::thread([=] {
    const volatile auto scale = dscal_;
    scale(n, x, x, n);  // The test looks for this line.
    errno = 0;
  }).join();
}

/// Leaves by longjmp, as R's error handler does.
void dswap_() { std::longjmp(escape, 1); }

void call_and_escape(const Integer* n, double* x) {
  using Swap = void (*)(const Integer*, double*, const Integer*, double*, const Integer*);
  const volatile auto swap = reinterpret_cast<Swap>(dswap_);
  if (setjmp(escape) == 0) swap(n, x, n, x, n);
}

void tail_call(const Integer* n, const double* alpha, double* x, const Integer* step) {
  const volatile auto scale = dscal_;
  scale(n, alpha, x, step);
}
}
// NOLINTEND(readability-identifier-naming)
