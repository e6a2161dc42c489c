#pragma once

#include <optional>

#include "opx/array.hpp"

namespace opx {

/// x and y broadcast, and each TAD of x goes with the same TAD of y. With `all_pairs`, each goes with every
/// one: `axes` are then those of each operand, the last if left out, and the result has x's other axes and
/// then y's. So `[n, d]` and `[m, d]` give `[n, m]`, or `[n, m, 1]` with `keep_dims`.
struct DistanceOptions {
  Axes axes{};
  bool keep_dims = false;
  bool all_pairs = false;
  std::optional<DType> dtype{};
  Array out{};
  OPX_FIELDS(axes, keep_dims, all_pairs, dtype, out)
};

struct EqualsWithEpsOptions {
  Axes axes{};
  bool keep_dims = false;
  bool all_pairs = false;
  Scalar eps = 1e-5;
  Array out{};
  OPX_FIELDS(axes, keep_dims, all_pairs, eps, out)
};

// Integers and `bool` give `f64`. `dtype` asks for a wider result.

/// sum(x * y). For the matrix product, see `linalg::gemm`.
OPX_API Array dot(const Array& x, const Array& y, const DistanceOptions& options = {},
                  Site site = Site::here());
/// sum(abs(x - y)).
OPX_API Array manhattan_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                                 Site site = Site::here());
/// sqrt(sum((x - y)^2)).
OPX_API Array euclidean_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                                 Site site = Site::here());
/// dot(x, y) / (norm2(x) * norm2(y)), from -1 to 1. It is 0 where x or y is all zeros, as in PyTorch.
OPX_API Array cosine_similarity(const Array& x, const Array& y, const DistanceOptions& options = {},
                                Site site = Site::here());
/// 1 - cosine_similarity(x, y).
OPX_API Array cosine_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                              Site site = Site::here());
/// 1 - sum(minimum(x, y)) / sum(maximum(x, y)). It is 0 where both are all zeros, as in SciPy.
OPX_API Array jaccard_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                               Site site = Site::here());
/// The fraction of pairs that are unequal.
OPX_API Array hamming_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                               Site site = Site::here());

/// How many pairs of floats differ, as `i64`. Equal means abs(x - y) <= eps * max(1, abs(x), abs(y)) for
/// finite numbers, or the same infinity.
OPX_API Array equals_with_eps(const Array& x, const Array& y, const EqualsWithEpsOptions& options = {},
                              Site site = Site::here());

}  // namespace opx
