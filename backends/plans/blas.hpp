#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <utility>

#include "backends/backend.hpp"
#include "backends/plans/matrix.hpp"

namespace opx {

/// Level 2 uses these too: see `BlasPlan::for_one_vector`. With `Side::right`, a is the right factor.
enum class Routine : std::uint8_t {
  gemm,   ///< c = alpha * a * b + beta * c
  symm,   ///< The same, for the symmetric a of which the `uplo` triangle is given. b lies as c does
  syrk,   ///< c = alpha * a * a^T + beta * c, in c's `uplo` triangle
  syr2k,  ///< The same for a * b^T + b * a^T. a and b lie in one order
  herk,   ///< The same for a * a^H. An a that isn't conjugated lies as c does
  trmm,   ///< c = alpha * a * c, from a's `uplo` triangle
  trsm,   ///< c = alpha * a^-1 * c, likewise
};

/// c isn't empty, and lies in `order`. a and b lie in either order, but in the other one if they are
/// conjugated. A `trans` option has become a transposed view.
struct BlasPlan {
  Routine routine = Routine::gemm;
  Matrix a{};
  Matrix b{};
  Matrix c{};
  Order order = Order::f;
  Uplo uplo = Uplo::lower;
  Side side = Side::left;
  bool unit_diagonal = false;
  /// The other triangle of c is filled too.
  bool mirror = false;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  /// Only gemm and trsm have more than one item, and only gemm has 16-bit floats. An f32 c may stand beside
  /// 16-bit a and b. On the CPU, one of those two may be f32 as well.
  Batch batch{};
  /// A copy of what c holds at first, in any layout, if one exists. The CPU may start again from it.
  Matrix start{};

  [[nodiscard]] std::array<const View*, 1> written() const { return {&c.view}; }
  [[nodiscard]] DType dtype() const { return c.view.dtype; }
  [[nodiscard]] bool has_halves() const {
    return dtypes::halves.has(a.view.dtype) || dtypes::halves.has(b.view.dtype);
  }

  [[nodiscard]] bool updates_triangle() const {
    return routine == Routine::syrk || routine == Routine::syr2k || routine == Routine::herk;
  }
  /// The part of c that BLAS writes, and reads if it does.
  [[nodiscard]] Region updated() const {
    return {c, updates_triangle() ? std::optional(uplo) : std::nullopt};
  }
  /// With alpha = 0 or an empty sum, a and b must not be read, and c is only multiplied by beta.
  [[nodiscard]] bool only_scales() const { return alpha == 0.0 || a.columns == 0; }

  /// Returns the same work with a column-major c, as BLAS and cuBLAS want it.
  [[nodiscard]] BlasPlan in_column_major() const { return order == Order::f ? *this : transposed(); }

  /// Returns the same work with c as one column and a on the left, if gemv, symv or trsv can do it.
  [[nodiscard]] std::optional<BlasPlan> for_one_vector() const {
    const bool exists =
        routine == Routine::gemm || routine == Routine::symm || (routine == Routine::trsm && alpha == 1.0);
    if (!exists || only_scales() || batch.items > 1 || has_halves()) return std::nullopt;
    const BlasPlan plan =
        (routine == Routine::gemm ? c.columns == 1 : side == Side::left) ? *this : transposed();
    if (plan.c.columns != 1 || plan.b.conjugated || (plan.a.conjugated && !plan.a.lies_in(Order::c)))
      return std::nullopt;
    return plan;
  }

  /// Returns the transposed equation.
  [[nodiscard]] BlasPlan transposed() const {
    BlasPlan plan = *this;
    plan.c = c.transposed();
    plan.start = start.transposed();
    plan.order = opposite(order);
    plan.uplo = opposite(uplo);
    plan.side = opposite(side);
    if (!updates_triangle()) {
      plan.a = a.transposed();
      plan.b = b.transposed();
    }
    if (routine == Routine::gemm) std::swap(plan.a, plan.b);
    if (routine == Routine::herk) plan.a.conjugated = !a.conjugated;
    return plan;
  }
};

/// Whether a column-major BLAS must be told to transpose a plan's a and b.
struct Transpositions {
  Transpositions(const BlasPlan& plan, bool one_vector)
      : a(plan.a.needs_transposing()), b(plan.b.needs_transposing()) {
    if (plan.routine == Routine::syr2k) a = b = a || b;
    // gemv is fast along the stored columns, and a lone row is many of length 1 unless it is transposed.
    if (one_vector && plan.a.rows == 1 && plan.a.lies_in(Order::c)) a = true;
    uplo = a && !plan.updates_triangle() ? opposite(plan.uplo) : plan.uplo;
  }

  bool a;
  bool b;
  /// The triangle of the matrix as it is stored.
  Uplo uplo;
};

OPX_DRIVERS(BlasPlan);

}  // namespace opx
