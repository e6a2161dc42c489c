#pragma once

#include <functional>
#include <string>

#include "distributed/communication/collective.hpp"

namespace opx::mpi {

/// Widens 16-bit floats to f32, in which they are added up.
Array widened(const Array& x);

/// Sums the arrays that `partial(offer)` returns on each rank. `finish(sum,
/// collective)` makes the result.
Array sum_across(Group& group, std::string op, const Site& site, const std::function<Array(Offer&)>& partial,
                 const std::function<Array(const Array&, const Collective&)>& finish);

}  // namespace opx::mpi
