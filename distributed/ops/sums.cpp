#include "distributed/ops/sums.hpp"

#include <cstdint>
#include <utility>

#include "array/elements/dtypes.hpp"
#include "distributed/ops/packed_partials.hpp"

namespace opx::mpi {

Array widened(const Array& x) { return dtypes::halves.has(x.dtype()) ? x.astype(DType::f32) : x; }

double downscale_for(DType dtype) { return part_dtype(dtype) == DType::f64 ? 0x1p-900 : 0x1p-90; }

bool is_all_finite(const Array& term) {
  const Unobserved unobserved;
  return !dtypes::inexact.has(term.dtype()) || all(isfinite(term)).item<bool>();
}

Array with_overflows_mended(const Array& plain, const Array& downscaled) {
  const Unobserved unobserved;
  const Array restored = downscaled * (1 / downscale_for(downscaled.dtype()));
  // A tiny factor of an Inf vanishes in downscaling, which makes a NaN that the true sum lacks.
  return where(logical_or(isfinite(plain), isnan(restored)), plain, restored);
}

namespace {

Array downscaled_term(const Term& term) {
  const Unobserved unobserved;
  return term.downscaled();
}

/// Returns the flags of a term's NaNs and Infs, unless it has only overflowed.
std::uint8_t lasting_non_finites(const Term& term, const Array& own) {
  const std::uint8_t flags = non_finites_of(own);
  return flags != 0 && term.downscaled && is_all_finite(downscaled_term(term)) ? 0 : flags;
}

Array sum_once(Group& group, const std::string& op, const Site& site, const Term& term,
               const std::function<Array(const Array&, const Collective&)>& finish) {
  Array own;
  Array sum;
  std::int64_t reals = 0;
  Collective collective(group, op, site, [&](Offer& offer) {
    own = term.plain(offer);
    offer.non_finites |= lasting_non_finites(term, own);
    const Unobserved unobserved;
    own = widened(own);
    reals = own.size() * (dtypes::complexes.has(own.dtype()) ? 2 : 1);
    check_mpi_count(static_cast<std::size_t>(reals), offer.topic.op, site);
    // The words' own merging wraps around, which MPI doesn't promise of its sums.
    const bool is_integer = !dtypes::inexact.has(own.dtype());
    if (is_integer) offer.rule = Merge::add_integers;
    if (is_integer || std::cmp_less_equal(reals, Header().words.size())) {
      offer.words = words_of(own);
    } else {
      sum = own.to(Device::cpu()).copy();
    }
  });
  if (sum.has_value()) {
    collective.transfer(sum.size() * size_of(sum.dtype()), [&](MPI_Comm ours, MPI_Request* /*request*/) {
      // The ranks have just met, and the blocking call has the better algorithms.
      MPI_Allreduce(MPI_IN_PLACE, state_of(sum).address(), static_cast<int>(reals),
                    part_dtype(sum.dtype()) == DType::f32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, ours);
    });
  } else {
    sum = array_of(collective.words(), own.dtype(), own.shape());
  }
  return finish(sum.to(own.device(), site), collective);
}

}  // namespace

Array sum_across(Group& group, const std::string& op, const Site& site, const Term& term,
                 const std::function<Array(const Array&, const Collective&)>& finish) {
  return sum_once(group, op, site, term, [&](const Array& sum, const Collective& collective) {
    if (!term.downscaled || is_all_finite(sum)) return finish(sum, collective);
    const auto again = [&](Offer& offer) {
      offer.topic = collective.topic();
      return downscaled_term(term);
    };
    const auto restore = [&](const Array& small, const Collective& /*second*/) {
      return with_overflows_mended(sum, small);
    };
    return finish(sum_once(group, op, site, {again}, restore), collective);
  });
}

}  // namespace opx::mpi
