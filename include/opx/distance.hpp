#pragma once

/// @file
/// Reductions of two arrays: dot products, distances and similarities. Each compares vectors of x with
/// vectors of y. A vector here is a TAD (tensor along dimension): the elements along `axes`, with the other
/// indices fixed.
///
/// By default x and y broadcast, and each TAD of x is compared with the same TAD of y. With `all_pairs`, each
/// is compared with every TAD of y. Points that are near each other lose no digits, and equal points are at a
/// distance of exactly 0. Integers and `bool` give `f64`.

#include <optional>

#include "opx/array.hpp"

namespace opx {

/// The options of `dot` and the distances.
struct DistanceOptions {
  /// The axes along which the vectors run. By default they are all axes or, with `all_pairs`, the last axis
  /// of each operand.
  Axes axes{};
  /// Whether the reduced axes stay in the result, with extent 1.
  bool keep_dims = false;
  /// Compares each TAD of x with every TAD of y. The result has x's other axes and then y's. So `[n, d]` and
  /// `[m, d]` give `[n, m]`, or `[n, m, 1]` with `keep_dims`.
  bool all_pairs = false;
  /// A wider dtype for the result, as for `sum`.
  std::optional<DType> dtype{};
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axes, keep_dims, all_pairs, dtype, out)
};

/// The options of `equals_with_eps`.
struct EqualsWithEpsOptions {
  /// The axes to compare along, as in `DistanceOptions`.
  Axes axes{};
  /// Whether the reduced axes stay in the result, with extent 1.
  bool keep_dims = false;
  /// Compares each TAD of x with every TAD of y, as in `DistanceOptions`.
  bool all_pairs = false;
  /// The tolerance, which is relative for magnitudes above 1 and absolute below.
  Scalar eps = 1e-5;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axes, keep_dims, all_pairs, eps, out)
};

/// Returns `sum(x * y)`. For the matrix product, see `linalg::gemm`.
OPX_API Array dot(const Array& x, const Array& y, const DistanceOptions& options = {},
                  Site site = Site::here());
/// Returns `sum(abs(x - y))`.
OPX_API Array manhattan_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                                 Site site = Site::here());
/// Returns `sqrt(sum(square(x - y)))`.
OPX_API Array euclidean_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                                 Site site = Site::here());
/// Returns `dot(x, y) / (norm2(x) * norm2(y))`, which is from -1 to 1. It is 0 where x or y is all zeros, as
/// in PyTorch.
OPX_API Array cosine_similarity(const Array& x, const Array& y, const DistanceOptions& options = {},
                                Site site = Site::here());
/// Returns `1 - cosine_similarity(x, y)`.
OPX_API Array cosine_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                              Site site = Site::here());
/// Returns `1 - sum(minimum(x, y)) / sum(maximum(x, y))`. It is 0 where both are all zeros, as in SciPy.
OPX_API Array jaccard_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                               Site site = Site::here());
/// Returns the fraction of the pairs of elements that are unequal. For 64-bit integers, it takes a byte of
/// memory for each pair.
OPX_API Array hamming_distance(const Array& x, const Array& y, const DistanceOptions& options = {},
                               Site site = Site::here());

/// Counts the pairs of floats that differ, as `i64`. Two finite numbers are equal if
/// `abs(x - y) <= eps * max(1, abs(x), abs(y))`, and an infinity equals itself.
OPX_API Array equals_with_eps(const Array& x, const Array& y, const EqualsWithEpsOptions& options = {},
                              Site site = Site::here());

}  // namespace opx
