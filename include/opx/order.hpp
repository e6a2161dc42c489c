#pragma once

/// @file
/// Ops that sort, search and count elements of any real dtype or `bool`. Their results follow NumPy, unless a
/// comment says otherwise.
///
/// They order numbers as `<` does, so -0 equals +0, and a NaN comes after every number. Sorting is stable and
/// keeps each element's bits, so each zero keeps its sign.
///
/// Only `median`, `quantile` and a weighted `bincount` do arithmetic, so only they can panic. On a GPU, these
/// calls wait for the device, to read a few numbers: `unique`, `unique_all`, `bincount`, `histogram`, and
/// `quantile` with an array for q.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"
#include "opx/linalg.hpp"

namespace opx {

/// The options of `sort` and `argsort`.
struct SortOptions {
  /// The axis to sort along.
  std::int64_t axis = -1;
  /// Whether the greatest element comes first. NaNs still come last, and equal elements keep their order.
  bool descending = false;
  /// An array to write the result into. `sort(x, {.out = x})` sorts in place.
  Array out{};
  OPX_FIELDS(axis, descending, out)
};

/// Returns the elements of x, sorted along an axis. Equal elements keep their order.
OPX_API Array sort(const Array& x, const SortOptions& options = {}, Site site = Site::here());
/// Returns the `i64` positions along the axis from which `sort` takes its elements.
OPX_API Array argsort(const Array& x, const SortOptions& options = {}, Site site = Site::here());

/// The options of `top_k`.
struct TopKOptions {
  /// The axis to pick along.
  std::int64_t axis = -1;
  /// If this is false, the op gives the least elements, from the least up.
  bool largest = true;
  OPX_FIELDS(axis, largest)
};

/// The results of `top_k`. Both have x's shape, with an extent of k along the axis.
struct TopK {
  /// The elements that were picked.
  Array values;
  /// The `i64` position of each value along the axis.
  Array indices;
};

/// Returns the k greatest elements along an axis, from the greatest down, and their positions. Of equal
/// elements, the earlier comes first.
///
/// As in PyTorch, a NaN is greater than any number. So the first index is that of `argmax`, and a NaN is
/// among the least elements only if k leaves no choice.
OPX_API TopK top_k(const Array& x, std::int64_t k, const TopKOptions& options = {}, Site site = Site::here());

/// The options of `searchsorted`.
struct SearchOptions {
  /// `Side::left` puts a value before the elements that equal it, and `Side::right` puts it after them.
  Side side = Side::left;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(side, out)
};

/// Returns, for each of the values, the `i64` position at which it would be inserted into the ascending
/// vector `sorted`. The op doesn't check that vector's order.
OPX_API Array searchsorted(const Array& sorted, const Array& values, const SearchOptions& options = {},
                           Site site = Site::here());

/// The options of `isin`.
struct IsInOptions {
  /// Whether to mark the elements that equal no candidate instead.
  bool invert = false;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(invert, out)
};

/// Returns a mask of the elements of x that equal one of the candidates, which may have any shape. A NaN
/// equals none.
OPX_API Array isin(const Array& x, const Array& candidates, const IsInOptions& options = {},
                   Site site = Site::here());

/// The options of `unique`.
struct UniqueOptions {
  /// Whether all NaNs count as one value. Otherwise each is a value of its own.
  bool equal_nan = true;
  OPX_FIELDS(equal_nan)
};

/// The results of `unique_all`.
struct UniqueAll {
  /// The distinct elements, as an ascending vector.
  Array values;
  /// The row-major `i64` position in x at which each value first occurs.
  Array indices;
  /// The `i64` position in `values` of each element, in x's shape.
  Array inverse_indices;
  /// The number of times that each value occurs, as `i64`.
  Array counts;
};

/// Returns the distinct elements, as an ascending vector. x may also be text, here and in `unique_all`, which
/// is ordered by code point.
OPX_API Array unique(const Array& x, const UniqueOptions& options = {}, Site site = Site::here());
/// Returns the distinct elements, and where and how often each occurs. As in NumPy, each NaN is a value of
/// its own here. This also serves for the array API's `unique_counts` and `unique_inverse`.
OPX_API UniqueAll unique_all(const Array& x, Site site = Site::here());

/// The options of `median` and `quantile`, which act as those of `mean` do.
struct QuantileOptions {
  /// The axes to reduce, by default all.
  Axes axes{};
  /// Whether the reduced axes stay in the result, with extent 1.
  bool keep_dims = false;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axes, keep_dims, out)
};

/// Returns the middle value: `quantile(x, 0.5)`.
OPX_API Array median(const Array& x, const QuantileOptions& options = {}, Site site = Site::here());
/// Returns the value that lies a fraction q, from 0 to 1, of the way through the sorted elements. Integers
/// and `bool` give `f64`. The result is NaN if any element is, or if there are none.
///
/// A quantile between two elements is interpolated linearly in `f64`, and can't overflow. Between a number
/// and an infinity it is that infinity, where NumPy's may be NaN.
OPX_API Array quantile(const Array& x, double q, const QuantileOptions& options = {},
                       Site site = Site::here());
/// Returns several quantiles from one sort. q has any float dtype, and its axes come first in the result.
OPX_API Array quantile(const Array& x, const Array& q, const QuantileOptions& options = {},
                       Site site = Site::here());

/// The options of `histogram`.
struct HistogramOptions {
  /// The number of bins.
  std::int64_t bins = 10;
  /// The first edge. By default it is the least element.
  std::optional<double> low{};
  /// The last edge. By default it is the greatest element.
  std::optional<double> high{};
  OPX_FIELDS(bins, low, high)
};

/// The results of `histogram`.
struct Histogram {
  /// The `i64` count of each bin.
  Array counts;
  /// The edges of the bins, one more than there are bins. They are `f32` if x has floats of up to 32 bits,
  /// and otherwise `f64`.
  Array edges;
};

/// Counts all the elements in bins of equal width. A bin includes its left edge, and the last includes its
/// right edge too. NaNs and elements outside the range aren't counted. A range that isn't finite is an
/// `ArithmeticError`.
OPX_API Histogram histogram(const Array& x, const HistogramOptions& options = {}, Site site = Site::here());

/// The options of `bincount`.
struct BincountOptions {
  /// A weight for each element of x, of any real dtype. The result then holds `f64` sums of weights, whose
  /// bits don't depend on the thread count.
  Array weights{};
  /// The least length of the result.
  std::int64_t min_length = 0;
  OPX_FIELDS(weights, min_length)
};

/// Counts how often each integer occurs in x, which is a vector of integers that aren't negative. Element i
/// of the result is the `i64` count of i, for each i from 0 to the greatest element.
OPX_API Array bincount(const Array& x, const BincountOptions& options = {}, Site site = Site::here());

}  // namespace opx
