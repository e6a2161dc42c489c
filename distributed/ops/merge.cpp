#include "distributed/ops/merge.hpp"

#include <algorithm>
#include <cmath>

#include "support/process/float_mode.hpp"

namespace opx::mpi {
namespace {

double merged_real(Merge merge, double x, double y) {
  if (merge == Merge::add_reals || std::isnan(x) || std::isnan(y)) return x + y;
  if (merge == Merge::hypot) return std::hypot(x, y);
  const double top = std::max(x, y);
  return std::isinf(top) ? top : top + std::log1p(std::exp(-std::abs(x - y)));
}

using extended::Real;

template <class Record>
void store(const Record& record, Word* words) {
  std::memcpy(words, &record, sizeof record);
}

void merge_means(const Word* earlier, Word* later) {
  if (earlier[0] == 0) return;
  const auto total = [](const Word* record) {
    return Real(real_of(record[1])) * Real(static_cast<double>(record[0]));
  };
  if (later[0] == 0) {
    later[1] = earlier[1];
  } else if (later[1] != earlier[1]) {  // Rounding mustn't change the mean of equal values.
    later[1] = word_of(
        (total(earlier) + total(later)).divided_by(static_cast<double>(earlier[0] + later[0])).value());
  }
  later[0] += earlier[0];
}

MomentsRecord merged_moments(const MomentsRecord& earlier, const MomentsRecord& later) {
  if (earlier.count == 0 || later.count == 0) return earlier.count == 0 ? later : earlier;
  return {earlier.count + later.count,
          joined_moments(earlier.moments, later.moments, earlier.count, later.count)};
}

void merge_record(Merge merge, const Word* earlier, Word* later) {
  switch (merge) {
    case Merge::add_integers: *later += *earlier; break;
    case Merge::multiply_integers: *later *= *earlier; break;
    case Merge::greatest: *later = std::max(*earlier, *later); break;
    case Merge::first_greatest:
      if (earlier[0] > later[0] || (earlier[0] == later[0] && earlier[1] < later[1]))
        std::copy_n(earlier, 2, later);
      break;
    case Merge::add_extended: store(record_at<Real>(earlier) + record_at<Real>(later), later); break;
    case Merge::multiply_extended: store(record_at<Real>(earlier) * record_at<Real>(later), later); break;
    case Merge::mean: merge_means(earlier, later); break;
    case Merge::moments:
      store(merged_moments(record_at<MomentsRecord>(earlier), record_at<MomentsRecord>(later)), later);
      break;
    default: *later = word_of(merged_real(merge, real_of(*earlier), real_of(*later)));
  }
}

}  // namespace

PackedPartials record_of_nothing(Merge merge) {
  switch (merge) {
    case Merge::add_reals: return {word_of(-0.0)};
    case Merge::add_extended: return words_of_records<Real>({Real(-0.0)});
    case Merge::multiply_extended: return words_of_records<Real>({Real(1)});
    case Merge::multiply_integers: return {1};
    case Merge::log_add_exp: return {word_of(-HUGE_VAL)};
    case Merge::first_greatest: return {0, ~Word{0}};
    default: return PackedPartials(record_words(merge));
  }
}

std::size_t record_words(Merge merge) {
  switch (merge) {
    case Merge::add_extended:
    case Merge::multiply_extended:
    case Merge::first_greatest:
    case Merge::mean: return 2;
    case Merge::moments: return sizeof(MomentsRecord) / sizeof(Word);
    default: return 1;
  }
}

void merge_records(Merge merge, std::span<const Word> earlier, std::span<Word> later) {
  const DefaultFloatMode float_mode;
  for (std::size_t i = 0; i < later.size(); i += record_words(merge))
    merge_record(merge, &earlier[i], &later[i]);
}

}  // namespace opx::mpi
