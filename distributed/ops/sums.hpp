#pragma once

#include <functional>
#include <string>

#include "distributed/communication/collective.hpp"

namespace opx::mpi {

/// Widens 16-bit floats to f32, in which they are added up.
Array widened(const Array& x);

/// The power of two, 2^-900 or 2^-90, that brings a term which overflowed f64 or f32 back into the range.
double downscale_for(DType dtype);

/// Returns whether a term is free of NaN and Inf.
bool is_all_finite(const Array& term);

/// Returns `plain`, in which each NaN or Inf is replaced by the same element of `downscaled`, scaled up
/// again.
Array with_overflows_mended(const Array& plain, const Array& downscaled);

/// One rank's term of a sum over the ranks.
struct Term {
  /// Computes the term, and may panic for anything but the term's own overflow.
  std::function<Array(Offer&)> plain;
  /// Computes it times `downscale_for` its dtype. This is left out if no term or partial sum can overflow.
  std::function<Array()> downscaled{};
};

/// Sums the ranks' terms, and `finish(sum, collective)` makes the result. Elements of the sum that aren't
/// finite are summed again from the downscaled terms.
Array sum_across(Group& group, const std::string& op, const Site& site, const Term& term,
                 const std::function<Array(const Array&, const Collective&)>& finish);

}  // namespace opx::mpi
