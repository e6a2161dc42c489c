#pragma once

// The drivers reach the code that is compiled once per instruction set through these functions. Each uses the
// best instruction set that this CPU has.

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/plans/plan.hpp"

namespace opx::cpu {

/// The widest vector of any target.
inline constexpr std::int64_t max_vector_bytes = 64;

/// A run of contiguous elements. z may be an input, but may not overlap them otherwise.
struct MapSpan {
  const std::byte* x = nullptr;
  const std::byte* y = nullptr;
  const std::byte* w = nullptr;
  std::byte* z = nullptr;
  std::int64_t count = 0;
  const Intervals* condition = nullptr;
  // Only the kernels of formulas read the remaining fields.
  const Parameters* parameters = nullptr;
  /// The operand is one element, which is broadcast.
  bool x_repeats = false;
  bool y_repeats = false;
  bool w_repeats = false;
  /// The stores bypass the cache. z must be aligned to `max_vector_bytes`.
  bool stream = false;
  /// The kernel stops before it stores a group of vectors that may hold a NaN or Inf.
  bool watch = false;
  /// Each is null, or points to as many bytes as z has, which an unrolled loop prefetches.
  std::array<const std::byte*, 2> fetched{};
};

/// Returns the number of elements written, which is `count` unless `watch` stopped it.
using MapKernel = std::int64_t (*)(const MapSpan& span);

/// For a 16-bit float, the kernel reads and writes elements as they are stored. It is null if there is none.
MapKernel formula_kernel(FormulaId formula, DType compute);
MapKernel copy_kernel(DType dtype);
MapKernel match_kernel(DType compute);
/// The dtypes must differ.
MapKernel cast_kernel(DType from, DType to);

/// Whether a run of floats, or of complex numbers, holds a NaN or Inf.
bool has_nonfinite(const std::byte* elements, std::int64_t count, DType dtype);

/// The strides of a block, in elements.
struct Strides {
  std::int64_t row;
  std::int64_t column;
};

/// Copies a block between any two layouts that don't overlap.
void copy_block(const std::byte* from, Strides from_strides, std::byte* to, Strides to_strides,
                std::int64_t rows, std::int64_t columns, std::int64_t element_size);

struct Partials;

/// Rows of contiguous elements. Each can be read for at least one whole vector.
struct Block {
  const std::byte* x;
  std::int64_t pitch;
  std::int64_t rows;
  std::int64_t columns;
  /// The positions in the TAD of the elements that are reduced together.
  std::int64_t first_index;
  std::int64_t index_stride;
  const Reducing* reducing;
  /// For a summation of one operand, these repeat `x` and `pitch`.
  const std::byte* y;
  std::int64_t y_pitch;
  /// The results of some other blocks of these TADs, with which this one's will be joined. It may be null.
  const Partials* rivals = nullptr;
  /// If it isn't null, the block holds its TADs whole, and a kernel may note here that no result is suspect.
  bool* is_trusted = nullptr;
};

/// The partial results of some TADs, each from `count` elements. Each field has its own plane, which is
/// padded to whole vectors.
struct Partials {
  std::byte* data;
  std::int64_t plane_bytes;
  std::int64_t count;

  template <class T>
  [[nodiscard]] T* plane(std::int64_t field) const {
    return reinterpret_cast<T*>(data + field * plane_bytes);
  }
};

/// The most rows that go to `Reducer::across`, which counts them in lanes of 8 bits.
inline constexpr std::int64_t max_rows_across = 64;

inline constexpr std::int64_t max_record_fields = 4;

struct Reducer {
  using BlockKernel = void (*)(const Block& block, const Partials& results);

  /// Writes one result for each row.
  BlockKernel along;
  /// Writes one result for each column.
  BlockKernel across;
  void (*merge)(const Partials& into, const Partials& later, std::int64_t width);
  /// Leaves the answers in plane 0. It is null if they are there already.
  void (*finish)(const Partials& results, std::int64_t width, const Reducing& reducing);
  std::int64_t planes;
  std::int64_t lanes;
  DType answer;
  /// Whether a block with these results leaves nothing for later positions to change. It may be null.
  bool (*is_settled)(const Partials& results, std::int64_t width) = nullptr;
  /// Does what `across` does, where each column lies in memory as one record of a few fields and the columns
  /// fill at least a vector. It may be null.
  BlockKernel across_records = nullptr;
  /// Returns the first place from `from` on whose result may be wrong, or `width`. It must run before
  /// `finish`, and is null if no result can be wrong.
  std::int64_t (*next_suspect)(const Partials& results, std::int64_t from, std::int64_t width) = nullptr;
};

/// Serves sum, prod, mean, max, min, norm1, norm_max and norm_min.
Reducer fold_reducer(Reduction reduction, DType compute);
/// These two run `RangeFold` and `CommonValueFold`, in f32 or f64.
Reducer range_reducer(DType compute);
Reducer common_value_reducer(DType compute);
/// Serves var, stddev and norm2.
Reducer squares_reducer(Reduction reduction, DType compute);
Reducer index_reducer(Reduction reduction, DType compute);
/// Serves the reductions that test a condition. Argmax and argmin give the first match, or else 0.
Reducer match_reducer(Reduction reduction, DType compute);
Reducer summation_reducer(FormulaId summation, DType compute);

/// Highway's name for the instruction set in use.
const char* target_name();

}  // namespace opx::cpu
