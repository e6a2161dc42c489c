#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "array/elements/dtypes.hpp"

namespace opx::cpu {

/// The rows of a and c that a kernel keeps in registers.
inline constexpr std::int64_t strip_rows = 6;
/// No kernel adds up many more terms than this one by one, which is also how BLAS bounds its errors.
inline constexpr std::int64_t longest_serial_sum = 384;
/// A product with a larger alpha is left to BLAS, since that would magnify what a sum has lost by underflow.
inline constexpr double largest_alpha = 4;

/// Walks through the next block of b in the order of memory, while a kernel works on the present one.
class Prefetcher {
 public:
  Prefetcher() = default;
  /// The block has `runs` contiguous runs, `pitch` bytes apart. It is spread over `tiles` of `depth` steps.
  Prefetcher(const std::byte* first, std::int64_t runs, std::int64_t run_bytes, std::int64_t pitch,
             std::int64_t tiles, std::int64_t depth);

  [[nodiscard]] bool is_idle() const { return runs_ == 0; }

  /// Prefetches a few lines, and returns how many steps the kernel is to take before it calls again.
  [[gnu::always_inline]] std::int64_t advance() {
    for (std::int64_t i = 0; i < lines_ && runs_ > 0; ++i) {
      __builtin_prefetch(reinterpret_cast<const void*>(run_ + offset_), 0, 2);
      if ((offset_ += line) < run_bytes_) continue;
      offset_ = 0;
      run_ += pitch_;
      --runs_;
    }
    return interval_;
  }

 private:
  static constexpr std::int64_t line = 64;

  std::uintptr_t run_ = 0;
  std::int64_t offset_ = 0;
  std::int64_t runs_ = 0;
  std::int64_t run_bytes_ = 0;
  std::int64_t pitch_ = 0;
  std::int64_t lines_ = 0;
  std::int64_t interval_ = std::numeric_limits<std::int64_t>::max();
};

/// A range of the terms of each sum. It starts at a multiple of `unit`, and ends at one or with the depth. A
/// kernel may take other terms in their place, so long as ranges that cover the depth take each term once.
struct Terms {
  static constexpr std::int64_t unit = 48;

  std::int64_t first;
  std::int64_t last;
};

/// One kernel call's share of c = alpha * a * b + bias. a, c and the bias are in the compute dtype of b's,
/// and their rows are contiguous.
struct ProductPart {
  const std::byte* a;
  std::int64_t a_pitch;
  const std::byte* b;
  /// The step between b's contiguous lines, which are its rows or its columns.
  std::int64_t b_pitch = 0;
  std::byte* c;
  std::int64_t c_pitch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  /// c holds the sums of earlier parts.
  bool adds = false;
  /// No part follows, so the kernel applies alpha and the bias, and checks what it writes.
  bool finishes = false;
  double alpha = 1;
  /// It is null, or has an element for each column.
  const std::byte* bias = nullptr;
  /// Only the kernels that read b where it lies heed this.
  Terms terms{};
};

/// Copies `depth` rows and `columns` columns of b into panels of the compute dtype, and pads the last one
/// with zeros.
using PackKernel = void (*)(const std::byte* b, std::int64_t pitch, std::int64_t depth, std::int64_t columns,
                            std::byte* panels);

/// The kernels for one dtype of b. Those that return a `bool` return false if they finish a NaN or Inf.
struct ProductKernels {
  /// The columns of a panel, which are two vectors. It is 0 if this instruction set has no kernels.
  std::int64_t panel_columns;
  /// Whether packed panels are as fast as BLAS, however many rows a has.
  bool rivals_blas;
  /// b is what a `PackKernel` wrote.
  bool (*multiply_by_panels)(const ProductPart& part, Prefetcher& prefetcher);
  // These two read b where it lies, and write plain sums. The hardware prefetches fastest from a few long
  // runs that are far apart, so they take their lines from different parts of b.
  /// b's rows are contiguous.
  void (*multiply_by_rows)(const ProductPart& part);
  /// b's columns are contiguous, and no shorter than a panel is wide.
  void (*multiply_by_columns)(const ProductPart& part);
  /// Writes sums that are known already, whose rows are `pitch` apart. They may be c itself.
  bool (*store)(const ProductPart& part, const std::byte* sums, std::int64_t pitch);
  PackKernel pack_rows;
  PackKernel pack_columns;
};

/// The dtype must be a real float.
const ProductKernels& product_kernels(DType dtype);

}  // namespace opx::cpu
