#pragma once

#include <functional>
#include <string>

#include "distributed/communication/collective.hpp"

namespace opx::mpi {

/// 16-bit floats add up in f32.
Array widened(const Array& x);

/// Sums what `partial(offer)` gives on each rank, an array of floats or complex numbers.
/// `finish(sum, collective)` makes the result.
Array sum_across(Group& group, std::string op, const Site& site, const std::function<Array(Offer&)>& partial,
                 const std::function<Array(const Array&, const Collective&)>& finish);

}  // namespace opx::mpi
