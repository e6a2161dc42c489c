#include "distributed/ops/sums.hpp"

#include <utility>

#include "array/elements/dtypes.hpp"
#include "distributed/ops/packed_partials.hpp"

namespace opx::mpi {

Array widened(const Array& x) { return dtypes::halves.has(x.dtype()) ? x.astype(DType::f32) : x; }

Array sum_across(Group& group, std::string op, const Site& site, const std::function<Array(Offer&)>& partial,
                 const std::function<Array(const Array&, const Collective&)>& finish) {
  Array own;
  Array sum;
  std::int64_t reals = 0;
  Collective collective(group, std::move(op), site, [&](Offer& offer) {
    own = partial(offer);
    offer.non_finites |= non_finites_of(own);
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

}  // namespace opx::mpi
