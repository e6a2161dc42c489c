// This mock BLAS has 64-bit integers under the plain names, and does what no installed one can be made to do.

#include <algorithm>
#include <cerrno>
#include <cfenv>
#include <chrono>
#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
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

double dnrm2_(const Integer* /*n*/, const double* microseconds, const Integer* /*step*/) {
  if (*microseconds > 0)
    std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(*microseconds));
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

/// Like most of LAPACK, this routine isn't wrapped, but calls one that is.
void unwrapped_routine(const Integer* n, double* x) {
  const volatile auto scale = dscal_;
  scale(n, x, x, n);
  errno = 0;
}

/// `routine` is that of another copy of the mock. Both calls have the same depth of stack.
void* call_from_two_lines(void (*routine)(const Integer*, double*)) {
  const Integer n = 1;
  double x = 1;
  for (int i = 0; i < 900; ++i) {
    routine(&n, &x);                  // 900 calls
    if (i % 3 == 0) routine(&n, &x);  // 300 calls
  }
  return nullptr;
}

[[gnu::constructor]] void call_while_loading() {
  const char* const wait = std::getenv("MOCK_WAIT_WHILE_LOADING");
  if (wait == nullptr) return;
  const Integer microseconds = std::atoi(wait);
  const volatile auto sum = dasum_;
  sum(&microseconds, nullptr, &microseconds);
}

void tail_call(const Integer* n, const double* alpha, double* x, const Integer* step) {
  const volatile auto scale = dscal_;
  scale(n, alpha, x, step);
}
}
// NOLINTEND(readability-identifier-naming)
