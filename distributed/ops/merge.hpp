#pragma once

// How two ranks' partial results become one. Whatever its dtype, each is a record of 64-bit words.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace opx::mpi {

using Word = std::uint64_t;
using Words = std::vector<Word>;

inline Word word_of(double value) { return std::bit_cast<Word>(value); }
inline double real_of(Word word) { return std::bit_cast<double>(word); }

enum class Merge : std::uint8_t {
  add_reals,
  add_integers,
  multiply_reals,
  multiply_integers,
  hypot,
  log_add_exp,
  /// Of unsigned keys.
  greatest,
  /// A key and its position. Of equal keys, the earlier wins.
  first_greatest,
  /// A count, a mean in two parts, and the sum of squared deviations.
  moments,
};

/// The record of no elements, which changes no other.
Words record_of_nothing(Merge merge);
std::size_t record_words(Merge merge);

/// Leaves the merged records in `later`, as MPI wants.
void merge_records(Merge merge, std::span<const Word> earlier, std::span<Word> later);

}  // namespace opx::mpi
