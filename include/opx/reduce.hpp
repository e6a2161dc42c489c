#pragma once

/// @file
/// Reductions, which combine the elements along some axes into one value. They share these options:
///
/// - `axes` are the axes to reduce. By default all are reduced, and the result has rank 0.
/// - `keep_dims` leaves each reduced axis in the result with extent 1, so that the result broadcasts against
///   x.
/// - `dtype` asks for a wider result: a dtype that holds every value of x's, or `f32` or `f64` for integers.
/// - `out` is an array to write the result into. It must have the result's shape and dtype, and may overlap
///   x.
///
/// Floats keep their dtype by default. Of integers, `sum`, `prod`, `asum` and `nansum` give `u64` if x is
/// unsigned, and `i64` if it is signed or `bool`. The means, norms, entropies and variances of integers and
/// `bool` are `f64`. Only `sum` and `mean` take complex arrays.
///
/// Which of +0 and -0 is the greater is unspecified. Counts and positions are `i64`. A position is counted in
/// row-major order over the reduced axes.
///
/// The error of a sum grows no faster than log n along any axis, and 16-bit floats add up in `f32`.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"
#include "opx/condition.hpp"

namespace opx {

/// The options of most reductions.
struct ReduceOptions {
  /// The axes to reduce, by default all.
  Axes axes{};
  /// Whether the reduced axes stay in the result, with extent 1.
  bool keep_dims = false;
  /// A wider dtype for the result.
  std::optional<DType> dtype{};
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axes, keep_dims, dtype, out)
};

/// The options of `var` and `stddev`.
struct StatisticsOptions {
  /// The axes to reduce, by default all.
  Axes axes{};
  /// Whether the reduced axes stay in the result, with extent 1.
  bool keep_dims = false;
  /// The divisor is the number of values minus `ddof`. The default is ND4J's; NumPy's is 0.
  std::int64_t ddof = 1;
  /// A wider dtype for the result.
  std::optional<DType> dtype{};
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axes, keep_dims, ddof, dtype, out)
};

/// The options of the reductions that have no choice of dtype.
struct IndexOptions {
  /// The axes to reduce, by default all.
  Axes axes{};
  /// Whether the reduced axes stay in the result, with extent 1.
  bool keep_dims = false;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axes, keep_dims, out)
};

/// Returns the sum, which is 0 for no elements.
OPX_API Array sum(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the product, which is 1 for no elements.
OPX_API Array prod(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

/// Returns the greatest element, or NaN if any is NaN. With no elements, it throws a `ShapeError`.
OPX_API Array max(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the least element, or NaN if any is NaN. With no elements, it throws a `ShapeError`.
OPX_API Array min(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

/// Returns the mean, which is NaN for no elements. The mean of equal values is exactly that value.
OPX_API Array mean(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the sum of the magnitudes, which is 0 for no elements.
OPX_API Array norm1(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the Euclidean norm, `sqrt(sum(x * x))`, which is 0 for no elements.
OPX_API Array norm2(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the greatest magnitude, or NaN if any element is NaN. It is 0 for no elements.
OPX_API Array norm_max(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the variance. It is exactly 0 for equal values, and NaN for no more than `ddof` values.
OPX_API Array var(const Array& x, const StatisticsOptions& options = {}, Site site = Site::here());
/// Returns the standard deviation, which is the square root of `var`.
OPX_API Array stddev(const Array& x, const StatisticsOptions& options = {}, Site site = Site::here());

/// Returns the position of the first NaN, or else of the first greatest element. With no elements, it throws
/// a `ShapeError`.
OPX_API Array argmax(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
/// Returns the position of the first NaN, or else of the first least element. With no elements, it throws a
/// `ShapeError`.
OPX_API Array argmin(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// Acts as `argmax`, but compares magnitudes.
OPX_API Array argamax(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
/// Acts as `argmin`, but compares magnitudes.
OPX_API Array argamin(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// Returns the sum of the magnitudes, in the dtype that `sum` gives.
OPX_API Array asum(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the sum of the elements that aren't NaN.
OPX_API Array nansum(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

/// Returns the mean of the elements that aren't NaN, or NaN if there are none.
OPX_API Array nanmean(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the mean of the magnitudes.
OPX_API Array amean(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the least magnitude, or NaN if any element is NaN. With no elements, it throws a `ShapeError`.
OPX_API Array norm_min(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the sum of the squares.
OPX_API Array squared_norm(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns the p-norm, `sum(abs(x)^p)^(1/p)`, for a finite p above 0.
OPX_API Array norm_p(const Array& x, const Scalar& p, const ReduceOptions& options = {},
                     Site site = Site::here());
/// Returns `-sum(x * log(x))`. It doesn't normalise x. A 0 adds nothing, as in SciPy, and a negative element
/// makes the result NaN.
OPX_API Array entropy(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns `log(entropy(x))`.
OPX_API Array log_entropy(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// Returns `-sum(x * log2(x))`, by the rules of `entropy`.
OPX_API Array shannon_entropy(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

/// Returns `log(sum(exp(x)))` of floats. It overflows only if the result does, and is -Inf for no elements.
OPX_API Array logsumexp(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// Counts the elements that meet the condition.
OPX_API Array count(const Array& x, const Condition& condition, const IndexOptions& options = {},
                    Site site = Site::here());
/// Counts the elements that aren't 0, including NaNs.
OPX_API Array count_nonzero(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
/// Counts the elements that are 0.
OPX_API Array count_zero(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// Returns whether some element meets the condition, as a `bool` array.
OPX_API Array any(const Array& x, const Condition& condition, const IndexOptions& options = {},
                  Site site = Site::here());
/// Returns whether some element isn't 0, as a `bool` array.
OPX_API Array any(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
/// Returns whether every element meets the condition, as a `bool` array.
OPX_API Array all(const Array& x, const Condition& condition, const IndexOptions& options = {},
                  Site site = Site::here());
/// Returns whether no element is 0, as a `bool` array.
OPX_API Array all(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// Returns the position of the first element that meets the condition, or -1 if none does.
OPX_API Array first_index(const Array& x, const Condition& condition, const IndexOptions& options = {},
                          Site site = Site::here());
/// Returns the position of the last element that meets the condition, or -1 if none does.
OPX_API Array last_index(const Array& x, const Condition& condition, const IndexOptions& options = {},
                         Site site = Site::here());

}  // namespace opx
