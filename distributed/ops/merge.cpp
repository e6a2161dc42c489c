#include "distributed/ops/merge.hpp"

#include <algorithm>
#include <cmath>

#include "support/process/float_mode.hpp"

namespace opx::mpi {
namespace {

double merged_real(Merge merge, double x, double y) {
  if (merge == Merge::multiply_reals) return x * y;
  if (merge == Merge::add_reals || std::isnan(x) || std::isnan(y)) return x + y;
  if (merge == Merge::hypot) return std::hypot(x, y);
  const double top = std::max(x, y);
  return std::isinf(top) ? top : top + std::log1p(std::exp(-std::abs(x - y)));
}

/// Chan's update. The mean's first part stays as it is, so that data far from 0 loses nothing to it.
void merge_moments(const Word* earlier, Word* later) {
  if (earlier[0] == 0) return;
  if (later[0] == 0) return static_cast<void>(std::copy_n(earlier, record_words(Merge::moments), later));
  const double share = static_cast<double>(later[0]) / static_cast<double>(earlier[0] + later[0]);
  const double gap = (real_of(later[1]) - real_of(earlier[1])) + (real_of(later[2]) - real_of(earlier[2]));
  later[0] += earlier[0];
  later[1] = earlier[1];
  later[2] = word_of(real_of(earlier[2]) + gap * share);
  later[3] =
      word_of(real_of(earlier[3]) + real_of(later[3]) + gap * share * static_cast<double>(earlier[0]) * gap);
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
    case Merge::moments: merge_moments(earlier, later); break;
    default: *later = word_of(merged_real(merge, real_of(*earlier), real_of(*later)));
  }
}

}  // namespace

Words record_of_nothing(Merge merge) {
  switch (merge) {
    case Merge::add_reals: return {word_of(-0.0)};
    case Merge::multiply_reals: return {word_of(1)};
    case Merge::multiply_integers: return {1};
    case Merge::log_add_exp: return {word_of(-HUGE_VAL)};
    case Merge::first_greatest: return {0, ~Word{0}};
    default: return Words(record_words(merge));
  }
}

std::size_t record_words(Merge merge) {
  return merge == Merge::moments ? 4 : merge == Merge::first_greatest ? 2 : 1;
}

void merge_records(Merge merge, std::span<const Word> earlier, std::span<Word> later) {
  const DefaultFloatMode float_mode;
  for (std::size_t i = 0; i < later.size(); i += record_words(merge))
    merge_record(merge, &earlier[i], &later[i]);
}

}  // namespace opx::mpi
