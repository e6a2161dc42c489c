#pragma once

// The mode `shadow` keeps an f64 twin of each narrower float array, and runs each op on the twins too. These
// are the places at which the rest of opx calls it. None of them throws, or writes to the program's arrays.

#include <atomic>
#include <span>

#include "opx/array.hpp"

namespace opx {
struct Observation;
}  // namespace opx

namespace opx::shadow {

/// Call it before the op writes, since it may overwrite its operands. A second call replaces the first.
void begin_op(const Observation& observation) noexcept;
/// Runs the op on the twins, and tells the profiler how far the two results are apart.
void end_op(const Observation& observation) noexcept;
/// Says that the op which this thread has begun has no result.
void abandon_op() noexcept;
/// A variadic op calls this first if it has more arrays than its call holds. They must live until `end_op`.
void note_all_inputs(std::span<const Array> arrays) noexcept;

/// Gives the twin of `from` to `to`, which holds the same result.
void hand_over(const Array& from, const Array& to) noexcept;

/// Whether any array has ever had a twin.
inline constinit std::atomic<bool> has_twins{false};

void note_read_of_twin(const Array& array) noexcept;
/// Says that the program is given elements of an array on the CPU, so that their error counts.
inline void note_read(const Array& array) {
  if (has_twins.load(std::memory_order_relaxed)) [[unlikely]]
    note_read_of_twin(array);
}

}  // namespace opx::shadow
