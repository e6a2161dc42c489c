#pragma once

// These ops sort, search and count elements of any real dtype or `bool`. -0 equals +0, and a NaN comes after
// every number. Only `median`, `quantile` and a weighted `bincount` do arithmetic, and so can panic.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"
#include "opx/linalg.hpp"

namespace opx {

struct SortOptions {
  std::int64_t axis = -1;
  /// NaNs still come last, and equal elements still keep their order.
  bool descending = false;
  Array out{};
  OPX_FIELDS(axis, descending, out)
};

/// Sorts along an axis. Equal elements keep their order.
OPX_API Array sort(const Array& x, const SortOptions& options = {}, Site site = Site::here());
/// The `i64` positions along the axis from which `sort` takes its elements.
OPX_API Array argsort(const Array& x, const SortOptions& options = {}, Site site = Site::here());

struct TopKOptions {
  std::int64_t axis = -1;
  /// If this is false, the op gives the least elements, from the least up.
  bool largest = true;
  OPX_FIELDS(axis, largest)
};

struct TopK {
  Array values;
  /// The `i64` position of each value along the axis.
  Array indices;
};

/// The k greatest elements along an axis, from the greatest down. Of equal elements, the earlier comes first.
/// A NaN is greater than any number, so the first index is that of `argmax`.
OPX_API TopK top_k(const Array& x, std::int64_t k, const TopKOptions& options = {}, Site site = Site::here());

struct SearchOptions {
  /// Whether a value goes before the elements that equal it, or after them.
  Side side = Side::left;
  Array out{};
  OPX_FIELDS(side, out)
};

/// For each of the values, the `i64` position at which it would be inserted into an ascending vector.
OPX_API Array searchsorted(const Array& sorted, const Array& values, const SearchOptions& options = {},
                           Site site = Site::here());

struct IsInOptions {
  bool invert = false;
  Array out{};
  OPX_FIELDS(invert, out)
};

/// A mask of the elements of x that equal one of the candidates, which have any shape. A NaN equals none.
OPX_API Array isin(const Array& x, const Array& candidates, const IsInOptions& options = {},
                   Site site = Site::here());

struct UniqueOptions {
  /// All NaNs count as one value. If this is false, each is a value of its own.
  bool equal_nan = true;
  OPX_FIELDS(equal_nan)
};

struct UniqueAll {
  Array values;
  /// The row-major position in x at which each value first occurs. This and the next two are `i64`.
  Array indices;
  /// The position in `values` of each element, in x's shape.
  Array inverse_indices;
  Array counts;
};

/// The distinct elements, as an ascending vector. On a GPU it waits, to learn the length.
OPX_API Array unique(const Array& x, const UniqueOptions& options = {}, Site site = Site::here());
/// Also tells where and how often each value occurs. As in NumPy, each NaN is a value of its own here.
OPX_API UniqueAll unique_all(const Array& x, Site site = Site::here());

struct QuantileOptions {
  Axes axes{};
  bool keep_dims = false;
  Array out{};
  OPX_FIELDS(axes, keep_dims, out)
};

// Integers and `bool` give `f64`. The result is NaN if any element is, or if there are none.

OPX_API Array median(const Array& x, const QuantileOptions& options = {}, Site site = Site::here());
/// The value a fraction q of the way through the sorted elements, interpolated linearly between two of them.
OPX_API Array quantile(const Array& x, double q, const QuantileOptions& options = {},
                       Site site = Site::here());
/// Several quantiles from one sort. q has any float dtype, and its axes come first in the result.
OPX_API Array quantile(const Array& x, const Array& q, const QuantileOptions& options = {},
                       Site site = Site::here());

struct HistogramOptions {
  std::int64_t bins = 10;
  /// The first and the last edge. By default, they are the least and the greatest element.
  std::optional<double> low{};
  std::optional<double> high{};
  OPX_FIELDS(bins, low, high)
};

struct Histogram {
  /// The `i64` count of each bin.
  Array counts;
  /// There is one more than there are bins. They are `f64` if x is, or has integers, and `f32` otherwise.
  Array edges;
};

/// Counts all elements in bins of equal width. A bin includes its left edge, and the last its right one too.
OPX_API Histogram histogram(const Array& x, const HistogramOptions& options = {}, Site site = Site::here());

struct BincountOptions {
  /// It has x's shape and any real dtype. The result then holds `f64` sums of weights, not `i64` counts.
  Array weights{};
  std::int64_t min_length = 0;
  OPX_FIELDS(weights, min_length)
};

/// Element i tells how often i occurs in x, which is a vector of integers from 0.
OPX_API Array bincount(const Array& x, const BincountOptions& options = {}, Site site = Site::here());

}  // namespace opx
