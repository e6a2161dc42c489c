#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "backends/cpu/linalg/narrow_product_kernels.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/plans/blas.hpp"

namespace opx::cpu {

/// A gemm of a table (a long matrix with short rows) and a small or equally narrow matrix. BLAS would spend
/// most of its time on packing the table, each element of which serves only a few multiplications.
class NarrowProduct {
 public:
  static constexpr std::int64_t longest_short_side = 32;
  static constexpr std::int64_t shortest_long_side = 1024;

  /// Returns nothing if the plan is better left to BLAS.
  static std::optional<NarrowProduct> of(const BlasPlan& plan);

  /// Returns the range flags that the threads raised.
  [[nodiscard]] RangeFlags run(const Team& team) const;

 private:
  NarrowProduct(const Matrix& a, const Matrix& b, const Matrix& c, double alpha, Multiplier multiplier)
      : a_(a), b_(b), c_(c), alpha_(alpha), multiplier_(multiplier) {}

  /// The table is a, and each of its rows gives one of c.
  void run_tall(const Team& team, std::atomic<RangeFlags>& flags) const;
  /// The table is b, and c sums over its rows.
  void run_deep(const Team& team, std::atomic<RangeFlags>& flags) const;

  [[nodiscard]] std::int64_t size() const { return size_of(c_.view.dtype); }
  /// The number of c's columns, rounded up to whole vectors.
  [[nodiscard]] std::int64_t width() const;
  /// Returns `rows` rows of b, each readable for `width()` elements.
  [[nodiscard]] Tile padded_b(std::int64_t first, std::int64_t rows) const;
  void store(std::byte* padded, std::int64_t first, std::int64_t rows) const;

  Matrix a_;
  Matrix b_;
  Matrix c_;
  double alpha_;
  Multiplier multiplier_;
};

}  // namespace opx::cpu
