#pragma once

// These kernels add floats by index. They leave an element that becomes a NaN or Inf to the driver.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "backends/cpu/indexing/index_groups.hpp"
#include "backends/plans/scatter_add.hpp"

namespace opx::cpu {

/// One element or row of each slice. The pointers to the values and to z are those of slice 0.
struct ScatterLine {
  const std::byte* values;
  const std::int64_t* indices;
  std::byte* z;
};

/// Adds a term by Kahan's method, whose error doesn't grow with the number of terms. The total is
/// `sum - excess`.
[[gnu::always_inline]] inline void add_compensated(double& sum, double& excess, double term) {
  const double corrected = term - excess;
  const double next = sum + corrected;
  excess = (next - sum) - corrected;
  sum = next;
}

/// Narrower floats add up in one double, and f64 in the two of `add_compensated`.
constexpr std::int64_t doubles_in_a_sum(DType dtype) { return dtype == DType::f64 ? 2 : 1; }

/// The elements of a larger target are prefetched, this many positions before they are added to.
inline constexpr std::int64_t most_cached_target_bytes = std::int64_t{1} << 19U;
inline constexpr std::int64_t targets_ahead = 64;

/// Prefetches the element at `first + index * step` bytes. The index may be negative or out of range, which
/// only wastes the prefetch.
[[gnu::always_inline]] inline void fetch_target(const void* first, std::int64_t index, std::int64_t step) {
  const std::uintptr_t offset = static_cast<std::uintptr_t>(index) * static_cast<std::uintptr_t>(step);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave the array.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(first) + offset), 1);
}

/// Tells when an index occurs too often for its values to be added in their own dtype. It counts indices with
/// equal low bits together, so that the counts stay in the cache, and may therefore object needlessly.
struct RepeatLimit {
  /// This many values may be added to an element in its own dtype, as in a block of a reduction.
  static constexpr std::int8_t most_repeats = 64;

  /// Fills `memory` with enough counts for `count` indices.
  RepeatLimit(std::vector<std::int8_t>& memory, std::int64_t count) {
    memory.assign(std::bit_ceil(static_cast<std::size_t>(count / (most_repeats / 2))), most_repeats);
    allowed = memory.data();
    low_bits = std::ssize(memory) - 1;
  }

  /// Counts one more of this index. It may not be called again once it has returned false.
  [[nodiscard, gnu::always_inline]] bool admits(std::int64_t index) const {
    return --allowed[index & low_bits] >= 0;
  }

  std::int8_t* allowed;
  std::int64_t low_bits;
};

struct ScatterKernels {
  /// Adds up the line in `sums`, which has a sum for each element of z, and then stores them. Lists in
  /// `left`, in order, the indices whose sums weren't stored. Returns false at a bad index, with nothing
  /// written.
  bool (*add_in_sums)(const ScatterAddPlan& plan, const ScatterLine& line, double* sums,
                      std::vector<std::int64_t>& left);
  /// Adds the values straight to z. Returns how many it added before it met a sum that isn't finite. It is
  /// null for 16-bit floats.
  std::int64_t (*add_in_place)(const ScatterAddPlan& plan, const ScatterLine& line);
  /// Does the same to a contiguous z, with indices that haven't been checked. It also stops at a bad index,
  /// and at one that repeats too often. The caller must restore z if it stops early.
  std::int64_t (*add_and_count)(const ScatterAddPlan& plan, const ScatterLine& line, RepeatLimit limit);
  /// Adds the rows of the groups from `begin` to `end`. A row is the slice's first axis, and is contiguous in
  /// z. Calls `leave(group, column)` for each element that it doesn't store.
  void (*add_rows)(const ScatterAddPlan& plan, const ScatterLine& line, const IndexGroups& groups,
                   std::int64_t begin, std::int64_t end,
                   const std::function<void(std::int64_t, std::int64_t)>& leave);
  /// Adds the contiguous rows at the positions from `begin` to `end` to `sums`, which has a row for each
  /// index. Returns false at a bad index. Only f32 has it.
  bool (*sum_rows)(const ScatterAddPlan& plan, const ScatterLine& line, std::int64_t begin, std::int64_t end,
                   double* sums) = nullptr;
};

ScatterKernels scatter_kernels(DType dtype);

bool has_bad_index(const std::int64_t* indices, std::int64_t count, std::int64_t extent);

}  // namespace opx::cpu
