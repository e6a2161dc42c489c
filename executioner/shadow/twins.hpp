#pragma once

// A twin belongs to a buffer, and has an f64 at each of its offsets, so views and overlaps carry over to it.
// It also keeps the bits that opx last wrote there. An array that no longer has them was written unseen, and
// counts as exact. Call these functions while the thread's ops are unobserved.

#include <memory>

#include "executioner/shadow/blame.hpp"

namespace opx::shadow {

struct Twin;

/// One of an op's arrays.
struct Shadowed {
  [[nodiscard]] bool is_exact() const { return !wide.has_value(); }
  /// Returns the twin's values or, if the array is exact, its own.
  [[nodiscard]] const Array& best() const { return is_exact() ? actual : wide; }

  Array actual{};
  Array wide{};
  Blame blame{};
  std::shared_ptr<Twin> twin{};
  /// The profile counts the array as a bad result.
  bool is_counted = false;
};

/// Returns a view that needs no check, and that runs on the CPU even if the program's own is wrapped.
Array plain_view(const Array& array);

/// Finds the twin of an array in host memory. It writes nothing, so threads may share the array.
Shadowed with_twin(const Array& array);

/// Says that an op has taken over the array's error, which thus isn't yet that of a result.
void note_used(const Shadowed& operand);
/// Says that the program has read the array. Its error then counts whatever follows.
void note_result(const Array& array);

/// The twin of an array that an op writes.
class TwinWriter {
 public:
  explicit TwinWriter(const Array& array);

  /// This is the view that the op's twin is to write.
  [[nodiscard]] const Array& wide() const { return wide_; }
  /// Brings the twin up to date, for an op that reads the array too. The values stay as they are now until
  /// `commit`, even once the op has overwritten the array.
  [[nodiscard]] Shadowed as_operand() const;
  /// Call it once both the array and `wide` have been written.
  void commit(const Blame& blame) const;

 private:
  Array actual_;
  std::shared_ptr<Twin> twin_;
  Array wide_;
};

/// Makes `wide` the twin of a new array. Nothing else may write `wide` afterwards.
void adopt_twin(const Array& array, Array wide, const Blame& blame);
/// Makes the array count as exact.
void forget_twin(const Array& array);

}  // namespace opx::shadow
