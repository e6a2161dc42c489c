#include "executioner/shadow/blame.hpp"

#include <algorithm>
#include <utility>

namespace opx::shadow {

constinit const Blame exact_blame{};

double least_good_digits(DType narrowest) { return dtypes::halves.has(narrowest) ? 2 : 3.5; }

double Blame::digits() const { return std::min(difference.digits, digits_of(narrowest)); }

double Blame::share_of(const ShadowRow* key) const {
  for (const LossShare& share : shares) {
    if (share.key == key) return share.digits;
  }
  return 0;
}

ShadowRow* Blame::culprit() const {
  constexpr double least_notable_loss = 1;
  return shares[0].digits >= least_notable_loss ? shares[0].row : nullptr;
}

bool Blame::is_bad() const { return digits() < least_good_digits(narrowest) && writer != nullptr; }

profiler::BadResult Blame::as_result() const {
  if (!is_bad()) return {};
  return {.culprit = shares[0].row,
          .writer = writer,
          .last_sum = last_sum,
          .digits = digits(),
          .lost = shares[0].digits};
}

void Blame::advance(const Difference& next, LossShare charged) {
  const double before = digits();
  difference = next;
  const double inherited = digits_of(narrowest) - std::max(before, digits());
  double total = 0;
  for (const LossShare& share : shares) total += share.digits;
  if (total > inherited) {
    const double kept = inherited / total;
    for (LossShare& share : shares)
      share = kept > 0 ? LossShare{share.key, share.row, share.digits * kept} : LossShare();
  }
  const double lost = before - digits();
  if (lost <= 0 || charged.row == nullptr) return;
  // A new row always replaces the least, or a sum that loses a little at each step could never get in.
  std::size_t place = 0;
  while (place + 1 < shares.size() && shares[place].key != charged.key) ++place;
  shares[place] = {charged.key, charged.row, share_of(charged.key) + lost};
  for (; place > 0 && shares[place].digits > shares[place - 1].digits; --place)
    std::swap(shares[place], shares[place - 1]);
}

}  // namespace opx::shadow
