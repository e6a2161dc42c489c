#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <random>
#include <vector>

#include <opx/mpi.hpp>

#include "support/errors.hpp"

namespace opx::test {

inline mpi::Communicator all_ranks() { return MPI_COMM_WORLD; }
inline int own_rank() { return all_ranks().rank(); }
inline int rank_count() { return all_ranks().size(); }
inline bool is_last() { return own_rank() == rank_count() - 1; }

/// Returns small multiples of 1/4, so that there are ties. Every rank draws the same ones.
inline Array drawn(std::mt19937& engine, const Dims& shape, DType dtype) {
  const Array values = empty(shape, {.dtype = DType::f64});
  std::generate_n(values.data<double>(), values.size(),
                  [&] { return static_cast<double>(engine() % 33) / 4 - 4; });
  const Array converted = values.astype(dtype);
  return dtype == DType::c64 ? converted * std::complex<float>(1, -2) : converted;
}

/// Shards the array at random cuts, so that some ranks have no rows.
inline Array unevenly(std::mt19937& engine, const Array& whole) {
  std::vector<std::int64_t> cuts{0, whole.shape()[0]};
  for (int i = 1; i < rank_count(); ++i)
    cuts.push_back(static_cast<std::int64_t>(engine() % (whole.shape()[0] + 1)));
  std::ranges::sort(cuts);
  return mpi::from_rows(all_ranks(), whole.slice(0, {cuts[own_rank()], cuts[own_rank() + 1]}).copy());
}

inline testing::AssertionResult same(const Array& given, const Array& expected, double tolerance = 0) {
  const Array actual = mpi::is_sharded(given) ? mpi::gather(given) : given;
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape())
    return testing::AssertionFailure()
           << actual.dtype() << actual.shape() << ", not " << expected.dtype() << expected.shape();
  const bool is_wide = actual.dtype() == DType::i64 || actual.dtype() == DType::u64;
  bool agrees = !is_wide || actual.to_vector<std::uint64_t>() == expected.to_vector<std::uint64_t>();
  const auto left = actual.to_vector<std::complex<double>>();
  const auto right = expected.to_vector<std::complex<double>>();
  for (std::size_t i = 0; i < left.size(); ++i) {
    agrees = agrees && (left[i] == right[i] || (std::isnan(left[i].real()) && std::isnan(right[i].real())) ||
                        std::abs(left[i] - right[i]) <= tolerance * (1 + std::abs(right[i])));
  }
  return agrees ? testing::AssertionSuccess() : testing::AssertionFailure() << actual << ", not " << expected;
}

}  // namespace opx::test
