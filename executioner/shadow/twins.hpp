#pragma once

// A twin belongs to a buffer, and has an f64 at each of its offsets, so views and overlaps carry over to it.
// It also keeps the bits that opx last wrote there, or their checksum. An array that no longer has them was
// written unseen, and counts as exact. Call these functions while the thread's ops are unobserved.

#include <memory>
#include <utility>

#include "executioner/shadow/blame.hpp"

namespace opx::shadow {

struct Twin;

/// One of an op's arrays, with its twin. It owns nothing.
struct Operand {
  /// Returns the twin's values or, if the array is exact, its own.
  [[nodiscard]] const Array& best() const { return wide != nullptr ? *wide : *actual; }

  const Array* actual;
  /// These two are null if the array is exact.
  const Array* wide;
  Twin* twin;
  const Blame* blame;
};

/// Holds all that an `Operand` points at.
struct Shadowed {
  Shadowed(Array array, const Blame& of_array) : actual(std::move(array)), blame(of_array) {}

  [[nodiscard]] bool is_exact() const { return !wide.has_value(); }
  [[nodiscard]] Operand operand() const {
    return {&actual, is_exact() ? nullptr : &wide, twin.get(), &blame};
  }

  Array actual;
  Array wide;
  Blame blame;
  std::shared_ptr<Twin> twin;
};

/// Returns a view that needs no check, and that runs on the CPU even if the program's own is wrapped.
Array plain_view(const Array& array);

/// Finds the twin of an array in host memory. It writes nothing, so threads may share the array.
Shadowed with_twin(const Array& array);
/// Does the same with no copies, for a narrow array that has a `plain_address`. It returns false unless that
/// has no twin, or is a small whole one. `operand` is valid until the array is written, and may point at
/// `view`.
bool try_borrowing_twin(const Array& array, Operand& operand, Array& view);

/// Says that an op has taken over the array's error, which thus isn't yet that of a result.
void note_used(const Operand& operand);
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

/// Makes `wide` the twin of a new array. Nothing else may write `wide` afterwards. `checksum` is the array's,
/// or null.
void adopt_twin(const Array& array, Array wide, const Blame& blame, const std::uint64_t* checksum);
/// Does the same for two that lie alike from the start of `wide`'s buffer. The caller sets the blame's
/// writer, depth and difference, which must not be bad.
Blame& adopt_good_twin(const Array& array, Array wide);
/// Call it before an op that has no twin writes the array, so that the rest of its buffer can keep its twin.
void expect_write(const Array& array);
/// Makes the array count as exact.
void forget_twin(const Array& array);

}  // namespace opx::shadow
