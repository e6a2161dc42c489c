#pragma once

// These count a real routine's additions and multiplications. LAPACK's counts are only the leading terms.

#include <algorithm>

namespace opx::flops {

/// A routine's sizes, under BLAS's names.
struct Sizes {
  double m = 0;
  double n = 0;
  double k = 0;
  /// The square operand stands on the right, and so has order n and not m.
  bool on_right = false;
};

using Count = double (*)(const Sizes& sizes);

template <int count>
constexpr double per_element(const Sizes& s) {
  return count * s.n;
}

constexpr double gemv(const Sizes& s) { return 2 * s.m * s.n; }
constexpr double symv(const Sizes& s) { return 2 * s.n * s.n; }
constexpr double trsv(const Sizes& s) { return s.n * s.n; }
constexpr double gemm(const Sizes& s) { return 2 * s.m * s.n * s.k; }
constexpr double trsm(const Sizes& s) { return s.m * s.n * (s.on_right ? s.n : s.m); }
constexpr double symm(const Sizes& s) { return 2 * trsm(s); }
constexpr double syrk(const Sizes& s) { return s.n * (s.n + 1) * s.k; }
constexpr double syr2k(const Sizes& s) { return 2 * syrk(s); }
constexpr double potrf(const Sizes& s) { return s.n * s.n * s.n / 3; }

/// This and `gesv` take m as the matrix's order, and n as the number of right-hand sides.
constexpr double getrs(const Sizes& s) { return 2 * s.m * s.m * s.n; }
constexpr double gesv(const Sizes& s) { return 2 * s.m * s.m * s.m / 3 + getrs(s); }

constexpr double getrf(const Sizes& s) {
  const double shorter = std::min(s.m, s.n);
  return shorter * shorter * (std::max(s.m, s.n) - shorter / 3);
}

/// This counts forming Q too.
constexpr double qr(const Sizes& s) { return 4 * getrf(s); }

}  // namespace opx::flops
