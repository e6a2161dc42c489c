#pragma once

// `gemm`, `gemv`, `linear` and `attention` share opx's own product kernels. Those check for NaN and Inf in
// every mode, before they last store a tile. If they find one, the call starts over on BLAS, so that only
// that path has to repair a sum or explain a panic. oneDNN and LIBXSMM are faster only on attention's heads,
// so opx depends on neither.

#include <cstdint>
#include <optional>

#include "backends/cpu/linalg/blocked_product.hpp"
#include "backends/plans/blas.hpp"

namespace opx::cpu {

/// A gemm of the shapes that models have, in any real floats: some rows times a weight, or a batch of
/// heads. BLAS would spend much of such a call on packing, and on a pass that clears c.
class WeightProduct {
 public:
  /// Returns nothing if the plan is better left to BLAS. The plan must outlive the result.
  static std::optional<WeightProduct> of(const BlasPlan& plan);

  /// Whether the weight is the plan's b, and not its a. Only then can `try_run` take a bias or an activation.
  [[nodiscard]] bool has_weight_in_b() const { return !is_turned_; }

  /// Returns false if a result would be a NaN or Inf before the activation, or if memory ran out. The plan
  /// must then run by BLAS; a c that it reads is still as it was.
  [[nodiscard]] bool try_run(int threads, const std::byte* bias = nullptr,
                             MapKernel activation = nullptr) const;

 private:
  WeightProduct(const BlasPlan& plan, bool is_turned);

  [[nodiscard]] bool is_faster_than_blas() const;
  [[nodiscard]] bool copies_a() const;
  [[nodiscard]] bool copies_c() const;
  /// Returns the first item, for a and c as they are or for their copies.
  [[nodiscard]] BlockedProduct first_item(const Matrix& a, const Matrix& c) const;
  /// Runs all the items, of which `first` is the first.
  [[nodiscard]] bool share(const BlockedProduct& first, int threads) const;
  /// Adds beta * c to dense sums. Returns whether they all fit c's dtype.
  [[nodiscard]] bool add_start(float* sums) const;

  const BlasPlan* plan_;
  bool is_turned_;
  /// These are the plan's matrices, or those of the transposed equation. The weight is b.
  Matrix a_;
  Matrix b_;
  Matrix c_;
  const ProductKernels* kernels_;
};

/// Returns the step between contiguous rows. The stride of a lone row may be anything.
inline std::int64_t row_pitch(const Matrix& matrix) { return matrix.transposed().leading_dimension(); }
/// The matrix must lie in C or F order.
RightFactor as_right_factor(const Matrix& matrix);

}  // namespace opx::cpu
