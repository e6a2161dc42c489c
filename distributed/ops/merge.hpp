#pragma once

// Whatever its dtype, a rank's partial result is merged with the others as a record of 64-bit words.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "backends/extended.hpp"

namespace opx::mpi {

using Word = std::uint64_t;
using PackedPartials = std::vector<Word>;

inline Word word_of(double value) { return std::bit_cast<Word>(value); }
inline double real_of(Word word) { return std::bit_cast<double>(word); }

struct MomentsRecord {
  std::int64_t count;
  extended::Moments<extended::Real> moments;
};

template <class Record>
Record record_at(const Word* words) {
  Record record;
  std::memcpy(&record, words, sizeof record);
  return record;
}

template <class Record>
PackedPartials words_of_records(const std::vector<Record>& records) {
  PackedPartials words(records.size() * sizeof(Record) / sizeof(Word));
  std::memcpy(words.data(), records.data(), words.size() * sizeof(Word));
  return words;
}

enum class Merge : std::uint8_t {
  add_reals,
  add_integers,
  /// These two take `extended::Real`s, of two words each.
  add_extended,
  multiply_extended,
  multiply_integers,
  hypot,
  log_add_exp,
  /// The record is an unsigned key.
  greatest,
  /// The record is a key and its position. Of equal keys, the earlier wins.
  first_greatest,
  /// The record is a count and a mean.
  mean,
  /// The record is a `MomentsRecord`.
  moments,
};

/// Returns the identity of the merge, which is the record of no elements.
PackedPartials record_of_nothing(Merge merge);
std::size_t record_words(Merge merge);

/// Leaves the merged records in `later`, as MPI wants.
void merge_records(Merge merge, std::span<const Word> earlier, std::span<Word> later);

}  // namespace opx::mpi
