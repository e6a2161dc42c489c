#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <utility>

#include "backends/plans/matrix.hpp"

namespace opx {

/// Level 2 has none of its own: see `BlasPlan::for_one_vector`. On the right side, a follows b or c.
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
  /// Fill the other triangle of c too.
  bool mirror = false;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  /// Only gemm has more than one item, or 16-bit floats.
  Batch batch{};

  [[nodiscard]] std::array<const View*, 1> written() const { return {&c.view}; }
  [[nodiscard]] DType dtype() const { return c.view.dtype; }

  [[nodiscard]] bool updates_triangle() const {
    return routine == Routine::syrk || routine == Routine::syr2k || routine == Routine::herk;
  }
  /// The part of c that BLAS writes, and reads if it does.
  [[nodiscard]] Region updated() const {
    return {c, updates_triangle() ? std::optional(uplo) : std::nullopt};
  }
  /// With alpha = 0 or an empty sum, a and b aren't to be read, and c is only multiplied by beta.
  [[nodiscard]] bool only_scales() const { return alpha == 0.0 || a.columns == 0; }

  /// The same work as BLAS and cuBLAS want it.
  [[nodiscard]] BlasPlan in_column_major() const { return order == Order::f ? *this : transposed(); }

  /// The same work with c as one column and a on the left, if gemv, symv or trsv can do it.
  [[nodiscard]] std::optional<BlasPlan> for_one_vector() const {
    const bool exists =
        routine == Routine::gemm || routine == Routine::symm || (routine == Routine::trsm && alpha == 1.0);
    if (!exists || only_scales() || batch.items > 1 || dtypes::halves.has(dtype())) return std::nullopt;
    const BlasPlan plan =
        (routine == Routine::gemm ? c.columns == 1 : side == Side::left) ? *this : transposed();
    if (plan.c.columns != 1 || plan.b.conjugated || (plan.a.conjugated && !plan.a.lies_in(Order::c)))
      return std::nullopt;
    return plan;
  }

 private:
  /// The transposed equation.
  [[nodiscard]] BlasPlan transposed() const {
    BlasPlan plan = *this;
    plan.c = c.transposed();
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

/// The ways in which a column-major BLAS is told of a plan's a and b.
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
  /// Of what is stored.
  Uplo uplo;
};

}  // namespace opx
